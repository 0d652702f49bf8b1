"""Listing, verifying and removing what is in the store."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ortdoctor import files
from ortdoctor.diagnosis.pack_files import damage_findings, setup_again
from ortdoctor.download.partial import partial_path
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.pack import PackSpec
from ortdoctor.findings import Cause, Finding, Report, error, info
from ortdoctor.machine.pythons import describe_abi
from ortdoctor.packs.bytecode import has_bytecode
from ortdoctor.packs.store import Install
from ortdoctor.platforms import this_platform
from ortdoctor.progress import Progress
from ortdoctor.standalone.installed import CPU_PACK, PACK_FILE
from ortdoctor.trace import recording
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.discarding import discard


def list_packs(options: Options | None = None) -> Report:
    context = Context(options or Options())
    installs = context.store.installs()
    specs = {install.id: install.recipe.spec for install in installs} | {pack.id: pack for pack in context.catalogue}
    ranked = sorted(specs.values(), key=lambda pack: pack.rank)
    rows = [_row(context, pack, [one for one in installs if one.id == pack.id]) for pack in ranked]
    return Report(tuple(_damaged_state(context)), {"packs": rows})


def _row(context: Context, pack: PackSpec, installs: list[Install]) -> dict[str, Any]:
    active_for = sorted(abi for abi, state in context.state.pythons.items() if state.active == pack.id)
    records = [record for one in installs if (record := context.history.latest(one.folder.name))]
    last = max(records, key=lambda record: record.time, default=None)
    system, abi = this_platform().system, context.python.abi
    archives = pack.archives_for(system, abi) if system and abi in pack.pythons(system) else None
    return {
        "id": pack.id,
        "title": pack.title,
        "summary": pack.summary,
        "provider": pack.provider,
        "ort_version": installs[-1].recipe.spec.ort_version if installs else pack.ort_version,
        "installed": bool(installs),
        # For this Python, or where it has nothing active, for any.
        "active": context.mine.active == pack.id if context.mine.active else bool(active_for),
        "chosen": context.mine.chosen == pack.id,
        "pythons": sorted({one.recipe.abi for one in installs}),
        "active_for": active_for,
        "disk_bytes": context.store.size_of(*installs),
        "download_bytes": archives and sum(archive.size for archive in archives),
        "last_proof": last and {"time": last.time, "passed": last.passed},
    }


def _damaged_state(context: Context) -> list[Finding]:
    try:
        context.store.read_state()
    except FindingError as failure:
        return [failure.finding]
    return []


def verify(options: Options | None = None, progress: Progress | None = None) -> Report:
    """Read every file of every pack, or of `options.pack`, and compare it with what was installed."""
    context = Context(options or Options(), progress)
    store, wanted = context.store, context.options.pack
    findings = [*_damaged_state(context), *filter(None, [context.history.damage])]
    named = {proven.folder for state in context.state.pythons.values() for proven in state.proven.values()}
    checked = []
    for name in sorted(named | {folder.name for folder in store.folders()}):
        if wanted not in (None, _pack_of(name)):
            continue
        context.progress.step("verify", f"Reading {name}")
        checked.append(name)
        if install := store.read_install(name):
            findings += damage_findings(install, context.faults(install, deep=True))
            if install.recipe.abi != context.python.abi and has_bytecode(install.folder):
                summary = f"What {describe_abi(install.recipe.abi)} compiled in the {install.id} pack was not read."
                findings.append(info(Cause.NOT_CHECKED, summary, remedy="Name such a Python with --python."))
        else:
            summary = f"The description of the {_pack_of(name)} pack is damaged or missing."
            remedy = setup_again(_pack_of(name), name.rpartition("-")[0].rpartition("-")[2])
            findings.append(error(Cause.STORE_DAMAGED, summary, str(store.packs / name / PACK_FILE), remedy=remedy))
    if wanted and not checked:
        raise InputError(f"The {context.catalogue.get(wanted).id} pack is not installed.")
    return Report(tuple(findings), {"verified": checked})


def _pack_of(folder_name: str) -> str:
    return folder_name.rsplit("-", 2)[0]


def remove(pack_id: str, options: Options | None = None, progress: Progress | None = None) -> Report:
    """Remove the pack for every Python, and free what no other shares. The CPU pack takes an active one's place."""
    context = Context(options or Options(), progress)
    store = context.store
    spec = context.catalogue.get(pack_id) if pack_id in context.catalogue else None
    partials = [partial_path(store.downloads, archive) for archive in spec.archives] if spec else []
    loose = spec.archives if spec else ()
    shared = {archive.sha256 for one in store.installs() for archive in one.recipe.archives}
    own = [store.archives.folder_of(archive) for archive in loose if archive.sha256 not in shared]
    if not (_folders_of(context, pack_id) or any(path.exists() for path in (*partials, *own))):
        raise InputError(f"The {context.catalogue.get(pack_id).id} pack is not installed.")
    with recording("packs remove"), context.changing():
        if pack_id == CPU_PACK and (others := {one.id for one in store.installs()} - {CPU_PACK}):
            raise InputError(f"The cpu pack is what the others fall back to. Remove {min(others)} first.")
        before = _size(store.home)
        for state in context.state.pythons.values():
            if state.chosen == pack_id:
                state.chosen, state.named = None, False
        named = (one for state in context.state.pythons.values() for one in (*state.proven.values(), *state.previous))
        lost = {store.packs / proven.folder for proven in named if proven.pack == pack_id}
        discard(context, [*{*_folders_of(context, pack_id), *lost}], loose)
        for path in partials:
            path.unlink(missing_ok=True)
        freed = max(0, before - _size(store.home))
    return Report((), {"removed": pack_id, "freed_bytes": freed, "pack": context.mine.active})


def _folders_of(context: Context, pack_id: str) -> list[Path]:
    return [folder for folder in context.store.folders() if _pack_of(folder.name) == pack_id]


def _size(folder: Path) -> int:
    statuses = (path.lstat() for path in files.long_path(folder).rglob("*") if path.is_file())
    return sum({(status.st_dev, status.st_ino): status.st_size for status in statuses}.values())
