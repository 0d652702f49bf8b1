"""A rule's texts, put in the terms of one message: its values, its maker, its system and its language."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from ortdoctor.actions import Command
from ortdoctor.diagnosis.logs.pages import page_named
from ortdoctor.diagnosis.logs.rules import Reading, Remedies, Remedy, rulebook, variant_for
from ortdoctor.findings import Component, Finding, Severity
from ortdoctor.providers import component_of
from ortdoctor.providers.code_lines import CodeLines, OptionValue, provider_lines, session_lines

_OPTIONAL = re.compile(r"\[([^\[\]]*)\]")
_NAME = re.compile(r"\{([a-z_]+)\}")


def worded(
    reading: Reading, severity: Severity, evidence: tuple[str, ...], known: Mapping[str, str], traits: Set[str]
) -> Finding:
    summary = _fill(variant_for(reading.summary, traits), known)
    component = variant_for(reading.component, traits) or None
    page = page_named(variant_for(reading.page, traits), traits)
    finding = Finding(reading.cause, severity, summary, evidence, component=component, page=page)
    finding = finding.with_terminal_way(reading.at_terminal)
    if finding.component == Component.RUNTIME and "library" in known:
        finding = replace(finding, component=component_of(known["library"]))
    remedy = _workable(variant_for(reading.remedy, traits), traits)
    wanted = [action for action in remedy.actions if not action.purpose or _fill(action.purpose, known)]
    actions = (replace(action, purpose=_fill(action.purpose, known)) for action in wanted)
    advice = _fill(remedy.text, known).strip()
    for_hosts = [_fill(text, known).strip() for text in _for_unnamed_hosts(reading.remedy, traits)]
    if for_hosts and advice:
        advice = f"On any other computer: {advice}"
    paragraphs = [*for_hosts, advice, _line_to_write(remedy.option, traits)]
    return finding.advising("\n".join(filter(None, paragraphs)), *actions)


def _for_unnamed_hosts(remedies: Remedies, traits: Set[str]) -> Iterator[str]:
    """A desktop's driver or wheel would break a board that has its own, so its remedy goes before the usual one."""
    for host in rulebook().unnamed_hosts:
        if host.sign not in traits or host.unless in traits or not has_packs(traits):
            continue
        usual, own = variant_for(remedies, traits), variant_for(remedies, traits | {host.name})
        allows_for_it = usual != variant_for(remedies, traits - {host.sign})
        if own != usual and not allows_for_it:
            yield f"{host.lead} {own.text}"


def _line_to_write(option: Mapping[str, OptionValue], traits: Set[str]) -> str:
    """In the log's language, or in Python where the log shows none."""
    if not option:
        return ""
    options = dict(option)
    provider = options.pop("provider", None)
    lines = provider_lines(str(provider), options) if provider else session_lines(options)
    if "not_python" not in traits:
        return lines.python_only().text()
    return CodeLines(csharp=lines.csharp if "dotnet" in traits else "", cpp=lines.cpp if "cpp" in traits else "").text()


def _workable(remedy: Remedy, traits: Set[str]) -> Remedy:
    """For a log from a system that has no packs, a command that would refuse there gives way to its stand-in."""
    book = rulebook()
    if has_packs(traits):
        return remedy
    stand_ins = [variant_for(book.stand_ins.get(action.command, Remedy("")), traits).text for action in remedy.actions]
    kept = tuple(action for action in remedy.actions if action.command is Command.MODEL_CHECK)
    return Remedy(" ".join(filter(None, [remedy.text, *stand_ins])), kept, remedy.option)


def has_packs(traits: Set[str]) -> bool:
    return rulebook().without_packs.isdisjoint(traits)


def values_told(text: str, known: Mapping[str, str]) -> dict[str, str]:
    return {name: known[name] for name in _NAME.findall(_parts_kept(text, known))}


def _parts_kept(text: str, known: Mapping[str, str]) -> str:
    """Of `[this|that]` the first part whose values are all known is kept, if there is one."""

    def choose(match: re.Match[str]) -> str:
        return next((part for part in match[1].split("|") if all(map(known.get, _NAME.findall(part)))), "")

    return _OPTIONAL.sub(choose, text)


def _fill(text: str, known: Mapping[str, str]) -> str:
    return _NAME.sub(lambda match: known[match[1]], _parts_kept(text, known))
