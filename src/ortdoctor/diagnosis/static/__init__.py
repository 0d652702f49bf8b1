"""Pure rules from the facts about a target, and the survey of this machine, to findings."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.static.apps import as_mendable, cpu_only_app, search_findings
from ortdoctor.diagnosis.static.libraries import another_runtime, explain_loads, library_findings
from ortdoctor.diagnosis.static.moves import cpu_only, earlier_fix
from ortdoctor.diagnosis.static.offers import as_offered
from ortdoctor.diagnosis.static.packages import package_findings
from ortdoctor.diagnosis.static.platforms import unsupported_platform
from ortdoctor.diagnosis.static.start_scripts import start_script_findings
from ortdoctor.diagnosis.static.system import system_findings
from ortdoctor.diagnosis.static.wrappers import wrapper_findings
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Finding, by_importance, info
from ortdoctor.platforms import Platform
from ortdoctor.providers import CPU, PROVIDERS, provider_named, rules_of
from ortdoctor.providers.hosts import as_on_this_host

__all__ = ["static_findings"]


def static_findings(target: Target, survey: Survey) -> tuple[Finding, ...]:
    """Every fault that the files show. What no library can mend comes before the libraries."""
    if unsupported := unsupported_platform(target, survey):
        return (unsupported,)
    found = _findings(target, survey)
    if target.app:
        found = chain(search_findings(target), (as_mendable(target, survey, finding) for finding in found))
    return by_importance(as_on_this_host(target, survey, (as_offered(target, survey, finding) for finding in found)))


def _findings(target: Target, survey: Survey) -> Iterator[Finding]:
    yield from package_findings(target)
    yield from earlier_fix(target)
    yield from wrapper_findings(target, survey)
    yield from system_findings(target, survey)
    core = target.library(target.build.core) if target.build else None
    if core and not _can_be_judged(target.platform.of_file(core), target.platform):
        return  # Every library here would seem to be the wrong one.
    yield from _hardware(target, survey)
    yield from library_findings(target)
    if target.build:
        yield from another_runtime(target, target.build)
        yield from rules_of(target).findings(target, explain_loads)
    yield from start_script_findings(target, survey)


def _hardware(target: Target, survey: Survey) -> Iterator[Finding]:
    """A package that is installed says what is wanted, even if another has overwritten it."""
    build, rules = target.build, rules_of(target)
    overlay = target.python and target.python.overlay
    installed = set() if overlay else {package.distribution.name for package in target.ort_packages}
    wanted = [provider for provider in PROVIDERS if provider.name == rules.provider or provider.project in installed]
    for provider in wanted:
        yield from provider.builds.hardware_findings(target, survey)
    if build and (others := sorted(build.libraries.keys() - {"shared", rules.part, *rules.side_parts})):
        title = provider_named(build.provider).title
        summary = f"This build has providers that ortdoctor does not examine, so only its {title} provider is checked."
        yield info(Cause.NOT_CHECKED, summary, f"{build.folder} has {words.listing(others)}")
    elif target.python and target.python.steering and target.python.steering.plugin_device:
        return
    elif build and target.plugins:
        summary = (
            f"Plugins are not examined, so {words.listing(target.plugins)} may or may not work here. "
            f"Only the {provider_named(build.provider).title} provider is checked."
        )
        evidence = "a plugin is used only by a program that registers it"
        yield info(Cause.NOT_CHECKED, summary, evidence, action=Action(Command.SETUP, purpose="For a proven runtime"))
    elif build and build.core and wanted == [CPU] and survey.real_gpus:
        yield cpu_only(target, survey) if target.python else cpu_only_app(target, build, survey)


def _can_be_judged(runtime: Platform, program: Platform) -> bool:
    return runtime.can_be_checked and runtime.shares_processor_with(program)
