"""The terms in which a provider tells what makes it slow, and which of its options can change that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

# Values that are filled in for the computer and the model: a number of threads, and a folder for a cache.
THREADS, FOLDER = "{threads}", "{folder}"
CONV_1D = "Conv1D"  # Counts among a model's operators if one of its convolutions has a single axis.
CONVOLUTIONS = ("Conv", "ConvTranspose", "FusedConv", "NhwcConv")
PRODUCTS = (*CONVOLUTIONS, "MatMul", "Gemm", "FusedMatMul", "Einsum", "Attention", "MultiHeadAttention")
RECURRENT = ("LSTM", "GRU", "RNN")
ARENA = ("arena_extend_strategy", "kSameAsRequested", "kNextPowerOfTwo")  # A `pool` that is ONNX Runtime's own.


class Knob(NamedTuple):
    """One departure from a provider's defaults, which `model tune` races against them, and where it can matter."""

    title: str
    options: Mapping[str, str]
    of_session: bool = False  # Whether these are SessionOptions' attributes or entries, and not the provider's own.
    operators: tuple[str, ...] = ()  # The model must have one of these.
    float32: bool = False  # The model must compute in it.
    since: tuple[int, ...] = ()  # The first release of ONNX Runtime whose published builds take it.
    on_cpu: bool | None = None  # Whether it is only for the processor, or only for another device.
    cures: bool = False  # Whether it may help where the defaults fail, take too long or are wrong.


def optimising(title: str, level: str, operators: tuple[str, ...] = ()) -> Knob:
    return Knob(title, {"graph_optimization_level": level}, of_session=True, operators=operators, cures=True)


class Search(NamedTuple):
    """An option that decides how a provider finds a method for each convolution, whenever its shape changes."""

    option: str
    quick: str
    thorough: str  # The default, which searches longest.
    poor: str  # It takes a method that always works, and can be many times slower.
    poor_since: tuple[int, ...]  # The release of ONNX Runtime from which that is so.


class SpeedTraits(NamedTuple):
    search: Search | None = None
    compiles_for_shapes: bool = False  # Whether it builds the model, or its kernels, anew for other shapes.
    # The option of its pool of memory that wastes most where shapes change: its name, that value, and a better one.
    pool: tuple[str, str, str] | None = None
    cache: Mapping[str, str] = {}  # The options that keep what it compiles in FOLDER, if no knob has them.
