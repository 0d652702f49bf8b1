"""Writes a command line for cmd in which every argument stays text."""

from __future__ import annotations

import re

_PLAIN_ON_WINDOWS = re.compile(r"[\w\\/:.+=@~*?\[\]%!-]+")


def windows_command(texts: list[str]) -> str:
    """Even between quotes cmd expands %NAME% and !NAME!. With each mark outside the quotes, no name lies between."""
    marks = "".join(mark for mark in "%!" if "".join(texts).count(mark) > 1)
    return " ".join(_windows_argument(text, marks) for text in texts)


def _windows_argument(text: str, marks: str) -> str:
    if not any(mark in text for mark in marks):
        return text if _PLAIN_ON_WINDOWS.fullmatch(text) else _quoted(text)
    pieces = re.split(f"([{marks}]+)", text)
    return "".join(piece if index % 2 else _quoted(piece) for index, piece in enumerate(pieces))


def _quoted(text: str) -> str:
    """Backslashes count double before a quote. A quote is doubled too, so that cmd never sees the quoting end."""
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""') + '"'
