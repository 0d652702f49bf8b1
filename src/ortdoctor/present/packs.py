"""What the `packs` commands came to, as JSON and in shared words."""

from __future__ import annotations

from typing import Any

from ortdoctor.findings import Report
from ortdoctor.workflows.offline import ExportedPack
from ortdoctor.workflows.packs import PackEntry, PackList, RemovedPack, VerifiedPacks


def list_report(listed: PackList) -> Report:
    return Report(listed.findings, {"packs": [_entry_json(entry) for entry in listed.packs]})


def _entry_json(entry: PackEntry) -> dict[str, Any]:
    return {
        **entry.spec.model_dump(include={"id", "title", "summary", "provider"}),
        "ort_version": entry.ort_version,
        "installed": bool(entry.pythons),
        "active": entry.active,
        "chosen": entry.chosen,
        "pythons": list(entry.pythons),
        "active_for": list(entry.active_for),
        "disk_bytes": entry.disk_bytes,
        "download_bytes": entry.download_bytes,
        "last_proof": entry.last_proof and entry.last_proof.model_dump(include={"time", "passed"}),
    }


def verify_report(verified: VerifiedPacks) -> Report:
    return Report(verified.findings, {"verified": list(verified.folders)})


def removal_report(removed: RemovedPack) -> Report:
    details = {"removed": removed.pack_id, "freed_bytes": removed.freed_bytes, "pack": removed.active_id}
    return Report(removed.findings, details)


def export_report(exported: ExportedPack) -> Report:
    note, licences = exported.note, [licence.model_dump() for licence in exported.licences]
    file = {"pack": note.pack, "file": str(exported.file), "size": exported.size}
    return Report(exported.findings, {**file, "os": note.system.value, "python": note.abi, "licences": licences})


def export_terms(exported: ExportedPack) -> str:
    return " It is for your own organisation, and not for passing on." if exported.licences else ""
