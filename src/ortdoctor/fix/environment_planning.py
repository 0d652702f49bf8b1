"""Plans the fix of a Python environment, and puts it into words."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.static.moves import is_switched_off, own_release
from ortdoctor.download.wheel_sources import project_of, version_of
from ortdoctor.facts.target import Interpreter, Steering, Target, TargetKind
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.fix import locations
from ortdoctor.fix.choice import Chooser, Option
from ortdoctor.fix.conda import draft_restoring
from ortdoctor.fix.draft import Draft, archive_titles, titles_by_folder
from ortdoctor.fix.hook import PREFERS_GPU
from ortdoctor.fix.moving import best_move, needs_moving, why_unmoved
from ortdoctor.fix.overlay import in_overlay, who_would_undo
from ortdoctor.fix.plan import FixWork, Route
from ortdoctor.fix.runtimes import CPU_PROJECT
from ortdoctor.fix.wrappers import with_wrappers, wrapper_steps
from ortdoctor.inspection.distributions import is_condas
from ortdoctor.inspection.preloads import HOOK, RUNTIME, is_damaged, last_route
from ortdoctor.providers import provider_named
from ortdoctor.providers.fix_rules import Aim, FixCase, Supply
from ortdoctor.versions import version_numbers

# For each lock file, the command that puts packages into it.
_ADD_COMMANDS = {
    "uv.lock": "uv add",
    "poetry.lock": "poetry add",
    "pdm.lock": "pdm add",
    "Pipfile.lock": "pipenv install",
}


def draft_for_environment(case: FixCase, python: Interpreter, site: Path) -> Draft:
    hooks = locations.hook_folder(python, site)
    if case.aim is Aim.MEND and is_switched_off(python) and os.path.isdir(hooks / RUNTIME):
        return _switched_on(python)
    if is_damaged(hooks) and (lost := last_route(hooks)) is not None:
        preferred = lost.get("prefer_gpu", os.path.isfile(hooks / PREFERS_GPU))
        case = replace(case, aim=max(case.aim, Aim.PREFER_GPU if preferred else Aim.GPU))
    if case.aim is not Aim.PREFER_GPU and (restoring := draft_restoring(case, python)):
        return restoring
    numpy = case.target.distribution("numpy")
    chooser = Chooser(case, numpy_is_frozen=numpy is not None and is_condas(numpy))
    option, notes = chooser.choose(), list[Finding]()
    mending = chooser.work(option) if option else FixWork()
    would_hide = option is not None and _hides_its_bases_fix(case, python, hooks, mending)
    if would_hide or needs_moving(case, python, option):
        if move := best_move(case, python, chooser):
            work = in_overlay(chooser.work(move.option), move.route)
            is_another = case.target.build is None or move.route.provider != case.target.build.provider
            steers = max(case.aim, _steers_now(python.steering), Aim.GPU if is_another else Aim.MEND)
            return _finished(case, python, hooks, replace(work, steers=steers), move.option)
        unmoved = why_unmoved(case, python, chooser)
        if python.overlay:  # It is on the GPU as it stands.
            unmoved = replace(unmoved.at_most(Severity.WARNING), summary="The app cannot be given a newer GPU runtime.")
        notes.append(unmoved)
    if option is None:
        return Draft(notes=[*notes, _no_release(case, chooser)])
    work, why = _lasting(case, python, mending, option)
    work = _steered(case, python, work, option, can_prefer=not notes)
    draft = _finished(case, python, hooks, work, option, why)
    if not option.for_gpu:
        notes += filter(None, [option.releases.supplier.left_out(option.runtime, option.supply, _pins(case, chooser))])
    return draft._replace(notes=[*draft.notes, *notes])


def _hides_its_bases_fix(case: FixCase, python: Interpreter, hooks: Path, work: FixWork) -> bool:
    """Python runs only the nearest start-up file, so a virtual environment that gets one needs its own runtime too."""
    if python.steering is None or os.path.isfile(hooks / HOOK):
        return False
    return work.hook or (case.aim is Aim.PREFER_GPU and not python.steering.prefers_gpu)


def _switched_on(python: Interpreter) -> Draft:
    """What the earlier fix serves cannot be judged until Python reads it again."""
    work = FixWork(switch_on=True, import_site=not python.reads_pth_files)
    return Draft(work, ["Switch the earlier fix's start-up file on again."])


def _pins(case: FixCase, chooser: Chooser) -> list[str]:
    return [str(pin) for pin in case.pins.all if pin.versions and pin.name in (*chooser.projects, "numpy")][:10]


def _no_release(case: FixCase, chooser: Chooser) -> Finding:
    summary = "No release of ONNX Runtime fits both this Python and what the other packages require."
    held = ["conda installed NumPy, so only conda may change it"] if chooser.numpy_is_frozen else []
    remedy = "Loosen those requirements, or use a newer Python."
    return warning(Cause.PACKAGE_CONFLICT, summary, *_pins(case, chooser), *held, remedy=remedy)


def _lasting(case: FixCase, python: Interpreter, work: FixWork, option: Option) -> tuple[FixWork, str | None]:
    """Where an installer would take a change of ONNX Runtime back, it is made in the overlay. Returns that reason."""
    runtime, kept = option.runtime, option.releases.package
    leaving = [package for package in case.target.installed_ort if package in work.removed]
    if runtime.project == CPU_PROJECT and not python.overlay:
        return work, None
    changes = [package for package in leaving if (package.name, package.version) != (runtime.project, runtime.version)]
    why = None if python.overlay else who_would_undo(case.target, python, changes, runtime.project)
    if not (why or (python.overlay and runtime.archive)):
        return work, None
    wheels = (runtime.archive,) if runtime.archive else ()
    pinned = kept.distribution if kept and not wheels else None
    return in_overlay(work, Route(option.releases.rules.provider, runtime.version, wheels, pinned)), why


def _steers_now(steering: Steering | None) -> Aim:
    if steering is None or not steering.redirects:
        return Aim.MEND
    return Aim.PREFER_GPU if steering.prefers_gpu else Aim.GPU


def _steered(case: FixCase, python: Interpreter, work: FixWork, option: Option, *, can_prefer: bool) -> FixWork:
    """What an earlier fix arranged stays."""
    steers = _steers_now(python.steering)
    if case.aim is not Aim.PREFER_GPU or steers is Aim.PREFER_GPU or not can_prefer:
        return replace(work, steers=steers)
    route = work.route
    if route or not python.steering:
        provider = provider_named(option.releases.rules.provider)
        device = provider.builds.forced_devices(case.target, case.survey)[0]
        route = replace(route or Route(provider.name, option.runtime.version), options=device.options)
    return replace(work, route=route, steers=Aim.PREFER_GPU, hook=True)


def _finished(
    case: FixCase, python: Interpreter, hooks: Path, work: FixWork, option: Option, why_overlay: str | None = None
) -> Draft:
    work, notes = with_wrappers(case, work, option.runtime, for_gpu=option.for_gpu)
    hook = work.hook or is_switched_off(python) or is_damaged(hooks)
    work = replace(work, hook=hook, import_site=hook and not python.reads_pth_files)
    steps = [
        *_overlay_steps(case, work, option, why_overlay),
        *_package_steps(case, work, option),
        *_hook_steps(python, work, option.supply),
        *wrapper_steps(case, work),
    ]
    return Draft(work, steps, [*_notes(case, python, work, option), *notes] if steps else notes)


def _overlay_steps(case: FixCase, work: FixWork, option: Option, why: str | None) -> Iterator[str]:
    route = work.route
    if not (route and route.has_overlay):
        return
    what = f"ONNX Runtime {route.version} for {provider_named(route.provider).title}"
    sources = archive_titles(route.overlay, case.sources) if route.overlay else "the files that are installed now"
    yield f"Keep {what} where no installer changes it, from {sources}."
    if why:
        yield f"Leave the installed ONNX Runtime as it is, since {why}."


def _package_steps(case: FixCase, work: FixWork, option: Option) -> Iterator[str]:
    coming, runtime = set(map(project_of, work.wheels)), option.runtime
    for leaving in work.removed:
        if leaving.name not in coming:
            yield f"Remove {leaving.name} {leaving.version}, which shares its files with another package."
    new = []
    for archive in work.wheels:
        old = next((leaving for leaving in work.removed if leaving.name == project_of(archive)), None)
        if old and old.version == version_of(archive):
            yield f"Install {archive_titles([archive])} again, since its files are not as they were installed."
        elif old:
            step = f"Replace {old.name} {old.version} with {version_of(archive)} ({words.size(archive.size)})"
            reason = option.releases.supplier.reason_for(runtime) if archive is runtime.archive else None
            yield f"{step}, which {reason}." if reason else f"{step}."
        else:
            new.append(archive)
    if new:
        yield f"Install {archive_titles(new)}."
    if work.runtime:
        yield "Add any small package that ONNX Runtime requires and that is absent."
    if work.unpacked:
        yield f"Keep the libraries of {archive_titles(work.unpacked, case.sources)} where no installer changes them."


def _hook_steps(python: Interpreter, work: FixWork, supply: Supply) -> Iterator[str]:
    if not work.hook:
        return
    for folder, titles in titles_by_folder(supply.libraries).items():
        if not any(map(folder.is_relative_to, (python.prefix, *python.sites))):
            yield f"Use {titles} from {folder}."
    overlaid = work.route.has_overlay if work.route else python.overlay
    loaded = ["that ONNX Runtime" if work.route else "the GPU's ONNX Runtime"] if overlaid else []
    loaded += [f"the {work.rules.maker} libraries"] if supply.libraries or supply.archives else []
    if loaded:
        yield f"Add a start-up file that loads {words.listing(loaded)} when a program imports onnxruntime."
    else:
        yield "Write the start-up file, which acts when a program imports onnxruntime."
    if work.steers is Aim.PREFER_GPU:
        yield "Have the start-up file give the GPU to every session, even one that asks for the CPU."
    if python.path_file and work.import_site:
        yield import_site_step(python.path_file)


def import_site_step(path_file: Path) -> str:
    return f"Add the line `import site` to {path_file.name}, without which Python reads no start-up file."


def _notes(case: FixCase, python: Interpreter, work: FixWork, option: Option) -> Iterator[Finding]:
    had, version = own_release(case.target), option.runtime.version
    if version_numbers(version) < version_numbers(had):
        summary = f"ONNX Runtime {version} is older than {had}, and may refuse a model in the newest format."
        yield info(Cause.HARMLESS, summary)
    yield from _next_sync(case.target, python, work)


def _next_sync(target: Target, python: Interpreter, work: FixWork) -> Iterator[Finding]:
    """For the packages that have to be installed as such, NumPy above all."""
    again = {(old.name, old.version) for old in work.removed}
    coming = [(project_of(wheel), version_of(wheel)) for wheel in work.wheels]
    new = [f"{name}=={version}" for name, version in coming if (name, version) not in again]
    locks = (folder / name for folder in (python.prefix.parent, target.path) for name in _ADD_COMMANDS)
    if new and target.kind is TargetKind.VENV and (lock := next(filter(os.path.isfile, locks), None)):
        summary = f"The next sync from {lock.name} will take these packages out again."
        remedy = f"To keep them, run this in {lock.parent}:\n  {_ADD_COMMANDS[lock.name]} {' '.join(new)}"
        yield warning(Cause.PACKAGE_CONFLICT, summary, *new, remedy=remedy)
