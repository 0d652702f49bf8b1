"""Puts a watched program's sessions, memory and output to the rules of speed."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from ortdoctor import words
from ortdoctor.diagnosis.speed.cures import Placement
from ortdoctor.diagnosis.speed.growth import Growth, growth_in
from ortdoctor.diagnosis.speed.running import model_name, session_findings
from ortdoctor.diagnosis.watched.causes import aimed
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.uses import RuntimeUse, wanted_by
from ortdoctor.facts.observation import SeenSession
from ortdoctor.findings import Cause, Finding, Severity, warning
from ortdoctor.observation.records import sum_of_sessions
from ortdoctor.providers import provider_named
from ortdoctor.providers.code_lines import session_lines, shrinking_lines
from ortdoctor.providers.knobs import CONVOLUTIONS
from ortdoctor.standalone.helpers import decode_output
from ortdoctor.standalone.watching.record import OTHER_MODELS

_MOST_FINDINGS = 8
_RUNS_FOR_EACH_MODEL = 10  # With fewer, it is the loading of further models that takes memory.
_BYTES_SEARCHED = 256 << 20
_MANY_COPIES = re.compile(rb"\d\d Memcpy nodes")
_COPIES_OR_FALLBACK = re.compile(_MANY_COPIES.pattern + rb"|Fallback mode")
_KEEPS_TOO_MUCH = "See that the program does not keep every result, or every session."


def slowness_findings(inquiry: Inquiry, uses: Sequence[RuntimeUse]) -> list[Finding]:
    by_process: dict[object, list[RuntimeUse]] = {}
    for use in uses:
        if pid := (use.python.pid if use.python else use.process and use.process.pid):
            by_process.setdefault(pid, []).append(use)
    findings: list[Finding] = []
    for own in by_process.values():
        models = list(_models(own))
        findings += (finding for session in models for finding in session_findings(session, _placement(session)))
        findings += _memory(inquiry, own[0], models)
    findings += _printed(inquiry, [use.session for use in uses if use.session])
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.severity is Severity.INFO)[:_MOST_FINDINGS]


def _models(uses: Sequence[RuntimeUse]) -> Iterator[SeenSession]:
    alike: dict[object, list[SeenSession]] = {}
    for session in (use.session for use in uses if use.session):
        if session.provider and session.made and session.model != OTHER_MODELS:
            alike.setdefault((session.model, session.path, session.provider), []).append(session)
    return (reduce(sum_of_sessions, sessions) for sessions in alike.values())


def _placement(session: SeenSession) -> Placement:
    search = provider_named(session.provider).speed.search
    matters = search is not None and (session.pace.changes > 0 or search.option in session.options)
    convolves = matters and session.path is not None and _has_convolution(session.path)
    plugin = not (wanted_by(session) or session.moved or session.pack)  # Its SessionOptions chose the provider.
    return Placement(session.provider, convolves, plugin, session.options, python_only=True)


def _has_convolution(path: str) -> bool:
    """By the bytes that name a node's operator, since parsing a large model would hold up the program's end."""
    marks = [b'"' + bytes([len(name)]) + name.encode() for name in CONVOLUTIONS]
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(mark, 0, _BYTES_SEARCHED) >= 0 for mark in marks)
    except (OSError, ValueError):
        return False


def _printed(inquiry: Inquiry, sessions: Sequence[SeenSession]) -> list[Finding]:
    """ORT's own warnings are all that tells of a program that is not Python's, or of a model in memory."""
    output = inquiry.observation.outside.output.replace(b"\0", b"")
    is_recorded = any(_has_known_search(session) for session in sessions if session.options)
    wanted = _MANY_COPIES if is_recorded else _COPIES_OR_FALLBACK
    if not wanted.search(output):
        return []
    from ortdoctor.diagnosis.logs import explain_text

    warned = b"\n".join(line for line in output.splitlines() if wanted.search(line))
    told = [one for one in explain_text(decode_output(warned)) if one.severity is Severity.WARNING]
    by_message = {finding.evidence[:1]: finding for finding in reversed(told)}  # Of each, its first reading.
    paths = {session.path for session in sessions if session.gpu_provider}
    model = paths.pop() if len(paths) == 1 else None
    return [aimed(replace(finding, cause=Cause.SLOW), None, model) for finding in by_message.values()]


def _has_known_search(session: SeenSession) -> bool:
    """Whether the record tells of the option that the warning of a fallback would only repeat."""
    search = _placement(session).search
    return search is not None and session.options.get(search.option) == search.poor


def _memory(inquiry: Inquiry, use: RuntimeUse, models: Sequence[SeenSession]) -> Iterator[Finding]:
    if use.python and sum(session.runs for session in models) < _RUNS_FOR_EACH_MODEL * len(models):
        return
    busiest = max(models, key=lambda session: session.pace.changes, default=None)
    placement = _placement(busiest) if busiest else Placement(use.provider or "")
    shapes_change = busiest is None or busiest.pace.changes > 0
    changes = []
    if busiest and shapes_change:
        changes.append(f"the input shapes of {model_name(busiest)} changed {busiest.pace.changes:,.0f} times")
    if use.python:
        growth = growth_in(use.python.memory)
    else:
        growth = growth_in(inquiry.observation.memory.get(use.process.pid, ())) if use.process else None
    if growth:
        over = f"{growth.over:,.0f} runs" if use.python else words.duration(growth.over)
        remedy = _KEEPS_TOO_MUCH
        if shapes_change:
            advice = f"{remedy} ONNX Runtime also keeps the memory of every shape that it has had, unless you write:"
            lines = session_lines({"enable_cpu_mem_arena": False, "enable_mem_pattern": False})
            remedy = placement.written(advice, lines)
        yield warning(Cause.SLOW, _grew("The program's memory", growth, over), *changes, remedy=remedy)
    if use.process and (growth := growth_in(use.process.gpu_memory)):
        summary = _grew("The program's memory on the GPU", growth, words.duration(growth.over))
        yield warning(Cause.SLOW, summary, *changes, remedy=_gpu_cure(placement))


def _grew(what: str, growth: Growth, over: str) -> str:
    return f"{what} kept growing, from {words.size(growth.start)} to {words.size(growth.end)} in {over}."


def _gpu_cure(placement: Placement) -> str:
    option, wasteful, better = provider_named(placement.provider).speed.pool or ("", None, "")
    if placement.options.get(option, "") == wasteful:
        advice = f"{_KEEPS_TOO_MUCH} With {wasteful}, each larger shape takes new memory. Go back to the default."
        return placement.with_options(advice, {option: better})
    advice = f"{_KEEPS_TOO_MUCH} To have a run give back the memory that it no longer needs, pass it these RunOptions:"
    return placement.written(advice, shrinking_lines(f"gpu:{placement.options.get('device_id', 0)}"))
