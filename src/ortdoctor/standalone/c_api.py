"""The proof for an app that has no Python: runs the probe through ORT's C API, and reports as `probe` does."""

from __future__ import annotations

import ctypes
import json
import os
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_float, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from . import reporting
from .channel import Channel
from .installed import CPU_PROVIDER
from .loader import ProviderUnavailable
from .platforms import linker
from .providers import calls_for
from .releases import feature_release

# OrtApi is a table of functions that only ever grows at its end. Every release since 1.2 has these, in these places.
_API_VERSION = 2
_SLOTS = {
    "GetErrorMessage": 2,
    "CreateEnv": 3,
    "DisableTelemetryEvents": 6,
    "CreateSessionFromArray": 8,
    "Run": 9,
    "CreateSessionOptions": 10,
    "EnableProfiling": 14,
    "DisableMemPattern": 17,
    "CreateTensorWithDataAsOrtValue": 49,
    "GetTensorMutableData": 51,
    "GetTensorShapeElementCount": 64,
    "GetTensorTypeAndShape": 65,
    "CreateCpuMemoryInfo": 69,
    "GetAllocatorWithDefaultOptions": 78,
    "SessionEndProfiling": 110,
    "SessionOptionsAppendExecutionProvider": 216,
}
_FIRST_TO_APPEND_BY_NAME = (1, 12)  # The last of those came only with this release.
_LOG_WARNINGS, _FLOAT32 = 2, 1


class OrtError(RuntimeError):
    """A function of the C API returned a status."""


class _Api:
    def __init__(self, path: str) -> None:
        self.library = linker.open_as_an_app_would(path)
        self.library.OrtGetApiBase.restype = POINTER(c_void_p)
        base = self.library.OrtGetApiBase()
        self._table = CFUNCTYPE(POINTER(c_void_p), c_uint32)(base[0])(_API_VERSION)
        self.version: str = CFUNCTYPE(c_char_p)(base[1])().decode()
        if not self._table:
            raise OrtError(f"ONNX Runtime {self.version} does not offer version {_API_VERSION} of its C API")

    def check(self, status: int | None) -> None:
        if status:
            message = CFUNCTYPE(c_char_p, c_void_p)(self._table[_SLOTS["GetErrorMessage"]])(status)
            raise OrtError(message.decode("utf-8", "replace"))

    def call(self, name: str, *arguments: Any) -> None:
        self.check(CFUNCTYPE(c_void_p)(self._table[_SLOTS[name]])(*arguments))

    def get(self, name: str, *arguments: Any) -> c_void_p:
        """Call a function whose last parameter receives a pointer, or a number as wide."""
        result = c_void_p()
        self.call(name, *arguments, byref(result))
        return result

    def append_provider(self, options: c_void_p, provider: str, settings: dict[str, str]) -> None:
        symbol = calls_for(provider).c_appender
        if symbol is None:
            self._append_by_name(options, provider, settings)
            return
        append = getattr(self.library, symbol, None)
        if append is None:
            raise ProviderUnavailable(f"{provider} is not in this build, which does not export {symbol}")
        append.restype = c_void_p
        self.check(append(options, int(settings.get("device_id", 0))))

    def _append_by_name(self, options: c_void_p, provider: str, settings: dict[str, str]) -> None:
        texts = c_char_p * len(settings)
        keys, values = (texts(*(str(text).encode() for text in side)) for side in (settings, settings.values()))
        arguments = keys, values, c_size_t(len(settings))
        names = provider, provider.replace("ExecutionProvider", "")  # Older releases know only the short one.
        for name in names if feature_release(self.version) >= _FIRST_TO_APPEND_BY_NAME else ():
            try:
                return self.call("SessionOptionsAppendExecutionProvider", options, name.encode(), *arguments)
            except OrtError as failure:
                if not any(words in str(failure) for words in ("Unknown provider name", "not supported in this build")):
                    raise
        raise ProviderUnavailable(f"{provider} is not in this build")


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    channel.send("stage", name="libraries")
    os.chdir(request["folder"])
    for path in request["preload"]:
        linker.open_as_an_app_would(path)
    channel.send("stage", name="import")
    run_probe(request, channel)


def run_probe(request: dict[str, Any], channel: Channel) -> None:
    provider = request["provider"]
    api = _Api(request["library"])
    channel.send("runtime", version=api.version, path=request["library"])
    env = api.get("CreateEnv", _LOG_WARNINGS, b"ortdoctor")
    api.call("DisableTelemetryEvents", env)

    channel.send("stage", name="provider")
    options = api.get("CreateSessionOptions")
    if calls_for(provider).sequential_only:
        api.call("DisableMemPattern", options)
    if provider != CPU_PROVIDER:
        api.append_provider(options, provider, request.get("options") or {})

    channel.send("stage", name="session")
    # The profile tells where each node ran, in releases with the switch that forbids CPU nodes and without.
    prefix = os.path.join(request["scratch"], "profile")
    api.call("EnableProfiling", options, linker.c_path(prefix))
    with open(request["model"], "rb") as file:
        model = file.read()
    session = api.get("CreateSessionFromArray", env, model, c_size_t(len(model)), options)
    channel.send("loaded", paths=linker.loaded_libraries())

    channel.send("stage", name="run")
    with open(request["cases"], "rb") as file:
        probe = json.load(file)
    results = [_run(api, session, probe, case["input"]) for case in probe["cases"]]
    api.get("SessionEndProfiling", session, api.get("GetAllocatorWithDefaultOptions"))
    profiles = [os.path.join(request["scratch"], name) for name in os.listdir(request["scratch"])]
    events = [event for path in profiles for event in reporting.read_profile(path)]
    takers = {taker for _, _, taker in reporting.profiled_placement(events)}
    reporting.send_proof(channel, provider, takers, results)


def _run(api: _Api, session: c_void_p, probe: dict[str, Any], values: list[float]) -> list[float]:
    data, shape = (c_float * len(values))(*values), (c_int64 * len(probe["input_shape"]))(*probe["input_shape"])
    memory, size, one = api.get("CreateCpuMemoryInfo", 0, 0), c_size_t(ctypes.sizeof(data)), c_size_t(1)
    feed = api.get("CreateTensorWithDataAsOrtValue", memory, data, size, shape, c_size_t(len(shape)), _FLOAT32)
    input_name, output_name = (c_char_p(probe[key].encode()) for key in ("input_name", "output_name"))
    output = api.get("Run", session, None, byref(input_name), byref(feed), one, byref(output_name), one)
    count = api.get("GetTensorShapeElementCount", api.get("GetTensorTypeAndShape", output)).value or 0
    return list(ctypes.cast(api.get("GetTensorMutableData", output), POINTER(c_float))[:count])
