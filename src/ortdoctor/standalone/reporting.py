"""What the helpers that run a model share: how they report their end, and how they learn where the nodes ran."""

from __future__ import annotations

import json
import os
from typing import Any, Callable, Dict

from .channel import Channel
from .loader import NoDevice, ProviderUnavailable
from .platforms import linker
from .sessions import error_text

Work = Callable[[Dict[str, Any], Channel], None]


def reported(work: Work) -> Work:
    """Makes a helper's `main` of it. It sends each stage before it begins it, to show where a silent death happened."""

    def main(request: dict[str, Any], channel: Channel) -> None:
        try:
            work(request, channel)
        except Exception as failure:  # noqa: BLE001 - whatever the runtime under test raises is the result
            channel.send("loaded", paths=linker.loaded_libraries())
            dropped, no_device = isinstance(failure, ProviderUnavailable), isinstance(failure, NoDevice)
            channel.send("failed", error=error_text(failure), unavailable=dropped, no_device=no_device)
        else:
            channel.send("finished")

    return main


def send_proof(channel: Channel, provider: str, takers: set[str], results: list[list[float]]) -> None:
    """The probe's results count only if no other provider is among the `takers` of its nodes."""
    if takers != {provider}:
        named = ", ".join(sorted(takers)) or "an unknown provider"
        raise RuntimeError(f"ORT ran the probe on {named}, not on {provider} alone")
    channel.send("loaded", paths=linker.loaded_libraries())
    channel.send("results", results=results)


def records_placement(ort: Any) -> bool:
    return hasattr(ort.InferenceSession, "get_provider_graph_assignment_info")


def ask_for_placement(ort: Any, options: Any, profile: str) -> None:
    """A release that keeps no record of it is profiled, into a file whose path begins with `profile`."""
    if records_placement(ort):
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    else:
        options.enable_profiling, options.profile_file_prefix = True, profile


def placement(ort: Any, session: Any) -> list[tuple[str, str, str]]:
    """Each node's name, operator and provider, once the session has run."""
    if records_placement(ort):
        parts = session.get_provider_graph_assignment_info()
        return [(node.name, node.op_type, part.ep_name) for part in parts for node in part.get_nodes()]
    return profiled_placement(read_profile(session.end_profiling()))


def profiled_placement(events: list[dict[str, Any]]) -> list[tuple[str, str, str]]:
    ran = ((profiled_node(event), event["args"]) for event in events if profiled_node(event))
    return list(dict.fromkeys((name, facts["op_name"], facts["provider"]) for name, facts in ran))


def read_profile(path: str) -> list[dict[str, Any]]:
    """Read it, and delete it."""
    with open(path, encoding="utf-8", errors="replace") as file:
        events: list[dict[str, Any]] = json.load(file, strict=False)
    os.remove(path)
    return events


def profiled_node(event: dict[str, Any]) -> str:
    """The name of the node whose run this event of a profile is; empty for any other event."""
    name, suffix = str(event["name"]), "_kernel_time"
    return name[: -len(suffix)] if name.endswith(suffix) else ""
