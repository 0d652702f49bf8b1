"""The half of a provider that runs in the process that holds ONNX Runtime.

A provider needs no code here: its options and its kinds of device are data in its pack. Only those with calls of
their own have a module, which is imported when it is needed.
"""

from __future__ import annotations

from .plain import ProviderCalls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..channel import Channel
    from ..installed import InstalledPack

CUDA_PROVIDER, DIRECTML_PROVIDER = "CUDAExecutionProvider", "DmlExecutionProvider"
ROCM_PROVIDER, MIGRAPHX_PROVIDER = "ROCMExecutionProvider", "MIGraphXExecutionProvider"
TENSORRT_PROVIDER = "TensorrtExecutionProvider"
_WITHOUT_A_DEVICE = ("CPU", "Azure", "Xnnpack", "Dnnl", "ACL", "ArmNN")


def is_accelerator(provider: str) -> bool:
    """Any provider is taken for one, but for those known to compute on the processor or on a server."""
    name = provider.partition(".")[0]  # A plugin may list itself again, as in OpenVINOExecutionProvider.AUTO.
    return name.endswith("ExecutionProvider") and not name.startswith(_WITHOUT_A_DEVICE)


def calls_for(provider: str, pack: InstalledPack | None = None) -> ProviderCalls:
    if provider == CUDA_PROVIDER or (pack and pack.spec.get("cuda")):
        from .nvidia import NvidiaCalls

        return NvidiaCalls()
    if provider == DIRECTML_PROVIDER:
        from .directml import DirectMlCalls

        return DirectMlCalls()
    calls = ProviderCalls()
    if provider in (TENSORRT_PROVIDER, ROCM_PROVIDER, MIGRAPHX_PROVIDER):
        calls.c_appender = "OrtSessionOptionsAppendExecutionProvider_" + provider.replace("ExecutionProvider", "")
    return calls


def ask_drivers(channel: Channel) -> None:
    """Report what the drivers say that have an interface of their own."""
    from . import nvidia

    nvidia.report(channel)


def gpu_loads() -> Iterator[list[tuple[str, int | None, int | None, int | None]]]:
    """Each time, every GPU's name, its load in percent, and its used and whole memory. None is what is not known."""
    from . import nvidia

    return nvidia.loads()


def gpu_users(channel: Channel) -> Iterator[list[tuple[int, str, int | None]]]:
    """Each time, the processes that hold a GPU, its name and their bytes. If it ends, `unlisted` has said why."""
    from . import nvidia

    return nvidia.compute_processes(channel)
