"""The shapes that a program assumes, as `--expect` gives them: in whatever form a tool or a language printed them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ortdoctor.errors import InputError

Expectations = Mapping[str, Sequence[int]] | Iterable[str]

_BRACKETED = re.compile(r"(?P<before>.*)[\[({<](?P<sizes>[^\[\](){}<>]*)[\])}>]+")
_SIZE = re.compile(r"([0-9]{1,18})(?:ll?|u)?", re.IGNORECASE)
_FREE = re.compile(r"-1l?|\?|\*|(?![0-9])[\w.]+", re.IGNORECASE)
_TIMES = re.compile(r"(?<=[0-9?])\s*x\s*|\s*x\s*(?=[-0-9?])|(?<=[A-Z])x(?=[A-Z])|(?<=[0-9])X|\s*[×*]\s*")
_TYPE = re.compile(r"\b(?:u?int(?:8|16|32|64)|b?float(?:16|32|64)?|fp?(?:16|32|64)|double|half|bool|string)\b")
_OTHER_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


@dataclass(frozen=True)
class Assumed:
    """A size is None where any will do. `dtype` is NumPy's name for the type, if one was given."""

    shape: tuple[int | None, ...]
    dtype: str = ""


def parse_expectations(expect: Expectations) -> dict[str, Assumed]:
    if isinstance(expect, Mapping):
        return {name: Assumed(tuple(None if size == -1 else size for size in shape)) for name, shape in expect.items()}
    shapes: dict[str, Assumed] = {}
    for text in [expect] if isinstance(expect, str) else expect:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not (assumed := _assumed(value)):
            raise InputError(f"--expect takes a name and its sizes, as in output0=1x84x8400, not '{text}'.")
        if shapes.setdefault(name, assumed) != assumed:
            raise InputError(f"--expect gives two different shapes for '{name}'.")
    return shapes


def _assumed(text: str) -> Assumed | None:
    bracketed = _BRACKETED.fullmatch(text)
    before, listed = (bracketed["before"], bracketed["sizes"]) if bracketed else ("", text)
    if re.search(r"\b[0-9]+\s*[\])}]", before):  # Sizes there would be lost.
        return None
    listed = listed.strip()
    parts = listed.removesuffix(",").split(",") if "," in listed else _TIMES.sub(" x ", listed).split(" x ")
    shape: list[int | None] = []
    for part in parts[0].split() if len(parts) == 1 else parts:
        part = part.strip(" '\"")
        if size := _SIZE.fullmatch(part):
            shape.append(int(size[1]))
        elif _FREE.fullmatch(part):
            shape.append(None)
        else:
            return None
    if not bracketed and all(size is None for size in shape) and not re.search(r"-1|\?", listed):
        return None
    return Assumed(tuple(shape), _dtype(before))


def _dtype(text: str) -> str:
    if not (named := _TYPE.search(text.lower())):
        return ""
    return _OTHER_NAMES.get(named[0]) or re.sub(r"^fp?(?=[0-9])", "float", named[0])
