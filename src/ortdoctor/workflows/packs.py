"""Listing, verifying and removing what is in the store."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ortdoctor.diagnosis.pack_files import damage_findings
from ortdoctor.download.partial import partial_path
from ortdoctor.errors import InputError
from ortdoctor.facts.pack import PackSpec, download_size
from ortdoctor.facts.python import describe_abi
from ortdoctor.facts.recipe import Install, mending
from ortdoctor.findings import Cause, Finding, error, info
from ortdoctor.packs.bytecode import has_bytecode
from ortdoctor.packs.store import Store
from ortdoctor.packs.usage import EARLIER_APP_LIBRARIES as EARLIER_APP_LIBRARIES
from ortdoctor.packs.usage import StoreUsage, measure, spare_archives
from ortdoctor.platforms import this_platform
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.standalone.installed import CPU_PACK, PACK_FILE
from ortdoctor.trace import recording
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.discarding import discard


@dataclass(frozen=True)
class PackEntry:
    spec: PackSpec
    ort_version: str
    pythons: tuple[str, ...]  # Those that it is installed for.
    usable: bool  # Whether this Python is one of them.
    active_for: tuple[str, ...]
    active: bool  # For this Python, or where that has nothing active, for any.
    chosen: bool
    disk_bytes: int
    download_bytes: int | None  # None if it is not for this system and Python.
    last_proof: ProofRecord | None


@dataclass(frozen=True)
class PackList:
    packs: tuple[PackEntry, ...]
    home: Path
    usage: StoreUsage
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class VerifiedPacks:
    folders: tuple[str, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Freed:
    freed_bytes: int  # What has left the store.
    shared_bytes: int  # Of those, what mended apps still hold.

    @classmethod
    def between(cls, before: StoreUsage, after: StoreUsage) -> Freed:
        return cls(max(0, before.total - after.total), max(0, before.shared - after.shared))


@dataclass(frozen=True)
class RemovedPack(Freed):
    pack_id: str
    active_id: str | None


def list_packs(options: Options | None = None) -> PackList:
    context = Context(options or Options())
    findings = (context.damage,) if context.damage else ()
    return PackList(pack_entries(context), context.store.root, measure(context.store), findings)


def pack_entries(context: Context) -> tuple[PackEntry, ...]:
    installs = context.store.installs()
    specs = {install.id: install.recipe.spec for install in installs} | {pack.id: pack for pack in context.catalogue}
    ranked = sorted(specs.values(), key=lambda pack: pack.rank)
    return tuple(_entry(context, pack, [install for install in installs if install.id == pack.id]) for pack in ranked)


def _entry(context: Context, pack: PackSpec, installs: list[Install]) -> PackEntry:
    active_for = sorted(key for key, state in context.state.pythons.items() if state.active == pack.id)
    records = [record for install in installs if (record := context.history.latest(install.folder.name))]
    platform, abi = this_platform(), context.python.abi
    return PackEntry(
        spec=pack,
        ort_version=installs[-1].recipe.spec.ort_version if installs else pack.ort_version,
        pythons=tuple(sorted({install.recipe.abi for install in installs})),
        usable=any(map(context.serves, installs)),
        active_for=tuple(active_for),
        active=context.mine.active == pack.id if context.mine.active else bool(active_for),
        chosen=context.mine.chosen == pack.id,
        disk_bytes=context.store.size_of(*installs),
        download_bytes=download_size(pack.archives_for(platform, abi)) if abi in pack.pythons(platform) else None,
        last_proof=max(records, key=lambda record: record.time, default=None),
    )


def verify(options: Options | None = None, progress: Progress | None = None) -> VerifiedPacks:
    """Read every file of every pack, or of `options.pack`, and compare it with what was installed."""
    context = Context(options or Options(), progress)
    wanted = context.options.pack
    names = {proven.folder for state in context.state.pythons.values() for proven in state.proven.values()}
    names |= {folder.name for folder in context.store.folders()}
    checked = tuple(name for name in sorted(names) if wanted in (None, _pack_of(name)))
    if wanted and not checked:
        raise _not_installed(context, wanted)
    findings = [damage for damage in (context.damage, context.history.damage) if damage]
    for name in checked:
        context.progress.step("verify", f"Reading {name}")
        findings += _damage(context, name)
    return VerifiedPacks(checked, tuple(findings))


def _damage(context: Context, folder_name: str) -> list[Finding]:
    install = context.store.read_install(folder_name)
    if install is None:
        pack_id, python = _pack_of(folder_name), folder_name.rpartition("-")[0].rpartition("-")[2]
        summary = f"The description of the {pack_id} pack is damaged or missing."
        description = context.store.packs / folder_name / PACK_FILE
        return [error(Cause.STORE_DAMAGED, summary, str(description), action=mending(pack_id, python.split("_")[0]))]
    findings = damage_findings(install, context.faults(install, deep=True))
    if not context.serves(install) and has_bytecode(install.folder):
        summary = f"What {describe_abi(install.recipe.abi)} compiled in the {install.id} pack was not read."
        remedy = "It is read at each set-up and each test for that Python."
        findings.append(info(Cause.NOT_CHECKED, summary, remedy=remedy, at_terminal="Or name it now with --python."))
    return findings


def _not_installed(context: Context, pack_id: str) -> InputError:
    return InputError(f"The {context.catalogue.get(pack_id).id} pack is not installed.")


def _pack_of(folder_name: str) -> str:
    return folder_name.rsplit("-", 2)[0]


def remove(pack_id: str, options: Options | None = None, progress: Progress | None = None) -> RemovedPack:
    """Remove the pack for every Python, and free what no other shares. The CPU pack takes an active one's place."""
    context = Context(options or Options(), progress)
    store = context.store
    pinned = context.catalogue.get(pack_id).archives if pack_id in context.catalogue else ()
    partials = [partial_path(store.downloads, archive) for archive in pinned]
    loose = spare_archives(store).intersection(map(store.archives.folder_of, pinned))
    if not (_folders_of(context, pack_id) or loose or any(path.exists() for path in partials)):
        raise _not_installed(context, pack_id)
    with recording("packs remove"), context.changing() as locked:
        if pack_id == CPU_PACK and (others := {install.id for install in store.installs()} - {CPU_PACK}):
            raise InputError(f"The cpu pack is what the others fall back to. Remove {min(others)} first.")
        before, folders = measure(store), set(_folders_of(locked, pack_id))
        for state in locked.state.pythons.values():
            if state.chosen == pack_id:
                state.chosen, state.named = None, False
            remembered = (*state.proven.values(), *state.previous)  # Their folders may be gone already.
            folders.update(store.packs / proven.folder for proven in remembered if proven.pack == pack_id)
        discard(locked, list(folders), pinned)
        for path in partials:
            path.unlink(missing_ok=True)
        freed = Freed.between(before, measure(store))
        return RemovedPack(freed.freed_bytes, freed.shared_bytes, pack_id, locked.mine.active)


def prune(progress: Progress | None = None) -> Freed:
    """Free the archives that no installed pack uses, and unfinished downloads. Mended apps keep their own links."""
    store = Store()
    if not store.home.is_dir():
        return Freed(0, 0)
    with recording("packs prune"), store.locked(progress or Progress()):
        before = measure(store)
        for folder in (*spare_archives(store), store.downloads):
            store.archives.discard(folder)
        return Freed.between(before, measure(store))


def _folders_of(context: Context, pack_id: str) -> list[Path]:
    return [folder for folder in context.store.folders() if _pack_of(folder.name) == pack_id]
