"""sherpa-onnx, whose wheels hold an ONNX Runtime of their own."""

from __future__ import annotations

import os

from ..providers import is_accelerator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .offer import PackOffer

_FOR_THE_CPU = (
    "It holds its own ONNX Runtime, which is for the CPU alone. For an NVIDIA GPU, install its CUDA build as "
    'https://k2-fsa.github.io/sherpa/onnx/python/install.html describes, and give its models provider="cuda".'
)
_FOR_A_GPU = (
    "It holds its own ONNX Runtime, which uses a GPU only for a model that is given a `provider`. "
    "To see whether that has the libraries it needs, run `ortdoctor check` on {}"
)


def importing(module: Any, execute: Any, offer: PackOffer) -> None:
    execute(module)
    if is_accelerator(offer.pack.provider):
        folder = os.path.dirname(module.__file__)
        has_provider = any("onnxruntime_providers_" in name for *_, names in os.walk(folder) for name in names)
        offer.cannot_reach("sherpa-onnx", _FOR_A_GPU.format(folder) if has_provider else _FOR_THE_CPU)
