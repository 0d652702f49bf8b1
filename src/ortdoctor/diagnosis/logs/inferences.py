"""What follows from the names and numbers in a message, for the rules' texts to use."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ortdoctor import words
from ortdoctor.diagnosis.detection_head import heads_for_count

_LIBRARY = re.compile(r"(?:lib)?([a-z]+?)(?:64)?(?:[_-][a-z_]+?(?:64)?)?(?:_|\.so\.)(\d+)")
_CUDA_PARTS = ("cudart", "cublas", "cublaslt", "nvrtc", "nvjitlink")
_TENSORRT_PARTS = ("nvinfer", "nvonnxparser", "nvparsers")
_CUFFT_TO_CUDA = {"10": "11", "11": "12", "12": "13"}  # cuFFT 10 also served CUDA 10, which no supported build uses.
# The first release of onnxruntime-gpu on PyPI with each pair of CUDA and cuDNN majors.
_DEFAULT_BUILDS = (((1, 27), "13", "9"), ((1, 19), "12", "9"), ((1, 7), "11", "8"))
_MINIMUM_DRIVERS = {"11": "452 (450 on Linux)", "12": "528 (525 on Linux)", "13": "580"}
_IMPOSSIBLE_SIZE = 1 << 40
_IN_NVIDIA_FOLDERS = ("cu", "nvrtc", "nvjitlink", "nccl")
_MANY_COPIES = 50


def infer(stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
    """The values of a message, with those that follow from them. A value that is not known is empty or absent."""
    known = dict(stated)
    name = known.get("node_name") or known.get("node_word")
    if "operator_word" in known:
        known["node"] = f"the {known['operator_word']} node" + (f" '{name}'" if name else "")
    elif name:
        known["node"] = f"the node '{name}'"
    known["needs"] = _needs(known.get("library", ""), known, versions)
    library = known.get("library", "").lower().removeprefix("lib")
    known["cuda_part"] = known["library"] if library.startswith(_IN_NVIDIA_FOLDERS) else ""
    known["many_copies"] = known["copies_number"] if int(known.get("copies_number", 0)) >= _MANY_COPIES else ""
    cuda = (known.get("cuda_version") or versions.get("cuda", "")).partition(".")[0]
    known["minimum_driver"] = f"CUDA {cuda} needs driver {_MINIMUM_DRIVERS[cuda]}" if cuda in _MINIMUM_DRIVERS else ""
    if size := int(known.get("bytes_number", 0)):
        known["size" if 0 < size < _IMPOSSIBLE_SIZE else "impossible_size"] = (
            words.size(size) if 0 < size < _IMPOSSIBLE_SIZE else f"{size} bytes"
        )
    if "count_number" in known:
        known["head"] = _head(int(known["count_number"]), known.get("wanted_shape", ""))
    return known


def _needs(library: str, known: Mapping[str, str], versions: Mapping[str, str]) -> str:
    """Such as "CUDA 12 and cuDNN 9": from the library's name, what the build says of itself, or its release."""
    majors = {"CUDA": known.get("cuda_number"), "cuDNN": known.get("cudnn_number"), "TensorRT": None}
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
    release = tuple(map(int, re.findall(r"\d+", versions.get("onnxruntime", ""))))
    for first, cuda, cudnn in _DEFAULT_BUILDS:
        if release >= first:
            if majors["CUDA"] in (None, cuda) and majors["cuDNN"] in (None, cudnn):  # Else it is another build.
                majors |= {"CUDA": cuda, "cuDNN": cudnn}
            break
    if majors["CUDA"] == "13":
        majors["cuDNN"] = majors["cuDNN"] or "9"  # No other cuDNN exists for it.
    return words.listing(f"{name} {major}" for name, major in majors.items() if major)


def _head(count: int, wanted: str) -> str:
    """Read an element count as a detection head, if the shape that was wanted looks like one."""
    assumed = [int(size) for size in re.findall(r"-?\d+", wanted)]
    if not any(size >= 525 and size % 21 == 0 for size in assumed) and not {84, 85, 116} & set(assumed):
        return ""
    heads = heads_for_count(count, assumed)[:3]
    return "; or ".join(f"{head.rows}×{head.cells}: {head.describe()}" for head in heads)
