"""What a fix does for packages that wrap or bundle ONNX Runtime. It changes no installed file of theirs."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.static.wrappers import leading_wrapper, must_ask, newer_suits
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.facts.requirements import exactly
from ortdoctor.facts.target import Wrapper, WrapperState
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.fix.draft import archive_titles
from ortdoctor.fix.plan import FixWork, WrapperChange
from ortdoctor.fix.staging import StagingArea
from ortdoctor.inspection.preloads import WRAPPERS
from ortdoctor.providers import CPU, provider_named
from ortdoctor.providers.fix_rules import Aim, FixCase, Runtime
from ortdoctor.standalone.packages.start_up import ENTRY_VERSION

_NEEDS_ITS_WHEEL = (WrapperState.SHARED, WrapperState.BROKEN, WrapperState.OUTDATED)


def _suits(case: FixCase, wrapper: Wrapper, provider: str, runtime: Runtime) -> bool:
    release = runtime.version if runtime.archive else None
    clash = provider_named(provider).builds.clash_with(case.target, wrapper, release)
    return wrapper.accepts(runtime.version) and not clash


def _follows(case: FixCase, wrapper: Wrapper, provider: str, runtime: Runtime) -> bool:
    """Whether this fix would take it along to that runtime."""
    is_its_own = wrapper is case.target.holder and not runtime.archive
    is_wanted = case.aim is not Aim.MEND or wrapper.provider == provider
    return is_wanted and not is_its_own and provider in wrapper.follows and _suits(case, wrapper, provider, runtime)


def allows(case: FixCase, provider: str, runtime: Runtime) -> bool:
    """Whether the runtime would leave every wrapper working."""
    for wrapper in case.target.wrappers:
        uses_it = wrapper.is_served or not wrapper.bundled
        if uses_it and not wrapper.accepts(runtime.version):
            return False
        if uses_it and wrapper.provider == provider and not _suits(case, wrapper, provider, runtime):
            return False
    return True


def followers(case: FixCase, provider: str, runtime: Runtime) -> list[Wrapper]:
    return [wrapper for wrapper in case.target.wrappers if _follows(case, wrapper, provider, runtime)]


def is_worth_moving_to(case: FixCase, provider: str, runtime: Runtime) -> bool:
    wrapper = leading_wrapper(case.target)
    if wrapper is None:
        return True
    project = wrapper.follows.get(provider)
    has_build = project in (None, wrapper.name) or _wheel(case, wrapper, project) is not None
    return has_build and _follows(case, wrapper, provider, runtime)


def wants_newer_runtime(case: FixCase, provider: str, runtime: Runtime) -> bool:
    behind = (wrapper for wrapper in case.target.wrappers if not wrapper.accepts(runtime.version))
    return any(provider in wrapper.follows and newer_suits(case.target, case.survey, wrapper) for wrapper in behind)


def _wheel(case: FixCase, wrapper: Wrapper, project: str | None) -> Archive | None:
    return case.sources.find(project, exactly(wrapper.version), ArchivePart.RUNTIME) if project else None


def with_wrappers(case: FixCase, work: FixWork, runtime: Runtime, *, for_gpu: bool) -> tuple[FixWork, list[Finding]]:
    """The same work with what each wrapper needs, and what the user should know of that."""
    provider, changes, notes = work.rules.provider, [], []
    for wrapper in case.target.wrappers:
        moves = for_gpu and not (wrapper.is_served and wrapper.provider == provider)
        moves = moves and _follows(case, wrapper, provider, runtime)
        if wrapper.bundled:
            if moves and case.aim is not Aim.MEND:
                changes.append(WrapperChange(wrapper, stand_in=True))
            elif wrapper.provider == provider != CPU.name and not wrapper.is_served and _writes_hook(work, wrapper):
                changes.append(WrapperChange(wrapper))
            continue
        project = wrapper.follows[provider] if moves else wrapper.name
        if project == wrapper.name and wrapper.state not in _NEEDS_ITS_WHEEL:
            changes += [WrapperChange(wrapper)] if wrapper.provider == provider and _writes_hook(work, wrapper) else []
        elif wheel := _wheel(case, wrapper, project):
            changes.append(WrapperChange(wrapper, wheel))
        else:
            summary = f"The package index has no {project} {wrapper.version} for this Python."
            notes.append(warning(Cause.PACKAGE_CONFLICT, summary, remedy=wrapper.otherwise))
    if for_gpu and (changes or case.aim is Aim.PREFER_GPU):
        notes += map(must_ask, followers(case, provider, runtime))
    return replace(work, wrappers=tuple(changes), hook=work.hook or bool(changes)), notes


def _writes_hook(work: FixWork, wrapper: Wrapper) -> bool:
    return work.hook or wrapper.state is WrapperState.OVERLOOKED


def wrapper_steps(case: FixCase, work: FixWork) -> Iterator[str]:
    if work.hook and work.steers is Aim.PREFER_GPU and case.target.wrappers:
        names = words.listing(wrapper.name for wrapper in case.target.wrappers)
        yield f"Leave the sessions of {names} where the app puts them, since the start-up file cannot see those."
    for wrapper, wheel, stand_in in work.wrappers:
        if wheel:
            kept = archive_titles([wheel], case.sources)
            yield f"Keep {kept} where no installer changes it, and have `import {wrapper.module}` give that."
        elif stand_in:
            yield f"Have the start-up file give {wrapper.name} the GPU's ONNX Runtime in place of its own."
        elif wrapper.provider != CPU.name:
            yield f"Have the start-up file load the libraries when a program imports {wrapper.module}."


def stage_wrappers(site: Path, work: FixWork, stage: StagingArea) -> None:
    """`site` holds the start-up file."""
    folder = site / WRAPPERS
    for wrapper, wheel, stand_in in work.wrappers:
        if wheel:
            stage.changes.removed.update(filter(os.path.isfile, folder.glob(f"{wrapper.module}*/**/*")))
            stage.link_all(stage.stored([wheel])[wheel], folder)
        elif wrapper.bundled and wrapper.bundled.c_library:
            bundled = Path(os.path.relpath(wrapper.bundled.c_library, site)).as_posix() if stand_in else ""
            entry = {"version": ENTRY_VERSION, "bundled": bundled}
            stage.write(folder / f"{wrapper.module}.json", json.dumps(entry, indent=1).encode())
