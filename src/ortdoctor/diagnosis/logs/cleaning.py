"""Turning a log as people have it into blocks of plain lines.

The work is done on bytes: one stream may mix UTF-8, a Windows code page and ONNX Runtime's UTF-16.
"""

from __future__ import annotations

import codecs
import itertools
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

BLOCK = 1 << 20
# How far a message, with the context that a rule looks at, may reach to either side of where it starts.
MARGIN = 4096

_WIDE = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ESCAPED_NUL = re.compile(rb"\\(?:u0000|x00)")
_ESCAPED_ESCAPE = re.compile(rb"\\(?:u001[bB]|x1[bB]|033|e)(?=\[)")
_JSON_LINE_END = re.compile(rb'\\n", ?"stream":[^\n]{0,200}+\n(?:\{"log": ?")?')  # Docker's own log files.
_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\][^\x07\x1b\n]{0,400}\x07?)")
_COLOUR_REMAINS = re.compile(rb"\[(?:\d{1,3}(?:;\d{1,3}){0,4}m|m(?![a-z]))")  # The escape itself was lost in a paste.
_LOOK_ALIKES = {
    **dict.fromkeys("\ufeff\u200b␀␛", ""),
    **dict.fromkeys("\u00a0│┃", " "),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”", '"'),
    "：": ":",
}
_ENTITIES = {b"&quot;": b'"', b"&#39;": b"'", b"&#x27;": b"'", b"&lt;": b"<", b"&gt;": b">", b"&nbsp;": b" "}
# Each form starts with a single character class, which lets the others be passed over at once.
_PREFIX = re.compile(
    rb"""\n(?:\ {0,8}+(?:
        \d(?:\d\d\d[-/]\d\d[-/]\d\d[T\ ]\d)?+\d:\d\d:\d\d[.,\d]{0,10}+(?:Z|[-+]\d\d:?\d\d)?+[\ \t]  # a time
      | \w[\w.-]{0,64}+\ {1,40}+\|\ ?+                                              # Docker Compose
      | >(?!=)\ ?+                                                                  # a quotation in Markdown or mail
      | \[(?:[\d/:.,TZ+\ -]{8,40}+|pod/[\w./-]{1,200}+|rank\d{1,4}+)\]:?+\ ?+       # a time, kubectl, torchrun
      | [A-S][a-z][a-z]\ [\ \d]\d\ \d\d:\d\d:\d\d\ \S{1,64}+\ [^\s:]{1,64}+:\       # syslog and journalctl
      | std(?:out|err)(?:\ [FP]\ |\t)                                               # a container runtime's log file
      | \#\d{1,3}+\ \d{1,5}+\.\d{1,3}+\                                             # docker build
    )){1,6}+""",
    re.VERBOSE,
)
_BARE_NUMBER = re.compile(rb"\s*+-?\d{1,3}\s*+")  # A small number is an exit status only if it is all there is.
_LETTERS_ALIKE = bytes.maketrans(string.ascii_letters.encode(), b"a" * len(string.ascii_letters))
_SPACED_WORD = b" a a a a a a "
_SPACED_RUN = re.compile(rb"(?<!\S)(?:\S {1,3}+){6,}+(?:\S(?!\S))?")


@dataclass(frozen=True)
class TextBlock:
    """Clean text. Blocks overlap, and each answers for the messages that begin from `start` up to `end`."""

    text: bytes
    start: int
    end: int
    first_line: int

    def line_at(self, position: int) -> int:
        return self.first_line + self.text.count(b"\n", 0, position)


def blocks(chunks: Iterable[bytes]) -> Iterator[TextBlock]:
    text, start, first_line = b"", 0, 1
    for lines in _whole_lines(chunks):
        if len(text) > 2 * MARGIN:
            yield TextBlock(text, start, len(text) - MARGIN, first_line)
            first_line += text.count(b"\n", 0, -2 * MARGIN)
            text, start = text[-2 * MARGIN :], MARGIN
        text += _clean(lines)
    if _BARE_NUMBER.fullmatch(text):
        text = b"exit code " + text.strip()
    yield TextBlock(text, start, len(text), first_line)


def narrowed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Recode a file that has a byte-order mark. Wide text without one is left readable by dropping its NULs."""
    chunks = iter(chunks)
    head = b""
    while len(head) < len(codecs.BOM_UTF32_LE) and (chunk := next(chunks, None)) is not None:
        head += chunk
    chunks = itertools.chain([head], chunks)
    if encoding := next((name for mark, name in _WIDE if head.startswith(mark)), None):
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    return (chunk.translate(None, b"\0") if b"\0" in chunk else chunk for chunk in chunks)


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = b""
    for chunk in chunks:
        pending += chunk
        if len(pending) >= BLOCK:
            cut = pending.rfind(b"\n", -BLOCK // 2) + 1 or len(pending)
            yield pending[:cut]
            pending = pending[cut:]
    yield pending


def _clean(text: bytes) -> bytes:
    if b"\\" in text:
        text = _ESCAPED_ESCAPE.sub(b"\x1b", _ESCAPED_NUL.sub(b"", text))
        text = _JSON_LINE_END.sub(b"\n", text)
    if b"^" in text:
        text = text.replace(b"^@", b"").replace(b"^[[", b"\x1b[")
    if b"&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    if not text.isascii():
        for odd, usual in _LOOK_ALIKES.items():
            text = text.replace(odd.encode(), usual.encode())
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if _SPACED_WORD in text.translate(_LETTERS_ALIKE):
        text = _SPACED_RUN.sub(_close_up, text)
    text = _COLOUR_REMAINS.sub(b"", _TERMINAL_CODE.sub(b"", text))
    return _PREFIX.sub(b"\n", b"\n" + text)[1:]


def _close_up(run: re.Match[bytes]) -> bytes:
    """A console shows each NUL of UTF-16 as a space, so a true space is the only gap wider than one."""
    return run[0].replace(b"  ", b"\0").translate(None, b" ").replace(b"\0", b" ")
