"""Telling in one pass which of a thousand phrases a long text can hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, cached_property

from ortdoctor.diagnosis.logs.phrases import Phrase

_WORD = 4
_SHORT_TEXT = 1 << 15


def _words(text: bytes) -> memoryview:
    return memoryview(text)[: len(text) - len(text) % _WORD].cast("I")


class Sieve:
    """Searching for each literal in turn would read the text a thousand times.

    Instead the text is read once, as 32-bit words. Wherever a literal lies, it covers whole words in one of four
    alignments, so only a literal for which the text has all the words of some alignment is searched for.
    """

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._literals = {literal for phrase in phrases for literal in phrase.literals}

    def over(self, squeezed: bytes) -> Callable[[Phrase], bool]:
        """A test of whether this text holds all the literal parts of a phrase."""
        if len(squeezed) < _SHORT_TEXT:
            return lambda phrase: phrase.may_be_in(squeezed)
        seen = self._all_words.intersection(_words(squeezed))
        likely = {literal for literal, words in self._alignments if words <= seen}
        holds = cache(squeezed.__contains__)
        return lambda phrase: likely.issuperset(phrase.literals) and all(map(holds, phrase.literals))

    @cached_property
    def _alignments(self) -> list[tuple[bytes, frozenset[int]]]:
        return [(literal, frozenset(_words(literal[skip:]))) for literal in self._literals for skip in range(_WORD)]

    @cached_property
    def _all_words(self) -> frozenset[int]:
        return frozenset(word for _, words in self._alignments for word in words)
