"""What the `packs` commands came to, as JSON and in shared words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ortdoctor import words
from ortdoctor.findings import Report
from ortdoctor.workflows.offline import ExportedPack
from ortdoctor.workflows.packs import EARLIER_APP_LIBRARIES, Freed, PackEntry, PackList, RemovedPack, VerifiedPacks


def list_report(listed: PackList) -> Report:
    sizes = {f"{name}_bytes": size for name, size in {**asdict(listed.usage), "total": listed.usage.total}.items()}
    store = {"path": str(listed.home), **sizes}
    return Report(listed.findings, {"packs": [_entry_json(entry) for entry in listed.packs], "store": store})


def usage_lines(listed: PackList) -> Iterator[str]:
    usage = listed.usage
    yield f"{words.size(usage.total)} in all, in {listed.home}"
    parts = (
        (usage.packs, "for the packs above"),
        (usage.spare, "that no pack uses, kept for further fixes; `ortdoctor packs prune` removes it"),
        (usage.downloads, "of unfinished downloads; `ortdoctor packs prune` removes them"),
        (
            usage.app_libraries,
            f"in {EARLIER_APP_LIBRARIES}; delete that unless a build of yours copies from it",
        ),
        (usage.other, "of logs, history and imported libraries"),
    )
    yield from (f"  {words.size(size)} {what}" for size, what in parts if size)
    if usage.shared:
        yield f"Mended apps share {words.size(usage.shared)} of it, and keep that when it is removed here."


def freed_words(freed: Freed) -> str:
    """To follow "which" or "and"."""
    text = f"freed {words.size(max(0, freed.freed_bytes - freed.shared_bytes))}"
    return f"{text}. Mended apps keep another {words.size(freed.shared_bytes)}" if freed.shared_bytes else text


def freed_report(freed: Freed) -> Report:
    return Report((), {"freed_bytes": freed.freed_bytes, "shared_bytes": freed.shared_bytes})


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
    details = {"removed": removed.pack_id, **freed_report(removed).details, "pack": removed.active_id}
    return Report(details=details)


def export_report(exported: ExportedPack) -> Report:
    note, licences = exported.note, [licence.model_dump() for licence in exported.licences]
    file = {"pack": note.pack, "file": str(exported.file), "size": exported.size}
    return Report(details={**file, "os": note.system.value, "python": note.abi, "licences": licences})


def export_terms(exported: ExportedPack) -> str:
    return " It is for your own organisation, and not for passing on." if exported.licences else ""
