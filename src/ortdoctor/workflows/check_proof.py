"""Proves a target as it stands: under its own Python, or through the C API of its own ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ortdoctor.children import child_environment
from ortdoctor.errors import FindingError
from ortdoctor.facts.proof import Proof
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target, TargetKind
from ortdoctor.findings import Cause, error
from ortdoctor.inspection.builds import C_LIBRARY
from ortdoctor.platforms import this_platform
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import Subject, prove, supervise
from ortdoctor.proof.wrappers import prove_environment
from ortdoctor.providers import rules_of
from ortdoctor.providers.build_rules import SideProvider


def why_not_provable(target: Target) -> str | None:
    build = target.build
    if target.foreign:
        return f"it is for {target.platform.title}, and can be run only there"
    if build is None or build.core is None or (target.python and target.python.lost_base):
        return "there is nothing here that could be started"
    if target.python:
        return None
    if build.c_library is None:
        return "its Python is built into the program, and this ONNX Runtime has no C library"
    core = target.library(build.core)
    if core and core.machine != this_platform().architecture:
        return "it is built for another processor than ortdoctor is"
    return None


def prove_target(
    target: Target,
    options: Mapping[str, str],
    timeout: float,
    progress: Progress,
    *,
    alone: bool = False,
    side: SideProvider | None = None,
) -> Proof:
    """For a target that is provable. `alone`, nothing is imported ahead of ONNX Runtime.

    With `side`, that provider is proven in place of the build's own.
    Raises FindingError if its Python cannot be started.
    """
    build, python, rules = target.build, target.python, rules_of(target)
    assert build is not None
    subject = Subject(
        str(target.path),
        build.provider,
        python.executable if python else None,
        import_first=() if alone else rules.imports_first(target),
        environment=_environment(target, build),
        provider_options=options,
    )
    if side:
        modules = (*subject.import_first, *filter(None, [side.imports_first]))
        subject = replace(subject, provider=side.name, import_first=modules)
    if python is None:
        return _prove_native(target, build, subject, timeout, progress)
    try:
        if side:
            return prove(subject, timeout, progress)
        return prove_environment(target, subject, timeout, progress)
    except OSError as failure:
        summary, remedy = f"{python.executable} cannot be started.", "Repair that Python, or make the environment anew."
        raise FindingError(error(Cause.FILE_ACCESS, summary, str(failure), remedy=remedy)) from failure


def _environment(target: Target, build: OrtBuild) -> dict[str, str]:
    """With the folders that starting the target as usual would have brought to the search for libraries."""
    platform, python, program = target.platform, target.python, target.program
    folders: list[Path] = []
    if python and target.kind is TargetKind.CONDA and not platform.embeds_search_paths:  # As activating it does.
        folders += [python.prefix, python.prefix / "Library" / "bin"]
    if program and not python:  # The helper is our own Python, in that program's place.
        folders += [build.site] if target.kind is TargetKind.FROZEN else []
        folders += [] if program.runpath else platform.embedded_folders(program, program.rpath)
    environment = {**child_environment(), **target.start_variables}
    if folders:
        entries = (*map(str, folders), environment.get(platform.search_variable))
        environment[platform.search_variable] = os.pathsep.join(filter(None, entries))
    return environment


def _prove_native(target: Target, build: OrtBuild, subject: Subject, timeout: float, progress: Progress) -> Proof:
    import tempfile  # A static check has no time for it.

    loads = target.loads_of(LoadPurpose.PROGRAM, LoadPurpose.RUNTIME)
    linked = [load.library.path for load in loads if load.library and load.state is LoadState.FOUND]
    request = {
        # The copy that wins, which need not be the app's own.
        "library": str(next((path for path in linked if C_LIBRARY.fullmatch(path.name)), build.c_library)),
        "provider": subject.provider,
        "options": subject.provider_options,
        "folder": str(target.program.path.parent if target.program else build.folder),
        "preload": [str(path) for path in reversed(linked) if _needs_preloading(target, path.name)],
    }
    with tempfile.TemporaryDirectory(prefix="ortdoctor-", ignore_cleanup_errors=True) as scratch:
        return supervise("c_api", {**request, "scratch": scratch}, subject, timeout, progress, bare=True)


def _needs_preloading(target: Target, library: str) -> bool:
    """Whether a provider would be given the program's copy. An embedded search path brings the C runtime by itself."""
    if target.platform.is_c_runtime(library):
        return not target.platform.embeds_search_paths
    return rules_of(target).is_own_library(library)
