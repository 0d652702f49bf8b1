"""Finds the packages that wrap or bundle ONNX Runtime.

Each kind has a module here with `read(packages)`, which yields a `Wrapper` for each that it finds. The rules of `check`
and `fix` work from that description alone.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor.facts.target import OrtBuild, Target, Wrapper, WrapperState
from ortdoctor.inspection.wrappers import bundlers, genai, sherpa
from ortdoctor.inspection.wrappers.packages import Packages
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers import CPU
from ortdoctor.standalone import preload
from ortdoctor.standalone.packages import start_up

_KINDS = (genai, sherpa, bundlers)  # The first to find a package describes it.


def with_wrappers(disk: Disk, target: Target, sites: Sequence[Path]) -> Target:
    """`target.build` is the `onnxruntime` package, if any. A bundled build takes its place where that matters more."""
    packages, found = Packages(disk, target, sites), dict[str, Wrapper]()
    for kind in _KINDS:
        for wrapper in kind.read(packages):
            found.setdefault(wrapper.module, _as_started(packages, wrapper))
    build, wrappers = _judged_build(target, list(found.values())), []
    for wrapper in found.values():
        is_overlooked = build and wrapper.provider == build.provider != CPU.name and _is_overlooked(packages, wrapper)
        wrappers.append(wrapper._replace(state=WrapperState.OVERLOOKED) if is_overlooked else wrapper)
    return replace(target, wrappers=tuple(wrappers), build=build)


def _as_started(packages: Packages, wrapper: Wrapper) -> Wrapper:
    """With the ONNX Runtime that an earlier fix gives it in place of its own."""
    build, served = packages.target.build, packages.served
    entry = start_up.read_entry(str(served), wrapper.module) if served and wrapper.bundled else None
    if not (served and entry and entry["bundled"]):
        return wrapper
    is_there = os.path.isfile(served.parent.parent / entry["bundled"])
    if is_there and build and build.c_library and wrapper.accepts(build.version):
        return wrapper._replace(provider=build.provider, is_served=True)
    return wrapper._replace(state=WrapperState.OUTDATED)


def _is_overlooked(packages: Packages, wrapper: Wrapper) -> bool:
    """Whether a start-up file has libraries that it needs, and was written before it came, or by release 0.1.0."""
    python, served = packages.target.python, packages.served
    if not (python and served and wrapper.state is WrapperState.SOUND and python.preloads):
        return False
    is_awaited = wrapper.module in preload.USUAL_WRAPPERS or start_up.read_entry(str(served), wrapper.module)
    return not (is_awaited and all(os.path.isfile(served.parent / name) for name in preload.FILES))


def _judged_build(target: Target, wrappers: Sequence[Wrapper]) -> OrtBuild | None:
    bundled = [wrapper.bundled for wrapper in wrappers if wrapper.bundled and not wrapper.is_served]
    for_gpu = next((build for build in bundled if build.provider != CPU.name), None)
    package, overlay = target.build, target.python and target.python.overlay
    if not bundled or any(wrapper.is_served or not wrapper.bundled for wrapper in wrappers):
        return package
    if not target.installed_ort and (overlay or not package):
        return for_gpu or bundled[0]
    is_plain = package and package.core and package.provider == CPU.name and not (overlay or target.is_gutted)
    wants_more = any(installed.accelerated for installed in target.ort_packages)
    return for_gpu if for_gpu and is_plain and not wants_more else package
