"""What a model takes and gives, and the caller's request checked against it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Dict

import numpy

from ..errors import InputError
from ..wording import listing
from .options import NotPortable

Feed = Dict[str, Any]

_SAME_NAME = ("bool", "float16", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_DTYPES: dict[str, numpy.dtype[Any]] = {
    **{f"tensor({name})": numpy.dtype(name) for name in _SAME_NAME},
    "tensor(float)": numpy.dtype("float32"),
    "tensor(double)": numpy.dtype("float64"),
}
# By ONNX's numbers for them.
ELEMENT_TYPES = {
    number: numpy.dtype(name)
    for number, name in enumerate("- f4 u1 i1 u2 i2 i4 i8 - ? f2 f8 u4 u8".split())  # noqa: SIM905
    if name != "-"
}
_STRINGS = "tensor(string)"
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class NodeArg:
    """As `onnxruntime.NodeArg`."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """As `onnxruntime.ModelMetadata`."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Signature:
    def __init__(self, description: Mapping[str, Any]) -> None:
        inputs = [NodeArg(*argument) for argument in description["inputs"]]
        overridable = [NodeArg(*argument) for argument in description["initializers"]]
        self._inputs = {argument.name: argument for argument in (*inputs, *overridable)}
        self._required = dict.fromkeys(arg.name for arg in inputs if not arg.type.startswith("optional")).keys()
        self._outputs = {name: kind for name, kind, _ in description["outputs"]}
        self._dtypes = {name: _DTYPES.get(argument.type) for name, argument in self._inputs.items()}

    def output_names(self, names: Any) -> list[str] | None:
        if names is None:
            return None
        if not isinstance(names, (list, tuple)):
            raise InputError(f"output_names must be None or a list of names, not a {type(names).__name__}.")
        for name in names:
            if not isinstance(name, str) or name not in self._outputs:
                raise InputError(f"The model has no output {name!r}. It gives {_listed(self._outputs)}.")
        return [str.__str__(name) for name in names]

    def feed(self, given: Any) -> Feed:
        """The inputs as plain arrays of the model's types. It is `given` itself if they all are already."""
        if type(given) is dict and given.keys() == self._required:
            dtypes = self._dtypes
            for name, value in given.items():
                if type(value) is not numpy.ndarray or value.dtype is not dtypes[name] or type(name) is not str:
                    break
            else:
                return given
        if not isinstance(given, Mapping):
            raise InputError(f"The inputs must be a dict from names to arrays, not a {type(given).__name__}.")
        for name in given:
            self.check_input_name(name)
        missing = [name for name in self._required if name not in given]
        if missing:
            raise InputError(f"The model needs {_listed(missing)}, and was given {_listed(given)}.")
        inputs = [self._inputs[name] for name in given]
        return {argument.name: _converted(argument.name, argument.type, given[argument.name]) for argument in inputs}

    def check_output(self, name: str, bound: Any, result: Any) -> None:
        if type(result) is not numpy.ndarray or (bound.shape, bound.dtype) != (result.shape, result.dtype):
            given = f"{getattr(result, 'dtype', self._outputs[name])} {list(getattr(result, 'shape', ()))}"
            raise InputError(f"The output {name!r} is {given}, and was bound to {bound.dtype} {list(bound.shape)}.")

    def check_input_name(self, name: object) -> None:
        if name not in self._inputs:
            raise InputError(f"The model has no input {name!r}. It takes {_listed(self._required)}.")

    def wrong_shape(self, feed: Feed) -> str | None:
        """ORT checks them too, so this is needed only to put its refusal into words."""
        for name, value in feed.items():
            expected = name in self._inputs and self._inputs[name].shape  # Empty for a scalar, and an unknown rank.
            if not expected or not isinstance(value, numpy.ndarray):
                continue
            pairs = zip(expected, value.shape)
            if len(expected) != value.ndim or any(isinstance(want, int) and 0 <= want != got for want, got in pairs):
                shown = ", ".join("any" if size is None else str(size) for size in expected)
                return f"The input {name!r} must have the shape [{shown}], and was given {list(value.shape)}."
        return None

    def describe(self, feed: Feed) -> str:
        arrays = [(name, value) for name, value in feed.items() if isinstance(value, numpy.ndarray)][:_NAMES_SHOWN]
        return "; ".join(
            f"{name!r} was given as {list(value.shape)}, and is declared as {self._inputs[name].shape}"
            for name, value in arrays
            if name in self._inputs
        )


def is_ort_value(value: object) -> bool:
    return type(value).__name__ == "OrtValue"


def array_of(value: Any) -> Any:
    """What an OrtValue holds."""
    if not value.is_tensor() or value.data_type() not in (*_DTYPES, _STRINGS):
        raise NotPortable(f"An OrtValue of {value.data_type()}")
    return value.numpy()


def type_name(array: Any) -> str:
    """As ORT names the type of this array."""
    return next((name for name, dtype in _DTYPES.items() if dtype == array.dtype), _STRINGS)


def _listed(names: Any) -> str:
    shown = [repr(name) for name in names]
    more = [f"{len(shown) - _NAMES_SHOWN} more"] if len(shown) > _NAMES_SHOWN else []
    return listing([*shown[:_NAMES_SHOWN], *more]) or "none"


def _converted(name: str, kind: str, value: Any) -> Any:
    outer, _, inner = kind[:-1].partition("(")
    if is_ort_value(value):
        value = array_of(value)
    if outer == "optional":
        return None if value is None else _converted(name, inner, value)
    if outer == "tensor":
        return _tensor(name, kind, value)
    if outer == "seq" and isinstance(value, (list, tuple)):
        return [_converted(f"{name}[{index}]", inner, item) for index, item in enumerate(value)]
    if outer == "map" and isinstance(value, Mapping):
        plain = {_plain(key): _plain(item) for key, item in value.items()}
        if all(type(part) in (str, int, float) for pair in plain.items() for part in pair):
            return plain
    expected = {"seq": "a list", "map": "a dict of numbers or text"}.get(outer, "an OrtValue, with isolate=False")
    raise InputError(f"The input {name!r} is a {kind}: it must be {expected}, and was given a {type(value).__name__}.")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, numpy.generic) else value


def _tensor(name: str, kind: str, value: Any) -> Any:
    dtype = numpy.dtype(object) if kind == _STRINGS else _DTYPES.get(kind)
    if dtype is None:
        raise InputError(f"The input {name!r} is a {kind}, which ONNX Runtime cannot take from a NumPy array.")
    expected = f"The input {name!r} must be {'text' if kind == _STRINGS else dtype} ({kind})"
    if isinstance(value, (numpy.ndarray, numpy.generic)):
        array = numpy.asarray(value)
        if not (array.dtype.kind in "OUST" if kind == _STRINGS else array.dtype.newbyteorder("=") == dtype):
            raise InputError(f"{expected}, and was given {array.dtype}.")
    elif isinstance(value, (list, tuple, int, float, str)):
        try:  # A list has no type of its own, and takes the model's, as in ORT.
            array = numpy.array(value, dtype)
        except (ValueError, TypeError, OverflowError) as failure:
            raise InputError(f"{expected}, and the {type(value).__name__} given is not: {failure}") from None
    else:
        raise InputError(f"{expected} in a NumPy array, and was given a {type(value).__name__}.")
    return _strings(name, array) if kind == _STRINGS else array.astype(dtype, copy=False)


def _strings(name: str, array: Any) -> Any:
    try:
        texts = [item.decode() if isinstance(item, bytes) else str(item) for item in array.ravel().tolist()]
        "".join(texts).encode()
    except UnicodeError as failure:
        raise InputError(f"The input {name!r} must be text that is valid in UTF-8: {failure}") from None
    return numpy.array(texts, object).reshape(array.shape)
