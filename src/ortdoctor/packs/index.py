"""Asks a package index where a pinned file is. The index is trusted for nothing else."""

from __future__ import annotations

import json
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import httpx
from packaging.utils import canonicalize_name
from pypi_simple import ACCEPT_JSON_PREFERRED, PYPI_SIMPLE_ENDPOINT, ProjectPage, UnsupportedRepoVersionError

from ortdoctor.errors import FindingError, InputError
from ortdoctor.packs import network
from ortdoctor.packs.network import Hiccup, Location
from ortdoctor.packs.pip_settings import read_pip_settings
from ortdoctor.packs.spec import Archive

_LARGEST_PAGE = 32 * 2**20


@dataclass(frozen=True)
class Link:
    filename: str
    url: str
    sha256: str | None
    yanked: bool
    index: Location

    @property
    def location(self) -> Location:
        return Location.parse(self.url, self.index)


class Index:
    """`index_url`, else pip's, else the default; then pip's extra indexes for what that lacks. Safe from threads."""

    def __init__(self, index_url: str | None = None, *, prefix: Path | None = None) -> None:
        settings = read_pip_settings(prefix=prefix)
        addresses = (index_url or settings.index_url or PYPI_SIMPLE_ENDPOINT, *settings.extra_index_urls)
        self._indexes = [Location.parse(address) for address in addresses]
        self._pages: dict[tuple[Location, str], list[Link]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.client = network.make_client(settings)

    def close(self) -> None:
        self.client.close()

    def locate(self, archive: Archive) -> Location:
        """Raises Hiccup or FindingError."""
        if archive.project is None:
            return Location.parse(archive.url or "")
        failures: list[Exception] = []
        for index in self._indexes:
            try:
                for link in self.links(archive.project, index):
                    if link.filename == archive.filename:
                        return link.location
            except (Hiccup, FindingError) as failure:
                failures.append(failure)
            except InputError as failure:
                failures.append(network.failed(f"The index has a broken link to {archive.filename}.", str(failure)))
        remedy = "Ask for it to be added to your mirror, or name another index with --index-url."
        looked = (f"looked in {index!r}" for index in self._indexes)
        raise (
            failures[0] if failures else network.failed(f"The index lacks {archive.filename}.", *looked, remedy=remedy)
        )

    def links(self, project: str, index: Location | None = None) -> list[Link]:
        key = (index or self._indexes[0], canonicalize_name(project))
        with self._locks[key[1]]:
            if key not in self._pages:
                self._pages[key] = self._read_page(*key)
            return self._pages[key]

    def _read_page(self, index: Location, project: str) -> list[Link]:
        page = Location(index.url.copy_with(path=f"{index.url.path.rstrip('/')}/{project}/"), index.auth)
        if folder := page.local_path:
            try:
                return _parse(project, (folder / "index.html").read_bytes(), "text/html", str(page.url), index)
            except OSError:
                return []
        what = f"the package index's page on {project}"
        try:
            headers = {"Accept": ACCEPT_JSON_PREFERRED}
            with self.client.stream("GET", page.url, headers=headers, auth=page.auth) as response:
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


def _parse(project: str, body: bytes, kind: str, address: str, index: Location) -> list[Link]:
    try:
        if "json" in kind:
            page = ProjectPage.from_json_data(json.loads(body), address)
        else:
            page = ProjectPage.from_html(project, body.decode(errors="replace"), address)
    except (ValueError, RecursionError, UnsupportedRepoVersionError) as failure:
        summary = f"The package index's page on {project} cannot be read."
        raise network.failed(summary, f"{address}: {str(failure)[:200]}") from failure
    packages = (package for package in page.packages if package.package_type)
    return [Link(one.filename, one.url, one.digests.get("sha256"), one.is_yanked, index) for one in packages]
