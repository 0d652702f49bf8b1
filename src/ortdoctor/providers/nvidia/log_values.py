"""What follows about NVIDIA's software from the names and numbers in a message, for the texts of log rules."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ortdoctor import words
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia import jetpacks
from ortdoctor.providers.nvidia.drivers import driver_for_major
from ortdoctor.providers.nvidia.releases import ORT_FOR_CUDA, cuda_of_release, usual_cudnn
from ortdoctor.providers.nvidia.tensorrt.releases import tensorrt_of_release
from ortdoctor.versions import version_numbers

_LIBRARY = re.compile(r"(?:lib)?([a-z]+?)(?:64)?(?:[_-][a-z_]+?(?:64)?)?(?:_|\.so\.)(\d+)")
_CUDA_PARTS = ("cudart", "cublas", "cublaslt", "nvrtc", "nvjitlink")
_TENSORRT_PARTS = ("nvinfer", "nvonnxparser", "nvparsers")
_CUFFT_TO_CUDA = {"10": "11", "11": "12", "12": "13"}  # cuFFT 10 also served CUDA 10, which no supported build uses.
_FIRST_FOR_CUDA_11 = (1, 7)
_IN_NVIDIA_FOLDERS = ("cu", "nvrtc", "nvjitlink", "nccl")


def log_values(stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
    library = stated.get("library", "")
    cuda = (stated.get("cuda_version") or versions.get("cuda", "")).partition(".")[0]
    usual = _usual_build(versions.get("onnxruntime", "")).get("CUDA", cuda)
    return {
        "other_cuda": f"CUDA {cuda}" if cuda and cuda != usual else "",
        "builds_by_cuda": ", ".join(f"{span} for CUDA {major}" for major, span in ORT_FOR_CUDA.items()),
        "needs": _needs(library, stated, versions),
        "cuda_part": library if library.lower().removeprefix("lib").startswith(_IN_NVIDIA_FOLDERS) else "",
        "minimum_driver": _minimum_driver(int(cuda)) if cuda.isdigit() else "",
        "tensorrt_release": _tensorrt_release(library, versions),
        "jetson_build": _jetson_build(versions),
        "jetson_libraries": jetpacks.INSTALL_LIBRARIES,
    }


def _tensorrt_release(library: str, versions: Mapping[str, str]) -> str:
    """Such as "10.9" from the release of ONNX Runtime, or "10" from a library's name, which knows better."""
    usual = words.dotted(tensorrt_of_release(versions.get("onnxruntime", "")) or ())
    named = _LIBRARY.match(library.lower())
    return named[2] if named and named[1] in _TENSORRT_PARTS and named[2] != usual.partition(".")[0] else usual


def _jetson_build(versions: Mapping[str, str]) -> str:
    """A sentence on where ONNX Runtime is published for the log's JetPack, or for each if the log does not tell."""
    jetpack = jetpacks.jetpack_named(words.dotted(version_numbers(versions.get("jetpack", ""))[:2]))
    if not jetpack and "l4t" in versions:
        jetpack = jetpacks.jetpack_of_l4t(version_numbers(versions["l4t"]))
    ordinary = "the ordinary onnxruntime-gpu for CUDA 13"
    if jetpack and not jetpack.has_own_builds:
        return f"JetPack {jetpack.major} takes {ordinary}."
    if jetpack:
        cuda = words.dotted(jetpack.cuda)
        return f"{jetpack.builds_url} has the build for this JetPack, with its CUDA {cuda} and cuDNN {jetpack.cudnn}."
    indexed = next(each for each in reversed(jetpacks.JETPACKS) if each.package_index)
    return (
        f"{indexed.package_index} has the build for JetPack {indexed.major} with CUDA {words.dotted(indexed.cuda)}, "
        f"and {jetpacks.JETSON_ZOO.url} those for older ones. JetPack {jetpacks.FIRST_WITH_ORDINARY_CUDA} takes "
        f"{ordinary}. `cat /etc/nv_tegra_release` tells which you have."
    )


def _minimum_driver(cuda: int) -> str:
    branches = {system: (driver_for_major(cuda, system) or "").partition(".")[0] for system in System}
    usual, *_ = branches.values()
    others = "".join(f" ({branch} on {system.title()})" for system, branch in branches.items() if branch != usual)
    return f"CUDA {cuda} needs driver {usual}{others}" if usual else ""


def _needs(library: str, stated: Mapping[str, str], versions: Mapping[str, str]) -> str:
    """Such as "CUDA 12 and cuDNN 9": from the library's name, what the build says of itself, or its release."""
    majors = {"CUDA": stated.get("cuda_number"), "cuDNN": stated.get("cudnn_number"), "TensorRT": None}
    if named := _LIBRARY.match(library.lower()):
        part, major = named.groups()
        if part in _CUDA_PARTS:
            majors["CUDA"] = major[:2] if major.startswith("1") else major[0]  # cudart64_110, nvrtc64_120_0
        elif part == "cufft":
            majors["CUDA"] = majors["CUDA"] or _CUFFT_TO_CUDA.get(major)
        elif part == "cudnn":
            majors["cuDNN"] = major
        elif part in _TENSORRT_PARTS:
            majors["TensorRT"] = major
    usual = _usual_build(versions.get("onnxruntime", ""))
    if all(majors[name] in (None, major) for name, major in usual.items()):  # Else it is another build.
        majors |= usual
    if majors["CUDA"] == "13":
        majors["cuDNN"] = majors["cuDNN"] or "9"  # No other cuDNN exists for it.
    return words.listing(f"{name} {major}" for name, major in majors.items() if major)


def _usual_build(version: str) -> dict[str, str]:
    """The majors that this release of onnxruntime-gpu is published for."""
    if version_numbers(version) < _FIRST_FOR_CUDA_11:
        return {}
    cuda = cuda_of_release(version)
    return {"CUDA": str(cuda), "cuDNN": str(usual_cudnn(cuda))}
