"""Plans set-up and the move of some apps as one job, with one download. It changes nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ortdoctor import files
from ortdoctor.actions import Command
from ortdoctor.apps.homes import name_of
from ortdoctor.apps.register import Register, if_possible
from ortdoctor.download.partial import arrived_bytes
from ortdoctor.download.wheel_sources import version_of
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.apps import FIXES, KnownApp
from ortdoctor.facts.pack import Archive, Licence, PackSpec, download_size
from ortdoctor.facts.target import OrtBuild
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.fix.plan import FixWork
from ortdoctor.progress import Progress
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.fix import Aim, FixPlan, Mender
from ortdoctor.workflows.move_aim import aim_of_a_move
from ortdoctor.workflows.planner import Planner, SetupPlan


class AppWish(NamedTuple):
    path: str
    prefer_gpu: bool = False  # Without it, `aim_of_a_move` decides.


@dataclass(frozen=True)
class AppPlan:
    """With an `obstacle` the app is left alone. With no `steps` it is only tested."""

    path: str
    name: str
    aim: Aim = Aim.GPU
    steps: tuple[str, ...] = ()
    notes: tuple[Finding, ...] = ()
    obstacle: Finding | None = None
    for_store: tuple[Archive, ...] = ()  # What it needs and the store lacks, even if set-up fetches that too.
    wheels: tuple[Archive, ...] = ()  # Those that are installed straight from their downloads.
    licences: tuple[Licence, ...] = ()
    prefix: Path | None = None  # Where pip's configuration is read.
    pack_like: str | None = None  # If it ends on a GPU runtime, the id of the pack that is most like that.

    @property
    def archives(self) -> tuple[Archive, ...]:
        return (*self.for_store, *self.wheels)


@dataclass(frozen=True)
class JointPlan:
    setup: SetupPlan
    apps: tuple[AppPlan, ...]
    for_apps: bool = False  # The apps need another pack than set-up would take by itself.
    arrived: int = 0  # Of all the bytes, those that an earlier attempt left.
    no_room: Finding | None = None

    @property
    def extra(self) -> tuple[Archive, ...]:
        """What the apps add to set-up's download, each once."""
        archives = (archive for app in self.apps for archive in app.archives)
        return tuple(dict.fromkeys(archive for archive in archives if archive not in self.setup.archives))

    @property
    def disk_bytes(self) -> int:
        return self.setup.disk_bytes + sum(archive.disk_size for archive in self.extra)

    @property
    def licences(self) -> tuple[Licence, ...]:
        return tuple(dict.fromkeys((*self.setup.licences, *(one for app in self.apps for one in app.licences))))


def plan_jointly(options: Options, wishes: Sequence[AppWish], progress: Progress | None = None) -> JointPlan:
    """The pack is the one that most of the apps need, unless the user has chosen one or has a working one already."""
    context = Context(options, progress)
    usual = Planner(context).plan()
    with ExitStack() as stack:
        apps = [stack.enter_context(closing(_App(wish, context))) for wish in wishes]
        trials = [JointPlan(usual, _plans_with(usual, apps))]
        if _is_open_to_choice(context, usual):
            usable = {pack.id for pack in usual.alternatives}
            for pack in dict.fromkeys(app.pack_like for app in trials[0].apps if app.pack_like in usable):
                setup = Planner(context.for_pack(pack)).plan()
                trials.append(JointPlan(setup, _plans_with(setup, apps), for_apps=True))
    best = min(trials, key=_rank)
    arrived = best.setup.arrived + arrived_bytes(context.store.downloads, best.extra)
    needed = best.setup.peak_bytes + sum(archive.size + archive.disk_size for archive in best.extra)
    return replace(best, arrived=arrived, no_room=files.lack_of_space(context.store.root, needed))


def _rank(plan: JointPlan) -> tuple[int, int]:
    """The more apps need its pack the better, and then the less it downloads."""
    served = sum(app.pack_like == plan.setup.pack.id for app in plan.apps)
    return -served, plan.setup.download_bytes + download_size(plan.extra)


def _is_open_to_choice(context: Context, usual: SetupPlan) -> bool:
    chosen_before = context.mine.named and context.mine.chosen == usual.pack.id
    return not (context.options.pack or chosen_before or usual.pack.on_cpu or context.mine.active == usual.pack.id)


def _plans_with(setup: SetupPlan, apps: Sequence[_App]) -> tuple[AppPlan, ...]:
    """A fix takes what the store has, so each app is planned again once it is known what all of them bring."""
    coming = set(setup.archives)
    for app in apps:
        coming.update(app.plan(setup, coming).for_store)
    return tuple(app.plan(setup, coming) for app in apps)


def refusal_of(failure: FindingError | InputError) -> Finding:
    return failure.finding if isinstance(failure, FindingError) else error(Cause.GPU_NOT_USED, str(failure))


class _App:
    def __init__(self, wish: AppWish, context: Context) -> None:
        known, options = _remembered(wish.path), context.options
        self._context, self._mender = context, None
        self._bare = AppPlan(wish.path, known.name if known else name_of(Path(wish.path)))
        try:
            self._mender = Mender(wish.path, context.progress, options.index_url, options.catalogues, Aim.GPU)
        except (FindingError, InputError) as failure:
            self._bare = replace(self._bare, obstacle=refusal_of(failure))
            return
        target = self._mender.target
        if target.foreign:
            summary = f"It is made for {target.platform.title}, so this computer's test says nothing of it."
            self._bare = replace(self._bare, obstacle=error(Cause.PLATFORM_UNSUPPORTED, summary))
        self._mender.aim = Aim.PREFER_GPU if target.python and wish.prefer_gpu else aim_of_a_move(target, known)
        self._bare = replace(self._bare, aim=self._mender.aim, prefix=target.python.prefix if target.python else None)

    def close(self) -> None:
        if self._mender:
            self._mender.close()

    def plan(self, setup: SetupPlan, coming: Iterable[Archive]) -> AppPlan:
        """Supposing that this pack is set up, and that the store has what is `coming`."""
        if self._mender is None or self._bare.obstacle:
            return self._bare
        self._context.progress.check()
        try:
            planned = self._mender.plan(coming, setup.pack.provider)
            if planned.steps:
                self._mender.require_room(planned)
        except (FindingError, InputError) as failure:
            return replace(self._bare, obstacle=refusal_of(failure))
        if obstacle := _obstacle(planned):
            return replace(self._bare, obstacle=obstacle)
        work, packs = planned.work, [fit.pack for fit in setup.fits]
        for_store = tuple(self._context.store.archives.lacking(work.from_store))
        licences = work.rules.licences((*for_store, *work.not_from_store), packs)
        like = _pack_like(work, self._mender.target.build, packs)
        app = replace(self._bare, steps=planned.steps, notes=planned.notes, pack_like=like.id if like else None)
        return replace(app, for_store=for_store, wheels=work.not_from_store, licences=licences)


def _obstacle(planned: FixPlan) -> Finding | None:
    """Why the plan would not bring it to the GPU. The app was not ticked for anything less."""
    told = planned.notes if planned.steps else (*planned.notes, *planned.findings)
    if (fault := next((one for one in told if one.is_error), None)) is None:
        return None
    leads_back = any(one.command in FIXES and one.target == str(planned.target) for one in fault.actions)
    return fault.without(Command.FIX).without(Command.FIX_GPU) if leads_back else fault


def _pack_like(work: FixWork, build: OrtBuild | None, packs: Sequence[PackSpec]) -> PackSpec | None:
    runtime = work.runtime or next(iter(work.route.overlay if work.route else ()), None)
    provider = work.route.provider if work.route else work.rules.provider
    alike = [pack for pack in packs if pack.provider == provider and not pack.on_cpu]
    release = work.route.version if work.route else version_of(runtime) if runtime else build and build.version
    pinning = next((pack for pack in alike if runtime in pack.archives), None)
    return pinning or (work.rules.pack_like(release, alike) if release else None)


def _remembered(path: str) -> KnownApp | None:
    with if_possible():
        return next((app for app in Register().apps if app.path == Path(path)), None)
    return None
