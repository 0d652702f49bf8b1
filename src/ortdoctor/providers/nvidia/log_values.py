"""What follows about NVIDIA's software from the names and numbers in a message, for the texts of log rules."""

from __future__ import annotations

import re
from collections.abc import Mapping

from packaging.specifiers import SpecifierSet

from ortdoctor import words
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.drivers import driver_for_major
from ortdoctor.providers.nvidia.releases import ORT_FOR_CUDA, usual_cudnn

_LIBRARY = re.compile(r"(?:lib)?([a-z]+?)(?:64)?(?:[_-][a-z_]+?(?:64)?)?(?:_|\.so\.)(\d+)")
_CUDA_PARTS = ("cudart", "cublas", "cublaslt", "nvrtc", "nvjitlink")
_TENSORRT_PARTS = ("nvinfer", "nvonnxparser", "nvparsers")
_CUFFT_TO_CUDA = {"10": "11", "11": "12", "12": "13"}  # cuFFT 10 also served CUDA 10, which no supported build uses.
_FIRST_FOR_CUDA_11 = ">=1.7"
_IN_NVIDIA_FOLDERS = ("cu", "nvrtc", "nvjitlink", "nccl")


def log_values(stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
    library = stated.get("library", "")
    cuda = (stated.get("cuda_version") or versions.get("cuda", "")).partition(".")[0]
    return {
        "needs": _needs(library, stated, versions),
        "cuda_part": library if library.lower().removeprefix("lib").startswith(_IN_NVIDIA_FOLDERS) else "",
        "minimum_driver": _minimum_driver(int(cuda)) if cuda.isdigit() else "",
    }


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
    release = words.dotted(map(int, re.findall(r"\d+", version))) or "0"
    for cuda, releases in ORT_FOR_CUDA.items():
        if release in SpecifierSet(f"{releases},{_FIRST_FOR_CUDA_11}"):
            return {"CUDA": str(cuda), "cuDNN": str(usual_cudnn(cuda))}
    return {}
