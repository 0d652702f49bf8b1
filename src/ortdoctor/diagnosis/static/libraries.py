"""Rules about libraries that will not load: absent, of the wrong major, out of sight, damaged or displaced."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor import words
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target
from ortdoctor.findings import Cause, Finding, Severity, error, warning
from ortdoctor.inspection.builds import C_LIBRARY
from ortdoctor.platforms.loader.process import CURRENT_FOLDER, SYSTEM_FOLDER, Load, LoadState
from ortdoctor.platforms.platform import is_the_systems
from ortdoctor.providers import component_of, rules_of
from ortdoctor.providers.wording import (
    PACKAGED,
    fix,
    is_packaged,
    searched,
    sentence,
    where,
    who_asks,
)


def library_findings(target: Target) -> Iterator[Finding]:
    failed = [
        load
        for load in target.needed_loads
        if load.failed and load.name.lower() not in rules_of(target).driver_libraries
        if not (target.is_gutted and "onnxruntime" in load.name)
    ]
    yield from explain_loads(target, [load for load in failed if not load.optional])
    # An optional library that is absent along with the rest of CUDA is no news.
    if all(load.optional for load in failed):
        yield from map(_as_optional, explain_loads(target, failed))
    yield from _fragile(target)


def _as_optional(finding: Finding) -> Finding:
    return finding.at_most(Severity.WARNING).with_evidence(
        "only some models need this, such as those with FFT or RNN operators"
    )


def explain_loads(target: Target, loads: list[Load]) -> Iterator[Finding]:
    absent, elsewhere = [], []
    for load in loads:
        if load.state is LoadState.ELSEWHERE:
            elsewhere.append(load)
        elif load.rejected:
            yield replace(_unusable(target, load), component=component_of(load.name))
        else:
            absent.append(load)
    findings, rest = rules_of(target).explain_absent(target, absent)
    yield from findings
    yield from (_absent(target, load) for load in rest)
    if elsewhere:
        yield _out_of_sight(target, elsewhere)


def _unusable(target: Target, load: Load) -> Finding:
    last = load.rejected[-1]
    evidence = [*(f"{copy.path} {copy.reason}" for copy in load.rejected), *who_asks([load])]
    repair = f"Have the system's own installer put {load.name} in again, and leave its file alone."
    if last.wrong_machine:
        own = next((copy.path for copy in load.rejected if not is_the_systems(copy.path)), None)
        remedy = f"Replace {own} with the build for the same processor as the rest."
        if own is None:
            remedy = (
                f"Install {load.name} for the same processor as the rest, beside the system's own, which must stay."
            )
        return error(Cause.SYSTEM_RUNTIME, f"{load.name} {last.reason}.", *evidence, remedy=remedy)
    if load.hidden:
        summary = f"A damaged {load.name} comes first on the search path, and hides another copy."
        remedy = repair if is_the_systems(last.path) else f"Delete {last.path}."
        return error(Cause.LIBRARY_CONFLICT, summary, *evidence, *where([*load.hidden]), remedy=remedy)
    summary = f"{load.name} cannot be loaded: it {last.reason}."
    if target.python and target.python.overlay and last.path.is_relative_to(target.python.overlay):
        return error(Cause.LIBRARY_MISSING, summary, *evidence, action=fix(target))  # No installer would renew it.
    remedy = "Install or copy that file again, and make sure that your user may read it."
    return error(Cause.LIBRARY_MISSING, summary, *evidence, remedy=repair if is_the_systems(last.path) else remedy)


def _absent(target: Target, load: Load) -> Finding:
    name, asks, platform = load.name.lower(), who_asks([load]), target.platform
    if platform.is_c_runtime(name):
        return platform.absent_runtime(load.name, *asks)
    if C_LIBRARY.fullmatch(name):
        evidence = [*asks, "where Windows has an older onnxruntime.dll of its own, the app gets that and fails"]
        remedy = f"Put {load.name} and its providers beside the program."
        shown = evidence if platform.has_own_onnxruntime else asks
        return error(Cause.LIBRARY_MISSING, f"The app has no {load.name}.", *shown, remedy=remedy)
    if "onnxruntime" in name:
        if target.build and f"providers_{target.build.part}" in name:
            asks = [f"{target.build.core} is a GPU build, and without it runs only on the CPU"]
        summary = f"{load.name} is missing from ONNX Runtime's folder."
        if target.app:
            return error(Cause.LIBRARY_MISSING, summary, *asks, action=fix(target, "copy it from the same release."))
        return error(Cause.LIBRARY_MISSING, summary, *asks, remedy="Copy it from the same release of ONNX Runtime.")
    asks += [searched(target)] if platform.searches_beside_program else []
    return error(
        Cause.LIBRARY_MISSING,
        f"{load.name} is not installed.",
        *asks,
        remedy=platform.how_to_get_a_library,
        component=component_of(name),
    )


def _out_of_sight(target: Target, loads: list[Load]) -> Finding:
    rules, paths = rules_of(target), [load.library.path for load in loads if load.library]
    products, variable = (
        list(dict.fromkeys(rules.title_of(load.name) for load in loads)),
        target.platform.search_variable,
    )
    by_hand = f"add {words.listing(dict.fromkeys(str(path.parent) for path in paths))} to {variable}."
    if own_way := rules.how_to_reach(target, paths):
        by_hand = own_way
    elif not target.python and target.platform.searches_beside_program:
        by_hand = "copy them beside the program."
    elif is_packaged(target):
        by_hand = "use a Python from python.org, or load them by full path before the first session."
    verb = "is" if len(products) == 1 else "are"
    summary = f"{words.listing(products)} {verb} installed, but not where the loader looks."
    rejected = (f"{copy.path} {copy.reason}" for load in loads for copy in load.rejected)
    evidence = (*who_asks(loads), *where(paths, "is not searched, and holds"), *rejected)
    evidence += (PACKAGED,) if is_packaged(target) else ()
    return error(
        Cause.LIBRARY_MISSING,
        sentence(summary),
        *evidence,
        action=fix(target, by_hand),
        component=component_of(loads[0].name),
    )


def _fragile(target: Target) -> Iterator[Finding]:
    if loads := [load for load in target.needed_loads if load.via == CURRENT_FOLDER]:
        yield warning(
            Cause.LIBRARY_MISSING,
            "Some libraries are found only while the app is started from its own folder.",
            *who_asks(loads),
            "what a provider imports is sought in the provider's folder and the current one, not in the program's",
            remedy=f"Put copies in {target.build.folder if target.build else 'that folder'} too.",
        )
    if gone := [load.name for load in target.loads_of(LoadPurpose.PRELOAD) if load.failed and not load.asked_by]:
        summary = "Libraries that an earlier fix arranged to load are gone."
        yield warning(Cause.LIBRARY_MISSING, summary, f"cannot load {words.listing(gone)}", action=fix(target))


def another_runtime(target: Target, build: OrtBuild) -> Iterator[Finding]:
    """One that is loaded in place of the app's."""
    for load in target.loads_of(LoadPurpose.RUNTIME):
        winner = load.library if load.state is LoadState.FOUND else None
        if winner and C_LIBRARY.fullmatch(load.name):
            version = f", version {words.dotted(winner.file_version[:2])}" if winner.file_version else ""
            same = os.path.realpath(winner.path.parent) == os.path.realpath(build.folder)
            own = [] if same or not build.core else [f"the app's own is {build.core}"]
            evidence = (f"{winner.path}{version}, is found through {load.via}", *own, *where([*load.hidden], "hides"))
            remedy = f"Put the app's own {load.name} and its providers beside the program."
            if load.via == SYSTEM_FOLDER:
                summary = "Windows' own onnxruntime.dll is loaded in place of the app's."
                yield error(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=f"{remedy} Leave System32 as it is.")
            elif own:
                summary = f"Another {load.name} is loaded in place of the app's."
                remedy = remedy if load.via != "LD_LIBRARY_PATH" else f"Take {winner.path.parent} off LD_LIBRARY_PATH."
                yield error(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=remedy)
