"""A machine that is described rather than surveyed, for `plan` and for exporting a pack to another system."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.facts.machine import Survey
from ortdoctor.platforms import System, platform_of_system
from ortdoctor.providers import all_pack_rules


def describe(survey: Survey, capability: str | None, driver: str | None, system: System | None) -> Survey:
    """The survey with what was given in its place."""
    if system and not (system is survey.platform.system and survey.platform.has_packs):
        survey = replace(survey, platform=platform_of_system(system))
    if capability is not None or driver is not None:
        for rules in all_pack_rules():
            survey = rules.described(survey, capability, driver)
    return survey
