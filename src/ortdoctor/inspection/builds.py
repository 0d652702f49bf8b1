"""Reads a build of ONNX Runtime from its files, so that a release never seen before is understood too."""

from __future__ import annotations

import re
from pathlib import Path

from ortdoctor import words
from ortdoctor.binaries.library import Library
from ortdoctor.binaries.symbols import search_constants
from ortdoctor.facts.target import Interpreter, OrtBuild
from ortdoctor.platforms.loader.disk import Disk, assigned
from ortdoctor.providers import CPU, PROVIDERS

C_LIBRARY = re.compile(r"onnxruntime\.dll|libonnxruntime\.(?:so(?:\.[\d.]+)?|(?:[\d.]+\.)?dylib)", re.IGNORECASE)
EXTENSION = re.compile(r"onnxruntime_pybind11_state(?:\.[\w-]+)?\.(?:so|pyd)", re.IGNORECASE)
PROVIDER = re.compile(r"(?:lib)?onnxruntime_providers_(\w+)\.(?:so|dll)", re.IGNORECASE)


def is_native_file(name: str) -> bool:
    return "onnxruntime" in name.lower() and any(kind.fullmatch(name) for kind in (C_LIBRARY, EXTENSION, PROVIDER))


def read_build(
    disk: Disk, folder: Path, *, for_python: bool, python: Interpreter | None = None, named: Path | None = None
) -> OrtBuild:
    """`folder` holds the native files: `onnxruntime/capi` in a Python package. `named` is a renamed C library."""
    names = list(disk.names(folder))
    providers = {match[1].lower(): folder / name for name in names if (match := PROVIDER.fullmatch(name))}
    c_library = named or next((folder / name for name in names if C_LIBRARY.fullmatch(name)), None)
    extensions = {_abi(disk, folder / name): folder / name for name in names if EXTENSION.fullmatch(name)}
    abi = python.abi if python and python.abi in extensions else next(iter(extensions), None)
    core_path = extensions.get(abi) if for_python else c_library
    core = disk.sound_library(core_path)

    declared = disk.text(folder / "build_and_package_info.py") + disk.text(folder / "version_info.py")
    build = OrtBuild(
        folder,
        _python_version(disk, folder, core) if for_python else _version(core),
        core_path,
        c_library,
        CPU.name,
        providers,
        package=assigned(declared, "package_name"),
        abi=abi if for_python else None,
        numpy1_only=for_python and _numpy1_only(core),
    )
    known = [provider.builds for provider in PROVIDERS]
    held = next((rules for rules in known if rules.is_in(disk, build)), None)
    chosen = held or next((rules for rules in known if rules.is_declared(disk, build)), CPU.builds)
    return chosen.claim(disk, build)


def _abi(disk: Disk, extension: Path) -> str | None:
    library = disk.sound_library(extension)
    for name in (extension.name, *(library.imports if library else ())):
        if match := re.search(r"(?:\.cpython-|\.cp|^python)(3\d{1,2}t?)m?[.-]", name, re.IGNORECASE):
            return f"cp{match[1]}"
    return None


def _python_version(disk: Disk, folder: Path, extension: Library | None) -> str | None:
    """A freezer compiles the .py files into its archive, but the extension has the text too."""
    if declared := assigned(disk.text(folder.parent / "__init__.py"), "__version__"):
        return declared
    match = search_constants(extension, rb"\x00(1\.\d\d\.\d{1,2})\x00")
    return match[1].decode() if match else None


def _version(core: Library | None) -> str | None:
    if core is None:
        return None
    tagged = next((name[5:] for name in core.defined_versions if name.startswith("VERS_")), None)
    if tagged or not core.file_version:
        return tagged
    # A DLL's third number is the year of its build, so the release's own is taken from GetVersionString's text.
    release = words.dotted(core.file_version[:2])
    match = search_constants(core, re.escape(release).encode() + rb"\.\d{1,2}(?=\0)")
    return match[0].decode() if match else release


def _numpy1_only(extension: Library | None) -> bool:
    """NumPy's headers compile in the name of the module that holds its C API, and NumPy 2 moved that module."""
    if search_constants(extension, rb"numpy\._core\._multiarray_umath"):
        return False
    return search_constants(extension, rb"numpy\.core\._?multiarray") is not None
