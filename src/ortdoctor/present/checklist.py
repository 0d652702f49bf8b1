"""A check on one screen: a row for each link of the chain with its findings, and the one step to take next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ortdoctor.actions import Action, Command
from ortdoctor.findings import Cause, Component, Finding, Severity, errors_among
from ortdoctor.present.chain import NO_DEVICE, NO_VALUE, blamed_component, chain_of_pack, chain_of_target
from ortdoctor.present.links import ChainLink, Tone
from ortdoctor.workflows.check_proof import why_not_provable
from ortdoctor.workflows.check_result import CheckResult, MachineCheck

_MOST_OTHERS = 2  # Warnings and notes under one link. Errors are shown whatever their number.
_TONES = {Severity.ERROR: Tone.BAD, Severity.WARNING: Tone.WARNING, Severity.INFO: Tone.NOTE}
_WATCH = Action(Command.WATCH, program=("COMMAND",), purpose="To see whether your app really uses it")


class ChecklistRow(NamedTuple):
    state: Tone
    name: str
    text: str
    findings: tuple[Finding, ...]


class NextStep(NamedTuple):
    """What the user has to do, a command of ours, or the one and then the other."""

    advice: str = ""
    action: Action | None = None


def without_asides(findings: Iterable[Finding]) -> list[Finding]:
    """An absent library that is no fault belongs to a provider which the app neither has nor needs."""
    return [found for found in findings if (found.severity, found.cause) != (Severity.INFO, Cause.LIBRARY_MISSING)]


def checklist(result: CheckResult) -> list[ChecklistRow]:
    findings, rows = _for_rows(result), []
    if result.target and any(fault.cause is Cause.PLATFORM_UNSUPPORTED for fault in result.faults):
        return [ChecklistRow(Tone.BAD, "System", "", _gravest(findings))]  # This computer's links are not its own.
    for link in _links(result):
        own = [finding for finding in findings if blamed_component(finding, result.proof) == link.component]
        findings = [finding for finding in findings if finding not in own]
        rows.append(_row(link, own, broken=bool(result.faults)))
    if findings:
        rows.append(ChecklistRow(_TONES[findings[0].severity], "Also", "", _gravest(findings)))
    return rows


def left_out(result: CheckResult, rows: Sequence[ChecklistRow]) -> int:
    """How many warnings the rows have no room for."""
    shown = {finding for row in rows for finding in row.findings}
    return sum(finding.severity is Severity.WARNING and finding not in shown for finding in result.findings)


def _for_rows(result: CheckResult) -> list[Finding]:
    """Notes wait until the faults are mended, and those that the verdict tells are not told twice."""

    def is_needless(note: Finding) -> bool:
        return bool(result.faults) or note.cause is Cause.NOT_SET_UP or _is_of_the_shell(result, note)

    findings = without_asides(result.findings)
    return [finding for finding in findings if finding.severity is not Severity.INFO or not is_needless(finding)]


def _gravest(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(errors_among(findings) or findings[:_MOST_OTHERS])


def _is_of_the_shell(result: CheckResult, finding: Finding) -> bool:
    if not (isinstance(result, MachineCheck) and result.environment):
        return False
    return any(action.target == str(result.environment) for action in finding.actions)


def _links(result: CheckResult) -> Sequence[ChainLink]:
    survey = result.survey
    if target := result.target:
        chain = chain_of_target(survey, target, result.proof, result.findings, result.device_kind)
        if target.build:
            return chain
        # With no build to read, "not used" would be a guess.
        return [
            link._replace(state=Tone.WAITING, status="Untested") if link.state is Tone.IDLE else link for link in chain
        ]
    if isinstance(result, MachineCheck) and (install := result.install):
        return chain_of_pack(survey, install.recipe, install.libraries, result.proof, result.faults, gpu=result.device)
    links = chain_of_pack(survey, faults=result.faults)
    return [link for link in links if link.component in (Component.GPU, Component.DRIVER) or link.state is Tone.BAD]


def _row(link: ChainLink, findings: Sequence[Finding], *, broken: bool) -> ChecklistRow:
    state = link.state
    if broken and any(library.state is Tone.BAD for library in link.libraries):
        state = Tone.BAD  # One finding may be about the libraries of two links.
    elif state is not Tone.BAD and any(finding.severity is Severity.WARNING for finding in findings):
        state = Tone.WARNING
    if link.value == NO_DEVICE:
        text = "none found"
    elif link.value == NO_VALUE:
        text = link.status.lower()
    else:  # A fault's own words say more than a status.
        text = link.value if link.state is Tone.BAD else f"{link.value}, {link.status.lower()}"
    return ChecklistRow(state, link.name, text, _gravest(findings))


def next_step(result: CheckResult) -> NextStep | None:
    """The remedy of the gravest finding that has one, without its alternatives."""
    findings = result.faults or without_asides(result.findings)
    for finding in sorted(findings, key=lambda finding: not _is_of_the_shell(result, finding)):
        actions = [action for action in finding.actions if action.command is not Command.REPORT]
        if finding.advice or actions:
            return NextStep(finding.advice, next(iter(actions), None))
    if result.faults:
        target = str(result.target.path) if result.target else None
        return NextStep(action=Action(Command.REPORT, target, purpose="To write what a maintainer needs"))
    if isinstance(result, MachineCheck):
        return NextStep(action=Action(Command.CHECK, purpose="To check an app or an environment"))
    return NextStep(action=_WATCH) if result.ready else _to_a_proof(result)


def _to_a_proof(result: CheckResult) -> NextStep | None:
    target = result.target
    if result.proof or target is None or why_not_provable(target):
        return None
    return NextStep(action=Action(Command.CHECK, str(target.path), purpose="To prove it"))
