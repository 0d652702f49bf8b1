"""Inputs for a model: the user's, checked against its contract, or made up."""

from __future__ import annotations

import itertools
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ortdoctor import words
from ortdoctor.errors import InputError
from ortdoctor.facts.models import Dim, Port, shape_text
from ortdoctor.models import contract
from ortdoctor.models.graphs import weight_names
from ortdoctor.models.reading import Array, Model
from ortdoctor.models.runner import Feed

Inputs = str | os.PathLike[str] | Mapping[str, Any]
Shape = tuple[int, ...]
_MOST_MADE_UP_BYTES = 2 << 30
_FREE_SIZE, _PICTURE_SIDE, _MOST_SETTINGS = 16, 256, 3
_SOUND_SAMPLES, _SAMPLE_RATE = 512, 16000  # One frame, as voice detectors demand. Fewer do not fill a filter.
_SOUND = re.compile("sample|audio|wav|speech|pcm|input_values")
_RATE = re.compile("^sr$|sampl.*rate", re.IGNORECASE)
_MARKS_OF_FREE = ("?", "-1", "None")  # Some exporters give every free axis the same one as its name.
_SAVE_THEM = "Save them with numpy.savez(FILE, NAME=array, ...)."
_AS_TEXT = "It holds Python objects. Convert each such array first: texts with .astype(str)."

# From ordinary to extreme: between them they should give both some detections and none.
_STYLES: list[Callable[[np.random.Generator, Shape], Any]] = [
    lambda rng, shape: rng.random(shape),
    lambda rng, shape: np.zeros(shape),
    lambda rng, shape: rng.standard_normal(shape),
    lambda rng, shape: np.full(shape, -100.0),
    lambda rng, shape: _patches(rng, shape, 0.03),
    lambda rng, shape: np.ones(shape),
    lambda rng, shape: rng.random(shape) * 255,
    lambda rng, shape: _patches(rng, shape, 0.2),
    lambda rng, shape: rng.random(shape) * 0.5,
    lambda rng, shape: rng.standard_normal(shape) * 10,
    lambda rng, shape: np.full(shape, 100.0),
]


def _patches(rng: np.random.Generator, shape: Shape, share: float) -> Any:
    """Zeros with a few bright spots, which in a picture are squares of 8 pixels."""
    if len(shape) != 4:
        return (rng.random(shape) < share) * 1.0
    coarse = (rng.random([-(-size // 8) for size in shape]) < share) * 1.0
    return coarse[np.ix_(*(np.arange(size) // 8 for size in shape))]


def _numpy_type(port: Port) -> np.dtype[Any]:
    if port.element == TensorProto.STRING:
        return np.dtype(str)
    if not TensorProto.FLOAT <= port.element <= TensorProto.UINT64:
        raise InputError(f"The input '{port.name}' is of type {port.dtype}, which ortdoctor cannot give to a model.")
    return helper.tensor_dtype_to_np_dtype(port.element)


def _load(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not os.path.isfile(path):
        if os.path.exists(path):
            raise InputError(f"{path} is not an ordinary file, so the inputs cannot be taken from it. {_SAVE_THEM}")
        raise InputError(f"There is no file {path} to take the inputs from.")
    try:
        with open(path, "rb") as file:
            stored = np.load(file)
            if isinstance(stored, np.ndarray):
                return {"arr_0": stored}
            return {name: stored[name] for name in stored.files}
    except OSError as failure:
        raise InputError(f"{path} cannot be read: {failure.strerror or failure}.") from failure
    except MemoryError as failure:
        raise InputError(f"The arrays in {path} need more memory than there is, or it is damaged.") from failure
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as failure:
        advice = _AS_TEXT if str(failure).startswith("Object arrays") else _SAVE_THEM
        raise InputError(f"{path} is not a whole .npz file of plain arrays. {advice}") from failure


def given_feed(model: Model, inputs: Inputs) -> Feed:
    """Raises InputError, saying what was expected and what was given."""
    ports = contract.inputs(model)
    arrays = dict(inputs) if isinstance(inputs, Mapping) else _load(inputs)
    if len(ports) == 1 and list(arrays) == ["arr_0"]:
        arrays = {ports[0].name: arrays["arr_0"]}
    optional = {value.name for value in model.proto.graph.input} & weight_names(model.proto.graph)
    if arrays.keys() - optional != {port.name for port in ports}:
        expected = words.listing(f"'{port.name}' ({port.dtype}, {shape_text(port.shape)})" for port in ports)
        given = words.listing(f"'{name}'" for name in arrays) or "none"
        raise InputError(f"The model takes {expected or 'no inputs'}; the inputs given are {given}. {_SAVE_THEM}")
    feed = {name: np.asarray(array) for name, array in arrays.items()}
    return feed | {port.name: _fitted(port, feed[port.name]) for port in ports}


def _fitted(port: Port, array: Array) -> Array:
    dtype = _numpy_type(port)
    if not contract.accepts(port, array.shape):
        given = f"{'an array of ' * (not port.shape)}{shape_text(array.shape)}"
        raise InputError(f"The input '{port.name}' must be {shape_text(port.shape)}, not {given}.")
    if dtype.kind == "U" and array.dtype.kind in "SO":
        try:
            texts = [item.decode() if isinstance(item, bytes) else str(item) for item in array.flat]
        except UnicodeDecodeError as failure:
            raise InputError(f"The input '{port.name}' must be text, and its bytes are not UTF-8.") from failure
        return np.array(texts, str).reshape(array.shape)
    if array.dtype.newbyteorder("=") != dtype and not dtype.kind == array.dtype.kind == "U":
        fix = f"Convert it with .astype('{dtype.name}')."
        raise InputError(f"The input '{port.name}' must be {port.dtype}, not {array.dtype.name}. {fix}")
    return array.astype(dtype, copy=False)


def _is_sound(port: Port, ports: list[Port]) -> bool:
    """Whether its last axis counts samples, to judge by the names."""
    if not (port.dtype.startswith("float") and port.shape and len(port.shape) <= 3):
        return False
    has_a_rate = port is ports[0] and any(_RATE.search(other.name) for other in ports)
    return has_a_rate or bool(_SOUND.search(f"{port.name} {port.shape[-1]}".lower()))


def _free_size(declared: tuple[Dim, ...], axis: int, is_sound: bool) -> int:
    name = str(declared[axis]).lower()
    if is_sound and axis == len(declared) - 1:
        return _SOUND_SAMPLES
    if "batch" in name or (axis == 0 and len(declared) > 2):
        return 1
    if "channel" in name:
        return 3
    picture = len(declared) == 4 and not {1, 3}.isdisjoint((declared[1], declared[3]))
    return _PICTURE_SIDE if picture else _FREE_SIZE


def made_up_shapes(ports: list[Port]) -> dict[str, Shape]:
    """Axes of one name get one size. A mere mark for a free axis joins only those of the same number."""
    named: dict[tuple[str, int | None], int] = {}
    shapes = {}
    for port in ports:
        declared, sizes = port.shape if port.shape is not None else (None,), []
        for axis, dim in enumerate(declared):
            size = dim if isinstance(dim, int) else _free_size(declared, axis, _is_sound(port, ports))
            if isinstance(dim, str):
                size = named.setdefault((dim, axis if dim in _MARKS_OF_FREE else None), size)
            sizes.append(size)
        shapes[port.name] = tuple(sizes)
    return shapes


def _made_up(port: Port, shape: Shape, style: int, turn: int, rng: np.random.Generator) -> Array:
    dtype, name = _numpy_type(port), port.name.lower()
    values = np.asarray(_STYLES[style](rng, shape))
    if dtype.kind == "U":
        return np.full(shape, "text")
    if dtype.kind == "b":
        return np.full(shape, turn % 4 < 2) if values.size == 1 else np.asarray(values > 0.5)
    if values.size == 1 and dtype.itemsize > 1 and _RATE.search(name):
        return np.full(shape, _SAMPLE_RATE, dtype)
    if dtype.kind == "f":
        setting = values.size <= _MOST_SETTINGS  # A threshold or a scale, for which 100 makes no sense.
        return np.asarray(np.clip(values, 0, 1) if setting else values, dtype)
    if dtype.itemsize == 1:  # Pixels.
        limits, scale = np.iinfo(dtype), 255 if abs(values).max(initial=0) <= 1 else 1
        return np.asarray(np.clip(values * scale, limits.min, limits.max), dtype)
    if re.search("len(gth)?s?$|size|shape", name):
        return np.full(shape, _FREE_SIZE, dtype)
    if style == 0:  # Any table has rows 0 and 1, and an attention mask must let something through.
        return np.ones(shape, dtype) if "mask" in name or values.size == 1 else np.asarray(values > 0.5, dtype)
    return np.asarray(np.clip(values, int(values.size == 1), 255), dtype)  # One integer is likely a limit.


def made_up_feeds(model: Model, like: Feed | None = None) -> Iterator[Feed]:
    """Without end, the most ordinary first, and the same on every run. `like` gives the shapes, and the integers."""
    ports, rng = contract.inputs(model), np.random.default_rng(0)
    shapes = {name: array.shape for name, array in like.items()} if like else made_up_shapes(ports)
    if (size := 8 * sum(map(math.prod, shapes.values()))) > _MOST_MADE_UP_BYTES and not like:
        raise InputError(f"Making up this model's inputs would take {words.size(size)}. Give them with --inputs.")
    for turn in itertools.count():
        feed = {}
        for port in ports:
            style = turn if turn < len(_STYLES) else int(rng.integers(len(_STYLES)))
            keep = like and like[port.name].dtype.kind in "iu" and like[port.name].itemsize > 1 and turn % 2
            feed[port.name] = like[port.name] if like and keep else _made_up(port, shapes[port.name], style, turn, rng)
        yield feed
