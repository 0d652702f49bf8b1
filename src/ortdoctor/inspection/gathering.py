"""Gathers every fact about a target that the static rules and `fix` work from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor.binaries.library import FOR_MACOS, BadBinary, Library
from ortdoctor.children import child_environment
from ortdoctor.facts.target import Interpreter, LoadPurpose, OrtBuild, Target, TargetKind
from ortdoctor.inspection.apps import App, describe_app
from ortdoctor.inspection.asking import find_signs
from ortdoctor.inspection.builds import read_build
from ortdoctor.inspection.distributions import linked_programs, read_distributions, read_ort_packages
from ortdoctor.inspection.interpreters import Installation, read_installation
from ortdoctor.inspection.locate import absolute_target, locate
from ortdoctor.inspection.preloads import skips_hook, with_hook
from ortdoctor.inspection.startup import Startup
from ortdoctor.inspection.wrappers import with_wrappers
from ortdoctor.platforms import MacOs
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers import PROVIDERS, rules_of


def inspect_target(
    given: str | os.PathLike[str],
    environment: Mapping[str, str] | None = None,
    preloads: Sequence[Path] = (),
    *,
    gpu_code: bool = True,
) -> Target:
    """Read an environment, an app or its launcher, as it would start under `environment` (by default ours).

    `preloads` are libraries known to be loaded ahead of ORT. `gpu_code` may be turned off where there is no GPU to
    judge it by. Raises InputError for a path that is no such target.
    """
    environment = child_environment() if environment is None else environment
    path = absolute_target(given)
    found, disk, subject, start = locate(path, environment)
    target = Target(path, TargetKind.APP, found.platform, start=start, leads_to=None if subject == path else subject)
    ours, environment = environment, {**environment, **target.start_variables}
    if isinstance(found, Installation):
        python = with_hook(disk, found.interpreter)
        target = replace(target, kind=found.kind, program=disk.sound_library(found.program), python=python)
        if start and start.hook_flag and not _flag_skips_hook(disk, python, start.hook_flag.text, ours):
            target = replace(target, start=start._replace(hook_flag=None))
        target = _with_packages(disk, target, [*filter(None, [python.overlay]), *python.sites])
        program: Path | None = found.program
        home, ort_name, preloads = found.program.parent, None, [*python.preloads, *preloads]
        spare = [python.prefix / "lib", python.prefix / "Library/bin"]
    else:
        target = _read_app(disk, replace(target, program=found.program), found)
        target = replace(target, app=describe_app(disk, found, target))
        program = found.program.path if found.program else None
        home, ort_name, spare = found.home, found.loads_by_name, list(found.folders)
    natives = (target.build.core, target.build.provider_library) if target.build else ()
    target = _with_platform(disk, target, program, *natives)
    if not target.platform.can_be_checked:
        return target  # No loader here is the one that it would meet.
    target = replace(target, signs=find_signs(target, rules_of(target).signs))
    startup = Startup(disk, environment, home, ort_name, preloads, spare, gpu_code)
    played = startup.played(target)
    core = next((load.library for load in played.loads_of(LoadPurpose.RUNTIME) if load.name == ort_name), None)
    if core and not target.build:  # The app has no ORT of its own, and gets one from the search path.
        played = startup.played(_with_build(disk, target, read_build(disk, core.path.parent, for_python=False)))
        played = replace(played, app=describe_app(disk, found, played)) if isinstance(found, App) else played
    return replace(played, unreadable=tuple(disk.unreadable.items()))


def _flag_skips_hook(disk: Disk, python: Interpreter, flag: str, environment: Mapping[str, str]) -> bool:
    """`python` was read as its launcher starts it, so that very flag may have hidden the start-up file."""
    if python.hook_site is None:
        python = with_hook(disk, read_installation(disk, python.executable, environment).interpreter)
    return skips_hook(python, flag)


def _with_platform(disk: Disk, target: Target, *paths: Path | None) -> Target:
    """The first of these files that tells decides. A .NET program for any processor does not tell."""
    for path in filter(None, paths):
        file = disk.library(path)
        if isinstance(file, BadBinary) and file.reason == FOR_MACOS:
            return replace(target, platform=MacOs("unknown"), platform_file=path)
        if isinstance(file, Library) and not file.any_cpu:
            return replace(target, platform=target.platform.of_file(file), platform_file=path)
    return target


def _with_build(disk: Disk, target: Target, build: OrtBuild | None, sites: Sequence[Path] = ()) -> Target:
    target = replace(target, build=build)
    for provider in PROVIDERS:
        target = provider.builds.with_facts(disk, target, sites)
    return target


def _read_app(disk: Disk, target: Target, app: App) -> Target:
    if app.ort_folder is None:
        return target
    target = replace(target, kind=TargetKind.FROZEN if app.frozen else TargetKind.APP, other_builds=app.other_builds)
    if app.frozen and app.ort_folder.name == "capi":
        return _with_packages(disk, target, [app.ort_folder.parent.parent])
    return _with_build(disk, target, read_build(disk, app.ort_folder, for_python=app.frozen))


def _with_packages(disk: Disk, target: Target, sites: Sequence[Path]) -> Target:
    distributions = read_distributions(disk, sites)
    # Python prefers any real package to a folder that has lost its __init__.py.
    copies = [folder for site in sites if (folder := disk.find(site, "onnxruntime")) and os.path.isdir(folder)]
    package = next((folder for folder in copies if disk.find(folder, "__init__.py")), next(iter(copies), None))
    build = read_build(disk, package / "capi", for_python=True, python=target.python) if package else None
    # A freezer compiles the .py files into its archive, so their absence means nothing.
    packages = read_ort_packages(disk, distributions) if target.python or not target.program else ()
    if build and not build.version:
        ours = (found for found in distributions if found.folder.parent == build.site)
        names = {*(provider.project for provider in PROVIDERS), *(found.distribution.name for found in packages)}
        build = replace(build, version=next((found.version for found in ours if found.name in names), None))
    steering = target.python and target.python.steering
    if build and steering and steering.plugin_device:
        build = replace(build, provider=steering.provider)
    target = replace(
        target,
        distributions=distributions,
        ort_packages=packages,
        namesake=_namesake(disk, sites) if package else None,
        linked_programs=linked_programs(disk, distributions) if target.python else (),
        has_numpy=any(disk.find(site, "numpy") for site in sites),
        bundled_runtimes=target.platform.bundled_runtimes(disk, sites),
        build=build,
    )
    target = with_wrappers(disk, target, sites)
    return _with_build(disk, target, target.build, sites)


def _namesake(disk: Disk, sites: Iterable[Path]) -> Path | None:
    for site in sites:
        if disk.descend(site, "onnxruntime/__init__.py"):
            break
        if module := disk.find(site, "onnxruntime.py"):
            return module
    return None
