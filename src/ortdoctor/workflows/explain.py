"""Explaining a log: pasted text, a file or a stream."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ortdoctor.diagnosis.logs import text_chunks
from ortdoctor.diagnosis.logs.cleaning import BLOCK, narrowed
from ortdoctor.diagnosis.logs.ranking import findings
from ortdoctor.diagnosis.logs.scanning import scan
from ortdoctor.errors import InputError
from ortdoctor.findings import Report
from ortdoctor.progress import Progress

_PICTURE = "a picture. Copy the message as text"
_ARCHIVE = "an archive. Unpack it, and give the log inside"
_PROGRAM = "a program or library. To examine one, run `ortdoctor check` on its folder"
_NOT_LOGS = {
    b"\x89PNG": _PICTURE,
    b"\xff\xd8\xff": _PICTURE,
    b"GIF8": _PICTURE,
    b"%PDF-": "a PDF document. Copy the message as text",
    b"\x1f\x8b": _ARCHIVE,
    b"PK\x03\x04": _ARCHIVE,
    b"7z\xbc\xaf": _ARCHIVE,
    b"\xfd7zXZ": _ARCHIVE,
    b"\x28\xb5\x2f\xfd": _ARCHIVE,
    b"\x7fELF": _PROGRAM,
    b"MZ\x90": _PROGRAM,
    b"ElfFile": "a Windows event log. In Event Viewer, copy the event's details as text",
    b"MDMP": "a crash dump. Give the program's output instead",
}
# Bell, backspace, white space and escape do occur in logs. The other control codes are a tenth of random bytes.
_CONTROL = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1b"))
_MOST_CONTROL = 0.04
_FEW_CONTROL = 20  # A short translated message in UTF-16 has some.


def explain(text: str) -> Report:
    """Name the cause in the text of a log. The report has no findings if nothing in it is recognised."""
    if not isinstance(text, str):
        raise InputError(f"The log must be text, not {type(text).__name__}.")
    return _explain(text_chunks(text), "The log")


def explain_file(path: str | os.PathLike[str], progress: Progress | None = None) -> Report:
    try:
        with open(path, "rb") as file:
            return explain_stream(file, progress, name=os.fspath(path))
    except OSError as failure:
        if os.path.isdir(path):
            raise InputError(f"{path} is a folder, not a log. To examine a folder, use `ortdoctor check`.") from failure
        raise InputError(f"Cannot read {path}: {failure.strerror or failure}.") from failure


def explain_stream(stream: BinaryIO, progress: Progress | None = None, *, name: str = "The input") -> Report:
    """Read a binary stream to its end. `name` is what errors call it."""
    progress = progress or Progress()
    progress.step("explain", "Reading the log")

    def chunks() -> Iterator[bytes]:
        while chunk := stream.read(BLOCK):
            progress.check()
            yield chunk

    return _explain(chunks(), name)


def _explain(chunks: Iterable[bytes], name: str) -> Report:
    found = scan(_only_text(narrowed(chunks), name))
    details = {"versions": found.versions, "libraries": list(found.libraries)}
    return Report(tuple(findings(found, numbered=True)), details)


def _only_text(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Pass the chunks on, judging the first that is not blank: a log that was truncated while open starts with NULs."""
    for chunk in chunks:
        if chunk.removeprefix(codecs.BOM_UTF8).strip():
            _refuse_binary(chunk, name)
            yield chunk
            yield from chunks
            return
        yield chunk
    raise InputError(f"{name} is empty: there is no text to explain.")


def _refuse_binary(head: bytes, name: str) -> None:
    for magic, kind in _NOT_LOGS.items():
        if head.startswith(magic):
            raise InputError(f"{name} is not a log but {kind}.")
    control = len(head) - len(head.translate(None, _CONTROL))
    if control > max(len(head) * _MOST_CONTROL, _FEW_CONTROL):
        raise InputError(
            f"{name} is binary data, not the text of a log. If it is a model, use `ortdoctor model check`."
        )
