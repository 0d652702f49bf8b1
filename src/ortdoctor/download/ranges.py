"""Fills partial files over many connections, each fetching one segment at a time."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from ortdoctor.download import network
from ortdoctor.download.index import Index
from ortdoctor.download.network import Hiccup, Location
from ortdoctor.download.partial import PartialFile
from ortdoctor.facts.pack import Archive
from ortdoctor.trace import log

CONNECTIONS = 12
_LOCAL_CHUNK = 256 * 1024
# Waits between attempts that bring nothing. A line that has worked gets longer, as Wi-Fi needs after a sleep.
_PAUSES_AT_FIRST = (0.25, 0.5, 1.0, 2.0)
_PAUSES_LATER = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0)
_LONGEST_RETRY_AFTER = 120.0
_LONGEST_SILENCE = 40.0
_CONTENT_RANGE = re.compile(r"bytes (\d{1,19})-(\d{1,19})/(\d{1,19}|\*)", re.ASCII)


@dataclass
class Download:
    archive: Archive
    partial: PartialFile
    waiting: deque[int] = field(default_factory=deque)
    # Until the server has shown that it honours Range, one connection at a time works on this file.
    shared: bool = False
    busy: int = 0


class Downloader:
    """Starts at once and runs until all has arrived or `stop` is called. `on_failure` gets what ends it early."""

    def __init__(self, downloads: list[Download], index: Index, on_failure: Callable[[Exception], None]) -> None:
        self._downloads, self._index, self._on_failure = downloads, index, on_failure
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._at_start = self._arrived()
        for download in downloads:
            download.waiting.extend(download.partial.missing())
            download.waiting.rotate(1)  # A zip's directory is at its end, and unpacking can begin once that is here.
        # Daemons, because nothing can wake a thread that waits on a silent server.
        for _ in range(min(CONNECTIONS, sum(len(download.waiting) for download in downloads))):
            threading.Thread(target=self._work, name="ortdoctor-download", daemon=True).start()

    def stop(self) -> None:
        with self._changed:
            self._stopped.set()
            self._changed.notify_all()

    def _arrived(self) -> int:
        return sum(download.partial.arrived for download in self._downloads)

    def _take(self) -> tuple[Download, int] | None:
        with self._changed:
            while not self._stopped.is_set() and any(download.waiting for download in self._downloads):
                for download in self._downloads:
                    if download.waiting and (download.shared or not download.busy):
                        download.busy += 1
                        return download, download.waiting.popleft()
                self._changed.wait()
        return None

    def _work(self) -> None:
        try:
            while task := self._take():
                self._persist(*task)
                with self._changed:
                    task[0].busy -= 1
                    self._changed.notify_all()
        except Exception as failure:  # noqa: BLE001 - the thread's boundary: the caller raises it again
            if not self._stopped.is_set():
                self._on_failure(failure)

    def _persist(self, download: Download, segment: int) -> None:
        # A stall is cut short at first, since resuming is cheap. A slow mirror then gets all of pip's timeout.
        longest = self._index.client.timeout.read or network.STALL_SECONDS
        failures, seen, since = 0, self._arrived(), time.monotonic()
        while download.partial.gap(segment) and not self._stopped.is_set():
            try:
                self._fetch(download, segment, longest if failures else min(longest, network.STALL_SECONDS))
            except Hiccup as hiccup:
                download.partial.pieced = True
                arrived = self._arrived()
                if arrived > seen:
                    failures, seen, since = 0, arrived, time.monotonic()
                else:
                    failures += 1
                silent = hiccup.retry_after is None and time.monotonic() - since > _LONGEST_SILENCE
                pauses = _PAUSES_LATER if arrived > self._at_start else _PAUSES_AT_FIRST
                name, reason = download.archive.filename, "; ".join(hiccup.finding.evidence)
                log.debug("%s, segment %d, failed (%d times with no gain): %s", name, segment, failures, reason)
                if failures >= len(pauses) or silent or (hiccup.retry_after or 0) > _LONGEST_RETRY_AFTER:
                    raise
                pause = max(pauses[failures], hiccup.retry_after or 0)
                log.debug("%s, segment %d, is retried in %.2f s", name, segment, pause)
                self._stopped.wait(pause)

    def _fetch(self, download: Download, segment: int, timeout: float) -> None:
        archive, gap = download.archive, download.partial.gap(segment)
        location = self._index.locate(archive)
        if path := location.local_path:
            self._store(download, gap, _read_local(path, archive, gap), location)
            return
        headers = {"Accept-Encoding": "identity"}
        if len(gap) < archive.size:
            headers["Range"] = f"bytes={gap.start}-{gap.stop - 1}"
        try:
            client = self._index.client
            with client.stream("GET", location.url, headers=headers, auth=location.auth, timeout=timeout) as response:
                log.debug("%s, %s: %s", archive.filename, headers.get("Range", "whole"), network.describe(response))
                span = _span_of(response, archive, gap, location)
                with self._changed:
                    download.shared = response.status_code == 206
                    self._changed.notify_all()
                self._store(download, span, response.iter_raw(), location)
        except httpx.HTTPError as failure:
            raise network.transport_failure(failure, location, archive.filename) from failure

    def _store(self, download: Download, span: range, chunks: Iterable[bytes], location: Location) -> None:
        name, received = download.archive.filename, 0
        for chunk in chunks:
            if received + len(chunk) > len(span):
                evidence = f"{location!r} went on past {len(span):,} bytes"
                raise _wrong_file(f"The server sent more of {name} than there is.", evidence)
            download.partial.write(span.start + received, chunk)
            received += len(chunk)
        if received < len(span):
            evidence = f"{location!r} ended after {received:,} of {len(span):,} bytes"
            raise Hiccup(network.failed(f"The download of {name} was cut off.", evidence).finding)


def _span_of(response: httpx.Response, archive: Archive, asked: range, location: Location) -> range:
    """Which offsets the body holds. Raises if its headers already show that it is not the pinned file."""
    stated = response.headers.get("Content-Range", "")
    if response.status_code == 416:
        raise _wrong_size(archive, location, stated.rpartition("/")[2] or "fewer")
    network.check_status(response, location, archive.filename)
    match = _CONTENT_RANGE.fullmatch(stated) if response.status_code == 206 else None
    total = match[3] if match else response.headers.get("Content-Length", "*")
    if total != str(archive.size) and "html" in response.headers.get("Content-Type", ""):
        summary = f"The network answered with a web page in place of {archive.filename}."
        raise network.failed(summary, f"{location!r} ended at {Location(response.url)!r}", remedy=network.SIGN_IN)
    if response.status_code == 206 and not (match and int(match[1]) <= asked.start <= int(match[2]) < archive.size):
        evidence = f"{location!r} was asked for bytes from {asked.start} on, and sent {stated!r}"
        raise _wrong_file(f"The server sent the wrong part of {archive.filename}.", evidence)
    if total not in ("*", str(archive.size)):
        raise _wrong_size(archive, location, total)
    return range(int(match[1]), int(match[2]) + 1) if match else range(archive.size)


def _wrong_size(archive: Archive, location: Location, size: object) -> Exception:
    evidence = f"{location!r} has {size} bytes, and the pinned file has {archive.size}"
    return _wrong_file(f"The server's copy of {archive.filename} has the wrong size.", evidence)


def _wrong_file(summary: str, evidence: str) -> Exception:
    return network.failed(summary, evidence, remedy="The mirror or a proxy holds a wrong copy. Try again later.")


def _read_local(path: Path, archive: Archive, gap: range) -> Iterator[bytes]:
    try:
        if (size := path.stat().st_size) != archive.size:
            raise _wrong_size(archive, Location(httpx.URL(path.as_uri())), size)
        with path.open("rb") as file:
            file.seek(gap.start)
            for offset in gap[::_LOCAL_CHUNK]:
                yield file.read(min(_LOCAL_CHUNK, gap.stop - offset))
    except OSError as failure:
        raise network.failed(f"{archive.filename} cannot be read.", f"{path}: {failure.strerror}") from failure
