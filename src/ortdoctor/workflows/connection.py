"""Trying an index and a proxy the way that a download would use them."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple

from ortdoctor.download import network
from ortdoctor.download.index import Index
from ortdoctor.download.wheel_sources import size_at
from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import ArchivePart
from ortdoctor.findings import Finding
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import this_platform
from ortdoctor.progress import Progress
from ortdoctor.settings import NetworkSettings
from ortdoctor.standalone.installed import CPU_PACK, python_abi
from ortdoctor.trace import recording


class ConnectionTrial(NamedTuple):
    server: str = ""  # Where the file was found. Like the next, it holds no secret.
    proxy: str | None = None
    findings: tuple[Finding, ...] = ()


def try_connection(settings: NetworkSettings | None = None, progress: Progress | None = None) -> ConnectionTrial:
    """Finds the file that every set-up fetches first, and asks for one byte. By default, with the stored settings."""
    pack = Catalogue(()).get(CPU_PACK)
    archives = pack.archives_for(this_platform(), python_abi()) or pack.archives
    archive = next(archive for archive in archives if archive.part is ArchivePart.RUNTIME)
    (progress or Progress()).step("connect", "Asking the package index")
    try:
        with recording("connection test"), closing(Index(own=settings)) as index:
            size, proxy = size_at(index, where := index.locate(archive), archive.filename)
            if size != archive.size and (size or where.local_path):
                summary = f"The server answered with something else in place of {archive.filename}."
                raise network.failed(summary, repr(where), remedy=network.SIGN_IN)
    except FindingError as failure:
        return ConnectionTrial(findings=(failure.finding,))
    return ConnectionTrial(str(where.local_path.parent) if where.local_path else repr(where), proxy)
