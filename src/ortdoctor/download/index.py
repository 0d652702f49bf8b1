"""Asks a package index where a pinned file is. The index is trusted for nothing else."""

from __future__ import annotations

import json
import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
from packaging.utils import canonicalize_name
from pypi_simple import ACCEPT_JSON_PREFERRED, PYPI_SIMPLE_ENDPOINT, ProjectPage, UnsupportedRepoVersionError

from ortdoctor.download import network
from ortdoctor.download.network import Location
from ortdoctor.download.pip_settings import read_pip_settings
from ortdoctor.download.uv_settings import read_uv_indexes
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.pack import Archive
from ortdoctor.settings import NetworkSettings, read_settings
from ortdoctor.trace import log

_LARGEST_PAGE = 32 * 2**20


@dataclass(frozen=True)
class IndexLink:
    filename: str
    url: str
    sha256: str | None
    yanked: bool
    index: Location

    @property
    def location(self) -> Location:
        try:
            return Location.parse(self.url, self.index)
        except InputError as failure:
            raise network.failed(f"The index has a broken link to {self.filename}.", str(failure)) from failure


class Index:
    """`index_url`, else our setting's, pip's, uv's or the default; then pip's extra indexes for what that lacks.

    Where pip is told to use no index, its `find-links` take their place. Safe from threads.
    """

    def __init__(
        self, index_url: str | None = None, *, prefix: Path | None = None, own: NetworkSettings | None = None
    ) -> None:
        """`prefix` is the Python environment whose configuration counts. `own` stands in for our stored settings."""
        own, settings = own or read_settings(), read_pip_settings(prefix=prefix)
        index_url, settings = index_url or own.index_url, replace(settings, proxy=own.proxy or settings.proxy)
        self._flat = settings.no_index and not index_url
        if self._flat:
            addresses = [place for place in settings.find_links if "://" in place or os.path.isdir(place)]
        else:
            named = index_url or settings.index_url
            addresses = [named] if named else read_uv_indexes(PYPI_SIMPLE_ENDPOINT, prefix=prefix)
            if not settings.no_index:
                addresses += settings.extra_index_urls
        self._indexes = [Location.parse(address) for address in addresses]
        log.debug("%s: %s", "find-links" if self._flat else "indexes", " ".join(map(repr, self._indexes)))
        self._pages: dict[tuple[Location, str], list[IndexLink]] = {}
        self._located: dict[Archive, Location] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.client = network.make_client(settings)

    def close(self) -> None:
        self.client.close()

    def locate(self, archive: Archive) -> Location:
        """Raises FindingError."""
        if archive.project is None:
            return Location.parse(archive.url or "")
        if archive not in self._located:  # Or each segment would wait again for an index that does not answer.
            links = (link for link in self._each_link(archive.project) if link.filename == archive.filename)
            if (link := next(links, None)) is None:
                raise self._lacking(archive.filename)
            self._located[archive] = link.location
        return self._located[archive]

    def _each_link(self, project: str) -> Iterator[IndexLink]:
        """An index is asked only when those before it are used up. After the last, the first failure is raised."""
        failures: list[FindingError] = []
        for index in self._indexes:
            try:
                yield from self._links_in(index, project)
            except FindingError as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def _lacking(self, name: str) -> FindingError:
        looked = (f"looked in {index!r}" for index in self._indexes)
        if self._flat:
            summary = f"pip is set to use no index (no-index), and its find-links lack {name}."
            return network.failed(summary, *looked, remedy="Add it to find-links.")
        remedy = "Check the index's address, or ask for the file to be added to your mirror."
        return network.failed(f"The index lacks {name}.", *looked, remedy=remedy)

    def links(self, project: str) -> list[IndexLink]:
        """The project's files in every index, the first's first. Raises FindingError if none has any."""
        found: list[IndexLink] = []
        try:
            for link in self._each_link(project):
                found.append(link)
        except FindingError:
            if not found:
                raise
        if self._flat and not found:
            raise self._lacking(project)
        return found

    def _links_in(self, index: Location, project: str) -> list[IndexLink]:
        name = canonicalize_name(project)
        with self._locks[name]:
            if (index, name) not in self._pages:
                self._pages[index, name] = self._read_flat(index, name) if self._flat else self._read_page(index, name)
            return self._pages[index, name]

    def _read_flat(self, place: Location, project: str) -> list[IndexLink]:
        """One folder or page that lists the files of every project."""
        if folder := place.local_path:
            found = [IndexLink(path.name, path.as_uri(), None, False, place) for path in sorted(folder.glob("*.whl"))]
        else:
            found = self._ask(place, place, project)
        return [link for link in found if canonicalize_name(link.filename.partition("-")[0]) == project]

    def _read_page(self, index: Location, project: str) -> list[IndexLink]:
        page = Location(index.url.copy_with(path=f"{index.url.path.rstrip('/')}/{project}/"), index.auth)
        if folder := page.local_path:
            try:
                return _parse(project, (folder / "index.html").read_bytes(), "text/html", str(page.url), index)
            except OSError:
                return []
        return self._ask(page, index, project)

    def _ask(self, page: Location, index: Location, project: str) -> list[IndexLink]:
        what = f"the package index's page on {project}"
        try:
            headers = {"Accept": ACCEPT_JSON_PREFERRED}
            with self.client.stream("GET", page.url, headers=headers, auth=page.auth) as response:
                log.debug("page on %s: %s", project, network.describe(response))
                if response.status_code == 404:
                    return []
                network.check_status(response, page, what)
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _LARGEST_PAGE:
                        raise network.failed(f"The server sends without end for {what}.", repr(page))
        except httpx.HTTPError as failure:
            raise network.transport_failure(failure, page, "the package index") from failure
        kind = response.headers.get("Content-Type", "")
        links = _parse(project, bytes(body), kind, str(response.url), index)
        if not links and project.encode() not in body.lower():
            summary = "The network answered with a web page in place of the package index."
            raise network.failed(summary, f"{page!r} ended at {Location(response.url)!r}", remedy=network.SIGN_IN)
        return links


def _parse(project: str, body: bytes, kind: str, address: str, index: Location) -> list[IndexLink]:
    try:
        if "json" in kind:
            page = ProjectPage.from_json_data(json.loads(body), address)
        else:
            page = ProjectPage.from_html(project, body.decode(errors="replace"), address)
    except (ValueError, RecursionError, UnsupportedRepoVersionError) as failure:
        summary = f"The package index's page on {project} cannot be read."
        raise network.failed(summary, f"{index!r}: {type(failure).__name__}") from None
    packages = (package for package in page.packages if package.package_type)
    return [IndexLink(file.filename, file.url, file.digests.get("sha256"), file.is_yanked, index) for file in packages]
