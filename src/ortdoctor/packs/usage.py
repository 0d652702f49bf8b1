"""How much of the disk the store takes, and for what. A file with several links counts once."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ortdoctor import files
from ortdoctor.packs.store import Store
from ortdoctor.standalone.platforms import filesystem

EARLIER_APP_LIBRARIES = "app-libraries"  # Release 0.1.0 kept copies here, and build lines that it printed name them.


@dataclass(frozen=True)
class StoreUsage:
    """The first five add up to all that is there."""

    packs: int
    spare: int  # Archives that no installed pack uses. Most were fetched for a fix.
    downloads: int  # Unfinished ones.
    app_libraries: int
    other: int  # Logs, history and imported libraries.
    shared: int  # Of all these, what also has a link outside the store, as in a mended app.

    @property
    def total(self) -> int:
        return self.packs + self.spare + self.downloads + self.app_libraries + self.other


def spare_archives(store: Store) -> set[Path]:
    in_use = {store.archives.folder_of(archive) for install in store.installs() for archive in install.recipe.archives}
    return set(store.archives.folder.glob("*")) - in_use


def measure(store: Store) -> StoreUsage:
    sizes: dict[tuple[int, int], os.stat_result] = {}

    def newly_counted(*folders: Path) -> int:
        new = {_identity(status): status for status in _statuses(folders) if _identity(status) not in sizes}
        sizes.update(new)
        return sum(status.st_size for status in new.values())

    spare = newly_counted(*spare_archives(store))
    packs = newly_counted(store.packs, store.archives.folder)
    downloads, app_libraries = newly_counted(store.downloads), newly_counted(store.home / EARLIER_APP_LIBRARIES)
    whole = dict.fromkeys((store.home, store.root))
    other = newly_counted(*whole)
    links = Counter(map(_identity, _statuses(whole)))
    shared = sum(status.st_size for identity, status in sizes.items() if status.st_nlink > links[identity])
    return StoreUsage(packs, spare, downloads, app_libraries, other, shared)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _statuses(folders: Iterable[Path]) -> Iterator[os.stat_result]:
    for folder in folders:
        for parent, below, names in os.walk(files.long_path(folder)):
            below[:] = [name for name in below if not filesystem.is_folder_link(Path(parent, name))]
            for name in names:
                with suppress(OSError):  # Another ortdoctor may be at work.
                    yield os.lstat(os.path.join(parent, name))
