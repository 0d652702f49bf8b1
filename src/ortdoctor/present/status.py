"""Where things stand, as JSON and as labelled lines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.facts.python import describe_abi
from ortdoctor.findings import Report
from ortdoctor.present.apps import app_json
from ortdoctor.present.proofs import proof_keys
from ortdoctor.providers import provider_named
from ortdoctor.workflows.status import ActivePack, Status


def status_report(now: Status) -> Report:
    details = {
        **_pack_json(now.own),
        "other_pythons": [{"python": one.python, **_pack_json(one)} for one in now.active if one is not now.own],
        "environment": now.environment and str(now.environment),
        "apps": list(map(app_json, now.apps)),
    }
    return Report(now.findings, details)


def _pack_json(active: ActivePack | None) -> dict[str, Any]:
    if active is None:
        return {"pack": None, **proof_keys(None, None), "stale": False}
    return {"pack": active.pack.id, **proof_keys(active.proof, active.device), "stale": bool(active.changed)}


def status_lines(now: Status) -> Iterator[tuple[str, str]]:
    for active in now.active:
        pack, proof = active.pack, active.proof
        yield "Active pack", f"{pack.id}, with ONNX Runtime {pack.ort_version}, for {describe_abi(pack.abi)}"
        if proof:
            place = "a software adapter" if pack.software else active.device or provider_named(proof.provider).title
            driver = f", with driver {proof.stored['driver']}" if proof.stored.get("driver") else ""
            yield "Proven", f"{words.moment(proof.time)}, on {place}{driver}"
    if not now.active:
        yield "Active pack", "none"
    if now.environment is None:
        yield "Environment", "none is active in this shell"
    elif now.environment_app:
        yield "Environment", f"{now.environment}, listed below as {now.environment_app.name}"
    else:
        yield "Environment", str(now.environment)
        yield "", f"To check it, run: {Action(Command.CHECK, str(now.environment)).command_line}"
