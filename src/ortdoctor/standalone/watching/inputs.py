"""A call's inputs: their shapes for the record, and with `--capture` their values."""

from __future__ import annotations

import json
import os

from .record import FAILED_INPUTS, INPUTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_KEPT = 5
_NUMPY_TYPES = {"float": "float32", "double": "float64", "string": "str"}  # ORT's other names are NumPy's too.


class AtAnAddress:
    """An input that a binding was given by its address. A call with one is not captured."""

    def __init__(self, shape: Any) -> None:
        self.shape = tuple(map(int, shape))

    def numpy(self) -> Any:
        raise LookupError("only its shape is known")


def describe_loosely(feed: Any) -> list[Any]:
    """Inputs that are not all arrays: each one's name, nothing for its type, and its shape. No value is touched."""
    return [(str(name), "", _shape(value)) for name, value in feed.items()] if hasattr(feed, "items") else []


def _shape(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, (list, tuple)):
        return (len(value), *((value and _shape(value[0])) or ()))
    shape = getattr(value, "shape", None)
    return None if shape is None else tuple(shape() if callable(shape) else shape)


class Capture:
    """Writes each call's inputs to a file beforehand, because after a crash there is no time for it.

    A file holds a line of JSON with the names, and then each array as NumPy saves it.
    """

    def __init__(self, stem: str) -> None:
        self._stem, self._kept = stem, 0

    def hold(self, place: int, feed: Any, session: Any) -> None:
        import numpy

        try:
            with open(f"{self._stem}-{place}{INPUTS}", "wb") as file:
                file.write(json.dumps(list(feed)).encode() + b"\n")
                for name, value in feed.items():
                    numpy.save(file, _as_array(numpy, session, name, value), allow_pickle=False)
        except Exception:  # noqa: BLE001 - inputs of any kind, or a full disk; the call itself is still recorded
            self.forget(place)

    def keep(self, place: int) -> None:
        """The first few calls that fail are kept, and the latest."""
        self._kept = min(self._kept + 1, _MOST_KEPT)
        os.replace(f"{self._stem}-{place}{INPUTS}", f"{self._stem}-{self._kept}{FAILED_INPUTS}")

    def forget(self, place: int) -> None:
        try:  # noqa: SIM105 - contextlib is slow to import
            os.unlink(f"{self._stem}-{place}{INPUTS}")
        except OSError:
            pass


def _as_array(numpy: Any, session: Any, name: str, value: Any) -> Any:
    if isinstance(value, (list, tuple)):  # ORT gives a list the type that the model asks for.
        declared = next(port.type for port in session.get_inputs() if port.name == name)[len("tensor(") : -1]
        return numpy.array(value, _NUMPY_TYPES.get(declared, declared))
    array = numpy.asarray(value.numpy() if hasattr(value, "numpy") else value)
    return array.astype(str) if array.dtype.hasobject else array
