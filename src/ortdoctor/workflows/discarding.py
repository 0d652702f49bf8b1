"""Takes pack folders out of the store, with the archives that no other pack shares. Needs the store's lock."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ortdoctor.facts.pack import Archive
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows.context import Context


def discard(context: Context, folders: Sequence[Path], loose: Iterable[Archive] = ()) -> None:
    """`loose` are further archives to free. Raises FindingError, with nothing changed, if a folder is in use."""
    store, names = context.store, {folder.name for folder in folders}
    for folder in folders:
        store.require_unused(folder)
    installs = store.installs()
    store.size_of(*installs)  # Refuses a manifest from a newer release, before anything goes.
    # The state goes first, so that it never names a folder that is gone.
    for state in context.state.pythons.values():
        for name in names:
            state.withdraw(name, CPU_PACK)
        state.previous = [proven for proven in state.previous if proven.folder not in names]
    context.save()
    for folder in folders:
        context.history.forget(folder.name)
        store.archives.discard(folder)
    theirs = [archive for one in installs if one.folder.name in names for archive in one.recipe.archives]
    kept = {archive.sha256 for one in installs if one.folder.name not in names for archive in one.recipe.archives}
    for archive in (*theirs, *loose):
        if archive.sha256 not in kept:
            store.archives.discard(store.archives.folder_of(archive))


def damaged_leftovers(context: Context, pack_ids: Iterable[str]) -> list[Path]:
    """Earlier versions of these packs that are no longer whole. Set-up cannot mend them, having no recipe for them."""
    store, proven = context.store, {one.folder for one in context.mine.proven.values()}
    prefixes = tuple(f"{pack_id}-{context.python.abi}-" for pack_id in pack_ids)
    earlier = (one for one in store.folders() if one.name.startswith(prefixes) and one.name not in proven)
    return [one for one in earlier if (install := store.read_install(one.name)) is None or store.faults(install)]
