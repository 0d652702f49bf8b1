"""Versions as drivers, libraries and packages write them."""

from __future__ import annotations

import re

Version = tuple[int, ...]


def version_numbers(text: str) -> Version:
    """The leading numbers of a version: (2, 5, 1) for "2.5.1+cu124"."""
    match = re.match(r"\d{1,9}(?:\.\d{1,9})*", text, re.ASCII)
    return tuple(map(int, match[0].split("."))) if match else ()
