"""I/O binding and OrtValues for a session whose model is in another process. They hold arrays in main memory."""

from __future__ import annotations

import ctypes
import functools
import sys
from contextlib import suppress
from typing import Any, Callable

import numpy

from ..errors import InputError
from .options import NotPortable
from .signature import ELEMENT_TYPES, Signature, array_of, is_ort_value, type_name

_CPU = "cpu"


class OrtValue:
    """For a program that has not imported onnxruntime, and for what ORT can make no OrtValue of."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def numpy(self) -> Any:
        return self._value

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def data_type(self) -> str:
        return type_name(self._value) if self.is_tensor() else type(self._value).__name__

    def data_ptr(self) -> int:
        return int(self._value.ctypes.data)

    def device_name(self) -> str:
        return _CPU

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return hasattr(self._value, "dtype")

    def update_inplace(self, array: Any) -> None:
        self._value[...] = array


def ort_value(value: Any, device: tuple[str, int] | None = None) -> Any:
    """ORT's own kind where that can be. It gets a copy, since its `numpy()` does not keep a given array alive."""
    ort = sys.modules.get("onnxruntime")
    if ort is None or not isinstance(value, numpy.ndarray) or value.dtype.hasobject:
        return OrtValue(value)
    if device:
        with suppress(RuntimeError):  # It is then in main memory, as its `device_name()` says.
            return ort.OrtValue.ortvalue_from_numpy(value, *device)
    made = ort.OrtValue.ortvalue_from_shape_and_type(list(value.shape), value.dtype.type)
    ctypes.memmove(made.data_ptr(), value.ctypes.data, value.nbytes)
    return made


def _at_address(device: str, element_type: Any, shape: Any, address: int) -> Any:
    if device.lower() != _CPU:
        raise NotPortable(f"A pointer to {device} memory")
    if isinstance(element_type, int) and element_type not in ELEMENT_TYPES:
        raise NotPortable(f"A buffer of ONNX's element type {element_type}")
    try:
        dtype = ELEMENT_TYPES[element_type] if isinstance(element_type, int) else numpy.dtype(element_type)
        size = dtype.itemsize * int(numpy.prod(shape, dtype=numpy.int64))
        if dtype.kind not in "biuf" or element_type is None or (size and not address):
            raise ValueError("it needs a type of number, a shape and an address")
        memory: Any = (ctypes.c_char * size).from_address(address) if size else None
        return numpy.ndarray(tuple(shape), dtype, memory)
    except (TypeError, ValueError) as failure:
        raise InputError(f"This buffer cannot be bound: {failure}.") from None


def _inside(value: Any) -> Any:
    """An array that shares an OrtValue's memory."""
    if not is_ort_value(value):
        raise InputError(f"Expected an OrtValue, and got a {type(value).__name__}.")
    if value.device_name().lower() != _CPU:
        raise NotPortable(f"An OrtValue in {value.device_name()} memory")
    array = array_of(value)
    return array if array.dtype.hasobject else _at_address(_CPU, array.dtype, array.shape, value.data_ptr())


def _or_orts_own(method: Callable[..., Any]) -> Callable[..., Any]:
    """Hand the binding over to ORT's own at the first thing that only that can hold."""

    @functools.wraps(method)
    def either(self: IOBinding, *arguments: Any, **named: Any) -> Any:
        if self.own is None:
            try:
                return method(self, *arguments, **named)
            except NotPortable as obstacle:
                self.hand_over(self._own_binding(obstacle))
            except InputError as mistake:
                raise self._as_raised(mistake) from None
        return getattr(self.own, method.__name__)(*arguments, **named)

    return either


class IOBinding:
    """As `onnxruntime.IOBinding`. Bound memory is read when the model runs, and written when it has.

    `own_binding` gives one of ORT's for the same session, or raises the obstacle that it is given.
    """

    def __init__(
        self,
        signature: Signature,
        own_binding: Callable[[NotPortable], Any],
        as_raised: Callable[[InputError], Exception],
    ) -> None:
        self._signature, self._own_binding, self._as_raised = signature, own_binding, as_raised
        self.own: Any = None
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[str, Any] = {}  # The caller's array, or else the device on which one is to be made.
        self._values: dict[tuple[str, str], Any] = {}  # The OrtValues that were bound.
        self._results: dict[str, Any] = {}
        self._on_gpu = False

    def hand_over(self, own: Any) -> None:
        for name, array in self.inputs.items():
            own.bind_cpu_input(name, array)
        for name, target in self.outputs.items():
            if isinstance(target, tuple):
                own.bind_output(name, *target)
            else:
                own.bind_output(name, _CPU, 0, target.dtype.type, target.shape, target.ctypes.data)
        self.own = own

    @_or_orts_own
    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._signature.check_input_name(name)
        self.inputs[name] = arr_on_cpu

    @_or_orts_own
    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Any, buffer_ptr: int
    ) -> None:
        self._signature.check_input_name(name)
        self.inputs[name] = _at_address(device_type, element_type, shape, buffer_ptr)

    @_or_orts_own
    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self._signature.check_input_name(name)
        self.inputs[name], self._values["in", name] = _inside(ortvalue), ortvalue

    @_or_orts_own
    def bind_output(
        self,
        name: str,
        device_type: str = _CPU,
        device_id: int = 0,
        element_type: Any = None,
        shape: Any = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self.outputs[name] = device_type, device_id
        else:
            self.outputs[name] = _at_address(device_type, element_type, shape, buffer_ptr)
        self._values.pop(("out", name), None)

    @_or_orts_own
    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        self.outputs[name], self._values["out", name] = _inside(ortvalue), ortvalue

    def receive(self, results: list[Any], on_gpu: bool) -> None:
        """The outputs of a run. `on_gpu` is whether this process may be given values on the GPU."""
        for (name, target), result in zip(self.outputs.items(), results):
            if not isinstance(target, tuple):
                self._signature.check_output(name, target, result)
                target[...] = result
        self._results, self._on_gpu = dict(zip(self.outputs, results)), on_gpu

    def _finished(self) -> list[str]:
        if not self.outputs.keys() <= self._results.keys():
            raise InputError("There are no outputs before run_with_iobinding has been called.")
        return list(self.outputs)

    @_or_orts_own
    def copy_outputs_to_cpu(self) -> list[Any]:
        return [self._results[name].copy() for name in self._finished()]

    @_or_orts_own
    def get_outputs(self) -> list[Any]:
        return [self._values.get(("out", name)) or self._made(name) for name in self._finished()]

    def _made(self, name: str) -> Any:
        target = self.outputs[name]
        elsewhere = self._on_gpu and isinstance(target, tuple) and target[0].lower() != _CPU
        return ort_value(self._results[name], target if elsewhere else None)

    @_or_orts_own
    def get_outputs_as_ortvaluevector(self) -> Any:
        raise NotPortable("An OrtValueVector")

    @_or_orts_own
    def clear_binding_inputs(self) -> None:
        self.inputs = {}
        self._values = {key: value for key, value in self._values.items() if key[0] != "in"}

    @_or_orts_own
    def clear_binding_outputs(self) -> None:
        self.outputs, self._results = {}, {}
        self._values = {key: value for key, value in self._values.items() if key[0] != "out"}

    @_or_orts_own
    def synchronize_inputs(self) -> None:
        """Main memory is always up to date."""

    @_or_orts_own
    def synchronize_outputs(self) -> None:
        """Main memory is always up to date."""
