"""Takes pack folders out of the store, with the archives that no other pack shares. Needs the store's lock."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ortdoctor.packs.spec import Archive
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows.situation import Situation


def discard(situation: Situation, folders: Sequence[Path], loose: Iterable[Archive] = ()) -> None:
    """`loose` are further archives to free. Raises FindingError, with nothing changed, if a folder is in use."""
    store, names = situation.store, {folder.name for folder in folders}
    for folder in folders:
        store.require_unused(folder)
    installs = store.installs()
    store.size_of(*installs)  # Refuses a manifest from a newer release, before anything goes.
    # The state goes first, so that it never names a folder that is gone.
    for state in situation.state.pythons.values():
        for name in names:
            state.withdraw(name, CPU_PACK)
        state.previous = [proven for proven in state.previous if proven.folder not in names]
    situation.save()
    for folder in folders:
        situation.history.forget(folder.name)
        store.archives.discard(folder)
    theirs = [archive for one in installs if one.folder.name in names for archive in one.recipe.archives]
    kept = {archive.sha256 for one in installs if one.folder.name not in names for archive in one.recipe.archives}
    for archive in (*theirs, *loose):
        if archive.sha256 not in kept:
            store.archives.discard(store.archives.folder_of(archive))


def damaged_leftovers(situation: Situation, pack_ids: Iterable[str]) -> list[Path]:
    """Earlier versions of these packs that are no longer whole. Set-up cannot mend them, having no recipe for them."""
    store, proven = situation.store, {one.folder for one in situation.mine.proven.values()}
    prefixes = tuple(f"{pack_id}-{situation.python.abi}-" for pack_id in pack_ids)
    earlier = (one for one in store.folders() if one.name.startswith(prefixes) and one.name not in proven)
    return [one for one in earlier if (install := store.read_install(one.name)) is None or store.faults(install)]
