"""Chooses the GPU runtime that an environment is moved to. It is never older than the one that the app has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ortdoctor.diagnosis.destinations import fits_for_moving
from ortdoctor.diagnosis.static.moves import outgrown, own_release, with_obstacle, with_older_release
from ortdoctor.diagnosis.static.wrappers import leading_wrapper
from ortdoctor.facts.pack import Archive, ArchivePart, PackSpec
from ortdoctor.facts.target import Interpreter
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.fix.choice import Chooser, Option
from ortdoctor.fix.plan import Route
from ortdoctor.fix.runtimes import CPU_PROJECT
from ortdoctor.fix.wrappers import wants_newer_runtime
from ortdoctor.providers import provider_of
from ortdoctor.providers.fix_rules import Aim, FixCase
from ortdoctor.versions import Version, version_numbers


class Move(NamedTuple):
    option: Option
    route: Route


def needs_moving(case: FixCase, python: Interpreter, mended: Option | None) -> bool:
    """`mended` is what a fix would leave it with otherwise."""
    steering = python.steering
    if outgrown(case.target):
        return True
    if steering and steering.plugin_device:  # The plugin and its ONNX Runtime are renewed together.
        return mended is None or mended.runtime.archive is not None
    if case.aim is Aim.MEND:
        return False
    if mended is None or mended.runtime.project == CPU_PROJECT:
        return True
    if wants_newer_runtime(case, mended.releases.rules.provider, mended.runtime):
        return True
    return mended.releases.rules.depends_on_gpu and not mended.for_gpu


def best_move(case: FixCase, python: Interpreter, chooser: Chooser) -> Move | None:
    return next(_moves(case, python, chooser, version_numbers(own_release(case.target))), None)


def _destinations(case: FixCase) -> list[PackSpec]:
    """The GPU packs that can work here, the best first. A provider that set-up has proven goes ahead of the others."""
    fits = fits_for_moving(case.sources.packs, case.target, case.survey)
    usable = [fit.pack for fit in fits if not fit.obstacle]
    return sorted(usable, key=lambda pack: pack.provider != case.proven_provider)


def _moves(case: FixCase, python: Interpreter, chooser: Chooser, oldest: Version) -> Iterator[Move]:
    """One for each provider that can serve, the best first."""
    tried = set()
    for pack in _destinations(case):
        provider = provider_of(pack)
        if pack.plugin:
            wheels = _wheels_of(pack, case, python)
            if option := chooser.move_to_wheel(wheels, oldest):
                device = _device_for(pack, case)
                route = Route(pack.provider, option.runtime.version, wheels, None, pack.plugin, pack.options, device)
                yield Move(option, route)
        elif provider.project and provider.project not in tried:
            tried.add(provider.project)
            if (option := chooser.move_to(provider.project, oldest)) and option.runtime.archive:
                yield Move(option, Route(pack.provider, option.runtime.version, (option.runtime.archive,)))


def _wheels_of(pack: PackSpec, case: FixCase, python: Interpreter) -> tuple[Archive, ...]:
    archives = pack.archives_for(case.sources.platform, python.abi or "")
    return tuple(archive for archive in archives if archive.part is ArchivePart.RUNTIME)


def _device_for(pack: PackSpec, case: FixCase) -> str | None:
    if case.target.foreign:
        return None
    rules, devices = provider_of(pack).packs, case.survey.wanted(None)
    names = [choice.name for choice in rules.to_prove(rules.fit(pack, case.survey, devices), case.survey, devices)]
    return case.proven_device if case.proven_device and case.proven_device in names else names[0]


def why_unmoved(case: FixCase, python: Interpreter, chooser: Chooser) -> Finding:
    target, survey = case.target, case.survey
    finding = error(Cause.GPU_NOT_USED, "This app cannot be moved to the GPU.")
    if not _destinations(case):
        return with_obstacle(finding, case.sources.packs, target, survey)
    if case.sources.trouble:
        evidence = "the catalogue has no GPU runtime that suits it, and the package index did not answer"
        return finding.with_evidence(evidence).advising(case.sources.trouble.advice)
    for release in sorted({version_numbers(pack.ort_version) for pack in _destinations(case)}, reverse=True):
        if older := next(_moves(case, python, chooser, release), None):
            return with_older_release(finding, target, older.route.version)
    pins = [str(pin) for pin in case.pins.on(CPU_PROJECT) if pin.versions]
    if wrapper := leading_wrapper(target):
        evidence = f"no GPU build was found that suits {wrapper.title}, this GPU and this Python"
        return finding.with_evidence(evidence, *pins).advising(wrapper.otherwise)
    evidence = "no GPU build of ONNX Runtime fits this GPU, this Python and the app's other packages"
    remedy = "The app's author would have to allow a newer Python, or other releases of ONNX Runtime and PyTorch."
    return finding.with_evidence(evidence, *pins).advising(remedy)
