"""What the three languages of scripts share: their steps, and how branches that cannot be decided are followed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.inspection.launchers.trail import Trail
from ortdoctor.inspection.launchers.values import UNKNOWN, merged, negated

_MOST_ROUNDS = 20
_CLOSERS = {"(": ")", "{": "}", '"': '"', "'": "'", "`": "`"}


class Statement(NamedTuple):
    """One command, as it is written."""

    words: Sequence[str]
    line: int
    text: str = ""


class Fork(NamedTuple):
    test: Block
    then: Block
    otherwise: Block = ()


class Inversion(NamedTuple):
    body: Block


class Subshell(NamedTuple):
    body: Block


class Repetition(NamedTuple):
    variable: str
    items: Sequence[str] | None  # None for a loop whose rounds cannot be counted. It is followed once.
    body: Block


class Routine(NamedTuple):
    name: str
    body: Block


ScriptStep = Statement | Fork | Inversion | Subshell | Repetition | Routine | bool | None  # Or just an outcome.
Block = Sequence[ScriptStep]


def chained(first: Block, operator: str, second: Block) -> Block:
    """By `&&` or `||`."""
    return [Fork(first, second, [False]) if operator == "&&" else Fork(first, [True], second)]


def end_of_group(text: str, start: int, escape: str) -> int:
    """Just past the quotation or the brackets that open at `start`."""
    opener, place = text[start], start + 1
    while place < len(text) and text[place] != _CLOSERS[opener]:
        if opener == "'":
            place += 1
        elif text[place] == escape:
            place += 2
        elif (opener, text[place]) == ('"', "`"):
            place = end_of_group(text, place, escape)
        elif opener in '"`':
            place = end_of_group(text, place + 1, escape) if text.startswith(("$(", "${"), place) else place + 1
        elif text[place] == "#" and text[place - 1].isspace():
            place = text.find("\n", place) % (len(text) + 1)
        else:
            place = end_of_group(text, place, escape) if text[place] in _CLOSERS else place + 1
    return place + 1


class _State(NamedTuple):
    variables: dict[str, str]
    latest: frozenset[int]


class ScriptReader:
    """Follows one script. An outcome is True, False, or None if only running it would tell."""

    def __init__(self, trail: Trail, file: Path, arguments: Sequence[str]) -> None:
        self.trail, self.file, self.arguments = trail, file, list(arguments)
        self.routines: dict[str, Block] = {}
        self.alive = True  # Whether the step at hand can be reached.
        self.waiting: dict[str, _State] = {}  # Ways that have jumped, by where to.

    def perform(self, statement: Statement) -> bool | None:
        raise NotImplementedError

    def expand_all(self, words: Sequence[str]) -> list[str]:
        raise NotImplementedError

    def note(self, statement: Statement) -> None:
        self.trail.note(self.file, statement.line, statement.text)

    def read(self, follow: Callable[[], object]) -> None:
        """Follow a whole script, and gather every way that ends in it."""
        trail = self.trail
        outer, trail.in_script = trail.in_script, True
        with trail.calling() as has_room:
            if has_room:
                follow()
        for label in list(self.waiting):
            self.arrive(label)
        trail.in_script = outer

    def run(self, block: Block) -> bool | None:
        outcome: bool | None = True
        for step in block:
            if not self.alive:
                break
            self.trail.take_step()
            match step:
                case Statement():
                    outcome = self.perform(step)
                case Fork():
                    outcome = self._fork(step)
                case Inversion(body):
                    outcome = negated(self.run(body))
                case Subshell(body):
                    outcome = self.apart(body)
                case Repetition():
                    self._repeat(step)
                    outcome = None
                case Routine(name, body):
                    self.routines[name] = body
                case _:
                    outcome = step
        return outcome

    def leave(self, label: str) -> None:
        """Jump to where `arrive` is called with this label."""
        if self.alive:
            self.arrive(label)
            self.waiting[label] = _State(dict(self.trail.variables), self.trail.latest)
        self.alive = False

    def arrive(self, label: str) -> None:
        if state := self.waiting.pop(label, None):
            self._join(state)

    def _join(self, state: _State) -> None:
        trail = self.trail
        trail.variables = merged(state.variables, trail.variables) if self.alive else state.variables
        trail.latest = state.latest | trail.latest if self.alive else state.latest
        self.alive = True

    def until(self, label: str, body: Block) -> bool | None:
        """Follow the body, which a jump to `label` ends."""
        outer = self.waiting.pop(label, None)
        outcome = self.run(body)
        outcome = None if label in self.waiting else outcome
        self.arrive(label)
        self.waiting |= {label: outer} if outer else {}
        return outcome

    def apart(self, body: Block) -> bool | None:
        with self.trail.child():
            return self.until("exit", body)

    def call(self, name: str, arguments: Sequence[str]) -> bool | None:
        outer, self.arguments = self.arguments, list(arguments)
        with self.trail.calling() as has_room:
            outcome = self.until("return", self.routines[name]) if has_room else None
        self.arguments = outer
        return outcome

    def _fork(self, fork: Fork) -> bool | None:
        trail, truth = self.trail, self.run(fork.test)
        if truth is not None or not self.alive:
            return self.run(fork.then if truth else fork.otherwise)
        before = _State(dict(trail.variables), trail.latest)
        first = self.run(fork.then)
        after = _State(trail.variables, trail.latest) if self.alive else None
        trail.variables, trail.latest, self.alive = *before, True
        second = self.run(fork.otherwise)
        outcomes = {outcome for outcome, reached in ((first, after), (second, self.alive)) if reached}
        if after:
            self._join(after)
        return outcomes.pop() if len(outcomes) == 1 else None

    def _repeat(self, loop: Repetition) -> None:
        outer = self.waiting.pop("break", None)
        for item in [UNKNOWN] if loop.items is None else self.expand_all(loop.items)[:_MOST_ROUNDS]:
            self.trail.assign(loop.variable, item)
            self.until("continue", loop.body)
        self.arrive("break")
        self.waiting |= {"break": outer} if outer else {}
