"""The wheels that a fix can use: the catalogue's, and where none of those will do, the package index's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import httpx
from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ortdoctor.download import network
from ortdoctor.download.index import Index, IndexLink
from ortdoctor.download.proxies import proxy_of
from ortdoctor.download.sources import sha256_of
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive, ArchivePart, PackSpec
from ortdoctor.facts.requirements import contains
from ortdoctor.facts.target import Target
from ortdoctor.findings import Finding
from ortdoctor.platforms import Platform

# An index tells nothing of a wheel's contents. These are the usual growth, and one that no real wheel reaches.
_GROWTH, _MOST_GROWTH = 2, 50


def project_of(archive: Archive) -> str:
    return parse_wheel_filename(archive.filename)[0]


def version_of(archive: Archive) -> str:
    return str(parse_wheel_filename(archive.filename)[1])


def _accepted_tags(platform: Platform, target: Target) -> set[tags.Tag]:
    if not platform.has_packs:
        return set()
    platforms, python = platform.wheel_platforms(), target.python
    if target.app:  # Only a frozen app's extension is for one Python. The other native files are the same for all.
        own = target.build and target.build.abi
        abis = [own] if own else [f"cp3{minor}" for minor in range(8, 30)]
        pairs = [("py3", "none"), *((abi.removesuffix("t"), abi) for abi in abis)]
        return {tags.Tag(*pair, name) for pair in pairs for name in platforms}
    if not (python and python.version and python.abi):
        return {tags.Tag("py3", "none", name) for name in platforms}
    abi = f"{python.abi}m" if python.version < (3, 8) else python.abi
    pure = tags.compatible_tags(python.version, python.abi, platforms)
    return {*tags.cpython_tags(python.version, [abi], platforms), *pure}


class WheelSources:
    """Only wheels that fit the target are offered. `trouble` is why the index did not answer, if it did not.

    `is_stored` tells whether a wheel is in the store already, and so costs no download.
    """

    def __init__(
        self,
        packs: Iterable[PackSpec],
        target: Target,
        survey: Survey,
        index_url: str | None,
        is_stored: Callable[[Archive], bool] = lambda archive: False,
    ) -> None:
        self.is_stored = is_stored
        self.packs, self.system, self.platform = list(packs), target.platform.nearest_system, target.platform
        if self.platform.has_packs and self.platform.system is survey.platform.system:
            self.platform = replace(self.platform, libc=survey.platform.libc)  # It will run on this C library.
        self.trouble: Finding | None = None
        self._tags, self._index_url = _accepted_tags(self.platform, target), index_url
        self.prefix = target.python.prefix if target.python else None  # Where pip's configuration is read.
        self._index: Index | None = None
        self._sized: dict[str, Archive | None] = {}

    def close(self) -> None:
        if self._index:
            self._index.close()

    def _version_if_fitting(self, filename: str) -> Version | None:
        try:
            _, version, _, offered = parse_wheel_filename(filename)
        except (InvalidWheelFilename, InvalidVersion):
            return None
        return None if self._tags.isdisjoint(offered) else version

    def fits(self, filename: str) -> bool:
        return self._version_if_fitting(filename) is not None

    def pinned(self, project: str, versions: SpecifierSet) -> Iterator[tuple[PackSpec, Archive]]:
        """The catalogue's wheels of a project, from the best pack down. Needs no network."""
        for pack in self.packs:
            for archive in pack.archives:
                fitting = archive.is_for(self.platform) and self.fits(archive.filename)
                if fitting and project_of(archive) == project and contains(versions, version_of(archive)):
                    yield pack, archive

    def find(self, project: str, versions: SpecifierSet, part: ArchivePart) -> Archive | None:
        pinned = (archive for _, archive in self.pinned(project, versions))
        return next(pinned, None) or next(self.published(project, versions, part), None)

    def published(self, project: str, versions: SpecifierSet, part: ArchivePart) -> Iterator[Archive]:
        """The index's wheels, the newest first. One that must be downloaded and has no SHA-256 is left out."""
        if self.trouble:
            return
        self._index = self._index or Index(self._index_url, prefix=self.prefix)
        try:
            fitting = [
                (version, link)
                for link in self._index.links(project)
                if not link.yanked and (version := self._version_if_fitting(link.filename))
                if link.sha256 or link.location.local_path
                if not version.is_prerelease and version in versions
            ]
            fitting.sort(key=lambda pair: (pair[0], not pair[1].filename.endswith("-any.whl")), reverse=True)
            for _, link in fitting:
                if link.filename not in self._sized:
                    self._sized[link.filename] = self._describe(self._index, link, project, part)
                yield from filter(None, [self._sized[link.filename]])
        except FindingError as failure:
            self.trouble = failure.finding

    def _describe(self, index: Index, link: IndexLink, project: str, part: ArchivePart) -> Archive | None:
        (size, _), local = size_at(index, link.location, link.filename), link.location.local_path
        digest = link.sha256 or (sha256_of(local) if local and size else "")
        described = {"part": part, "project": project, "filename": link.filename}
        described |= {"system": self.system, "architecture": self.platform.architecture}
        sizes = {"size": size, "unpacked": size * _MOST_GROWTH, "kept": size * _GROWTH}
        try:
            return Archive.model_validate({**described, **sizes, "sha256": digest.lower()})
        except ValueError:
            return None


def size_at(index: Index, where: network.Location, filename: str) -> tuple[int, str | None]:
    """The size, or 0 if it cannot be told, and the proxy through which it was asked."""
    if where.local_path:
        return where.local_path.stat().st_size if where.local_path.is_file() else 0, None
    try:
        # Some mirrors redirect to an address that is signed for GET alone, so the question is not asked with HEAD.
        headers = {"Accept-Encoding": "identity", "Range": "bytes=0-0"}
        with index.client.stream("GET", where.url, headers=headers, auth=where.auth) as response:
            network.check_status(response, where, filename)
            told = response.headers.get("Content-Range" if response.status_code == 206 else "Content-Length", "")
    except httpx.HTTPError as failure:
        raise network.transport_failure(failure, where, filename) from failure
    total = told.rpartition("/")[2]
    return int(total) if total.isdecimal() else 0, proxy_of(response.request)
