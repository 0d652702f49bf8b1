"""What a watched program did, as a few lines and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ortdoctor import words
from ortdoctor.diagnosis.exits import describe_exit
from ortdoctor.facts.observation import SeenSession
from ortdoctor.findings import Report
from ortdoctor.observation.records import bounded
from ortdoctor.observation.relevance import is_extension
from ortdoctor.providers import is_notable
from ortdoctor.workflows.watch import Account, RuntimeUse, Whereabouts

_MOST_LINES = 8
_PLACES = {
    Whereabouts.ON_GPU: "on the GPU, through {provider}",
    Whereabouts.NEVER_ASKED: "on the CPU; it never asked for a GPU",
    Whereabouts.CPU_FIRST: "on the CPU, which it listed ahead of {provider}",
    Whereabouts.CPU_WON: "on the CPU, which won when this model was tuned",
    Whereabouts.CPU_BUILD: "on the CPU; its ONNX Runtime is a CPU build",
    Whereabouts.NO_PROVIDER: "on the CPU; it loaded no provider for a GPU",
    Whereabouts.DENIED: "on the CPU; it asked for {provider}, and could not have it",
    Whereabouts.REFUSED: "on the CPU; {provider} would not take it",
    Whereabouts.FELL_BACK: "on the CPU, after {provider} failed",
    Whereabouts.ON_PROCESSOR: "on the CPU, through {provider}",
    Whereabouts.ON_SOFTWARE: "on the CPU, through {provider} and a software adapter",
    Whereabouts.NOT_MADE: "could not be loaded",
    Whereabouts.NOT_KNOWN: "on {provider}; which device that used is not known",
}


def headline(account: Account) -> str:
    if not account.whole:
        return "It is not known where the program ran."
    made = [use for use in account.uses if use.where is not Whereabouts.NOT_MADE]
    if account.on_gpu:
        partly = any(use.on_gpu is False or use.where is Whereabouts.FELL_BACK for use in made if not _is_idle(use))
        return "The program ran partly on the GPU, and partly on the CPU." if partly else "The program ran on the GPU."
    if account.on_gpu is False:
        ended_well = not account.observation.outside.status
        worked = any(use.session.runs if use.session else ended_well for use in account.uses)
        return "The program ran on the CPU." if worked else "No GPU was seen at work."
    if made:
        may_have = any(use.session is None or (use.on_gpu is None and use.session.runs) for use in account.uses)
        return "It is not known if a GPU was used." if may_have else "No GPU was seen at work."
    if any(python.import_error for python in account.observation.pythons):
        return "ONNX Runtime could not be imported."
    if account.uses or account.observation.pythons:
        return "The program loaded no model."
    return "The program was not seen to load ONNX Runtime."


def first_line(account: Account) -> str:
    """The headline, and how the program ended. The first finding tells of a death in full."""
    if any(death.ended_program for death in account.deaths):
        worked = account.on_gpu or any(use.session and use.session.runs for use in account.uses)
        return f"{headline(account)} Then it died." if worked else "The program died."
    return " ".join(filter(None, [headline(account), _own_ending(account)]))


def _is_idle(use: RuntimeUse) -> bool:
    return use.session is not None and not use.session.runs


def ending(account: Account) -> str | None:
    """How the program ended, unless that was well."""
    return account.deaths[-1].sentence if account.deaths else _own_ending(account)


def _own_ending(account: Account) -> str | None:
    outside = account.observation.outside
    if outside.status:
        return "It was stopped." if outside.stopped else f"It ended with {describe_exit(outside.status)}."
    return "Some of its processes are still running." if any(seen.running for seen in outside.processes) else None


def use_lines(account: Account) -> list[tuple[str, str]]:
    """Each model or process, and where it ran. Those that are alike share a line."""
    groups: dict[tuple[str, str], list[RuntimeUse]] = {}
    for use in account.uses:
        groups.setdefault((use.name, _place(use)), []).append(use)
    lines = [(_short(name, groups), place + _amounts(alike)) for (name, place), alike in groups.items()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [(f"{len(lines) - _MOST_LINES + 1} more", "--report lists them")]
    return lines


def _short(name: str, groups: dict[tuple[str, str], list[RuntimeUse]]) -> str:
    """A long path gives way to its file's name, unless another model has that name too."""
    namesakes = {other for other, _ in groups if os.path.basename(other) == os.path.basename(name)}
    return os.path.basename(name) if len(name) > 40 and len(namesakes) == 1 else name


def _place(use: RuntimeUse) -> str:
    if use.session:
        moved = ", where it was moved" if use.session.moved and use.where is Whereabouts.ON_GPU else ""
        return _PLACES[use.where].format(provider=use.provider_title) + moved
    gpus = words.listing(use.process.gpus or ()) if use.process else ""
    if use.where is Whereabouts.ON_GPU:
        return f"holds {gpus}, with the {use.provider_title} provider loaded"
    if use.where is Whereabouts.DENIED:
        return f"asked for {use.provider_title}, and could not have it"
    if use.where is not Whereabouts.NOT_KNOWN:
        return _PLACES[use.where]
    if gpus:
        return f"held {gpus}; whether a model ran there is not known"
    if use.provider:
        return f"has the {use.provider_title} provider; whether it used the GPU is not known"
    return "loaded graphics libraries too; whether ONNX Runtime used them is not known"


def _amounts(alike: Sequence[RuntimeUse]) -> str:
    sessions = [use.session for use in alike if use.session and use.session.provider]
    if not sessions:
        return f" ({len(alike)} processes)" if len(alike) > 1 and not alike[0].session else ""
    made, runs, failures = (sum(getattr(one, name) for one in sessions) for name in ("made", "runs", "failures"))
    parts = [f"{made:,} sessions"] if made > 1 else []
    parts.append(f"{_counted(runs, 'run')} in {short_time(sum(one.seconds for one in sessions))}" if runs else "no run")
    if 0 < (on_gpu := sum(one.gpu_runs for one in sessions)) < runs:
        parts.append(f"{on_gpu:,} of them on the GPU")
    if failures:
        parts.append(f"{failures:,} failed")
    return f" ({', '.join(parts)})"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short_time(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{0 if seconds > 0.01 else 1}f} ms"
    return f"{seconds:.1f} s" if seconds < 90 else words.duration(seconds)


def runtime_lines(account: Account) -> Iterator[str]:
    """Which ONNX Runtime that was."""
    described = (_runtime(use) for use in account.uses if use.runtime or (use.session and use.session.pack))
    yield from list(dict.fromkeys(described))[:3]


def _runtime(use: RuntimeUse) -> str:
    name = f"ONNX Runtime {use.version}" if use.version else "ONNX Runtime"
    text = f"{name}, from the {use.pack} pack" if use.pack else f"{name}, from {use.runtime}"
    is_python = not use.session and is_extension(use.runtime)
    return f"{text}. Its Python did not load our hook, so its models were not seen" if is_python else text


def report(account: Account) -> Report:
    seen = account.observation
    libraries = (path for process in seen.outside.processes for path in process.libraries)
    missing = (library.name for process in seen.outside.processes for library in process.sought)
    details = {
        "exit_status": seen.outside.status,
        "on_gpu": account.on_gpu,
        "sessions": [*map(_session_json, bounded(use.session for use in account.uses if use.session))],
        "libraries": [path for path in dict.fromkeys(libraries) if is_notable(path)],
        "missing_libraries": list(dict.fromkeys(missing)),
        "processes": [_process_json(use) for use in account.uses if not use.session],
        "captures": [*map(str, seen.captures)],
    }
    return Report(account.findings, details)


def _session_json(session: SeenSession) -> dict[str, Any]:
    return {
        "model": session.model,
        "ort_version": session.ort_version,
        "ort_path": session.ort_path,
        "asked": list(session.asked),
        "provider": session.provider or None,
        "runs": session.runs,
        "seconds": round(session.seconds, 6),
        "gpu_runs": session.gpu_runs,
        "failures": session.failures,
        "count": session.made,
    }


def _process_json(use: RuntimeUse) -> dict[str, Any]:
    assert use.process
    return {
        "program": use.process.program,
        "ort_version": use.version,
        "ort_path": use.runtime,
        "provider": use.provider,
        "gpus": None if use.process.gpus is None else list(use.process.gpus),
        "on_gpu": use.on_gpu,
    }
