"""Gets what a plan needs, and turns it into changes of files. Until the journal makes those, nothing is changed."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from ortdoctor import files
from ortdoctor.download.sources import Source
from ortdoctor.download.unpack import link_or_copy
from ortdoctor.facts.pack import Archive
from ortdoctor.fix.journal import Changes
from ortdoctor.fix.plan import FixWork
from ortdoctor.packs.fetcher import Fetcher

_LINKED_FROM = 2**18


class StagingArea:
    """Used under the store's lock. Downloads are kept for another try unless `downloads` is left without an error."""

    def __init__(self, folder: Path, fetcher: Fetcher) -> None:
        self.folder, self.progress = folder, fetcher.progress
        self.changes, self.downloads = Changes(), ExitStack()
        self._fetcher, self._count = fetcher, 0

    def new_path(self) -> Path:
        self._count += 1
        files.make_folder(self.folder)
        return self.folder / str(self._count)

    def write(self, place: Path, content: bytes) -> None:
        staged = self.new_path()
        staged.write_bytes(content)
        self.changes.added[place] = staged, ""

    def copy(self, source: Path, places: Sequence[Path]) -> Path:
        """One copy, with a link to it for each further place."""
        self.progress.check()
        first = Path(shutil.copy(source, self.new_path()))
        first.chmod(first.stat().st_mode | 0o200)
        for number, place in enumerate(places):
            staged = self.new_path() if number else first
            if number:
                link_or_copy(first, staged)
            self.changes.added[place] = staged, ""
        return first

    def link(self, source: Path, places: Sequence[Path]) -> None:
        """Hard links, or copies where the disk allows none. A small file is copied, since people edit those."""
        if source.stat().st_size < _LINKED_FROM:
            self.copy(source, places)
            return
        self.progress.check()
        for place in places:
            link_or_copy(source, staged := self.new_path())
            self.changes.added[place], source = (staged, ""), staged

    def link_all(self, members: Mapping[str, Path], folder: Path) -> None:
        for name, source in members.items():
            self.link(source, [folder / name])

    def wheels(self, archives: Sequence[Archive]) -> Mapping[Archive, Source]:
        sources = self.downloads.enter_context(self._fetcher.whole(archives))
        return {archive: sources[archive.filename] for archive in archives}

    def stored(self, archives: Sequence[Archive]) -> dict[Archive, dict[str, Path]]:
        """Each archive's files in the store, by their names in it. An archive that the store lacks is fetched."""
        kept = self._fetcher.store.archives
        self._fetcher.into_store(kept.lacking(archives))
        return {
            archive: {name: kept.folder_of(archive) / "files" / name for name in kept.manifest(archive) or ()}
            for archive in archives
        }

    def libraries(self, work: FixWork) -> list[Path]:
        """The provider's libraries in the archives that are only unpacked."""
        paths = (path for members in self.stored(work.unpacked).values() for path in members.values())
        return [path for path in paths if work.rules.set_of(path.name)]
