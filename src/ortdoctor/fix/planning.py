"""Puts a plan together: the choice of what to do, in plain words, with its sizes and what it leaves to the user."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor import folders
from ortdoctor.diagnosis.static import static_findings
from ortdoctor.diagnosis.static.platforms import unsupported_platform
from ortdoctor.download.wheel_sources import WheelSources
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.requirements import Pins
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Severity, warning
from ortdoctor.fix import locations
from ortdoctor.fix.app_planning import draft_for_app
from ortdoctor.fix.draft import Draft
from ortdoctor.fix.environment_planning import draft_for_environment, import_site_step
from ortdoctor.fix.plan import FixPlan, FixWork
from ortdoctor.providers.fix_rules import Aim, FixCase
from ortdoctor.providers.hosts import fix_refusal


def make_plan(
    target: Target,
    survey: Survey,
    sources: WheelSources,
    aim: Aim = Aim.MEND,
    proven_provider: str | None = None,
    proven_device: str | None = None,
) -> FixPlan:
    if unsupported := unsupported_platform(target, survey):
        return FixPlan(target.path, findings=(unsupported,))
    pins = Pins(target, without=(package.distribution.name for package in target.ort_packages))
    case = FixCase(
        target,
        survey,
        sources,
        pins,
        locations.root_of(target),
        aim=aim,
        proven_provider=proven_provider,
        proven_device=proven_device,
    )
    work, steps, notes = _draft(case)
    brings_a_runtime = work.runtime or work.route or work.unpacked
    if brings_a_runtime and (refusal := fix_refusal(target, survey, for_gpu=aim is not Aim.MEND)):
        return FixPlan(target.path, findings=static_findings(target, survey), notes=(refusal,))
    if sources.trouble:
        summary = "The package index did not answer, so only the catalogue's wheels were considered."
        notes = [*notes, replace(sources.trouble.at_most(Severity.WARNING), summary=summary)]
    archives = (*(archive for archive in work.from_store if not sources.is_stored(archive)), *work.not_from_store)
    licences, findings = work.rules.licences(archives, sources.packs), static_findings(target, survey)
    disk_bytes = _disk_bytes(work, archives, locations.on_one_disk(case.root, folders.packs_home()))
    return FixPlan(target.path, tuple(steps), archives, licences, disk_bytes, findings, tuple(notes), work)


def _disk_bytes(work: FixWork, downloads: Sequence[Archive], can_link: bool) -> int:
    """In the store and in the target together."""
    copied = [path for path in work.libraries if work.beside and not locations.on_one_disk(path, work.beside[0])]
    unpacked = (*downloads, *(() if can_link else work.from_store))
    return sum(archive.disk_size for archive in unpacked) + sum(map(os.path.getsize, copied))


def _draft(case: FixCase) -> Draft:
    target, python, build = case.target, case.target.python, case.target.build
    if python is None:
        return draft_for_app(case, target.app, build) if build and target.app else Draft()
    site = locations.site_of(target, python)
    closed = any(path in (*python.sites, build and build.folder) for path, _ in target.unreadable)
    if site is None or closed or python.lost_base:
        return Draft()
    if python.path_file and site not in python.sites and os.path.isdir(site / "onnxruntime"):
        summary = f"{python.path_file.name} keeps Python from seeing its own packages, so they were not checked."
        note = warning(Cause.NOT_CHECKED, summary, remedy="If a fault is left afterwards, run the fix once more.")
        return Draft(FixWork(import_site=True), [import_site_step(python.path_file)], [note])
    return draft_for_environment(replace(case, site=site), python, site)
