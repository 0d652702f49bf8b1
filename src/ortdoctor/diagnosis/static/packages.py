"""Rules about ORT's own installation: rival packages, deleted files, and the Python and NumPy it was built for."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.facts.python import describe_abi
from ortdoctor.facts.target import LoadPurpose, OrtBuild, OrtPackage, Target, TargetKind, required_name
from ortdoctor.findings import Cause, Finding, error, info, warning
from ortdoctor.inspection.distributions import is_condas
from ortdoctor.providers import PROVIDERS, provider_named
from ortdoctor.providers.wording import (
    fix,
    installer_command,
    release,
    sentence,
)
from ortdoctor.versions import version_numbers

_USUAL = PROVIDERS[0].project or ""  # The package that is advised where there is none.


def package_findings(target: Target) -> Iterator[Finding]:
    build, python = target.build, target.python
    if python and python.lost_base:
        yield error(
            Cause.PYTHON_ABI,
            "The Python that this environment was made from is gone.",
            f"{python.executable} needs the Python in {python.lost_base}",
            remedy="Install that Python again, or make the environment anew.",
        )
    site = build.site if build else None
    here = [package for package in target.ort_packages if site in (None, package.distribution.folder.parent)]
    if closed := _closed_folders(target):
        summary = "The folder that holds ONNX Runtime, or would hold it, cannot be read."
        yield error(Cause.FILE_ACCESS, summary, *closed, remedy="Make it readable for your user.")
    elif python and not build and not here:
        searched = [f"there is no onnxruntime folder in {folder}" for folder in python.sites]
        remedy = f"Install it: {installer_command(target, 'install', _USUAL)}"
        summary = "ONNX Runtime is not installed in this Python."
        yield unless_managed(target, error(Cause.LIBRARY_MISSING, summary, *searched, remedy=remedy))
    elif len(here) > 1:
        yield _rivals(target, here)
    elif (here and here[0].missing) or (build and python and not build.core):
        yield _gutted(target, here)
    elif build and here and here[0].overwritten and build.package not in (None, here[0].distribution.name):
        summary = f"{build.package} has overwritten the files of {_named(here[0])}."
        yield error(Cause.PACKAGE_CONFLICT, summary, damage(here[0]), action=_reinstall(target, here))
    if target.namesake:
        summary = "A file named onnxruntime.py comes first on Python's import path, and hides ONNX Runtime."
        yield error(Cause.PACKAGE_CONFLICT, summary, f"Python imports {target.namesake}", remedy="Rename that file.")
    yield from _other_copies(target)
    if build and target.other_builds:
        yield info(
            Cause.NOT_CHECKED,
            "This folder holds more than one ONNX Runtime, and only one was checked.",
            f"checked: {build.folder}",
            *(f"not checked: {folder}" for folder in target.other_builds),
            remedy="If you run another, give its folder as the target.",
        )
    if build:
        yield from _hidden(target, build, here)
        yield from _mixed_native_files(target, build)
        yield from _abi(target, build)


def _other_copies(target: Target) -> Iterator[Finding]:
    """Those that the app may run in place of the one that is checked."""
    if target.python and (stray := target.python.stray_ort):
        yield warning(
            Cause.PACKAGE_CONFLICT,
            "Unless it is started with -s, this portable Python imports your user's ONNX Runtime in place of its own.",
            f"Python imports {stray}",
            remedy="Check the app's start script, which may do so already. If it does not, add -s after python there.",
        )
    for program in target.linked_programs:
        yield warning(
            Cause.NOT_CHECKED,
            f"The command {program.name} has an ONNX Runtime of its own linked in. Only Python code uses this one.",
            f"seen in {program}",
            remedy=f"Nothing that is changed here reaches the command {program.name}. Call its package from Python.",
        )


def _closed_folders(target: Target) -> list[str]:
    """Those whose contents would otherwise be taken for absent."""
    build = target.build
    if build and build.core:
        return []
    needed = [*target.python.sites, target.python.prefix / "lib"] if target.python else []
    needed += (build.folder, build.folder.parent) if build else ()
    return [f"{path}: {reason}" for path, reason in target.unreadable if path in needed]


def _named(package: OrtPackage) -> str:
    return f"{package.distribution.name} {package.distribution.version}"


def damage(package: OrtPackage) -> str:
    state, files = ("gone", package.missing) if package.missing else ("overwritten", package.overwritten)
    if not files:
        return f"{_named(package)} has its files as it installed them"
    example = next((name for name in files if "pybind" in name), files[0])
    return f"essential files of {_named(package)} that are {state}: {len(files)}, such as {example}"


def unless_managed(target: Target, finding: Finding) -> Finding:
    """For a remedy that changes packages. Both pip and a fix refuse to, where they belong to the system."""
    if not (target.python and target.python.managed_by):
        return finding
    make = words.command(target.python.executable, "-m", "venv", ".venv")
    advice = (
        f"This Python's packages belong to the system. Make a virtual environment with `{make}` "
        f"and install {_USUAL} there."
    )
    by_hand = ""
    if finding.cause not in (Cause.PACKAGE_CONFLICT, Cause.PYTHON_ABI):  # For those, by hand means with pip.
        by_hand = next((action.by_hand for action in finding.actions if action.by_hand), "")
    setup = Action(Command.SETUP, purpose="Or, for a runtime that is kept apart from it", by_hand=by_hand)
    return finding.advising(advice, setup)


def _reinstall(target: Target, packages: list[OrtPackage]) -> Action:
    keep = max(packages, key=lambda package: (package.distribution.name == _USUAL, package.accelerated))
    names = dict.fromkeys(package.distribution.name for package in packages)
    if target.python and keep.accelerated and is_condas(keep.distribution):
        others = [name for name in names if name != keep.distribution.name]
        again = words.command("conda", "install", "--prefix", target.python.prefix, "--force-reinstall", "onnxruntime")
        commands = [installer_command(target, "uninstall", *others)] if others else []
        return fix(target, "have conda put its own build back.\n  " + "\n  ".join([*commands, again]))
    return keep_one(target, names, f"{keep.distribution.name}=={keep.distribution.version}")


def keep_one(target: Target, names: Collection[str], *to_install: str) -> Action:
    """For distributions that share a folder, or one that has lost its files."""
    remove, install = installer_command(target, "uninstall", *names), installer_command(target, "install", *to_install)
    return fix(target, f"remove {'them all' if len(names) > 1 else 'it'}, then install one.\n  {remove}\n  {install}")


def _rivals(target: Target, packages: list[OrtPackage]) -> Finding:
    intact = [package for package in packages if not package.missing and not package.overwritten]
    losers = [package for package in packages if package not in intact]
    evidence = [*map(damage, packages), *(line for package in packages for line in _wanted_by(target, package))]
    both = words.listing(map(_named, packages))
    action = _reinstall(target, packages)
    if intact and not any(package.accelerated for package in losers):
        summary = f"{both} share one folder. It works now, but updating or removing either will break it."
        return warning(Cause.PACKAGE_CONFLICT, summary, *evidence, action=action)
    if len(intact) == 1:
        outcome = "" if intact[0].accelerated else ", so only the CPU is used"
        summary = f"{_named(intact[0])} has overwritten {words.listing(map(_named, losers))}{outcome}."
    else:
        summary = f"{both} have overwritten each other's files."
    return error(Cause.PACKAGE_CONFLICT, summary, *evidence, action=action)


def _wanted_by(target: Target, package: OrtPackage) -> Iterator[str]:
    from ortdoctor.facts.requirements import requirements  # Its parser is slow to import, and only a fault needs it.

    name = package.distribution.name
    for other in target.distributions:
        texts = [text for text in other.requires if required_name(text) == name]
        if any(requirements(target, texts)):
            yield f"{other.name} {other.version} requires {name}, and so pulls it in"
        elif any("extra" in text.partition(";")[2] for text in texts):
            yield f"{other.name} {other.version} pulls in {name} if it is installed with one of its extras"


def _gutted(target: Target, packages: list[OrtPackage]) -> Finding:
    why = "uninstalling one ORT package deletes the files that it shared with another"
    if packages and packages[0].missing:
        summary = f"{_named(packages[0])} is listed as installed, but its files have been deleted."
        return error(Cause.PACKAGE_CONFLICT, summary, damage(packages[0]), why, action=_reinstall(target, packages))
    folder = target.build.folder.parent if target.build else target.path
    summary = "The onnxruntime folder is only a leftover, with no ONNX Runtime in it."
    remedy = f"Delete {folder}, then: {installer_command(target, 'install', '--force-reinstall', _USUAL)}"
    evidence = f"{folder} has no onnxruntime_pybind11_state"
    return unless_managed(target, error(Cause.PACKAGE_CONFLICT, summary, evidence, why, remedy=remedy))


def _hidden(target: Target, build: OrtBuild, here: list[OrtPackage]) -> Iterator[Finding]:
    winner = build.folder.parent
    is_overlay = target.python is not None and target.python.overlay == build.site
    if is_overlay or build.bundled_in or any(package.accelerated for package in here) or build.provider_library:
        return
    for package in target.ort_packages:
        if package.accelerated and package not in here:
            yield error(
                Cause.PACKAGE_CONFLICT,
                f"Another onnxruntime comes first on Python's import path, and hides {_named(package)}.",
                f"Python imports {winner}",
                f"{package.distribution.name} is in {package.distribution.folder.parent}",
                *(line for intruder in here for line in _wanted_by(target, intruder)),
                remedy=f"Uninstall the copy in {winner.parent}, or take that folder off PYTHONPATH.",
            )


def _mixed_native_files(target: Target, build: OrtBuild) -> Iterator[Finding]:
    libraries = filter(None, map(target.library, (build.core, build.provider_library)))
    versions = {library.path: library.file_version[:2] for library in libraries if library.file_version}
    provider = provider_named(build.provider)
    title = provider.title
    remedy = f"Take every onnxruntime file from one GPU release. {provider.builds.nuget_advice}".strip()
    if build.core_lacks_provider and build.core and not any(package.accelerated for package in target.ort_packages):
        summary = f"{build.core.name} is a build without {title}, although the {title} provider lies beside it."
        evidence = f"{build.core} does not export {provider.builds.export}"
        if target.kind is not TargetKind.APP:
            evidence = f"{build.folder} has the CPU package's files, and a provider from {provider.project}"
            remedy = (
                f"Uninstall every onnxruntime package, install only {provider.project}, and rebuild any frozen app."
            )
        finding = error(Cause.PACKAGE_CONFLICT, summary, evidence, remedy=remedy)
        yield finding.advising("", fix(target, remedy)) if target.app else finding
    elif target.kind is TargetKind.APP and not build.core and not target.loads_of(LoadPurpose.RUNTIME):
        summary = "There are providers, but no ONNX Runtime library beside them."
        evidence = f"{build.folder} has none; that is right only if ONNX Runtime is linked into the program"
        yield warning(Cause.LIBRARY_MISSING, summary, evidence, remedy=remedy)
    elif len(set(versions.values())) > 1 and not target.python:
        summary = f"ONNX Runtime and its {provider.title} provider come from different releases."
        lines = (f"{path} is {words.dotted(version)}" for path, version in versions.items())
        yield error(Cause.PACKAGE_CONFLICT, summary, *lines, remedy=remedy)


def _abi(target: Target, build: OrtBuild) -> Iterator[Finding]:
    python, numpy = target.python, target.distribution("numpy")
    if python and python.abi and build.abi and build.abi != python.abi:
        yield error(
            Cause.PYTHON_ABI,
            sentence(
                f"{release(target)} was built for {describe_abi(build.abi)}, but this is {describe_abi(python.abi)}."
            ),
            f"{build.core} is for {build.abi}",
            f"{python.executable} is {python.abi}",
            action=fix(
                target, "install ONNX Runtime again with this Python. Packages cannot be copied between versions."
            ),
        )
    if numpy and build.numpy1_only and version_numbers(numpy.version) >= (2,):
        yield error(
            Cause.PYTHON_ABI,
            sentence(f"{release(target)} was built for NumPy 1, and cannot be imported with NumPy {numpy.version}."),
            f"{os.path.basename(build.core or '')} knows only NumPy 1's C API; the import says '_ARRAY_API not found'",
            action=fix(
                target, f"use ONNX Runtime 1.19 or later, or: {installer_command(target, 'install', 'numpy<2')}"
            ),
        )
    if python and build.core and not (target.has_numpy or target.sole_user):
        action = fix(target, installer_command(target, "install", "numpy<2" if build.numpy1_only else "numpy"))
        evidence = f"none of the import folders of {python.executable} holds numpy"
        yield error(Cause.PYTHON_ABI, "NumPy is not installed, and ONNX Runtime needs it.", evidence, action=action)
