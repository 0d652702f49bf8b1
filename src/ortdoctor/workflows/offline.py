"""Carries a pack to a computer with no network."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ortdoctor import files
from ortdoctor.actions import Action, Command
from ortdoctor.download.members import BadArchive
from ortdoctor.download.partial import arrived_bytes
from ortdoctor.download.sources import Source, WrongHash, verify
from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.facts.pack import Archive, ArchivePart, Licence, PackSpec, download_size
from ortdoctor.facts.python import describe_abi
from ortdoctor.facts.superseded import superseded, with_earlier_pins
from ortdoctor.findings import Cause, Component, Finding, error, info, warning
from ortdoctor.machine.pythons import abi_of_version
from ortdoctor.packs.archives import refused
from ortdoctor.packs.bundle import Bundle, NewerBundle, Note, read_bundle, write_bundle
from ortdoctor.packs.own_libraries import take_in_libraries
from ortdoctor.packs.store import Store
from ortdoctor.platforms import System, platform_of_system, platform_to_export_for
from ortdoctor.progress import Progress, Transfer
from ortdoctor.providers import component_of
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context, LockedContext, Options
from ortdoctor.workflows.outcome import Attempt, SetupResult
from ortdoctor.workflows.planner import Planner, SetupPlan
from ortdoctor.workflows.setup import fetcher_for
from ortdoctor.workflows.validate import change_active, prove_and_activate

_ARCHIVE_ENDINGS = (".whl", ".zip", ".tar", ".tar.xz", ".tar.gz", ".tar.bz2", ".tgz", ".txz")


@dataclass(frozen=True)
class Export:
    download_bytes: int
    licences: tuple[Licence, ...]


@dataclass(frozen=True)
class ExportedPack:
    note: Note
    file: Path
    size: int
    licences: tuple[Licence, ...]


def export_pack(
    options: Options,
    target: Path,
    consent: Callable[[Export], bool],
    progress: Progress | None = None,
    system: System | None = None,
    python_version: str | None = None,
    architecture: str | None = None,
) -> ExportedPack:
    """Write `options.pack` and the CPU pack to `target`. The store keeps no archives, so they are fetched again."""
    context = Context(options, progress)
    pack, store = context.spec(options.pack or CPU_PACK), context.store
    platform = platform_to_export_for(system, architecture)
    abi = abi_of_version(python_version) if python_version else context.python.abi
    if platform.system is None or abi not in pack.pythons(platform):
        raise InputError(f"The {pack.id} pack has no build for {describe_abi(abi)} on {platform.short_title}.")
    _require_new_file(target)
    specs = [spec for spec in (pack, context.catalogue.get(CPU_PACK)) if abi in spec.pythons(platform)]
    archives = list(
        {archive.sha256: archive for spec in specs for archive in spec.archives_for(platform, abi)}.values()
    )
    size = download_size(archives)
    _require_room(store, target.absolute().parent, archives)
    accepted = any(install.id == pack.id for install in store.installs())
    if not consent(Export(size, () if accepted else pack.licences)):
        raise Cancelled("Nothing was changed.")
    note = Note(pack=pack.id, system=platform.system, abi=abi, architecture=platform.architecture)
    with recording("packs export"), context.changing(), fetcher_for(context).whole(archives) as sources:
        context.progress.step("export", f"Writing {target}")
        _write(target.absolute(), note, sources)
    return ExportedPack(note, target, target.stat().st_size, pack.licences)


def _require_room(store: Store, folder: Path, archives: Sequence[Archive]) -> None:
    """The downloads stay in the store until the bundle is whole."""
    from ortdoctor.fix.locations import on_one_disk  # The other `packs` commands have no time for it.

    size = download_size(archives)
    to_come = size - arrived_bytes(store.downloads, archives)
    files.require_space(folder, size + to_come if on_one_disk(folder, store.root) else size)
    files.require_space(store.root, to_come)


def _write(target: Path, note: Note, sources: Mapping[str, Source]) -> None:
    temporary = target.with_name(f".{target.name}.tmp")
    try:
        with files.naming_file_errors(target.parent):
            write_bundle(temporary, note, sources)
            files.flush_file(temporary)
            files.rename(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _require_new_file(target: Path) -> None:
    """An earlier bundle may be replaced, and nothing else."""
    if not os.path.isdir(target.absolute().parent):
        raise InputError(f"There is no folder {target.parent} to write {target.name} in.")
    try:
        replaceable = not os.path.lexists(target) or (
            target.is_file() and (target.stat().st_size == 0 or read_bundle(target, lambda: None) is not None)
        )
    except (BadArchive, NewerBundle, OSError):
        replaceable = False
    if not replaceable:
        raise InputError(f"{target} exists and is not an exported pack. Name a new file.")


def import_files(paths: Sequence[Path], options: Options, progress: Progress | None = None) -> SetupResult:
    """Take in bundles, pinned wheels and unpinned libraries; then prove and activate the pack that they complete."""
    context = Context(options, progress)
    found = [file for path in paths for file in _files_at(path)]
    return change_active("packs import", context, lambda locked: _Import(locked).run(found))


def _files_at(path: Path) -> list[Path]:
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        raise InputError(f"There is no file at {path}.")
    try:
        inside = sorted(path.iterdir())
    except OSError as failure:
        raise InputError(f"{path} cannot be read: {failure.strerror}.") from failure
    archives = [file for file in inside if file.name.lower().endswith(_ARCHIVE_ENDINGS) and file.is_file()]
    if not archives:
        raise InputError(f"The folder {path} has no wheel, zip or tar archive.")
    return archives


class _Import:
    def __init__(self, context: LockedContext) -> None:
        self._context = context
        self._pinned = [*(archive for pack in context.catalogue for archive in pack.archives), *superseded()]
        self._given: set[str] = set()  # The SHA-256 of each pinned archive that was brought.
        self._own_folders: list[Path] = []  # Of the libraries that were brought, and that nothing pins.
        self._notes: list[Finding] = []
        self._pack = context.options.pack

    def run(self, paths: list[Path]) -> Attempt:
        check = self._context.progress.check
        self._context.progress.step("import", "Verifying and unpacking")
        for path in paths:
            try:
                if bundle := read_bundle(path, check):
                    self._take_bundle(path, bundle)
                else:
                    self._take_file(Source.of_file(path, check), path.name, lone=len(paths) == 1)
            except BadArchive as reason:
                raise refused(path.name, reason) from reason
            except NewerBundle as failure:
                summary = f"{path.name} was exported by a newer release."
                raise FindingError(error(Cause.STORE_TOO_NEW, summary, remedy="Update this program.")) from failure
        findings, failed_proof = self._activate()
        return Attempt([*findings, *self._notes], failed_proof)

    def _take_bundle(self, path: Path, bundle: Bundle) -> None:
        note, here, abi = bundle.note, self._context.survey.platform, self._context.python.abi
        same_platform = (note.system, note.architecture) == (here.system, here.architecture)
        if not same_platform or note.abi != abi:
            cause = Cause.PYTHON_ABI if same_platform else Cause.PLATFORM_UNSUPPORTED
            theirs = platform_of_system(note.system, note.architecture)
            where = theirs.describe() if note.architecture != here.architecture else theirs.title
            summary = f"{path.name} is for {describe_abi(note.abi)} on {where}."
            wanted = f"{describe_abi(abi)} on {here.describe()}"
            flags = "Give --os, --arch and --python-version for that, or name a Python that it suits with --python."
            remedy = f"Export it again, for {wanted}."
            raise FindingError(error(cause, summary, f"this is {wanted}", remedy=remedy, at_terminal=flags))
        if note.pack not in self._context.catalogue:
            raise BadArchive(
                f"its pack, {note.pack[:40]!r}, is unknown here. Import it in its own app, or with its catalogue"
            )
        matched = []
        for name, source in bundle.sources.items():
            if (archive := self._match(source, name)) is None:
                raise BadArchive(f"{name[:100]!r} in it is not in the catalogue. Export it with this release")
            matched.append((archive, source))
        self._pack = self._pack or note.pack
        for archive, source in matched:
            self._take(archive, source)

    def _match(self, source: Source, filename: str) -> Archive | None:
        """By size and name, or by size and hash, since browsers rename what they download twice."""
        alike = [archive for archive in self._pinned if archive.size == source.size]
        if named := [archive for archive in alike if archive.filename == filename]:
            return named[0]
        digest = source.sha256() if alike else None
        same = next((archive for archive in alike if archive.sha256 == digest), None)
        namesakes = [archive for archive in self._pinned if archive.filename == filename]
        if same is None and namesakes:
            raise WrongHash(namesakes[0], source.sha256())
        return same

    def _take(self, archive: Archive, source: Source) -> None:
        store, emit = self._context.store, self._context.progress.emit
        self._given.add(archive.sha256)
        emit(Transfer(archive.filename, archive.size, archive.size))
        if store.archives.has(archive, deep=True):
            verify(archive, source.sha256())
        else:
            files.require_space(store.root, archive.disk_size)
            store.archives.take_in(archive, source)
        emit(Transfer(archive.filename, archive.size, archive.size, finished=True))

    def _take_file(self, source: Source, filename: str, lone: bool) -> None:
        if archive := self._match(source, filename):
            self._take(archive, source)
        elif filename.lower().endswith(".whl") and component_of(filename) == Component.RUNTIME:
            if lone:
                raise BadArchive("no pack pins it. Bring an exported pack, or the files that a plan lists")
            self._notes.append(info(Cause.HARMLESS, f"{filename} is part of no pack, and was left out."))
        else:
            self._own_folders.append(folder := take_in_libraries(self._context.store, source, filename))
            summary = f"No catalogue pins {filename}, so it could not be verified. It is used as this computer's cuDNN."
            self._notes.append(warning(Cause.NOT_CHECKED, summary, f"unpacked to {folder}"))

    def _activate(self) -> Attempt:
        context = self._context
        plan = min(self._plans(), key=self._distance, default=None)
        if plan is None:
            summary = "The files were kept, but complete no pack for this Python."
            remedy, flag = "Bring the files for this Python.", "--python names the one that these are for."
            online = Action(Command.SETUP, purpose="To download them")
            return Attempt([warning(Cause.NOT_SET_UP, summary, remedy=remedy, action=online, at_terminal=flag)])
        if not plan.cpu_archives:
            context.assemble(plan.cpu)
        if lacking := [archive.filename for archive in _lacking(plan)]:
            summary = f"The files were kept, but the {plan.pack.id} pack needs more."
            online = Action(Command.SETUP, pack=plan.pack.id, purpose="Or, with a network")
            return Attempt([warning(Cause.NOT_SET_UP, summary, *lacking, remedy="Import those too.", action=online)])
        context.mine.chosen, context.mine.named = plan.pack.id, True
        return prove_and_activate(context, context.assemble(plan.recipe), proving.prove_install)

    def _plans(self) -> list[SetupPlan]:
        """For the packs that the files belong to, best first."""
        context = self._context
        packs = [context.spec(self._pack)] if self._pack else filter(self._belongs_to, context.catalogue)
        kept = {archive.sha256 for archive in superseded() if context.store.archives.manifest(archive)}
        installable = (pack for pack in packs if context.fit(pack).installable)
        return [Planner(context.for_pack(pack.id), imported=self._given | kept).plan() for pack in installable]

    def _belongs_to(self, pack: PackSpec) -> bool:
        archives = [pin for pin in with_earlier_pins(pack, self._given).archives if pin.part is not ArchivePart.NUMPY]
        brought = {component_of(file.name) for folder in self._own_folders for file in folder.rglob("*")}
        could_borrow = any(archive.part in brought - {Component.RUNTIME} for archive in archives)
        return could_borrow or any(archive.sha256 in self._given for archive in archives) or self._was_begun(pack)

    def _was_begun(self, pack: PackSpec) -> bool:
        """Whether an earlier import brought the pack's ONNX Runtime, and left it waiting for more."""
        context = self._context
        shared = () if pack.id == CPU_PACK else context.catalogue.get(CPU_PACK).archives
        runtimes = (pin for pin in pack.archives if pin.part is ArchivePart.RUNTIME and pin not in shared)
        own = (archive for archive in runtimes if context.python.abi in archive.pythons)
        return not context.installs_of(pack.id) and any(map(context.store.archives.manifest, own))

    def _distance(self, plan: SetupPlan) -> tuple[int, int]:
        """How many of the files the plan has no use for, and then how much more it needs."""
        unused = self._given - {archive.sha256 for archive in (*plan.recipe.archives, *plan.cpu.archives)}
        lenders = [Path(loan.folder) for loan in plan.recipe.loans]
        borrows_own = any(lender.is_relative_to(folder) for lender in lenders for folder in self._own_folders)
        return len(unused) - borrows_own, download_size(_lacking(plan))


def _lacking(plan: SetupPlan) -> list[Archive]:
    return [archive for archive in plan.archives if archive in plan.recipe.archives]
