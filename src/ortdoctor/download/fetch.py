"""Downloads archives and hands each to a consumer while it is still arriving."""

from __future__ import annotations

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ortdoctor.download.index import Index
from ortdoctor.download.partial import PartialFile, partial_path, whole_source
from ortdoctor.download.ranges import Download, Downloader
from ortdoctor.download.sources import Source, WrongHash, verify
from ortdoctor.facts.pack import Archive
from ortdoctor.progress import Progress, Transfer
from ortdoctor.trace import log, recording

Consumer = Callable[[Archive, Source], None]  # Reads the archive, and raises WrongHash if it is not the pinned one.

# An archive takes its own room until it is unpacked, so more lanes would raise the peak use of the disk.
LANES = 2
_TICK = 0.1
_RATE_TICKS = 30


def fetch(
    archives: Sequence[Archive],
    folder: Path,
    index_url: str | None,
    consume: Consumer,
    progress: Progress,
    *,
    keep: Collection[Archive] = (),
    prefix: Path | None = None,
) -> None:
    """Partial files stay in `folder`, for a later call to resume, until they have been consumed.

    Those in `keep` stay even then. `prefix` is the Python environment whose pip configuration counts.
    """
    # Largest first, so that the lanes finish together.
    remaining = sorted({archive.sha256: archive for archive in archives}.values(), key=lambda archive: -archive.size)
    forgiven: set[Archive] = set()
    with recording("download"), closing(Index(index_url, prefix=prefix)) as index:
        while remaining:
            attempt = _Attempt(consume, progress, keep)
            try:
                attempt.run(remaining, folder, index)
            except WrongHash as wrong:
                log.debug("%s has a wrong hash: %s", wrong.archive.filename, "; ".join(wrong.finding.evidence))
                partial = attempt.partials[wrong.archive]
                partial.delete()
                if not partial.pieced or wrong.archive in forgiven:
                    raise
                forgiven.add(wrong.archive)
            remaining = [archive for archive in remaining if archive not in attempt.finished]


@contextmanager
def fetched(
    archives: Sequence[Archive],
    folder: Path,
    index_url: str | None,
    progress: Progress,
    *,
    prefix: Path | None = None,
    keep: Collection[Archive] = (),
) -> Iterator[dict[str, Source]]:
    """The verified archives themselves, by file name. All but `keep` are deleted once the block has succeeded."""

    def check(archive: Archive, source: Source) -> None:
        verify(archive, source.sha256())

    fetch(archives, folder, index_url, check, progress, keep=archives, prefix=prefix)
    yield {archive.filename: whole_source(folder, archive, progress.check) for archive in archives}
    for archive in set(archives).difference(keep):
        partial_path(folder, archive).unlink(missing_ok=True)


class _Attempt:
    def __init__(self, consume: Consumer, progress: Progress, keep: Collection[Archive]) -> None:
        self._consume, self._progress, self._keep = consume, progress, keep
        self._news: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._samples: deque[tuple[float, dict[Archive, int]]] = deque(maxlen=_RATE_TICKS)
        self._told: dict[Archive, Transfer] = {}
        self.partials: dict[Archive, PartialFile] = {}
        self.finished: set[Archive] = set()

    def run(self, archives: Sequence[Archive], folder: Path, index: Index) -> None:
        with ExitStack() as stack:  # Unwinds from the bottom: stop the writers, wake the readers, wait for them.
            lanes = stack.enter_context(ThreadPoolExecutor(LANES, "ortdoctor-unpack"))
            for archive in archives:
                self.partials[archive] = stack.enter_context(closing(PartialFile(folder, archive)))
                here = self.partials[archive].arrived
                log.debug("%s is wanted: %d bytes, of which %d are here", archive.filename, archive.size, here)
            downloads = [Download(archive, partial) for archive, partial in self.partials.items()]
            stack.callback(Downloader(downloads, index, self._news.put).stop)
            stack.callback(self._stopped.set)
            for archive in archives:
                lanes.submit(self._take_in, archive)
            while len(self.finished) < len(archives):
                self._tell()
                self._progress.check()
                try:
                    if failure := self._news.get(timeout=_TICK):
                        raise failure
                except queue.Empty:
                    continue
            self._tell()

    def _take_in(self, archive: Archive) -> None:
        if self._stopped.is_set():
            return
        try:
            self._consume(archive, self.partials[archive].source())
            log.debug("%s is verified: sha256 %s", archive.filename, archive.sha256)
            if archive not in self._keep:
                self.partials[archive].delete()
            self.finished.add(archive)
            self._news.put(None)
        except Exception as failure:  # noqa: BLE001 - the thread's boundary: `run` raises it again
            self._news.put(failure)

    def _tell(self) -> None:
        now, counts = time.monotonic(), {archive: partial.arrived for archive, partial in self.partials.items()}
        self._samples.append((now, counts))
        then, before = self._samples[0]
        for archive, done in counts.items():
            rate = (done - before[archive]) / (now - then) if now > then and done < archive.size else 0.0
            transfer = Transfer(archive.filename, done, archive.size, rate, archive in self.finished)
            if transfer != self._told.get(archive):
                self._told[archive] = transfer
                self._progress.emit(transfer)
