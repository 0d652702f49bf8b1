"""The wheels that a fix can use: the catalogue's, and where none of those will do, the package index's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ortdoctor.errors import FindingError
from ortdoctor.findings import Finding
from ortdoctor.host.facts import Survey, System
from ortdoctor.host.target.distributions import canonical_name
from ortdoctor.host.target.facts import Target
from ortdoctor.mending.pins import contains
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.packs.spec import Archive, PackSpec, Part

if TYPE_CHECKING:
    from ortdoctor.packs.index import Index, Link

_OLD_NAMES = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_USUAL_GLIBC = 28
# An index tells nothing of a wheel's contents. These are the usual growth, and one that no real wheel reaches.
_GROWTH, _MOST_GROWTH = 2, 50


def project_of(archive: Archive) -> str:
    return canonical_name(archive.filename.split("-")[0])


def version_of(archive: Archive) -> str:
    return archive.filename.split("-")[1]


def _accepted_tags(target: Target, survey: Survey) -> set[tags.Tag]:
    native = target.library(target.build.core) if target.build and not target.python else target.program
    if native and native.machine != "x86-64":
        return set()
    platforms = ["win_amd64"]
    if target.system is System.LINUX:
        minors = range(5, (survey.glibc[1] if survey.glibc else _USUAL_GLIBC) + 1)
        names = [*(f"manylinux_2_{minor}" for minor in minors), *filter(None, map(_OLD_NAMES.get, minors))]
        platforms = [f"{name}_x86_64" for name in names]
    python = target.python
    if not (python and python.version and python.abi):
        return {tags.Tag("py3", "none", platform) for platform in platforms}
    abi = python.abi + "m" * (python.version < (3, 8))
    pure = tags.compatible_tags(python.version, python.abi, platforms)
    return {*tags.cpython_tags(python.version, [abi], platforms), *pure}


class Shelf:
    """Only wheels that fit the target are offered. `trouble` is why the index did not answer, if it did not."""

    def __init__(self, catalogue: Catalogue, target: Target, survey: Survey, index_url: str | None) -> None:
        self.packs, self.system = list(catalogue), target.system
        self.trouble: Finding | None = None
        self._tags, self._index_url = _accepted_tags(target, survey), index_url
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

    def pinned(self, project: str, versions: SpecifierSet) -> Iterator[tuple[PackSpec, Archive]]:
        """The catalogue's wheels of a project, from the best pack down. Needs no network."""
        for pack in self.packs:
            for archive in pack.archives:
                named = archive.system is self.system and project_of(archive) == project
                if named and self._version_if_fitting(archive.filename) and contains(versions, version_of(archive)):
                    yield pack, archive

    def find(self, project: str, versions: SpecifierSet, part: Part) -> Archive | None:
        pinned = (archive for _, archive in self.pinned(project, versions))
        return next(pinned, None) or next(self.published(project, versions, part), None)

    def published(self, project: str, versions: SpecifierSet, part: Part) -> Iterator[Archive]:
        """The index's wheels, the newest first. One without a SHA-256 cannot be verified, and is left out."""
        from ortdoctor.packs.index import Index
        from ortdoctor.packs.network import Hiccup

        if self.trouble:
            return
        self._index = self._index or Index(self._index_url)
        try:
            fitting = [
                (version, link)
                for link in self._index.links(project)
                if link.sha256 and not link.yanked and (version := self._version_if_fitting(link.filename))
                if not version.is_prerelease and version in versions
            ]
            fitting.sort(key=lambda pair: (pair[0], not pair[1].filename.endswith("-any.whl")), reverse=True)
            for _, link in fitting:
                if link.filename not in self._sized:
                    self._sized[link.filename] = self._describe(self._index, link, project, part)
                yield from filter(None, [self._sized[link.filename]])
        except Hiccup as failure:
            self.trouble = failure.final.finding
        except FindingError as failure:
            self.trouble = failure.finding

    def _describe(self, index: Index, link: Link, project: str, part: Part) -> Archive | None:
        size = _size_of(index, link)
        described = {"part": part, "system": self.system, "project": project, "filename": link.filename}
        sizes = {"size": size, "unpacked": size * _MOST_GROWTH, "kept": size * _GROWTH}
        try:
            return Archive.model_validate({**described, **sizes, "sha256": (link.sha256 or "").lower()})
        except ValueError:
            return None


def _size_of(index: Index, link: Link) -> int:
    """0 if it cannot be told."""
    import httpx

    from ortdoctor.packs import network

    where = link.location
    if where.local_path:
        return where.local_path.stat().st_size if where.local_path.is_file() else 0
    try:
        # Some mirrors redirect to an address that is signed for GET alone, so the question is not asked with HEAD.
        headers = {"Accept-Encoding": "identity", "Range": "bytes=0-0"}
        with index.client.stream("GET", where.url, headers=headers, auth=where.auth) as response:
            network.check_status(response, where, link.filename)
            told = response.headers.get("Content-Range" if response.status_code == 206 else "Content-Length", "")
    except httpx.HTTPError as failure:
        raise network.transport_failure(failure, where, link.filename) from failure
    total = told.rpartition("/")[2]
    return int(total) if total.isdecimal() else 0
