"""How a watched program, or a process of it, died or failed, and why."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.children import STANDALONE
from ortdoctor.diagnosis.exits import SHELL_OFFSET, describe_exit, exit_finding, is_fatal
from ortdoctor.diagnosis.watched import causes
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.next_steps import after_failed_call, again, has_gpu_pack, onto_the_gpu
from ortdoctor.diagnosis.watched.uses import RuntimeUse, Whereabouts, checked, package_conflict, target_of
from ortdoctor.facts.observation import Call, Input, SeenPython
from ortdoctor.facts.processes import Outside, SeenProcess, SoughtLibrary
from ortdoctor.findings import Cause, Component, Finding, Severity, error
from ortdoctor.observation.relevance import is_runtime, runtimes_in
from ortdoctor.providers import CPU, provider_named

_MOST_DEATHS = 4
_KILLED = -9
_INSTALLED = re.compile(r"-packages|/lib(64)?/python3|\\Lib\\")  # In the path of a package's file, or of Python's own.
# What `check` may find that kills a program which wants no GPU. Its other faults are then beside the point.
_OF_ANY_PROGRAM = (Cause.SYSTEM_RUNTIME, Cause.PYTHON_ABI)


@dataclass(frozen=True)
class Death:
    status: int | None  # None where only the program's own is known, and that is of a script around it.
    process: SeenProcess | None = None
    python: SeenPython | None = None
    ended_program: bool = True  # False where the program went on, or hid it behind a status of 0.

    @property
    def call(self) -> Call | None:
        return next(iter(self.python.under_way), None) if self.python else None

    @property
    def sentence(self) -> str:
        crash, call = self.process and self.process.crash, self.call
        name = os.path.basename(self.process.program) if self.process else ""
        text = "The program" if self.ended_program else f"A process of the program{name and f', {name},'}"
        text += " died" if self.status is None else f" ended with {describe_exit(self.status)}"
        if crash and crash.library:
            text += f" in {os.path.basename(crash.library)}"
        if crash and crash.seeking:
            text += f", after it could not load {crash.seeking}"
        return f"{text}, while {_doing(call)}." if call else f"{text}."


def deaths_in(inquiry: Inquiry) -> tuple[Death, ...]:
    seen, deaths = inquiry.observation, []
    outside, failed = seen.outside, seen.outside.failed
    processes = {process.pid: process for process in outside.processes}
    for python in seen.pythons:
        process = processes.pop(python.pid, None) if python.pid else None
        if process and process.crash:
            deaths.append(Death(process.crash.status, process, python, failed))
        elif process and process.status is not None:
            deaths += _cut_short(outside, process, python)
        elif not python.ended and not (process and process.running) and (python.stack or (python.under_way and failed)):
            deaths.append(Death(outside.status if failed else None, process, python, failed))
    for process in processes.values():
        if (failed or runtimes_in(process)) and not inquiry.is_worker(process):
            crash = process.crash
            deaths += [Death(crash.status, process, None, failed)] if crash else _cut_short(outside, process, None)
    if not deaths and failed and is_fatal(outside.status):
        deaths.append(Death(outside.status, next((seen for seen in outside.processes[::-1] if seen.libraries), None)))
    return tuple(deaths[-_MOST_DEATHS:])


def _cut_short(outside: Outside, process: SeenProcess, python: SeenPython | None) -> Iterator[Death]:
    """An end without a crash: a kill, or an exit inside a call. A program may end its own workers as it likes."""
    status = process.status
    if not status or outside.stopped or not (python or process.libraries):
        return
    ended_program = outside.status in (status, SHELL_OFFSET - status)
    in_a_call = status > 0 and python and python.under_way and not python.ended
    killed = status == _KILLED and (outside.status or process.from_script)
    if in_a_call or killed or (status < 0 and ended_program):
        yield Death(status, process, python, ended_program)


def death_findings(inquiry: Inquiry, deaths: Sequence[Death], uses: Sequence[RuntimeUse]) -> Iterator[Finding]:
    """And those of the calls that failed, and of a program that gave up in an orderly way."""
    failed = inquiry.observation.outside.failed
    found = [_of_death(inquiry, death, _use_of(uses, death.python, death.process, death.call)) for death in deaths]
    for python in inquiry.observation.pythons:
        if python.import_error:
            found.append(_of_import(inquiry, python))
        call = python.last_failure
        if call and not (call.creating and any(s.provider for s in python.sessions if s.model == call.model)):
            finding = _of_call(inquiry, call, python, _use_of(uses, python, None, call))
            found.append(finding if failed and not (deaths or call.outlived) else finding.at_most(Severity.WARNING))
    yield from found
    explained = any(finding.is_error for finding in found)
    if failed and not explained and all(use.where is not Whereabouts.DENIED for use in uses):
        known = {finding.cause for finding in found}
        yield from (finding for finding in _of_giving_up(inquiry, uses) if finding.cause not in known)


def _use_of(
    uses: Sequence[RuntimeUse], python: SeenPython | None, process: SeenProcess | None, call: Call | None
) -> RuntimeUse:
    own = [use for use in uses if (use.python is python if python else process and use.process is process)]
    exact = (use for use in reversed(own) if call and use.session and use.session.model == call.model)
    wanted = call.provider if call and call.provider and not provider_named(call.provider).on_cpu else None
    unseen = RuntimeUse(Whereabouts.NOT_KNOWN, None, wanted, python=python, process=process)
    if call and call.creating and not call.error:
        return replace(unseen, runtime=_runtime_of(process))
    return next(exact, None) or next(reversed(own), unseen)


def _runtime_of(process: SeenProcess | None) -> str | None:
    return next(iter(runtimes_in(process)), None) if process else None


def _of_death(inquiry: Inquiry, death: Death, use: RuntimeUse) -> Finding:
    circumstances = _circumstances(death.call, death.python)
    killed = death.status in (_KILLED, SHELL_OFFSET - _KILLED)
    if not killed and (cause := _cause_of_death(inquiry, death, use)):
        sentence = death.sentence
        return cause.with_evidence(sentence[0].lower() + sentence[1:-1], *circumstances)
    plain = exit_finding(death.status or 0)
    crash = death.process and death.process.crash
    place = [f"that file is {crash.library}"] if crash and crash.library else []
    finding = replace(plain, summary=death.sentence, evidence=(*circumstances, *place))
    if killed:
        return finding
    if death.call and death.python and (action := after_failed_call(inquiry, death.call, death.python)):
        return finding.advising("", action)
    if not use.runtime and not use.python:  # Nothing shows that ORT had a part in it, so no check would help.
        return finding.advising("" if plain.actions else plain.advice)
    return causes.aimed(finding, target_of(inquiry, use), death.call and death.call.path)


def _cause_of_death(inquiry: Inquiry, death: Death, use: RuntimeUse) -> Finding | None:
    crash = death.process and death.process.crash
    if death.process and crash and crash.seeking:
        named = (library for library in death.process.sought if library.name == crash.seeking)
        return causes.root_cause(inquiry, use, [next(named, SoughtLibrary(crash.seeking))])
    told = causes.from_messages(inquiry, use)
    # What is wrong with a model or its inputs raises an exception, which a Python has outlived.
    if told and not (told.component == Component.MODEL and death.python and death.python.last_failure):
        return told
    faults = checked(inquiry, use).faults if use.runtime or use.python else ()
    return next(
        (fault for fault in faults if fault.cause in _OF_ANY_PROGRAM or (use.provider and not use.session)), None
    )


def _of_import(inquiry: Inquiry, python: SeenPython) -> Finding:
    process, pack = inquiry.process_of(python), inquiry.observation.arrangement.pack
    runtime = pack.site if pack and inquiry.pack_for(python, None) else None
    use = RuntimeUse(Whereabouts.NOT_MADE, None, python=python, process=process, runtime=runtime)
    sought = [library for library in (process.sought if process else ()) if is_runtime(library.for_library or "")]
    unknown = error(Cause.PROVIDER_LOAD_FAILED, "ONNX Runtime could not be imported.", action=Action(Command.CHECK))
    cause = causes.root_cause(inquiry, use, sought, python.import_error)
    finding = cause or causes.aimed(unknown, target_of(inquiry, use), None)
    return finding.with_evidence(f"`import onnxruntime` raised {causes.quoted(python.import_error)}")


def _of_call(inquiry: Inquiry, call: Call, python: SeenPython, use: RuntimeUse) -> Finding:
    circumstances = (f"this happened while {_doing(call)}", *_circumstances(call, None))
    finding = causes.from_messages(inquiry, use, call.error)
    action = after_failed_call(inquiry, call, python)
    if finding is None:
        cause = Cause.SESSION_FAILED if call.creating else Cause.RUN_FAILED
        summary = f"ONNX Runtime could not {'load' if call.creating else 'run'} {call.model}."
        finding = error(cause, summary, causes.quoted(call.error), action=action)
    elif action and (action.inputs or (action.fallback and finding.component != Component.MODEL)):
        finding = finding.advising(finding.advice, action)
    return finding.with_evidence(*circumstances)


def _of_giving_up(inquiry: Inquiry, uses: Sequence[RuntimeUse]) -> Iterator[Finding]:
    for process in inquiry.observation.outside.processes:
        fatal = [library for library in process.sought if is_runtime(library.for_library or library.name)]
        if fatal and not runtimes_in(process):
            use = RuntimeUse(Whereabouts.NOT_MADE, None, process=process, runtime=fatal[0].for_library)
            yield from filter(None, [causes.root_cause(inquiry, use, fatal[:1])])
            return
    told = causes.from_messages(inquiry, next(reversed(uses), None))
    if told and told.cause is Cause.PACKAGE_CONFLICT and inquiry.observation.pythons:
        told = _without_provider(inquiry, inquiry.observation.pythons[-1], told)
    yield from filter(None, [told])


def _without_provider(inquiry: Inquiry, python: SeenPython, told: Finding) -> Finding:
    """The program has looked for a provider, and given up. Its message cannot tell why that is not there."""
    process = inquiry.process_of(python)
    runtime = _runtime_of(process)
    use = RuntimeUse(Whereabouts.NOT_MADE, None, python=python, process=process, runtime=runtime)
    if conflict := package_conflict(inquiry, use):
        return conflict
    finding = error(told.cause, "The program needs a provider that its ONNX Runtime does not have.", *told.evidence)
    if inquiry.is_from_a_pack(runtime) and has_gpu_pack(inquiry, python):
        return finding.advising("Choose the pack's provider in the app's settings, or a pack that has this one.")
    return onto_the_gpu(inquiry, finding, use, again(inquiry))


def _doing(call: Call) -> str:
    doing = f"{'loading' if call.creating else 'running'} {call.model}"
    if not call.provider:
        return doing
    provider = provider_named(call.provider)
    return f"{doing} on {'the CPU' if provider is CPU else provider.title}"


def _circumstances(call: Call | None, python: SeenPython | None) -> list[str]:
    """The line that made the call, the nearest line of the program's own, and the inputs."""
    ours = (str(STANDALONE), f"{os.sep}onnxruntime{os.sep}", "<frozen ")
    stack = python.stack if python else (call.stack if call else ())
    frames = [frame for frame in stack if not any(part in frame[0] for part in ours)]
    frames = [(call.file, call.line), *frames] if call else frames
    own = next((frame for frame in frames if not _INSTALLED.search(frame[0])), None)
    places = [f"{file}, line {line}" for file, line in dict.fromkeys(filter(None, [*frames[:1], own]))]
    lines = [f"at {', from '.join(places)}"] if places else []
    if call and call.inputs:
        lines.append(f"with {words.listing(map(_describe, call.inputs))}")
    return lines


def _describe(given: Input) -> str:
    import numpy

    kind = f"{numpy.dtype(given.dtype).name} " if given.dtype and given.dtype in numpy.typecodes["All"] else ""
    name = given.name.replace("\n", "\\n")
    return name if given.shape is None else f"{name}: {kind}{list(given.shape)}"
