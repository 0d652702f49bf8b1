"""Makes a list's entry of a target, and decides which of two things that were seen of an app counts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from time import time

from ortdoctor.actions import Action, Command
from ortdoctor.apps.freshness import is_fresh, machine_digest, stamped
from ortdoctor.apps.homes import name_of
from ortdoctor.diagnosis.static.moves import shipped_fits
from ortdoctor.facts.apps import AppCondition, AppState, Basis, KnownApp, Prospects
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Component, Finding, Severity, errors_among
from ortdoctor.inspection.preloads import LIST
from ortdoctor.platforms.python_layouts import executable_in
from ortdoctor.providers import is_notable, provider_named


def entry_for(target: Target, runtime: Path, condition: AppCondition, survey: Survey) -> KnownApp:
    build = target.build
    libraries = (str(load.library.path) for load in target.loads if load.library)
    depends_on = [str(runtime), *([str(build.folder)] if build else []), *filter(is_notable, libraries)]
    if target.python:
        depends_on.append(str(runtime / LIST))
    if target.start:
        depends_on += (str(setting.file) for setting in (*target.start.cpu_settings, target.start.hook_flag) if setting)
        depends_on += [str(target.start.file)] if target.start.variables else []
    entry = KnownApp(
        name_of(target.path),
        target.path,
        target.kind.value,
        target.app.kind if target.app else None,
        runtime,
        build.version if build else None,
        condition._replace(time=time()),
        tuple(map(os.path.abspath, dict.fromkeys(depends_on))),
        prospects=_prospects(target, condition, survey),
    )
    return stamped(entry)


def _prospects(target: Target, condition: AppCondition, survey: Survey) -> Prospects:
    cpu_build, has_gpu = _has_cpu_build(target), bool(survey.devices)
    obstacle = _obstacle(target, survey) if cpu_build and has_gpu and not condition.cure else None
    return Prospects(cpu_build, condition.cure, has_gpu, obstacle, machine_digest(survey))


def _obstacle(target: Target, survey: Survey) -> Cause | None:
    obstacles = [fit.obstacle for fit in shipped_fits(target, survey)]
    of_the_machine = (one.cause for one in obstacles if one and one.component in (Component.GPU, Component.DRIVER))
    return next(of_the_machine, None) if all(obstacles) else None


def condition_by_files(target: Target, findings: Sequence[Finding], survey: Survey) -> AppCondition:
    """What files alone can show, which is never the GPU."""
    check = Action(Command.CHECK, str(target.path))
    first = next(iter(findings), None)
    if first and (first.cause is Cause.PLATFORM_UNSUPPORTED or (target.app and target.app.unreachable)):
        return AppCondition.of(first, AppState.UNKNOWN)
    if fault := next((fault for fault in errors_among(findings) if fault.cause is not Cause.GPU_NOT_USED), None):
        broken = AppCondition.of(fault, AppState.BROKEN)
        return broken._replace(step=broken.step or check)
    if not _has_cpu_build(target):
        unknown = AppCondition(AppState.UNKNOWN, "Nothing has been run.")
        if target.foreign:
            return unknown._replace(advice=f"Check it on {target.platform.title}.")
        is_provable = target.python or (target.build and target.build.c_library)
        return unknown._replace(step=check if is_provable else to_watch(target))
    reason = "Its ONNX Runtime is a CPU build."
    if way_out := why_unused(findings):
        return AppCondition.of(way_out, AppState.ON_CPU)._replace(reason=reason)
    if survey.real_gpus:
        return AppCondition(AppState.ON_CPU, reason, Action(Command.FIX_GPU, str(target.path)))
    return AppCondition(AppState.ON_CPU, reason, advice="Nothing to do, since no GPU was found here.")


def why_unused(findings: Sequence[Finding]) -> Finding | None:
    """What keeps a sound app off the GPU: the gravest, and of equals one that a command cures."""
    causes = (Cause.GPU_NOT_USED, Cause.SOFTWARE_ADAPTER)
    reasons = [finding for finding in findings if finding.cause in causes and finding.severity is not Severity.INFO]
    return min(reasons, key=lambda reason: (not reason.is_error, not reason.actions), default=None)


def to_watch(target: Target) -> Action:
    return Action(Command.WATCH, program=(str(target.program.path) if target.app and target.program else "COMMAND",))


def merged(old: KnownApp, new: KnownApp, *, overrule: bool = False) -> KnownApp:
    """Both are about one ORT. The app keeps the path that it is known by, unless that was only its environment."""
    if os.path.lexists(old.path) and (executable_in(new.path) or not executable_in(old.path)):
        new = new._replace(name=old.name, path=old.path)
    prospects = new.prospects._replace(downloads=old.prospects.downloads)
    if old.prospects.refusal and old.prospects.machine == prospects.machine and is_fresh(old):
        prospects = prospects._replace(refusal=prospects.refusal or old.prospects.refusal)
    new = new._replace(prospects=prospects)
    if not overrule and _says_more(old.condition, new.condition) and is_fresh(old):
        return new._replace(condition=old.condition)
    if not overrule and old.condition.by_choice and new.condition.state is AppState.ON_CPU and is_fresh(old):
        return new._replace(condition=new.condition._replace(by_choice=True))
    return new


def _says_more(old: AppCondition, new: AppCondition) -> bool:
    if new.basis is Basis.FILES:
        return old.basis is not Basis.FILES and not old.state is new.state is AppState.ON_CPU
    return new.state is AppState.CAN_USE_GPU and (old.state is AppState.ON_GPU or old.by_choice)


def _has_cpu_build(target: Target) -> bool:
    """With no provider beside it that ortdoctor does not examine."""
    build = target.build
    if build is None or target.plugins:
        return False
    return provider_named(build.provider).on_cpu and set(build.libraries) <= {"shared"}
