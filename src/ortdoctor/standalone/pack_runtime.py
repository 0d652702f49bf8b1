"""What the helpers for users' models share: a pack's ORT and NumPy, and the ways to open, run and time a model."""

from __future__ import annotations

import importlib
import os
import threading
import time
from contextlib import contextmanager
from typing import Any, Iterator

from . import loader, sessions
from .channel import Channel
from .installed import InstalledPack

FATAL_ONLY = 4


class PackRuntime:
    def __init__(self, request: dict[str, Any], channel: Channel, with_plugin: bool = True) -> None:
        self.pack = InstalledPack(**request["pack"])
        channel.send("stage", name="import")
        self.ort = loader.import_runtime(self.pack, with_plugin)
        self.numpy: Any = importlib.import_module("numpy")

    def open(
        self, model: str | bytes, provider: str, options: Any, provider_options: Any = None, weights: str | None = None
    ) -> Any:
        """`weights` is the folder of its external data, if that is not the model's own.

        ORT takes neither that nor a path that is not UTF-8. Such a model is read here, and its data's folder becomes
        the current one.
        """
        if isinstance(model, str) and (weights or model.encode("utf-8", "ignore").decode("utf-8") != model):
            os.chdir(weights or os.path.dirname(model))
            options.add_session_config_entry(sessions.DATA_FOLDER, ".")
            with open(model, "rb") as file:
                model = file.read()
        return loader.open_session(self.ort, model, provider, self.pack, options, provider_options)

    @contextmanager
    def quiet_runs(self, patience: float = threading.TIMEOUT_MAX) -> Iterator[Any]:
        """RunOptions under which a failure shows only as an exception, and runs are stopped after so many seconds."""
        options = self.ort.RunOptions()
        options.log_severity_level = FATAL_ONLY
        timer = threading.Timer(patience, setattr, (options, "terminate", True))
        timer.start()
        try:
            yield options
        finally:
            timer.cancel()

    def load_feed(self, path: str) -> dict[str, Any]:
        with self.numpy.load(path) as stored:
            return {name: stored[f"arr_{index}"] for index, name in enumerate(stored["names"].tolist())}

    def save_outputs(self, path: str, session: Any, outputs: list[Any]) -> str:
        """A sequence or a map becomes one array for each of its items."""
        names = [output.name for output in session.get_outputs()]
        arrays, pending = {}, list(zip(names, outputs))[::-1]
        while pending:
            name, value = pending.pop()
            if isinstance(value, (list, dict)):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                pending += [(f"{name}[{key}]", item) for key, item in items][::-1]
            elif value is not None:
                array = self.numpy.asarray(value)
                arrays[name] = array.astype(str) if array.dtype == object else array
        self.numpy.savez(path, *arrays.values(), names=self.numpy.array(list(arrays), str))
        return path


def time_runs(session: Any, feed: dict[str, Any], budget: float, most: int = 200) -> list[float]:
    """The first run is over by now, and with it the search for kernels."""
    seconds: list[float] = []
    while not seconds or (sum(seconds) < budget and len(seconds) < most):
        start = time.perf_counter()
        session.run(None, feed)
        seconds.append(time.perf_counter() - start)
    return seconds
