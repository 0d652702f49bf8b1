"""Reads a build of ONNX Runtime from its files, so that a release never seen before is understood too."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from ortdoctor import words
from ortdoctor.binaries.library import BadBinary, Format, Library, search_sections
from ortdoctor.binaries.symbols import find_exports
from ortdoctor.facts.target import Interpreter, OrtBuild, version_numbers
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.standalone.providers import CUDA_PROVIDER, DIRECTML_PROVIDER

C_LIBRARY = re.compile(r"onnxruntime\.dll|libonnxruntime\.(?:so(?:\.[\d.]+)?|(?:[\d.]+\.)?dylib)", re.IGNORECASE)
EXTENSION = re.compile(r"onnxruntime_pybind11_state(?:\.[\w-]+)?\.(?:so|pyd)", re.IGNORECASE)
PROVIDER = re.compile(r"(?:lib)?onnxruntime_providers_(\w+)\.(?:so|dll)", re.IGNORECASE)
WEBGPU_PROVIDER = "WebGpuExecutionProvider"
CONSTANTS = (".rodata", ".rdata")

_NEWEST_CUDNN = 9
_FIRST_WITH_LATE_LOADS = (1, 28)


def search_constants(library: Library | None, pattern: bytes) -> re.Match[bytes] | None:
    with suppress(BadBinary, OSError):
        return search_sections(library, CONSTANTS, re.compile(pattern)) if library else None
    return None


def exports(library: Library | None, pattern: str) -> dict[str, bytes]:
    with suppress(BadBinary, OSError):
        return find_exports(library, pattern) if library else {}
    return {}


def read_build(disk: Disk, folder: Path, *, for_python: bool, python: Interpreter | None = None) -> OrtBuild:
    """`folder` holds the native files: `onnxruntime/capi` in a Python package."""
    names = list(disk.names(folder))
    providers = {match[1].lower(): folder / name for name in names if (match := PROVIDER.fullmatch(name))}
    c_library = next((folder / name for name in names if C_LIBRARY.fullmatch(name)), None)
    extensions = {_abi(disk, folder / name): folder / name for name in names if EXTENSION.fullmatch(name)}
    abi = python.abi if python and python.abi in extensions else next(iter(extensions), None)
    core_path = extensions.get(abi) if for_python else c_library
    core = disk.sound_library(core_path)

    declared = disk.text(folder / "build_and_package_info.py") + disk.text(folder / "version_info.py")
    package = assigned(declared, "package_name")
    directml = core is not None and "directml.dll" in map(str.lower, core.imports + core.delay_imports)
    if core and "cuda" not in providers and not directml and _expects_cuda_provider(core, package, for_python):
        windows = core.format is Format.PE
        providers["cuda"] = folder / (
            "onnxruntime_providers_cuda.dll" if windows else "libonnxruntime_providers_cuda.so"
        )
    provider = disk.sound_library(providers.get("cuda"))
    version = assigned(disk.text(folder.parent / "__init__.py"), "__version__") if for_python else _version(core)
    linked = [*(provider.imports + provider.delay_imports if provider else ()), *preloaded_names(disk, folder)]
    majors = dict(filter(None, map(parse_library_name, linked)))
    cuda = majors.get("cublas") or majors.get("cudart") or _first_number(assigned(declared, "cuda_version"))
    late = _late_loads(disk, provider, providers.get("tensorrt"), majors, version)
    optional = [late.pop(family) for family in ("cufft", "nvrtc") if family in late]
    needs = [name for name in (*linked, *late.values()) if is_cuda_library(name)]
    declared_cpu = package == "onnxruntime" and not assigned(declared, "cuda_version")

    if "cuda" in providers:
        purpose = CUDA_PROVIDER
    elif directml:
        purpose = DIRECTML_PROVIDER
    else:
        purpose = WEBGPU_PROVIDER if package == "onnxruntime-webgpu" else CPU_PROVIDER
    return OrtBuild(
        folder,
        version,
        core_path,
        c_library,
        providers.get("cuda"),
        providers.get("tensorrt"),
        purpose,
        package,
        cuda if "cuda" in providers else None,
        dict(filter(None, map(parse_library_name, needs))).get("cudnn"),
        tuple(dict.fromkeys(needs)),
        tuple(optional),
        abi if for_python else None,
        other_providers=tuple(sorted(providers.keys() - {"shared", "cuda", "tensorrt"})),
        numpy1_only=for_python and _numpy1_only(core),
        core_lacks_cuda=bool(provider) and (declared_cpu if for_python else _lacks_cuda(core, provider)),
    )


def _expects_cuda_provider(core: Library, package: str | None, for_python: bool) -> bool:
    """A GPU build that was copied or frozen without its provider is broken, and must not pass for a CPU build."""
    if not for_python:
        return bool(exports(core, "OrtSessionOptionsAppendExecutionProvider_CUDA"))
    if package:
        return package == "onnxruntime-gpu"
    return search_constants(core, rb"CUDA-ExecutionProvider\.html#requirements") is not None


def _lacks_cuda(core: Library | None, provider: Library | None) -> bool:
    offered = exports(core, r"OrtSessionOptionsAppendExecutionProvider_\w+")
    without = "OrtSessionOptionsAppendExecutionProvider_CUDA" not in offered
    if "OrtSessionOptionsAppendExecutionProvider_CPU" not in offered or not without:
        return False
    return bool(exports(provider, "GetProvider"))  # A provider without it is a plugin, which any build can load.


def is_cuda_library(name: str) -> bool:
    parsed = parse_library_name(name)
    return parsed is not None and parsed[0].startswith(("cu", "nvrtc", "nvjitlink"))


def assigned(source: str, name: str) -> str | None:
    """The text that a line of Python source gives to a name."""
    match = re.search(rf"^{name}\s*(?::[^=\n]*)?=\s*['\"]([^'\"\n]*)['\"]", source, re.MULTILINE)
    return match[1] if match else None


def _first_number(text: str | None) -> int | None:
    return next(iter(version_numbers(text or "")), None)


def _abi(disk: Disk, extension: Path) -> str | None:
    library = disk.sound_library(extension)
    for name in (extension.name, *(library.imports if library else ())):
        if match := re.search(r"(?:\.cpython-|\.cp|^python)(3\d{1,2}t?)m?[.-]", name, re.IGNORECASE):
            return f"cp{match[1]}"
    return None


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


def preloaded_names(disk: Disk, folder: Path) -> list[str]:
    """Up to 1.15 the Linux wheels link no CUDA library, and open them from Python at import."""
    return re.findall(r"^[^#\n]*CDLL\(['\"]([^'\"/\n]+)['\"]", disk.text(folder / "_ld_preload.py"), re.MULTILINE)


def _late_loads(
    disk: Disk, provider: Library | None, tensorrt: Path | None, majors: dict[str, int], version: str | None
) -> dict[str, str]:
    """What the provider opens by name at first use, as it does from 1.28 on, where imports no longer tell."""
    cuda = majors.get("cublas")
    if provider is None or cuda is None or "cudnn" in majors:
        return {}
    windows = provider.format is Format.PE
    named = search_constants(provider, rb"cudnn64_(\d+)\.dll") if windows else None
    sibling = disk.sound_library(tensorrt)
    known = dict(filter(None, map(parse_library_name, sibling.imports if sibling else ()))).get("cudnn")
    # The version may be that of a CPU package which has overwritten this one, so the providers are asked first.
    if not named and not known and version and version_numbers(version) < _FIRST_WITH_LATE_LOADS:
        return {}  # A minimal build, made without cuDNN.
    cudnn = int(named[1]) if named else known or _NEWEST_CUDNN
    if windows:
        names = {"cudnn": f"cudnn64_{cudnn}.dll", "cudart": f"cudart64_{cuda}.dll"}
        names |= {"cufft": f"cufft64_{cuda - 1}.dll", "nvrtc": f"nvrtc64_{cuda}0_0.dll"}
    else:
        names = {"cudnn": f"libcudnn.so.{cudnn}", "cufft": f"libcufft.so.{cuda - 1}", "nvrtc": f"libnvrtc.so.{cuda}"}
    return {family: name for family, name in names.items() if family not in majors}
