"""Unpacked archives, each kept once under its SHA-256 with a manifest of its files. Packs link to these files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ortdoctor import files
from ortdoctor.download.members import BadArchive
from ortdoctor.download.sources import Source, verify
from ortdoctor.download.unpack import FileRecord, Manifest, file_fault, unpack
from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.findings import Cause, error

_MANIFEST, _MANIFEST_VERSION = "manifest.json", 1


def refused(filename: str, reason: BadArchive) -> FindingError:
    remedy = "Get the archive again from its maker. Nothing in it has been used."
    return FindingError(error(Cause.PACK_INVALID, f"{filename} was refused because {reason}.", remedy=remedy))


class Archives:
    def __init__(self, folder: Path, new_staging: Callable[[], Path]) -> None:
        self.folder, self._new_staging = folder, new_staging

    def folder_of(self, archive: Archive) -> Path:
        return self.folder / archive.sha256[:16]

    def files_of(self, archive: Archive) -> Path:
        return files.long_path(self.folder_of(archive) / "files")

    def manifest(self, archive: Archive) -> Manifest | None:
        """None if the archive is not here, or its manifest is damaged."""
        try:
            data = files.read_json(self.folder_of(archive) / _MANIFEST, _MANIFEST_VERSION)
            if data is None or data["sha256"] != archive.sha256:
                return None
            return {name: FileRecord(int(size), str(digest)) for name, (size, digest) in data["files"].items()}
        except (files.DamagedFile, KeyError, TypeError, ValueError, AttributeError):
            return None

    def has(self, archive: Archive, deep: bool = False) -> bool:
        manifest, root = self.manifest(archive), str(self.files_of(archive))
        return manifest is not None and not any(
            file_fault(os.path.join(root, *name.split("/")), record, deep) for name, record in manifest.items()
        )

    def lacking(self, archives: Iterable[Archive]) -> list[Archive]:
        return [archive for archive in archives if not self.has(archive)]

    def take_in(self, archive: Archive, source: Source) -> None:
        """Hash and unpack at once, into a staging folder. That is moved into place once it is on the disk."""
        staging = self._new_staging()
        try:
            with ThreadPoolExecutor(1, "ortdoctor-hash") as pool:
                digest = pool.submit(source.sha256)
                try:
                    manifest = unpack(source, archive.filename, archive.unpacked, staging / "files")
                except BadArchive as reason:
                    verify(archive, digest.result())  # Damage in transit is the likelier story.
                    raise refused(archive.filename, reason) from reason
                verify(archive, digest.result())
        except BaseException:
            files.remove_tree(staging)
            raise
        files.flush_tree(staging)
        description = {"filename": archive.filename, "sha256": archive.sha256, "files": manifest}
        files.write_json(staging / _MANIFEST, _MANIFEST_VERSION, description)
        self.discard(self.folder_of(archive))
        files.rename(staging, self.folder_of(archive))

    def discard(self, folder: Path) -> None:
        """Remove a folder of the store in one step, as far as any reader can tell."""
        if os.path.lexists(folder):
            rubbish = self._new_staging()
            files.rename(folder, rubbish / "old")
            files.remove_tree(rubbish, must=False)
