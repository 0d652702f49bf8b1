"""The values of a script that is read and not run. They are text, with marks for what only running it would tell."""

from __future__ import annotations

import re
from collections.abc import Mapping

UNKNOWN = "\0"  # Stands for text that cannot be known, such as a program's output.
GAP = "\1"  # Parts the words of a list.
DOUBT = "\2"  # Follows each word that depends on a condition which cannot be decided.
_LONGEST = 32_767


def plain(value: str) -> str:
    return value.replace(DOUBT, "")


def is_sure(value: str) -> bool:
    return UNKNOWN not in value and DOUBT not in value


def has_folder(command: str) -> bool:
    """Whether it is a path, for either system, rather than a name to be looked up."""
    return "/" in command or "\\" in command


def doubted(value: str) -> str:
    return re.sub(rf"[^\s{GAP}]+", rf"\g<0>{DOUBT}", plain(value)) if value.strip() else DOUBT


def bounded(value: str) -> str:
    """A value that is doubled line after line would fill the memory."""
    return value if len(value) <= _LONGEST else UNKNOWN


def merged(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """The variables after one of two branches has run. Of two values, the one that says more is kept, in doubt."""
    variables = dict(first)
    for name, _ in first.items() ^ second.items():
        values = first.get(name, ""), second.get(name, "")
        variables[name] = doubted(max(values, key=lambda value: (UNKNOWN not in value, bool(plain(value)))))
    return variables


def all_of(*truths: bool | None) -> bool | None:
    """None is a truth that cannot be told."""
    return False if False in truths else None if None in truths else True


def any_of(*truths: bool | None) -> bool | None:
    return True if True in truths else None if None in truths else False


def negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth
