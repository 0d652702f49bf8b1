"""What the model commands do with their findings before they hand them out."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace

from ortdoctor.actions import ON_A_MODEL, Action
from ortdoctor.findings import Cause, Finding, by_importance, info
from ortdoctor.platforms import unserved


def about_model(path: str | os.PathLike[str], findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """In order, and with this model as the target of each action that needs one."""

    def aimed(action: Action) -> Action:
        return replace(action, target=action.target or os.fspath(path)) if action.command in ON_A_MODEL else action

    if unserved():
        findings = map(_for_another_computer, findings)
    return by_importance(finding.advising(finding.advice, *map(aimed, finding.actions)) for finding in findings)


def doubting_made_up_inputs(finding: Finding) -> Finding:
    """For a failure on the CPU, where they may be its cause."""
    if finding.cause not in (Cause.RUN_FAILED, Cause.SHAPE_MISMATCH):
        return finding
    finding = finding.with_evidence("the inputs were made up, and may not suit the model")
    finding = finding.advising(f"{finding.advice} It may work on real inputs.".strip(), *finding.actions)
    return finding.with_terminal_way("Give them with --inputs X.npz.")


def in_software(pack: str) -> Finding:
    summary = f"The pack {pack} runs on a software adapter, so its speed says nothing about a GPU."
    return info(Cause.SOFTWARE_ADAPTER, summary)


def _for_another_computer(finding: Finding) -> Finding:
    """Here, each of its commands would only say that there is no pack."""
    kept = (action for action in finding.actions if action.command in ON_A_MODEL)
    return finding.advising(finding.advice, *(replace(one, purpose="On a computer that has packs") for one in kept))
