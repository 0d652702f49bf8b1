"""Runs a model once, from .npy files to .npy files, so that the supervisor need hold no tensor in its memory."""

from __future__ import annotations

from typing import Any

from . import reporting, sessions
from .channel import Channel
from .pack_runtime import PackRuntime

_ERRORS_ONLY = 3


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    runtime = PackRuntime(request, channel)
    ort, numpy = runtime.ort, runtime.numpy

    channel.send("stage", name="session")
    options = sessions.configure(ort.SessionOptions(), request["settings"])
    options.log_severity_level = _ERRORS_ONLY
    session = runtime.open(
        request["model"], request["provider"], options, request["provider_options"], request["weights"]
    )

    channel.send("stage", name="run")
    feed = {name: numpy.load(path) for name, path in request["inputs"].items()}
    wanted = request["outputs"]
    for name, value in zip(wanted, session.run(list(wanted), feed)):
        array = _as_array(numpy, value)
        numpy.save(wanted[name], array.astype(str) if array.dtype == object else array)


def _as_array(numpy: Any, value: Any) -> Any:
    """The items of a sequence or a map go end to end, which is enough to compare them."""
    if isinstance(value, (list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return numpy.concatenate([_as_array(numpy, item).ravel() for item in items] or [[]])
    return numpy.asarray([] if value is None else value)
