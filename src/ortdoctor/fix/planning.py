"""Puts a plan together: the choice of what to do, in plain words, with its sizes and what it leaves to the user."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.static import static_findings
from ortdoctor.diagnosis.static.platforms import unsupported_platform
from ortdoctor.download.wheel_sources import WheelSources, project_of, version_of
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.facts.requirements import Pins
from ortdoctor.facts.target import Interpreter, OrtBuild, Target, TargetKind, version_numbers
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.fix import locations, runtimes
from ortdoctor.fix.choice import Chooser, Option, hardware_of
from ortdoctor.fix.hook import is_damaged
from ortdoctor.fix.plan import FixPlan, FixWork
from ortdoctor.fix.runtimes import GPU_PROJECT, Runtime
from ortdoctor.platforms import System
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers.nvidia import drivers
from ortdoctor.providers.nvidia.inventory import Copy, need_of, take_inventory
from ortdoctor.providers.nvidia.libraries import product_of
from ortdoctor.providers.nvidia.resolving import Hardware, Resolution, Resolver

_Draft = tuple[FixWork, list[str], list[Finding]]


def make_plan(target: Target, survey: Survey, sources: WheelSources, is_kept: Callable[[Archive], bool]) -> FixPlan:
    """`is_kept` tells whether an archive's libraries are still there from an earlier fix."""
    if unsupported := unsupported_platform(target, survey):
        return FixPlan(target.path, findings=(unsupported,))
    python, build = target.python, target.build
    site = python and locations.site_of(target, python)
    draft: _Draft = FixWork(), [], []
    closed = any(path in (*(python.sites if python else ()), build and build.folder) for path, _ in target.unreadable)
    if python and site and not python.lost_base and not closed:
        draft = _for_python(target, python, site, survey, sources)
    elif not python and build and build.cuda and build.folder.is_relative_to(locations.root_of(target)):
        draft = _for_app(target, build, survey, sources)
    work, steps, notes = draft
    if sources.trouble:
        summary = "The package index did not answer, so only the catalogue's wheels were considered."
        notes.append(replace(sources.trouble, severity=Severity.WARNING, summary=summary))
    archives = (*work.wheels, *(archive for archive in work.unpacked if not is_kept(archive)))
    nvidia = any(archive.part in (ArchivePart.CUDA, ArchivePart.CUDNN) for archive in archives)
    licences = next((pack.licences for pack in sources.packs if nvidia and pack.licences and not pack.plugin), ())
    disk = sum(archive.unpacked if archive.libraries else archive.disk_size for archive in work.wheels)
    disk += sum(archive.disk_size for archive in work.unpacked)
    disk += sum(map(os.path.getsize, filter(None, (*work.libraries, work.redirected)))) if work.beside else 0
    findings = static_findings(target, survey)
    return FixPlan(target.path, tuple(steps), archives, licences, disk, findings, tuple(notes), work)


def _for_python(target: Target, python: Interpreter, site: Path, survey: Survey, sources: WheelSources) -> _Draft:
    if python.path_file and site not in python.sites and os.path.isdir(site / "onnxruntime"):
        summary = f"{python.path_file.name} keeps Python from seeing its own packages, so they were not checked."
        note = warning(Cause.NOT_CHECKED, summary, remedy="If a fault is left afterwards, run the fix once more.")
        return FixWork(import_site=True), [_import_site_step(python.path_file)], [note]
    disk, inventory = Disk(fold_case=False), take_inventory(target, locations.root_of(target))
    numpy = target.distribution("numpy")
    frozen = ["numpy"] if numpy and disk.text(numpy.folder / "INSTALLER").strip() == "conda" else []
    chooser = Chooser(target, survey, site, inventory, sources, frozen)
    option = chooser.choose()
    if option is None:
        summary = "No release of ONNX Runtime fits both this Python and what the other packages require."
        held = ["conda installed NumPy, so only conda may change it"] * len(frozen)
        remedy = "Loosen those requirements, or use a newer Python."
        return FixWork(), [], [warning(Cause.PACKAGE_CONFLICT, summary, *_pinned(chooser.pins), *held, remedy=remedy)]
    work = chooser.work(option)
    if work.libraries and is_damaged(locations.hook_folder(python, site)):
        work = replace(work, hook=True)
    work = replace(work, import_site=work.hook and not python.reads_pth_files)
    steps = [*_package_steps(target, work, option), *_hook_steps(python, work)]
    notes = [*_package_notes(target, python, work, option, chooser)] if steps else []
    if option.runtime.cuda and not option.for_gpu:
        notes.append(_left_out(target, survey, option.runtime, option.resolution, _pinned(chooser.pins)))
    return work, steps, notes


def _pinned(pins: Pins) -> list[str]:
    return [str(pin) for pin in pins.all if pin.versions and pin.name in (GPU_PROJECT, "numpy")][:10]


def _titles(archives: Iterable[Archive]) -> str:
    return words.listing(f"{words.archive_title(one.filename)} ({words.size(one.size)})" for one in archives)


def _products(paths: Iterable[Path]) -> str:
    return words.listing(dict.fromkeys(product_of(need[0]) for path in paths if (need := need_of(path.name))))


def _package_steps(target: Target, work: FixWork, option: Option) -> Iterator[str]:
    coming, runtime = set(map(project_of, work.wheels)), option.runtime
    for leaving in work.removed:
        if leaving.name not in coming:
            yield f"Remove {leaving.name} {leaving.version}, which shares its files with another package."
    new = []
    for archive in work.wheels:
        old = next((one for one in work.removed if one.name == project_of(archive)), None)
        reason = ""
        if archive is runtime.archive and runtime.cuda:
            theirs = target.torch and target.torch.cuda_major == runtime.cuda
            reason = f", which is built for CUDA {runtime.cuda}{', as PyTorch is' if theirs else ''}"
        if old and old.version == version_of(archive):
            yield f"Install {_titles([archive])} again, since its files are not as they were installed."
        elif old:
            yield f"Replace {old.name} {old.version} with {version_of(archive)} ({words.size(archive.size)}){reason}."
        else:
            new.append(archive)
    if new:
        yield f"Install {_titles(new)}."
    if runtime.archive:
        yield "Add any small package that ONNX Runtime requires and that is absent."
    if work.unpacked:
        yield f"Keep the libraries of {_titles(work.unpacked)} apart, since another package pins a different release."


def _hook_steps(python: Interpreter, work: FixWork) -> Iterator[str]:
    if not work.hook:
        return
    outside = [path for path in work.libraries if not any(map(path.is_relative_to, (python.prefix, *python.sites)))]
    for folder in dict.fromkeys(path.parent for path in outside):
        yield f"Use {_products(path for path in outside if path.parent == folder)} from {folder}."
    yield "Add a start-up file that loads the NVIDIA libraries when a program imports onnxruntime."
    if python.path_file and work.import_site:
        yield _import_site_step(python.path_file)


def _import_site_step(path_file: Path) -> str:
    return f"Add the line `import site` to {path_file.name}, without which Python reads no start-up file."


def _package_notes(
    target: Target, python: Interpreter, work: FixWork, option: Option, chooser: Chooser
) -> Iterator[Finding]:
    runtime = option.runtime
    for name in dict.fromkeys(package.distribution.name for package in chooser.packages):
        if name != runtime.project and (pins := chooser.pins.on(name)):
            who = list(dict.fromkeys(pin.by for pin in pins))
            yield warning(
                Cause.PACKAGE_CONFLICT,
                f"Installing or updating {words.listing(who, 'or')} can bring {name} back.",
                *map(str, pins),
                f"{runtime.project} provides the same module, but installers and `pip check` do not know that",
                remedy=f"Install {words.listing(who)} with --no-deps. In a uv project, put this under [tool.uv]:\n"
                f"  override-dependencies = [\"{name}; sys_platform == 'never'\"]\n"
                "If it does come back, run this fix again.",
            )
    had = chooser.version(runtime.project)
    if version_numbers(runtime.version) < version_numbers(had):
        summary = f"ONNX Runtime {runtime.version} is older than {had}, and may refuse a model in the newest format."
        yield info(Cause.HARMLESS, summary)
    locks = [python.prefix.parent / name for name in ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")]
    if work.wheels and target.kind is TargetKind.VENV and (lock := next(filter(os.path.isfile, locks), None)):
        pinned = " ".join(f"{project_of(archive)}=={version_of(archive)}" for archive in work.wheels)
        summary = f"The next sync from {lock.name} will take these packages out again."
        yield warning(Cause.PACKAGE_CONFLICT, summary, str(lock), remedy=f"Add them to the project: {pinned}")


def _left_out(target: Target, survey: Survey, runtime: Runtime, resolution: Resolution, pins: Sequence[str]) -> Finding:
    """Why nothing is downloaded for the GPU."""
    hardware, cuda = hardware_of(target, survey), runtime.cuda or 0
    driver = drivers.driver_for_major(cuda, target.system)
    needed = f"NVIDIA driver {driver} or later" if driver else f"an NVIDIA driver for CUDA {cuda}"
    again = f"Once there is {needed}, run this fix again."
    if hardware is None:
        summary = f"ONNX Runtime {runtime.version} uses CUDA {cuda}, which needs {needed}."
        lacking = set(runtime.needs) - {copy.need for copy in resolution.copies} - set(runtime.at_import)
        why = ["the GPU's libraries are left for later, since without a driver it is not known which ones it can run"]
        return info(Cause.DRIVER_MISSING, summary, *(why if lacking else ()), remedy=again if lacking else "")
    summary = "Nothing is downloaded for the GPU, because nothing that a fix could install would make it work."
    if Hardware(hardware.capability).serves(runtime) and not hardware.serves(runtime):
        return info(Cause.DRIVER_TOO_OLD, summary, *pins, remedy=again)
    cause = Cause.LIBRARY_MISSING if hardware.serves(runtime) else Cause.GPU_UNSUPPORTED
    return info(cause, summary, *pins, remedy="To see what else can use this GPU, run: ortdoctor plan")


def _for_app(target: Target, build: OrtBuild, survey: Survey, sources: WheelSources) -> _Draft:
    """An app keeps its ONNX Runtime: it was compiled against that one."""
    root, hardware = locations.root_of(target), hardware_of(target, survey)
    runtime, (beside, redirected) = runtimes.present(target, "", build.version or ""), _destinations(target, build)
    inventory = sorted(take_inventory(target, root), key=lambda copy: copy.folder not in beside)
    supplier = Resolver(target, inventory, sources, Pins(target), hardware or Hardware())
    resolution = supplier.supply(runtime, for_gpu=True) if hardware and hardware.serves(runtime) else None
    notes = []
    if resolution is None:
        resolution = supplier.supply(runtime, for_gpu=False) or Resolution()
        notes.append(_left_out(target, survey, runtime, resolution, ()))
    unseen = [copy for copy in resolution.copies if not copy.loaded]
    if not resolution.archives and not any(copy.need in runtime.needs for copy in unseen):
        return FixWork(), [], notes
    copies = [copy for copy in unseen if not _is_in(copy, beside)]
    libraries, where = tuple(path for copy in copies for path in copy.files), words.listing(map(str, beside))
    steps = []
    for folder in dict.fromkeys(path.parent for path in libraries):
        others = words.listing(str(other) for other in beside if other != folder)
        steps.append(f"Copy {_products(one for one in libraries if one.parent == folder)} from {folder} to {others}.")
    if resolution.unpacked:
        steps.append(f"Put the libraries of {_titles(resolution.unpacked)} in {where}.")
    if redirected:
        steps.append(f"Replace {redirected.name} with a copy that looks for libraries in its own folder.")
    return (
        FixWork(unpacked=resolution.unpacked, libraries=libraries, beside=beside, redirected=redirected),
        steps,
        notes,
    )


def _is_in(copy: Copy, folders: Iterable[Path]) -> bool:
    pairs = [(path, folder / path.name) for folder in folders for path in copy.files]
    return all(os.path.isfile(there) and filecmp.cmp(here, there) for here, there in pairs)


def _destinations(target: Target, build: OrtBuild) -> tuple[tuple[Path, ...], Path | None]:
    """The folders that the loader will search, and the provider if it has to be changed before any is searched."""
    program, provider = target.program, target.library(build.cuda_provider)
    if target.kind is TargetKind.FROZEN and program and build.folder.name == "capi":
        return (build.folder.parent.parent,), None  # Its launcher puts this folder on the search path.
    if target.system is System.WINDOWS:
        # What the provider imports is sought beside the provider, and what cuDNN opens by name beside the program.
        return tuple(dict.fromkeys((build.folder, locations.home_of(target)))), None
    for library in filter(None, (provider, None if provider and provider.runpath else program)):
        for entry in library.runpath if library is provider and library.runpath else library.rpath:
            folder = entry.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", str(library.path.parent))
            if Path(os.path.normpath(folder)).is_relative_to(locations.root_of(target)):
                return (Path(os.path.normpath(folder)),), None
    return (build.folder,), provider and provider.path
