"""What the file name of a CUDA, cuDNN or TensorRT library says, on either system."""

from __future__ import annotations

import re

_FAMILY = (
    r"(?P<family>(?:cu(?:dart|dnn|blas|fft|rand|sparse|solver)|nv(?:rtc|jitlink|fatbin|infer|onnxparser))[a-z_-]*?)"
)
_LINUX = re.compile(rf"lib{_FAMILY}\.so\.(?P<number>\d+)(?:\.\d+)*", re.ASCII)
_WINDOWS = re.compile(rf"{_FAMILY}(?:64|32)?_(?P<number>\d+)(?:_\d+)?\.dll", re.ASCII)
# These write major and minor as one number: cudart64_110.dll is 11.0, and nvrtc64_130_0.dll is 13.0.
_WITH_MINOR = ("cudart", "nvrtc", "nvrtc-builtins", "nvjitlink", "nvfatbin")

_TITLES = {
    "cudart": "the CUDA runtime",
    "cublas": "cuBLAS",
    "cublaslt": "cuBLASLt",
    "cufft": "cuFFT",
    "curand": "cuRAND",
    "cusparse": "cuSPARSE",
    "cusolver": "cuSOLVER",
    "nvrtc": "NVRTC",
    "nvjitlink": "nvJitLink",
    "cudnn": "cuDNN",
    "nvinfer": "TensorRT",
    "nvonnxparser": "TensorRT",
}


def parse_library_name(name: str) -> tuple[str, int] | None:
    """The family, in lower case, and the major version in the name. None for other names and for those with no version.

    `cudnn64_9.dll` and `libcudnn.so.9` give ("cudnn", 9). The number is the library's own: cuFFT 12 is CUDA 13's.
    """
    lowered = name.lower()
    if match := _LINUX.fullmatch(lowered):
        return match["family"], int(match["number"])
    if match := _WINDOWS.fullmatch(lowered):
        family, number = match["family"], int(match["number"])
        return family, number // 10 if family in _WITH_MINOR and number >= 50 else number
    return None


def product_of(family: str) -> str:
    """The product that a family belongs to, as people call it: `cudnn_ops` is part of cuDNN."""
    return _TITLES.get(re.split("[_-]", family)[0], family)
