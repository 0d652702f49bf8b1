"""Carries a pack to a computer with no network."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.download.members import BadArchive
from ortdoctor.download.sources import Source, WrongHash, verify
from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.facts.pack import Archive, ArchivePart, Licence, PackSpec
from ortdoctor.findings import Cause, Finding, Report, error, info, warning
from ortdoctor.machine.pythons import abi_of_version, describe_abi
from ortdoctor.packs.archives import refused
from ortdoctor.packs.bundle import Bundle, NewerBundle, Note, read_bundle, write_bundle
from ortdoctor.packs.own_cudnn import take_in_cudnn
from ortdoctor.packs.superseded import superseded, with_earlier_pins
from ortdoctor.platforms import System, this_platform
from ortdoctor.progress import Progress, Transfer
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.plan import Planner, SetupPlan
from ortdoctor.workflows.setup import conclude
from ortdoctor.workflows.validate import prove_and_activate

_ARCHIVE_ENDINGS = (".whl", ".zip", ".tar", ".tar.xz", ".tar.gz", ".tar.bz2", ".tgz", ".txz")


@dataclass(frozen=True)
class Export:
    download_bytes: int
    licences: tuple[Licence, ...]


def export_pack(
    options: Options,
    target: Path,
    consent: Callable[[Export], bool],
    progress: Progress | None = None,
    system: System | None = None,
    python_version: str | None = None,
) -> Report:
    """Write `options.pack` and the CPU pack to `target`. The store keeps no archives, so they are fetched again."""
    from ortdoctor.download.fetch import fetched

    context = Context(options, progress)
    pack, store = context.spec(options.pack or CPU_PACK), context.store
    system = system or this_platform().system or System.LINUX
    abi = abi_of_version(python_version) if python_version else context.python.abi
    if abi not in pack.pythons(system):
        raise InputError(f"The {pack.id} pack has no build for {describe_abi(abi)} on {system.value.title()}.")
    _require_new_file(target)
    specs = [spec for spec in (pack, context.catalogue.get(CPU_PACK)) if abi in spec.pythons(system)]
    archives = list({one.sha256: one for spec in specs for one in spec.archives_for(system, abi)}.values())
    size = sum(archive.size for archive in archives)
    files.require_space(target.absolute().parent, size)
    files.require_space(store.home, size)
    accepted = any(install.id == pack.id for install in store.installs())
    if not consent(Export(size, () if accepted else pack.licences)):
        raise Cancelled("Nothing was changed.")
    temporary = target.absolute().with_name(f".{target.name}.tmp")
    with recording("packs export"), context.changing():
        context.progress.step("download", f"Downloading {words.size(size)}")
        prefix = context.python.prefix
        with fetched(archives, store.downloads, options.index_url, context.progress, prefix=prefix) as sources:
            context.progress.step("export", f"Writing {target}")
            try:
                with files.naming_file_errors(temporary.parent):
                    write_bundle(temporary, Note(pack=pack.id, system=system, abi=abi), sources)
                    files.flush_file(temporary)
                    files.rename(temporary, target.absolute())
            finally:
                temporary.unlink(missing_ok=True)
    details = {"pack": pack.id, "file": str(target), "size": target.stat().st_size, "os": system.value, "python": abi}
    return Report((), details | {"licences": [licence.model_dump() for licence in pack.licences]})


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


def import_files(paths: Sequence[Path], options: Options, progress: Progress | None = None) -> Report:
    """Take in bundles, pinned wheels and cuDNN archives; then prove and activate the pack that they complete."""
    context = Context(options, progress)
    found = list(_expand(paths))
    with recording("packs import"):
        try:
            with context.changing():
                findings = _Import(context).run(found)
        except FindingError as failure:
            findings = [failure.finding]
        return conclude(context, findings)


def _expand(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        try:
            inside = sorted(path.iterdir()) if os.path.isdir(path) else None
        except OSError as failure:
            raise InputError(f"{path} cannot be read: {failure.strerror}.") from failure
        if inside is not None:
            if not (
                archives := [one for one in inside if one.name.lower().endswith(_ARCHIVE_ENDINGS) and one.is_file()]
            ):
                raise InputError(f"The folder {path} has no wheel, zip or tar archive.")
            yield from archives
        elif os.path.isfile(path):
            yield path
        else:
            raise InputError(f"There is no file at {path}.")


class _Import:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._pinned = [*(archive for pack in context.catalogue for archive in pack.archives), *superseded()]
        self._given: set[str] = set()
        self._own_cudnn: list[Path] = []
        self._findings: list[Finding] = []
        self._pack = context.options.pack

    def run(self, paths: list[Path]) -> list[Finding]:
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
                summary = f"{path.name} was exported by a newer ortdoctor."
                raise FindingError(error(Cause.STORE_TOO_NEW, summary, remedy="Update ortdoctor.")) from failure
        return [*self._activate(), *self._findings]

    def _take_bundle(self, path: Path, bundle: Bundle) -> None:
        note, context = bundle.note, self._context
        if (note.system, note.abi) != (context.survey.system, context.python.abi):
            cause = Cause.PYTHON_ABI if note.system is context.survey.system else Cause.PLATFORM_UNSUPPORTED
            summary = f"{path.name} is for {describe_abi(note.abi)} on {note.system.value.title()}."
            evidence = f"this is {describe_abi(context.python.abi)} on {context.survey.platform.describe()}"
            remedy = "Name such a Python with --python, or export again with --os and --python-version."
            raise FindingError(error(cause, summary, evidence, remedy=remedy))
        if note.pack not in context.catalogue:
            raise BadArchive(f"its pack, {note.pack[:40]!r}, is unknown here. Name its folder with --catalogue")
        archives = {name: self._match(source, name) for name, source in bundle.sources.items()}
        if unknown := [name for name, archive in archives.items() if archive is None]:
            raise BadArchive(f"{unknown[0][:100]!r} in it is not in the catalogue. Export it with this release")
        self._pack = self._pack or note.pack
        for name, archive in archives.items():
            assert archive
            self._take(archive, bundle.sources[name])

    def _match(self, source: Source, filename: str) -> Archive | None:
        """By size and name, or by size and hash, since browsers rename what they download twice."""
        alike = [archive for archive in self._pinned if archive.size == source.size]
        if named := [archive for archive in alike if archive.filename == filename]:
            return named[0]
        digest = source.sha256() if alike else None
        same = next((archive for archive in alike if archive.sha256 == digest), None)
        if same is None and (namesake := next((one for one in self._pinned if one.filename == filename), None)):
            raise WrongHash(namesake, source.sha256())
        return same

    def _take(self, archive: Archive, source: Source) -> None:
        store, emit = self._context.store, self._context.progress.emit
        self._given.add(archive.sha256)
        emit(Transfer(archive.filename, archive.size, archive.size))
        if store.archives.has(archive, deep=True):
            verify(archive, source.sha256())
        else:
            files.require_space(store.home, archive.disk_size)
            store.archives.take_in(archive, source)
        emit(Transfer(archive.filename, archive.size, archive.size, finished=True))

    def _take_file(self, source: Source, filename: str, lone: bool) -> None:
        if archive := self._match(source, filename):
            self._take(archive, source)
        elif filename.lower().endswith(".whl") and "cudnn" not in filename.lower():
            if lone:
                raise BadArchive("no pack pins it. `ortdoctor plan --json` lists the files that a pack needs")
            self._findings.append(info(Cause.HARMLESS, f"{filename} is part of no pack, and was left out."))
        else:
            self._own_cudnn.append(folder := take_in_cudnn(self._context.store, source, filename))
            summary = f"No catalogue pins {filename}, so it could not be verified. It is used as this computer's cuDNN."
            self._findings.append(warning(Cause.NOT_CHECKED, summary, f"unpacked to {folder}"))

    def _plans(self) -> list[SetupPlan]:
        """For the packs that the files belong to: those that can work here first, and the CPU pack last."""
        context, plans = self._context, []
        given = context.options
        for pack in [context.spec(self._pack)] if self._pack else context.catalogue:
            archives = with_earlier_pins(pack, self._given).archives
            uses = {archive.sha256 for archive in archives if archive.part is not ArchivePart.NUMPY} & self._given
            borrows = self._own_cudnn and any(archive.part is ArchivePart.CUDNN for archive in pack.archives)
            if (self._pack or uses or borrows or self._was_begun(pack)) and context.fit(pack).installable:
                context.options = replace(given, pack=pack.id)
                plans.append(Planner(context, imported=self._at_hand()).plan())
        context.options = given

        def preference(plan: SetupPlan) -> tuple[int, int]:
            unused = self._given - {archive.sha256 for archive in (*plan.recipe.archives, *plan.cpu.archives)}
            lacking = sum(archive.size for archive in plan.archives if archive in plan.recipe.archives)
            borrowed = any(
                Path(loan.folder).is_relative_to(own) for loan in plan.recipe.loans for own in self._own_cudnn
            )
            return len(unused) - borrowed, lacking

        return sorted(plans, key=preference)

    def _at_hand(self) -> set[str]:
        """What was given now, and the superseded archives that an earlier import brought."""
        return self._given | {one.sha256 for one in superseded() if self._context.store.archives.manifest(one)}

    def _was_begun(self, pack: PackSpec) -> bool:
        """Whether an earlier import brought the pack's ONNX Runtime, and left it waiting for more."""
        context = self._context
        runtime = (
            one for one in pack.archives if one.part is ArchivePart.RUNTIME and context.python.abi in one.pythons
        )
        cpu = () if pack.id == CPU_PACK else context.catalogue.get(CPU_PACK).archives
        own = (archive for archive in runtime if archive not in cpu)
        return not context.installs_of(pack.id) and any(map(context.store.archives.manifest, own))

    def _activate(self) -> list[Finding]:
        context, plans = self._context, self._plans()
        if not plans:
            remedy = "Name the Python that they are for with --python, or run: ortdoctor setup"
            return [
                warning(Cause.NOT_SET_UP, "The files were kept, but complete no pack for this Python.", remedy=remedy)
            ]
        plan = plans[0]
        if not any(archive in plan.cpu.archives for archive in plan.archives):
            context.store.assemble(plan.cpu)
        if lacking := [archive for archive in plan.archives if archive in plan.recipe.archives]:
            summary = f"The files were kept, but the {plan.pack.id} pack needs more."
            remedy = f"Import those too, or with a network run: ortdoctor setup --pack {plan.pack.id}"
            return [warning(Cause.NOT_SET_UP, summary, *(archive.filename for archive in lacking), remedy=remedy)]
        context.mine.chosen, context.mine.named = plan.pack.id, True
        return prove_and_activate(context, context.store.assemble(plan.recipe), proving.prove_install)
