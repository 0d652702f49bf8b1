"""Downloads into the store's folders. Set-up, a fix, an export and a joint job all fetch through this."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.download.sources import Source
from ortdoctor.facts.pack import Archive, download_size
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress


@dataclass(frozen=True)
class Fetcher:
    """Used under the store's lock. What has arrived of a download that fails is kept for another try."""

    store: Store
    progress: Progress
    index_url: str | None = None
    prefix: Path | None = None  # The Python environment whose pip configuration counts.
    keep: Collection[Archive] = ()  # Downloads that are not deleted after use, since a later fix needs them too.

    def into_store(self, archives: Sequence[Archive]) -> None:
        """Verify each and unpack it among the store's archives."""
        if not archives:
            return
        from ortdoctor.download.fetch import fetch  # It takes time to import, and a settled machine needs none of it.

        folder, take_in = self.store.downloads, self.store.archives.take_in
        with self._downloading(archives):
            fetch(archives, folder, self.index_url, take_in, self.progress, keep=self.keep, prefix=self.prefix)

    @contextmanager
    def whole(self, archives: Sequence[Archive]) -> Iterator[dict[str, Source]]:
        """The verified archives themselves, by file name. They are deleted once the block has succeeded."""
        from ortdoctor.download.fetch import fetched

        download = fetched(
            archives, self.store.downloads, self.index_url, self.progress, keep=self.keep, prefix=self.prefix
        )
        with self._downloading(archives), download as sources:
            yield sources

    @contextmanager
    def _downloading(self, archives: Sequence[Archive]) -> Iterator[None]:
        if archives:
            self.progress.step("download", f"Downloading {words.size(download_size(archives))}")
        with files.naming_file_errors(self.store.root):
            yield
