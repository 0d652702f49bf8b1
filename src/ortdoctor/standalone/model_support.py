"""Asks a pack's ORT which versions it knows, which nodes its provider takes, and whether it loads a model."""

from __future__ import annotations

import importlib
from typing import Any

from . import loader, reporting
from .channel import Channel
from .installed import CPU_PROVIDER
from .pack_runtime import FATAL_ONLY, PackRuntime
from .sessions import error_text


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    runtime = PackRuntime(request, channel, with_plugin=request["ask_provider"])  # It may not load without its driver.
    ort, pack = runtime.ort, runtime.pack

    def refusal(model: str, provider: str = CPU_PROVIDER) -> str:
        """Why ORT will not put the whole model on that provider; empty if it will."""
        options = _quiet_options(ort)
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if provider != CPU_PROVIDER:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return _refusal(runtime, bytes.fromhex(model), provider, options)

    # ORT has no call for its limits, so it is offered tiny models, newest first, until it takes one.
    limits = {
        name: next((version for version, model in offers if not refusal(model)), None)
        for name, offers in request["offers"].items()
    }
    wanted = {(domain, op) for domain, op in request["operators"]}
    known = importlib.import_module("onnxruntime.capi._pybind_state").get_all_operator_schema()
    schemas = [[each.domain, each.name, each.since_version] for each in known if (each.domain, each.name) in wanted]
    channel.send("limits", version=ort.__version__, limits=limits, schemas=schemas)

    def load(provider: str) -> None:
        if request["model"]:
            channel.send("stage", name="session")
            options = _quiet_options(ort)
            options.add_session_config_entry("session.disable_prepacking", "1")  # It would read all external weights.
            channel.send("opened", provider=provider, refusal=_refusal(runtime, request["model"], provider, options))

    load(CPU_PROVIDER)
    channel.send("stage", name="provider")
    header, samples = request["header"], request["samples"]
    by_cpu = {index: refusal(header + sample) for index, sample in enumerate(samples) if sample}
    no_cpu_kernel = [index for index, reason in by_cpu.items() if "NOT_IMPLEMENTED" in reason]

    def refused(indices: list[int]) -> list[int]:
        """A session on a GPU is slow to open, so all are offered together, and halved only if that fails."""
        if not indices or not refusal(header + "".join(samples[index] for index in indices), pack.provider):
            return []
        half = len(indices) // 2
        return refused(indices[:half]) + refused(indices[half:]) if half else indices

    if pack.provider == CPU_PROVIDER:
        channel.send("kernels", nowhere=no_cpu_kernel, on_cpu=[])
    elif request["ask_provider"]:
        # Raises if the provider cannot start, which must not be read as lacking every operator.
        loader.open_session(ort, bytes.fromhex(request["simplest"]), pack.provider, pack)
        runnable = [index for index, reason in by_cpu.items() if not reason]
        channel.send("kernels", nowhere=refused(no_cpu_kernel), on_cpu=refused(runnable))
        load(pack.provider)


def _quiet_options(ort: Any) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, FATAL_ONLY
    return options


def _refusal(runtime: PackRuntime, model: str | bytes, provider: str, options: Any) -> str:
    try:
        runtime.open(model, provider, options)
    except Exception as failure:  # noqa: BLE001 - ORT's exceptions have no common base
        return error_text(failure)
    return ""
