"""Lets ORT write a model's outputs straight into arrays of ours, where their shapes are known before it runs.

That is only on the CPU, where ORT checks the shape. From a GPU it copies into any array of the right size.
"""

from __future__ import annotations

import re
from typing import Any

from .installed import CPU_PROVIDER
from .lending import SMALLEST

_OTHER_SHAPE = re.compile(r"shape|size mismatch", re.IGNORECASE)


class DirectOutputs:
    """A shape counts as known if the model says that it follows from the inputs', and the last such run gave it."""

    def __init__(self, ort: Any, numpy: Any, session: Any) -> None:
        self._ort, self._ndarray, self._session = ort, numpy.ndarray, session
        given = {size for argument in session.get_inputs() for size in argument.shape if isinstance(size, str)}
        self._names = [output.name for output in session.get_outputs()]
        self._foreseeable = {
            output.name
            for output in session.get_outputs()
            if output.shape and all(isinstance(size, int) or size in given for size in output.shape)
        } - {argument.name for argument in (*session.get_inputs(), *session.get_overridable_initializers())}
        self._last: tuple[Any, list[Any]] | None = None  # What was asked, and each output's type, shape and size.
        self._trusted = hasattr(session, "run_with_ortvaluevector") and session.get_providers() == [CPU_PROVIDER]

    def _form(self, names: list[str] | None, feed: dict[str, Any]) -> Any:
        if all(type(value) is self._ndarray and value.dtype.kind in "biuf" for value in feed.values()):
            return names, [(name, value.dtype, value.shape) for name, value in feed.items()]
        return None

    def learn(self, names: list[str] | None, feed: dict[str, Any], outputs: list[Any]) -> None:
        """From a run in the usual way."""
        asked = names or self._names
        arrays = [output for output in outputs if type(output) is self._ndarray and output.dtype.kind in "biuf"]
        if self._trusted and any(array.nbytes >= SMALLEST for array in arrays):
            form = self._form(names, feed)
            if form and len(self._foreseeable.intersection(asked)) == len(arrays) == len(asked):
                self._last = form, [(array.dtype, array.shape, array.nbytes) for array in arrays]

    def expected(self, names: list[str] | None, feed: dict[str, Any]) -> list[Any] | None:
        last = self._last
        return last[1] if last and last[0] == self._form(names, feed) else None

    def run(self, names: list[str] | None, feed: dict[str, Any], arrays: list[Any], options: Any) -> bool:
        """False if the model was wrong about its shapes, and has to be run in the usual way."""
        native = self._ort.capi._pybind_state
        cpu = native.OrtDevice(native.OrtDevice.cpu(), native.OrtDevice.default_memory(), 0)
        inputs, outputs = native.OrtValueVector(), native.OrtValueVector()
        for vector, values in (inputs, feed.values()), (outputs, arrays):
            for array in values:
                vector.push_back(native.OrtValue.ortvalue_from_numpy(array, cpu))
        try:
            self._session.run_with_ortvaluevector(
                options, list(feed), inputs, names or self._names, outputs, [cpu] * len(arrays)
            )
        except Exception as failure:
            if not _OTHER_SHAPE.search(str(failure)):
                raise
        else:
            if all(outputs[index].data_ptr() == array.ctypes.data for index, array in enumerate(arrays)):
                return True
        self._trusted, self._last = False, None
        return False
