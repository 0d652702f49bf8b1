"""The one table of NVIDIA's libraries, and what the name of one of their files says, on either system."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ortdoctor.binaries.load_order import in_import_order
from ortdoctor.platforms import System

# A product, such as "cublas" or "cudnn", and its own major version. Its files only work as a set.
Need = tuple[str, int]


class Product(NamedTuple):
    title: str
    wheel: str | None = None  # Its project is `nvidia-` and this. None for what the CUDA provider never needs.
    component: str = "cuda"
    parts: tuple[str, ...] = ()  # The families that must lie beside it. cuDNN's go by its release: see `releases`.
    ordinary_code: tuple[str, ...] = ()  # The families whose GPU code tells which GPUs it serves.
    majors_behind_cuda: int | None = 0  # None where its major does not follow CUDA's.
    on_windows: str = "{family}64_{major}.dll"


# Each goes by the family of its main file.
PRODUCTS = {
    "cudart": Product("the CUDA runtime", "cuda-runtime"),
    "cublas": Product("cuBLAS", "cublas", parts=("cublaslt",), ordinary_code=("cublas",)),
    "cublaslt": Product("cuBLASLt", on_windows="cublasLt64_{major}.dll"),
    "cufft": Product("cuFFT", "cufft", majors_behind_cuda=1),
    "curand": Product("cuRAND", "curand", majors_behind_cuda=None),
    "cusparse": Product("cuSPARSE", "cusparse", majors_behind_cuda=None),
    "cusolver": Product("cuSOLVER", "cusolver", majors_behind_cuda=None),
    "nvrtc": Product("NVRTC", "cuda-nvrtc", on_windows="{family}64_{major}0_0.dll"),
    "nvjitlink": Product("nvJitLink", "nvjitlink", on_windows="nvJitLink_{major}0_0.dll"),
    "cudnn": Product(
        "cuDNN", "cudnn", "cudnn", ordinary_code=("cudnn_ops", "cudnn_ops_infer"), majors_behind_cuda=None
    ),
    "nvinfer": Product("TensorRT", majors_behind_cuda=None, on_windows="{family}_{major}.dll"),
    "nvonnxparser": Product("TensorRT", majors_behind_cuda=None, on_windows="{family}_{major}.dll"),
}
FIRST_CUDA_WITH_PLAIN_WHEEL_NAMES = 13

_FAMILY = (
    r"(?P<family>(?:cu(?:dart|dnn|blas|fft|rand|sparse|solver)|nv(?:rtc|jitlink|fatbin|infer|onnxparser))[a-z_-]*?)"
)
_LINUX = re.compile(rf"lib{_FAMILY}\.so\.(?P<number>\d+)(?:\.\d+)*", re.ASCII)
_WINDOWS = re.compile(rf"{_FAMILY}(?:64|32)?_(?P<number>\d+)(?:_\d+)?\.dll", re.ASCII)
# These write major and minor as one number: cudart64_110.dll is 11.0, and nvrtc64_130_0.dll is 13.0.
_WITH_MINOR = ("cudart", "nvrtc", "nvrtc-builtins", "nvjitlink", "nvfatbin")
_NOT_FOR_INFERENCE = re.compile(r"cufftw|cudart32|_train|nvrtc.*\.alt", re.IGNORECASE)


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


def family_of(name: str) -> str:
    """Empty for a file that is none of these libraries."""
    return (parse_library_name(name) or ("",))[0]


def major_of(name: str) -> int:
    """0 for a file that is none of these libraries."""
    return (parse_library_name(name) or ("", 0))[1]


def majors_of(names: Iterable[str]) -> dict[str, int]:
    """By family, for those of the names that are these libraries'."""
    return dict(filter(None, map(parse_library_name, names)))


def _stem(family: str) -> str:
    return re.split("[_-]", family)[0]


def product_of(family: str) -> str:
    """The product that a family belongs to, as people call it: `cudnn_ops` is part of cuDNN."""
    product = PRODUCTS.get(_stem(family))
    return product.title if product else family


def group_of(name: str) -> str:
    """The link of the chain that one of these libraries belongs to."""
    product = PRODUCTS.get(_stem(family_of(name)))
    return product.component if product else "cuda"


def is_cuda_library(name: str) -> bool:
    """Whether it is one of CUDA's or cuDNN's, and not TensorRT's."""
    return family_of(name).startswith(("cu", "nvrtc", "nvjitlink"))


def need_of(name: str) -> Need | None:
    parsed = parse_library_name(name) if is_cuda_library(name) else None
    return parsed and (_stem(parsed[0]).removesuffix("lt"), parsed[1])


def is_used(name: str) -> bool:
    """Whether inference can load a file of that name."""
    return is_cuda_library(name) and not _NOT_FOR_INFERENCE.search(name)


def holds_ordinary_code(name: str) -> bool:
    """Whether its GPU code tells which GPUs can use it. cuFFT hides its code, and others serve only some GPUs."""
    return any(family_of(name) in product.ordinary_code for product in PRODUCTS.values())


def major_under(product: str, cuda: int) -> int:
    """For a product whose major follows CUDA's."""
    behind = PRODUCTS[product].majors_behind_cuda
    assert behind is not None
    return cuda - behind


def cuda_of_library(family: str, major: int) -> int | None:
    """The reverse. None for a product that is numbered in its own way."""
    behind = PRODUCTS[_stem(family)].majors_behind_cuda if _stem(family) in PRODUCTS else 0
    return None if behind is None else major + behind


def file_name(family: str, major: int, system: System | None) -> str:
    """As a program asks for it, from CUDA 12 and cuDNN 8 on."""
    own_patterns: dict[System | None, str] = {System.WINDOWS: PRODUCTS[_stem(family)].on_windows}
    return own_patterns.get(system, "lib{family}.so.{major}").format(family=family, major=major)


def wheel_project(product: str, cuda: int) -> str:
    suffix = f"-cu{cuda}" if cuda < FIRST_CUDA_WITH_PLAIN_WHEEL_NAMES or product == "cudnn" else ""
    wheel = PRODUCTS[product].wheel if product in PRODUCTS else None
    return f"nvidia-{wheel or product}{suffix}"


def archive_title(filename: str) -> str | None:
    """The product in one of NVIDIA's wheels, as the title of a download: "CUDA runtime"."""
    wheel = re.sub(r"^nvidia-|-cu\d+$", "", filename.partition("-")[0].replace("_", "-").lower())
    return next((product.title.removeprefix("the ") for product in PRODUCTS.values() if product.wheel == wheel), None)


def in_load_order(paths: Iterable[Path], staged: Mapping[Path, Path] | None = None) -> list[Path]:
    """Each after those that it imports, and cuDNN's front after its parts, which it opens by name."""

    def rank(path: Path) -> tuple[bool, bool, bool, str]:
        family = family_of(path.name)
        return "cudnn" in path.name.lower(), not family, family == "cudnn", path.name.lower()

    return in_import_order(sorted(paths, key=rank), staged)
