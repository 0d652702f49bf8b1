"""Takes pack folders out of the store, with the archives that no other pack shares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ortdoctor.facts.pack import Archive
from ortdoctor.packs.usage import spare_archives
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows.context import Context, LockedContext


def discard(context: LockedContext, folders: Sequence[Path], loose: Iterable[Archive] = ()) -> None:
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
    theirs = [archive for install in installs if install.folder.name in names for archive in install.recipe.archives]
    for folder in spare_archives(store) & {store.archives.folder_of(archive) for archive in (*theirs, *loose)}:
        store.archives.discard(folder)


def damaged_leftovers(context: Context, pack_ids: Iterable[str]) -> list[Path]:
    """Earlier versions of these packs that are no longer whole. Set-up cannot mend them, having no recipe for them."""
    store, in_use = context.store, {proven.folder for proven in context.mine.proven.values()}
    prefixes = tuple(map(context.python.folder_prefix, pack_ids))
    earlier = (folder for folder in store.folders() if folder.name.startswith(prefixes) and folder.name not in in_use)
    return [folder for folder in earlier if not (install := store.read_install(folder.name)) or store.faults(install)]
