"""The one table of what particular releases of ONNX Runtime and cuDNN need and lack.

A wheel that has not been downloaded cannot be read, so this much has to be known of the published ones.
"""

from __future__ import annotations

from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.libraries import Need, major_under
from ortdoctor.versions import version_numbers

Release = tuple[int, ...]  # A major and a minor.

# The releases of onnxruntime-gpu that are published for each CUDA.
ORT_FOR_CUDA = {13: ">=1.27", 12: ">=1.19,<1.27", 11: "<1.19"}
UNPUBLISHED = {"1.17.3": None, "1.20.1": "1.20.2", "1.22.1": None, "1.23.1": "1.23.2"}  # See Provider.unpublished.
UNPUBLISHED |= dict.fromkeys(("1.16.1", "1.16.2"), "1.16.3") | dict.fromkeys(("1.24.2", "1.24.3"), "1.24.4")
FIRST_WITH_LATE_LOADS = (1, 28)  # From here on it opens cuDNN, cuFFT and NVRTC by name, and imports no longer tell.
CRASHES_WITHOUT_DRIVER = (1, 20)  # In InferenceSession(), once it finds cuDNN 9.
_IMPORT_NVRTC = {System.LINUX: ((1, 20), (1, 21), (1, 22), (1, 27))}
_NEED_CUDART_AT_IMPORT = {System.LINUX: ((1, 27),)}
_ALSO_NEEDED = {System.LINUX: (("curand", 10),)}

NEWEST_CUDNN = 9
# The parts that every convolution needs, in the order of loading. Of the others, engines are needed too.
CUDNN_PARTS = {
    8: ("ops_infer", "cnn_infer"),
    9: ("graph", "ops", "cnn", "engines_precompiled", "engines_runtime_compiled", "heuristic"),
}
CUDNN_PART_FOR_RNNS = {8: "adv_infer", 9: "adv"}
# What a release asks for by name and does not have. It does without, unless the loader finds another release's.
CUDNN_NEVER_SHIPPED: dict[Release, set[str]] = {(9, 20): {"engines_tensor_ir"}}
# The last cuDNN for the GPUs below each compute capability: for Kepler, and for all before Turing.
_LAST_CUDNN = {(5, 0): (8, 7), (7, 5): (9, 10)}
# The plugin of TensorRT for RTX turns away the GPUs of data centres and Jetsons, although they lie in its range.
RTX_CAPABILITIES = "compute capability 8.6, 8.9, and 12.0 or higher"


def refuses(provider: str, capability: tuple[int, int]) -> bool:
    is_rtx = capability in ((8, 6), (8, 9)) or capability >= (12, 0)
    return provider == "NvTensorRTRTXExecutionProvider" and not is_rtx


def cuda_of_release(version: str) -> int:
    """Of the published onnxruntime-gpu. A nightly build counts as the release that it leads to."""
    firsts = {cuda: version_numbers(span.removeprefix(">=")) for cuda, span in ORT_FOR_CUDA.items()}
    return max(cuda for cuda, first in firsts.items() if first <= version_numbers(version))


def usual_cudnn(cuda: int) -> int:
    """The major that the published builds for a CUDA use."""
    return 8 if cuda < 12 else NEWEST_CUDNN


def needs_of(release: Release, cuda: int, system: System) -> tuple[Need, ...]:
    needs = [(product, major_under(product, cuda)) for product in ("cublas", "cudart", "cufft")]
    needs += [("cudnn", usual_cudnn(cuda)), *_ALSO_NEEDED.get(system, ())]
    if release >= FIRST_WITH_LATE_LOADS or release in _IMPORT_NVRTC.get(system, ()):
        needs.append(("nvrtc", cuda))
    return tuple(needs)


def needs_at_import(release: Release, cuda: int, system: System) -> tuple[Need, ...]:
    """Without these it cannot even be used on the CPU."""
    return (("cudart", cuda),) if release in _NEED_CUDART_AT_IMPORT.get(system, ()) else ()


def last_cudnn_for(capability: tuple[int, int]) -> tuple[int, int] | None:
    """None where the newest has code for that GPU."""
    return next((last for first_kept, last in _LAST_CUDNN.items() if capability < first_kept), None)
