"""Rules about what the system has to supply: the processor's width, the C and C++ runtimes, and readable files."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor import words
from ortdoctor.binaries.library import Library
from ortdoctor.diagnosis.static.wording import is_the_systems, release, run_fix, sentence
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target, version_numbers
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.platforms.loader.process import LoadState, describe_machine
from ortdoctor.platforms.loader.windows import SYSTEM_FOLDER

# Its std::mutex no longer initialises as older runtimes expect, which is what turns an old copy into a crash.
_BREAKING_MSVC = (14, 40)
_NO_EXECUTABLE_STACKS = (2, 41)
_REDISTRIBUTABLE = "the latest Microsoft Visual C++ Redistributable for x64"


def system_findings(target: Target, survey: Survey) -> Iterator[Finding]:
    if target.build:
        yield from _width(target, target.build)
        yield from _msvc(target, target.build)
        yield from _symbol_versions(target)
        yield from _executable_stack(target, target.build, survey)
    if target.unreadable:
        lines = [f"{path}: {reason}" for path, reason in target.unreadable]
        summary = "Some files or folders could not be read, so this check may be incomplete."
        yield warning(Cause.FILE_ACCESS, summary, *lines[:10], remedy="Make them readable, and check again.")


def _width(target: Target, build: OrtBuild) -> Iterator[Finding]:
    program, core = target.program, target.library(build.core)
    if not program or not core or program.machine == core.machine or (program.any_cpu and core.bits == 64):
        return
    ours = "64-bit" if program.any_cpu else describe_machine(program.machine)
    remedy = f"Use a Python for {describe_machine(core.machine)}." if target.python else ""
    if target.python and program.machine == "x86-64":
        remedy = run_fix(target, "install ONNX Runtime again with this Python.")
    yield error(
        Cause.SYSTEM_RUNTIME,
        f"{program.path.name} is a {ours} program, and cannot load ONNX Runtime for {describe_machine(core.machine)}.",
        f"{program.path} is {ours}",
        f"{core.path} is {describe_machine(core.machine)}",
        remedy=remedy or "Build the app for x64, with the x64 ONNX Runtime. In C#, turn off 'Prefer 32-bit'.",
    )


def _msvc(target: Target, build: OrtBuild) -> Iterator[Finding]:
    ours = filter(None, map(target.library, (build.core, build.cuda_provider)))
    linker = max((library.linker_version or (0, 0) for library in ours), default=(0, 0))
    load = next(
        (
            load
            for load in target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA)
            if load.name.lower() == "msvcp140.dll"
        ),
        None,
    )
    if load is None or linker[0] != _BREAKING_MSVC[0]:
        return
    needs = f"{release(target)} was linked with version {words.dotted(linker)}, and needs a runtime as new"
    if load.state is LoadState.SYSTEM:
        summary = "Whether the Windows that runs this has a new enough Visual C++ runtime cannot be seen from here."
        yield info(Cause.NOT_CHECKED, summary, needs)
    elif load.library and (version := _older(load.library, linker)):
        stale = "" if load.via == SYSTEM_FOLDER else f"Replace or delete {load.library.path}, and install"
        yield Finding(
            Cause.SYSTEM_RUNTIME,
            Severity.ERROR if version < _BREAKING_MSVC <= linker else Severity.WARNING,
            "The Microsoft Visual C++ runtime is older than this ONNX Runtime needs.",
            (f"{load.library.path} is version {words.dotted(version)}", needs),
            f"{stale or 'Install'} {_REDISTRIBUTABLE}.",
        )
    for copy in target.qt_runtimes if linker >= _BREAKING_MSVC else ():
        if version := _older(copy, _BREAKING_MSVC):
            summary = "Qt brings an old Visual C++ runtime, with which ONNX Runtime fails if Qt is imported first."
            remedy = "Import onnxruntime before Qt, or update the Qt package."
            evidence = f"{copy.path} is version {words.dotted(version)}"
            yield warning(Cause.SYSTEM_RUNTIME, summary, evidence, needs, remedy=remedy)


def _older(library: Library, than: tuple[int, int]) -> tuple[int, ...] | None:
    return library.file_version[:2] if library.file_version and library.file_version[:2] < than else None


def _symbol_versions(target: Target) -> Iterator[Finding]:
    loads = target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA)
    for supplier in loads:
        library = supplier.library
        if not library or not library.defined_versions:
            continue
        lacking = {
            version: load.name
            for load in loads
            for name, version in (load.library.needed_versions if load.library else ())
            if name == supplier.name and version not in library.defined_versions
        }
        if not lacking:
            continue
        newest = max(lacking, key=lambda version: version_numbers(version.rpartition("_")[2]))
        evidence = (f"{lacking[newest]} needs {newest}", f"{library.path}, found through {supplier.via}, lacks it")
        if newest.startswith("GLIBC_"):
            remedy = "Use a newer Linux release or container, or an older ONNX Runtime."
            yield error(Cause.SYSTEM_RUNTIME, "The system's C library (glibc) is too old.", *evidence, remedy=remedy)
        else:
            cause = Cause.SYSTEM_RUNTIME if newest.startswith(("GLIBCXX", "CXXABI", "GCC")) else Cause.LIBRARY_CONFLICT
            what = f"the system's package for {supplier.name}" if is_the_systems(library.path) else library.path
            remedy = f"Update {what}" + (f", or let {supplier.hidden[0]} win." if supplier.hidden else ".")
            yield error(cause, f"The {supplier.name} that is loaded is too old.", *evidence, remedy=remedy)


def _executable_stack(target: Target, build: OrtBuild, survey: Survey) -> Iterator[Finding]:
    core = target.library(build.core)
    # A library that is linked into the program may still have one: only opening it later is refused.
    linked = any(load.library is core for load in target.loads_of(LoadPurpose.PROGRAM))
    if core and core.executable_stack and not linked and survey.glibc and survey.glibc >= _NO_EXECUTABLE_STACKS:
        yield error(
            Cause.SYSTEM_RUNTIME,
            sentence(f"{release(target)} cannot be loaded with glibc {words.dotted(survey.glibc)}."),
            f"{core.path} asks for an executable stack, which glibc refuses from 2.41 on",
            remedy=run_fix(target, "use ONNX Runtime 1.17 or later."),
        )
