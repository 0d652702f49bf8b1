"""The proof: runs the probe model on one provider, and on no other."""

from __future__ import annotations

import importlib
import json
import os
import tempfile
from typing import Any

from . import loader, reporting
from .channel import Channel
from .installed import CPU_PROVIDER, InstalledPack
from .platforms import linker
from .releases import feature_release
from .sessions import error_text

_FIRST_WITH_FALLBACK_SWITCH = (1, 16)


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    pack = InstalledPack(**request["pack"]) if request["pack"] else None
    provider = request["provider"]

    channel.send("stage", name="libraries")
    if pack:
        loader.enter(pack)
    for name in request["import_first"]:
        importlib.import_module(name)
    if pack:
        loader.load_libraries(pack)

    channel.send("stage", name="import")
    ort = importlib.import_module("onnxruntime")
    numpy = importlib.import_module("numpy")
    channel.send("runtime", version=ort.__version__, path=ort.__file__)

    channel.send("stage", name="provider")
    loader.prepare(ort, pack)
    if pack and pack.plugin and provider != CPU_PROVIDER:
        if not loader.plugin_devices(ort, provider, pack):
            others = sorted({device.ep_name for device in ort.get_ep_devices()})
            raise loader.NoDevice(f"there are devices only for {', '.join(others) or 'no provider'}")
    elif provider not in ort.get_available_providers():
        offered = ort.get_available_providers()
        raise loader.ProviderUnavailable(f"{provider} is not offered; there is only {', '.join(offered)}")

    channel.send("stage", name="session")
    options = ort.SessionOptions()
    has_switch = feature_release(ort.__version__) >= _FIRST_WITH_FALLBACK_SWITCH
    if has_switch and provider != CPU_PROVIDER:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    # A provider can be listed first and take no node. Where the switch forbids that, a profile is not worth its file.
    tells_placement = reporting.records_placement(ort) or not has_switch
    if tells_placement:
        reporting.ask_for_placement(ort, options, os.path.join(tempfile.gettempdir(), f"ortdoctor-{os.getpid()}"))
    with open(request["model"], "rb") as file:
        model = file.read()
    try:
        session = loader.open_session(
            ort, model, provider, pack, options, request["provider_options"], request["device"]
        )
    except Exception as failure:
        text = error_text(failure)
        if "fallback to CPU" in text or "Conflicting session configuration" in text:
            # That text only follows from the provider's absence, whose reason ORT has printed.
            raise loader.ProviderUnavailable(f"ORT would have run the probe without {provider}") from failure
        raise
    channel.send("loaded", paths=linker.loaded_libraries())

    channel.send("stage", name="run")
    with open(request["cases"], "rb") as file:
        probe = json.load(file)
    results = []
    for case in probe["cases"]:
        feed = numpy.array(case["input"], numpy.float32).reshape(probe["input_shape"])
        results.append(session.run(None, {probe["input_name"]: feed})[0].ravel().tolist())
    nodes = reporting.placement(ort, session) if tells_placement else []
    takers = {*session.get_providers()[:1], *(taker for _, _, taker in nodes)}
    reporting.send_proof(channel, provider, takers, results)
