"""Text that can be translated. The worker has no Qt, so a phrase keeps its pattern until the window shows it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

CONTEXT = "ortdoctor"  # In a translator's .ts file.


class Phrase(str):
    """The English text, which can be used as any string is. What is made of it by other means stays English."""

    pattern: str
    values: Mapping[str, object]


def say(pattern: str, /, **values: object) -> Phrase:
    """`pattern` must be a literal, for `scripts/phrases.py` to find. A value is translated only if it is a phrase."""
    phrase = Phrase(_filled(pattern, values))
    phrase.pattern, phrase.values = pattern, values
    return phrase


def as_a_whole(text: str) -> Phrase:
    """For the engine's own English, which has no pattern. A translator can only give the very same sentence."""
    return text if isinstance(text, Phrase) else say(text)


def joined(*parts: str, between: str = " ") -> Phrase:
    """Whole sentences or lines, each translated by itself. Empty ones are left out."""
    values = {str(number): part for number, part in enumerate(filter(None, parts))}
    return say(between.join(f"{{{name}}}" for name in values), **values)


def rendered(text: str, translate: Callable[[str], str]) -> str:
    if not isinstance(text, Phrase):
        return text
    values = {name: rendered(one, translate) if isinstance(one, str) else one for name, one in text.values.items()}
    return _filled(translate(text.pattern), values)


def _filled(pattern: str, values: Mapping[str, object]) -> str:
    """A name that a translator has misspelt is shown as it is."""
    return re.sub(r"\{(\w+)\}", lambda field: str(values.get(field[1], field[0])), pattern)
