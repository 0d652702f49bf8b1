"""Gathers every fact about a target that the static rules and `fix` work from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor import folders
from ortdoctor.binaries.library import BadBinary
from ortdoctor.children import child_environment
from ortdoctor.facts.target import LoadPurpose, Target, TargetKind
from ortdoctor.inspection.apps import App
from ortdoctor.inspection.builds import is_cuda_library, read_build
from ortdoctor.inspection.distributions import read_distributions, read_ort_packages
from ortdoctor.inspection.interpreters import Installation
from ortdoctor.inspection.locate import absolute_target, locate
from ortdoctor.inspection.platforms import with_platform
from ortdoctor.inspection.preloads import hooked_libraries
from ortdoctor.inspection.startup import Startup
from ortdoctor.platforms import System, platform_of_system
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.providers.nvidia import cudnn
from ortdoctor.providers.nvidia.fatbin import GpuCode, read_gpu_code
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.nvidia.pytorch import read_torch
from ortdoctor.providers.nvidia.toolkits import find_library_folders

_QT_FOLDERS = ("PyQt5/Qt5/bin", "PyQt5/Qt/bin", "PyQt6/Qt6/bin", "shiboken2", "shiboken6")
_WITH_ORDINARY_CODE = ("cublas", "cudnn_ops", "cudnn_ops_infer")


def inspect_target(
    given: str | os.PathLike[str],
    environment: Mapping[str, str] | None = None,
    preloads: Sequence[Path] = (),
    *,
    gpu_code: bool = True,
) -> Target:
    """Read an environment, an interpreter or an app folder, as it would start under `environment` (by default ours).

    `preloads` are libraries known to be loaded ahead of ORT. `gpu_code` may be turned off where there is no GPU to
    judge it by. Raises InputError for a path that is no such target.
    """
    environment = child_environment() if environment is None else environment
    path = absolute_target(given)
    found, disk = locate(path, environment)
    foreign = (found.system is System.WINDOWS) != (os.name == "nt")
    if isinstance(found, Installation):
        python = found.interpreter
        target = Target(path, found.kind, platform_of_system(found.system), disk.sound_library(found.program), python)
        target = _with_packages(disk, target, python.sites)
        program: Path | None = found.program
        home, ort_name, preloads = found.program.parent, None, [*hooked_libraries(disk, python), *preloads]
        spare = [*_package_folders(disk, python.sites), python.prefix / "lib", python.prefix / "Library/bin"]
    else:
        target = _read_app(disk, Target(path, TargetKind.APP, platform_of_system(found.system), found.program), found)
        program = found.program.path if found.program else None
        home, ort_name, spare = found.home, found.loads_by_name, list(found.folders)
    natives = (target.build.core, target.build.cuda_provider) if target.build else ()
    target = with_platform(disk, target, program, *natives)
    if not target.platform.can_be_checked:
        return target  # No loader here is the one that it would meet.
    if not foreign and target.build and target.build.cuda_provider:
        spare += [folder.path for folder in find_library_folders(found.system, environment, folders.home())]
    startup = Startup(disk, target, environment, home, ort_name, preloads, _fitting_first(disk, target, spare))
    target = _with_loads(startup)

    core = next((load.library for load in target.loads_of(LoadPurpose.RUNTIME) if load.name == ort_name), None)
    if core and not target.build:  # The app has no ORT of its own, and gets one from the search path.
        build = read_build(disk, core.path.parent, for_python=False)
        target = _with_loads(startup._replace(target=replace(startup.target, build=build)))
    if gpu_code:
        target = replace(target, gpu_code=tuple(_gpu_code(disk, target)))
    return replace(target, unreadable=tuple(disk.unreadable.items()))


def _read_app(disk: Disk, target: Target, app: App) -> Target:
    if app.ort_folder is None:
        return target
    target = replace(target, other_builds=app.other_builds)
    if app.frozen and app.ort_folder.name == "capi":
        return _with_packages(disk, replace(target, kind=TargetKind.FROZEN), [app.ort_folder.parent.parent])
    build = read_build(disk, app.ort_folder, for_python=app.frozen)
    return replace(target, kind=TargetKind.FROZEN if app.frozen else TargetKind.APP, build=build)


def _with_packages(disk: Disk, target: Target, sites: Sequence[Path]) -> Target:
    distributions = read_distributions(disk, sites)
    # Python prefers any real package to a folder that has lost its __init__.py.
    copies = [folder for site in sites if (folder := disk.find(site, "onnxruntime")) and os.path.isdir(folder)]
    package = next((folder for folder in copies if disk.find(folder, "__init__.py")), next(iter(copies), None))
    build = read_build(disk, package / "capi", for_python=True, python=target.python) if package else None
    # A freezer compiles the .py files into its archive, so their absence means nothing.
    packages = read_ort_packages(disk, distributions) if target.python or not target.program else ()
    if build and not build.version:
        ours = (found for found in distributions if found.folder.parent == build.folder.parent.parent)
        names = {"onnxruntime", "onnxruntime-gpu", *(found.distribution.name for found in packages)}
        build = replace(build, version=next((found.version for found in ours if found.name in names), None))
    torch = read_torch(disk, sites, distributions)
    beside_qt = (disk.descend(site, f"{place}/msvcp140.dll") for site in sites for place in _QT_FOLDERS)
    runtimes = tuple(filter(None, map(disk.sound_library, beside_qt))) if target.system is System.WINDOWS else ()
    target = replace(target, distributions=distributions, ort_packages=packages, build=build)
    target = replace(target, namesake=_namesake(disk, sites) if package else None)
    return replace(target, has_numpy=any(disk.find(site, "numpy") for site in sites), torch=torch, qt_runtimes=runtimes)


def _namesake(disk: Disk, sites: Iterable[Path]) -> Path | None:
    for site in sites:
        if disk.descend(site, "onnxruntime/__init__.py"):
            break
        if module := disk.find(site, "onnxruntime.py"):
            return module
    return None


def _package_folders(disk: Disk, sites: Iterable[Path]) -> Iterator[Path]:
    for site in sites:
        for wheel in disk.subfolders(site / "nvidia"):
            yield from (wheel / place for place in ("lib", "bin", "bin/x86_64"))
        yield site / "torch/lib"
        yield from (site / name for name in disk.names(site) if name.startswith("tensorrt") and "-" not in name)


def _fitting_first(disk: Disk, target: Target, spare: list[Path]) -> list[Path]:
    """cuDNN for one CUDA has the same names as for another, and its installer may have put both on the disk."""
    build = target.build
    if build is None or build.cudnn is None:
        return spare
    major = build.cudnn
    return sorted(dict.fromkeys(spare), key=lambda folder: cudnn.cuda_of(disk, folder, major) not in (None, build.cuda))


def _with_loads(startup: Startup) -> Target:
    disk, target = startup.disk, startup.target
    with_torch = bool(target.torch and target.torch.cuda and target.build and target.build.cuda_provider)
    process = startup.play(with_torch=with_torch)
    loads = [load for load in process.loads if load.part in (LoadPurpose.RUNTIME, LoadPurpose.CUDA)]
    alone = startup.play(with_torch=False).loads if with_torch else []
    found = {load.name for load in loads if load.state is LoadState.FOUND}
    through_torch = (load.name for load in alone if load.failed and not load.optional and load.name in found)
    held = (load.library.path for load in loads if load.library and load.state is LoadState.FOUND)
    return replace(
        target,
        within_reach=(
            *_nvidia_libraries(disk, process.searched()),
            *(one for one in held if is_cuda_library(one.name)),
        ),
        loads=tuple(process.loads),
        only_through_torch=tuple(dict.fromkeys(through_torch)),
        cudnn=cudnn.read_cudnn(disk, loads),
        cudnn_without_torch=cudnn.read_cudnn(disk, [load for load in alone if load.state is LoadState.FOUND]),
        nearby=disk.distinct(_nvidia_libraries(disk, [*startup.spare, *process.searched()])),
    )


def _gpu_code(disk: Disk, target: Target) -> Iterator[tuple[Path, GpuCode]]:
    provider = target.build and target.build.cuda_provider
    for load in target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA):
        family = (parse_library_name(load.name) or ("",))[0]
        if load.library and (load.library.path == provider or family in _WITH_ORDINARY_CODE):
            try:
                yield load.library.path, read_gpu_code(load.library.path)
            except BadBinary as failure:
                disk.unreadable[failure.path] = f"it {failure.reason}"
            except OSError as failure:
                disk.note(load.library.path, failure)


def _nvidia_libraries(disk: Disk, places: Iterable[str | Path]) -> Iterator[Path]:
    for folder in places:
        for name in disk.names(folder):
            if name.startswith(("libcu", "libnv", "cu", "nv")) and (parse_library_name(name) or name == "nvinfer.dll"):
                yield Path(folder, name)
