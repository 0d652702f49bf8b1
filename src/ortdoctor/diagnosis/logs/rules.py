"""The rules, read from the TOML files in `data/`. docs/explain.md describes their form."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.exits import SIGNAL_NUMBERS, WINDOWS_STATUSES, exit_finding
from ortdoctor.diagnosis.logs.phrases import LogPhrase, phrases
from ortdoctor.diagnosis.logs.sieve import Sieve
from ortdoctor.findings import Cause

_DATA = Path(__file__).with_name("data")
_SHARED_FILES = ("common", "remedies")
# One log can speak of several makers and of several of their libraries, but seldom of two systems, languages or apps.
LOCAL_TRAITS = ("makers", "parts")
_TRAIT_KINDS = (*LOCAL_TRAITS, "systems", "languages", "apps")


class Rank(IntEnum):
    """How directly a message tells the cause."""

    CAUSE = 0  # It names the cause.
    LIKELY = 1  # It has a usual cause, and a message that names one knows better.
    SYMPTOM = 2  # Many failures end in it.
    HINT = 3  # Only its place in the source, its status code or a word of it is known.
    GUESS = 4  # Only for a reader: whoever has run the step that failed knows more than the message tells.
    ENDING = 5  # It says only that the process died.
    CAUTION = 6  # A warning about something that often works.
    NOTE = 7  # No failure, or none that can be named.


class Remedy(NamedTuple):
    text: str
    actions: tuple[Action, ...] = ()  # One whose purpose is a `[part]` that goes, goes with it.
    option: Mapping[str, Any] = {}  # What the text says to set: a `provider` with its options, or a session's options.


# A value, or one for each of several traits. The first key that names a trait of the message counts, else "other".
Text = str | Mapping[str, "Text"]
Remedies = Remedy | Mapping[str, "Remedies"]


def variant_for(value: Text | Remedies, traits: Set[str]) -> Any:
    while isinstance(value, Mapping):
        value = value[next((key for key in value if not traits.isdisjoint(key.split())), "other")]
    return value


@dataclass(frozen=True)
class Reading:
    """One possible cause of a message. The texts may hold `{name}`s, and `[parts]` that go if a name is unknown."""

    cause: Cause
    summary: Text
    remedy: Remedies
    not_for: frozenset[str] = frozenset()  # The traits with which this cannot be the cause.
    component: Text = ""  # Without one it follows from the library that the message names, or from the cause.
    page: Text = ""  # Whose download cures it: a key of `pages.page_named`.
    at_terminal: str = ""


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    rank: Rank
    read: Callable[[], tuple[Reading, ...]]  # Few rules fire, so their texts are made only then.
    when: tuple[LogPhrase, ...]
    near: tuple[LogPhrase, ...] = ()  # One of these must be within a few lines.
    unless: tuple[LogPhrase, ...] = ()  # None of these may be in the same line.
    not_near: tuple[LogPhrase, ...] = ()  # None of these may be within a few lines.
    needs: str = ""  # A value that must be known, such as one that only a large number gives.

    @cached_property
    def readings(self) -> tuple[Reading, ...]:
        """Likeliest first."""
        return self.read()

    @property
    def cause(self) -> Cause:
        return self.readings[0].cause


class UnnamedHost(NamedTuple):
    """A kind of computer that a log can be from without naming it."""

    name: str
    sign: str  # The trait that makes it possible.
    unless: str  # The trait that rules it out.
    lead: str  # The words before its own remedy.


@dataclass(frozen=True)
class Rulebook:
    rules: tuple[Rule, ...]
    details: tuple[LogPhrase, ...]  # Values, such as a node's name, to take from around any message.
    versions: Mapping[str, tuple[LogPhrase, ...]]
    traits: Mapping[str, Mapping[str, tuple[LogPhrase, ...]]]  # By kind, the words of each maker, system and so on.
    without_packs: frozenset[str]  # The traits of computers on which nearly all our commands refuse.
    stand_ins: Mapping[Command, Remedies]  # What to do there in place of a command.
    unnamed_hosts: tuple[UnnamedHost, ...]
    versions_only: Reading  # The answer to a text with versions and no failure.
    sieve: Sieve


@cache
def rulebook() -> Rulebook:
    common, remedies = map(read_data, _SHARED_FILES)
    files = [read_data(path.stem) for path in sorted(_DATA.glob("*.toml")) if path.stem not in _SHARED_FILES]
    files.sort(key=lambda file: file["order"])
    tables = [(name, table) for file in files for name, table in file.items() if name != "order"]
    rules = (*_exit_rules(common, remedies), *(_rule(name, table, common, remedies) for name, table in tables))
    versions = {name: phrases(wordings) for name, wordings in common["versions"].items()}
    traits = {kind: {name: phrases(signs) for name, signs in common[kind].items()} for kind in _TRAIT_KINDS}
    traits |= {name: {name: phrases(signs)} for name, signs in common["hosts"].items()}
    groups = [group for rule in rules for group in (rule.when, rule.near, rule.unless)]
    groups += [*versions.values(), *(signs for choices in traits.values() for signs in choices.values())]
    sieve = Sieve(phrase for group in groups for phrase in group)
    stand_ins = {Command(name): _remedy(entry, remedies) for name, entry in remedies["stand_ins"].items()}
    without_packs = frozenset(common["without_packs"])
    details, versions_only = phrases(common["details"]), _reading(common["versions_only"], remedies)
    hosts = tuple(UnnamedHost(name, **table) for name, table in common["may_be"].items())
    return Rulebook(rules, details, versions, traits, without_packs, stand_ins, hosts, versions_only, sieve)


@cache
def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads((_DATA / f"{name}.toml").read_text(encoding="utf-8"))


def _remedy(entry: Any, shared: Mapping[str, Any]) -> Remedies:
    """A text, the name of a shared remedy, a table with an action, or one of these for each maker or system."""
    if isinstance(entry, str):
        return _remedy(shared[entry], shared) if entry in shared else Remedy(entry)
    if "action" in entry or "text" in entry:
        return _with_actions(Remedy(entry.get("text", ""), option=entry.get("option", {})), entry)
    return {key: _remedy(variant, shared) for key, variant in entry.items()}


def _with_actions(remedy: Remedies, table: Mapping[str, Any]) -> Remedies:
    """Add the table's `action`, and that of its `next` table."""
    if "action" not in table:
        return remedy
    if not isinstance(remedy, Remedy):
        return {key: _with_actions(variant, table) for key, variant in remedy.items()}
    action = Action(Command(table["action"]), pack=table.get("pack"), purpose=table.get("purpose", ""))
    if all(other.command is not action.command for other in remedy.actions):
        remedy = remedy._replace(actions=(*remedy.actions, action))
    return _with_actions(remedy, table.get("next", {}))


def _reading(entry: Mapping[str, Any], remedies: Mapping[str, Any]) -> Reading:
    remedy = _with_actions(_remedy(entry.get("remedy", ""), remedies), entry)
    not_for = frozenset(entry.get("not_for", "").split())
    optional = {key: entry.get(key, "") for key in ("component", "page", "at_terminal")}
    return Reading(Cause(entry["cause"]), entry["summary"], remedy, not_for, **optional)


def _rule(name: str, table: Mapping[str, Any], common: Mapping[str, Any], remedies: Mapping[str, Any]) -> Rule:
    def readings() -> tuple[Reading, ...]:
        return tuple(_reading(entry, remedies) for entry in (table, *table.get("or", ())))

    def wordings(key: str) -> list[str]:
        return [wording for entry in table.get(key, ()) for wording in common["lists"].get(entry, [entry])]

    when = wordings("when")
    for family, forms in common["codes"].items():
        when += [form.replace("#", str(code)) for code in table.get(family, ()) for form in forms]
    rank = Rank.NOTE if table["cause"] == Cause.HARMLESS else Rank[table.get("rank", "cause").upper()]
    unless = wordings("unless") + (common["lists"]["no_error"] if rank in (Rank.HINT, Rank.GUESS) else [])
    near, not_near = phrases(wordings("near")), phrases(wordings("not_near"))
    return Rule(name, rank, readings, phrases(when), near, phrases(unless), not_near, table.get("needs", ""))


def _exit_rules(common: Mapping[str, Any], remedies: Mapping[str, Any]) -> list[Rule]:
    """A rule for each status that `exits` knows, in every notation that shells and runtimes print."""
    exits = common["exits"]
    spellings: dict[int, list[str]] = {}
    for name, words in exits["words"].items():
        if number := SIGNAL_NUMBERS.get(name):
            numbered = [form.replace("#", f"<{128 + number}|-{number}>") for form in exits["status"]]
            spellings[-number] = [*words, *numbered, *(form.replace("#", str(number)) for form in exits["signal"])]
    for code in WINDOWS_STATUSES:
        digits = f"{code:08X}"
        if (name := f"0x{digits}") not in exits["ignored"]:
            decimal = [str(code), str(code - (1 << 32))] if code >> 31 else []
            spellings[code] = [name if digits.isdigit() else digits, *decimal, *exits["words"].get(name, ())]
    rules = []
    unless = phrases(exits["unless"])
    for status, wordings in spellings.items():
        found = exit_finding(status)
        rank = Rank.ENDING if found.cause is Cause.PROCESS_CRASH else Rank.LIKELY
        remedy: Remedies = Remedy(found.advice, found.actions)
        for special in exits["special"]:
            if status in special["statuses"]:
                variants = {traits: _remedy(entry, remedies) for traits, entry in special["remedy"].items()}
                remedy = {**variants, "other": remedy}
        reading = Reading(found.cause, found.summary + exits["place"], remedy, page="microsoft" if found.page else "")
        rules.append(Rule(f"exit {status}", rank, partial(tuple, [reading]), phrases(wordings), unless=unless))
    return rules
