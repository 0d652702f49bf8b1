"""The offline bundle: an uncompressed zip of unmodified archives, with a note of which pack they are for."""

from __future__ import annotations

import json
import shutil
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from ortdoctor.download.members import DAMAGE, BadArchive, data_offset, open_zip
from ortdoctor.download.sources import Source
from ortdoctor.platforms import X86_64, System

_NOTE, _VERSION = "ortdoctor-bundle.json", 1
_LARGEST_NOTE = 2**16
_UNREADABLE: tuple[type[Exception], ...] = (*DAMAGE, OSError)
_NOTICE = (
    "These are the makers' own archives, unmodified, each under the licence inside it.\n"
    "NVIDIA's may be used within your own organisation. They are not for passing on.\n"
    "Install with: ortdoctor packs import THIS_FILE\n"
)


class Note(BaseModel):
    version: int = _VERSION
    pack: str
    system: System
    abi: str
    architecture: str = X86_64


@dataclass(frozen=True)
class Bundle:
    note: Note
    sources: dict[str, Source]  # By file name. Nothing in a bundle is trusted: each must match the catalogue.


class NewerBundle(Exception):
    pass


def write_bundle(path: Path, note: Note, sources: Mapping[str, Source]) -> None:
    with zipfile.ZipFile(path, "w") as bundle:
        bundle.writestr(_NOTE, note.model_dump_json(indent=1))
        bundle.writestr("NOTICE.txt", _NOTICE)
        for filename, source in sources.items():
            with source.open() as reader, bundle.open(filename, "w", force_zip64=True) as member:
                shutil.copyfileobj(reader, member, 2**20)


def read_bundle(path: Path, check: Callable[[], None]) -> Bundle | None:
    """None for a zip that is no bundle, or a file that is no zip. Raises BadArchive or NewerBundle."""
    whole = Source.of_file(path, check)
    with whole.open() as reader:
        start = reader.read(30 + len(_NOTE))
        try:
            with open_zip(reader) as bundle:
                entries = {entry.filename: entry for entry in bundle.infolist()}
            if _NOTE not in entries:
                return None
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
                raise BadArchive("it has been repacked. Unzip it, and import the folder")
            starts = {name: data_offset(reader, entry) for name, entry in entries.items()}
        except _UNREADABLE as failure:
            if start.endswith(_NOTE.encode()):
                raise BadArchive("it is cut short or damaged") from failure
            return None
        reader.seek(starts.pop(_NOTE))
        text = reader.read(min(entries[_NOTE].compress_size, _LARGEST_NOTE))
    sources = {name: Source.of_file(path, check, at, entries[name].compress_size) for name, at in starts.items()}
    return Bundle(_parse_note(text), {name: source for name, source in sources.items() if name != "NOTICE.txt"})


def _parse_note(text: bytes) -> Note:
    try:
        data = json.loads(text)
        if data["version"] > _VERSION:
            raise NewerBundle
        return Note.model_validate(data)
    except (ValueError, KeyError, TypeError, RecursionError) as failure:
        raise BadArchive("its description is damaged") from failure
