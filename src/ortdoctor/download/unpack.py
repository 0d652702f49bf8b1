"""Writes an archive's members into a folder. This is the one door: no name that it lets through can lead outside."""

from __future__ import annotations

import errno
import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import xxhash

from ortdoctor import files
from ortdoctor.download.members import BadArchive, Member, read_members
from ortdoctor.download.sources import Source
from ortdoctor.standalone.providers import particulars

# Every unpacked file gets this time, so that any later write to it shows without reading it.
STAMP = 1_700_000_000
_FORBIDDEN = re.compile(
    r'[\x00-\x1f<>:"|?*\ud800-\udfff]|[. ]$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)',
    re.IGNORECASE,
)
# What nothing loads: headers, static libraries, and NumPy's own tests.
_UNUSED = re.compile(rf"\.(h|hpp|cuh|inl|a|lib|pyi)$|^numpy/(.*/)?tests/|{particulars.UNUSED_FILES}")
_WHEEL_DATA = re.compile(r"[^/]+\.data/(purelib/|platlib/)?")
_MOST_HOPS = 8


class FileRecord(NamedTuple):
    size: int
    digest: str  # XXH3-128. It only has to show damage: the archive itself is checked by SHA-256.


Manifest = dict[str, FileRecord]


def safe_name(name: str) -> str:
    """The member's path below the folder, with `/`. Windows' rules apply everywhere, so a pack is the same on both."""
    parts = [part for part in name.replace("\\", "/").split("/") if part != "."]
    if not parts or parts[0] == "" or ".." in parts:
        raise BadArchive(f"the path {name!r} leads outside its folder")
    parts = [part for part in parts if part]
    if (
        len(parts) > 40
        or len(name) > 1000
        or any(_FORBIDDEN.search(part) or len(part.encode()) > 200 for part in parts)
    ):
        raise BadArchive(f"the name {name[:100]!r} is too long, a device name, or not allowed on Windows")
    return "/".join(parts)


def kept_name(name: str, filename: str) -> str | None:
    """Where a member goes, or None if it is left out."""
    if filename.endswith(".whl") and (data := _WHEEL_DATA.match(name)):
        name = name[data.end() :] if data[1] else ""
    return None if not name or _UNUSED.search(name) else name


def unpack(source: Source, filename: str, limit: int, folder: Path) -> Manifest:
    """Raises BadArchive or OSError. Links become hard links, so that none on disk can be followed anywhere."""
    root = files.long_path(folder)
    manifest: Manifest = {}
    links: dict[str, str] = {}
    taken: set[str] = set()
    try:
        with closing(read_members(source, filename, limit)) as members:
            for member in members:
                full = safe_name(member.name)
                target = _link_target(full, member)
                if (name := kept_name(full, filename)) is None:
                    continue
                if name.casefold() in taken:
                    raise BadArchive(f"it holds {name!r} twice")
                taken.add(name.casefold())
                if target is None:
                    manifest[name] = _write(root / name, member.chunks, member.executable)
                else:
                    links[name] = target
        for name, target in links.items():
            for _ in range(_MOST_HOPS):
                target = links.get(target, target)
            if target in manifest:  # A link to a folder, or to what was left out, is left out too.
                link_or_copy(root / target, root / name)
                manifest[name] = manifest[target]
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as failure:
        raise BadArchive("one name in it is both a file and a folder") from failure
    return manifest


def _link_target(name: str, member: Member) -> str | None:
    if member.target is None:
        return None
    base = "" if member.from_root else posixpath.dirname(name)
    target = posixpath.normpath(posixpath.join(base, member.target.replace("\\", "/")))
    if target.startswith("/") or target.split("/")[0] == ".." or ":" in target:
        raise BadArchive(f"the link {name!r} leads outside its folder")
    return target


def _write(path: Path, chunks: Iterator[bytes], executable: bool) -> FileRecord:
    files.make_folder(path.parent)
    digest, size = xxhash.xxh3_128(), 0
    with open(path, "xb", opener=partial(os.open, mode=0o755 if executable else 0o644)) as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
            size += len(chunk)
    os.utime(path, (STAMP, STAMP))
    return FileRecord(size, digest.hexdigest())


def link_or_copy(source: Path, target: Path) -> None:
    files.make_folder(target.parent)
    try:
        os.link(source, target)
    except OSError as failure:
        if failure.errno in (errno.EEXIST, errno.ENOENT, errno.ENOSPC):
            raise
        shutil.copy2(source, target)  # FAT and some network shares have no hard links.
        files.flush_file(target)


def quick_digest(path: Path | str) -> str:
    """As a `FileRecord` has it."""
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_fault(path: str, record: FileRecord, deep: bool) -> str | None:
    """How the file differs from its record. Unless `deep`, a file that was not written to is not read."""
    try:
        status = os.stat(path)
        if status.st_size != record.size:
            return f"has {status.st_size:,} bytes instead of {record.size:,}"
        if not deep and status.st_mtime == STAMP:
            return None
        return None if quick_digest(path) == record.digest else "has been changed"
    except (FileNotFoundError, NotADirectoryError):
        return "is missing"
    except OSError as failure:
        return f"cannot be read ({failure.strerror})"
