"""A finding offers a fix only if the fix would change it. The rules offer one freely, and this takes back the rest."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.actions import Command
from ortdoctor.diagnosis.static.apps import with_authors_way
from ortdoctor.diagnosis.static.moves import own_release, shipped_fits, shipped_packs, with_obstacle
from ortdoctor.diagnosis.static.packages import unless_managed
from ortdoctor.facts.apps import FIXES
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Finding
from ortdoctor.providers import provider_of, rules_of


def offers_a_fix(finding: Finding) -> bool:
    return any(action.command in FIXES for action in finding.actions)


def withdrawn(finding: Finding, instead: str) -> Finding:
    """With that advice in place of its fix. The way by hand stays."""
    finding = finding.advising(instead, *finding.actions)
    return finding.without(Command.FIX).without(Command.FIX_GPU)


def as_offered(target: Target, survey: Survey, finding: Finding) -> Finding:
    if rules_of(target).has_no_pack:
        finding = _with_another_provider(target, survey, finding)
    if not offers_a_fix(finding):
        return finding
    python = target.python
    if python and python.managed_by:
        return unless_managed(target, finding)
    if python and python.lost_base:
        return withdrawn(finding, "Give this environment its Python back first.")
    if instead := rules_of(target).beyond_a_fix(target, survey, finding):
        return withdrawn(finding, instead)
    return finding


def _with_another_provider(target: Target, survey: Survey, finding: Finding) -> Finding:
    """For a build whose provider has no pack, the offer of a move gets its destination.

    If a fix would find none, the offer gives way to what would.
    """
    move = next((action for action in finding.actions if action.command is Command.FIX_GPU), None)
    if move is None:
        return finding
    plain = finding.without(Command.FIX_GPU)
    usable = [fit.pack for fit in shipped_fits(target, survey) if not fit.obstacle]
    offered = [pack for pack in usable if provider_of(pack).fixes.may_offer(pack, own_release(target))]
    if target.python and offered:
        lead = "Or, to" if finding.advice else "To"
        purpose = f"{lead} use the GPU through {provider_of(offered[0]).title} instead"
        return finding.advising(finding.advice, *plain.actions, replace(move, purpose=purpose))
    if not survey.real_gpus or (usable and target.python):
        return plain
    if usable:
        instead = with_authors_way(plain, target, survey, "it would need another provider").advice
    else:
        instead = with_obstacle(plain.advising(""), shipped_packs(), target, survey).advice
    lead = "Another provider could use this GPU instead."
    return plain.advising(f"{finding.advice}\n{lead} {instead}".lstrip(), *plain.actions) if instead else plain
