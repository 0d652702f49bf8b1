"""Rules for an app that has no Python environment: what a fix can do for it, and else what its author has to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.app_kinds import kind_of
from ortdoctor.binaries.symbols import exports
from ortdoctor.diagnosis.static.moves import idle_gpu, shipped_fits, shipped_packs, with_obstacle
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import OrtBuild, Target, TargetKind
from ortdoctor.findings import Cause, Component, Finding, warning
from ortdoctor.inspection.environments import is_conda
from ortdoctor.platforms import ARM64
from ortdoctor.platforms.platform import is_the_systems
from ortdoctor.providers import CPU, PROVIDERS, Provider, provider_named, provider_of
from ortdoctor.providers.wording import release
from ortdoctor.versions import version_numbers

if TYPE_CHECKING:
    from ortdoctor.facts.pack import PackSpec

_FIRST_WHEEL_WITH_C_LIBRARY = (1, 19)
_APPENDER = "OrtSessionOptionsAppendExecutionProvider_"


def search_findings(target: Target) -> Iterator[Finding]:
    app = target.app
    if app and (unreachable := app.unreachable):
        summary = f"{unreachable.reason}, so it can be neither checked nor mended."
        yield warning(Cause.NOT_CHECKED, summary, f"seen in {unreachable.file}", remedy=unreachable.advice)
    if app and app.unsearched:
        summary = f"The search for ONNX Runtime stopped {app.unsearched}."
        yield warning(Cause.NOT_CHECKED, summary, remedy="If the app has one further down, give that folder.")


def provider_to_restore(target: Target) -> Provider | None:
    """The one that the app was installed with, if its own files are lost or a CPU build has overwritten them."""
    build, packages = target.build, target.ort_packages
    if build is None:
        return None
    projects = {package.distribution.name for package in packages if package.accelerated}
    named = (provider for provider in PROVIDERS if provider.project in projects)
    provider = next(named, provider_named(build.provider))
    intruded = any(package.overwritten for package in packages) and build.package not in (None, provider.project)
    lost = any(load.failed and "onnxruntime_providers" in load.name for load in target.needed_loads)
    is_broken = lost or build.core_lacks_provider or len(packages) > 1 or target.is_gutted or intruded
    return provider if is_broken and not provider.on_cpu else None


def release_of(target: Target) -> str:
    """The only one that the app is known to work with. Empty if that cannot be told, or is a nightly build."""
    versions = [package.distribution.version for package in target.ort_packages]
    version = max(versions, key=version_numbers, default=(target.build and target.build.version) or "")
    return version if re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", version) else ""


def needs_other_core(target: Target, build: OrtBuild) -> bool:
    return build.provider == CPU.name or build.core_lacks_provider or bool(target.ort_packages)


def providers_for(target: Target, survey: Survey, packs: Iterable[PackSpec]) -> list[Provider]:
    """Those whose build of the app's own release can use this computer's GPU, the best first."""
    from ortdoctor.diagnosis.destinations import fits_for_moving  # Packs take pydantic, which is slow to import.

    wanted = provider_to_restore(target)
    fits = [fit for fit in fits_for_moving(packs, target, survey) if not fit.pack.plugin]
    found = []
    for provider in dict.fromkeys(provider_of(fit.pack) for fit in fits):
        own = [fit for fit in fits if fit.pack.provider == provider.name]
        like = provider.fixes.pack_like(release_of(target), [fit.pack for fit in own])
        # A folder for the other system is usually meant for another computer.
        works = any(fit.pack is like and (not fit.obstacle or (wanted and target.foreign)) for fit in own)
        works = works and not provider.fixes.lacks_wheel(release_of(target), target.platform, survey)
        if works and provider.project and wanted in (None, provider):
            found.append(provider)
    return found


def why_it_keeps_its_build(target: Target, build: OrtBuild) -> str | None:
    """What rules out the files of any wheel, whatever the GPU. It follows "because"."""
    if not is_its_own(target, build):
        return f"its ONNX Runtime, in {build.folder}, is not part of the app"
    if not target.platform.has_packs:
        return f"it is for {target.platform.describe()}"
    if not release_of(target) or (target.kind is TargetKind.FROZEN and not build.abi):
        return "its files do not tell which release of ONNX Runtime it needs"
    if not needs_other_core(target, build):
        return None
    if obstacle := kind_of(target).obstacle(target):
        return obstacle
    if target.kind is TargetKind.APP and version_numbers(build.version or "") < _FIRST_WHEEL_WITH_C_LIBRARY:
        return f"the wheels of {release(target)} have no C library"
    offered = {name.removeprefix(_APPENDER) for name in exports(target.library(build.c_library), rf"{_APPENDER}\w+")}
    if target.kind is TargetKind.APP and (others := sorted(offered - {"CPU"})):
        return f"its ONNX Runtime is built with {words.listing(others)}, which it would lose"
    return None


def is_its_own(target: Target, build: OrtBuild) -> bool:
    return target.app is not None and build.folder.is_relative_to(target.app.root)


def as_its_lender(target: Target) -> Target | None:
    """The target to give for an ONNX Runtime that the app only borrows, unless a package manager owns that."""
    build = target.build
    if not (target.app and build and build.core) or is_its_own(target, build):
        return None
    is_packaged = build.folder.name == "capi" or is_conda(build.folder.parent)
    if is_packaged or is_the_systems(build.core):
        return None
    return replace(target, path=build.core, app=target.app._replace(root=build.folder))


def _offered(target: Target, build: OrtBuild, survey: Survey) -> list[Provider]:
    """As far as can be told without asking the index."""
    if why_it_keeps_its_build(target, build):
        return []
    return [provider for provider in providers_for(target, survey, shipped_packs()) if _has_wheel(target, provider)]


def _has_wheel(target: Target, provider: Provider) -> bool:
    version = release_of(target)
    if version not in provider.unpublished:
        return True
    return target.kind is TargetKind.FROZEN and provider.unpublished[version] is not None


def cpu_only_app(target: Target, build: OrtBuild, survey: Survey) -> Finding:
    """For an app with the CPU build, on a computer that has a GPU."""
    finding = idle_gpu(survey)
    mended = as_its_lender(target) or target
    if offered := _offered(mended, build, survey):
        ask = f"with another build, its code still has to {kind_of(target).how_to_ask(offered[0])}"
        action = Action(Command.FIX_GPU, str(mended.path), purpose="To give it the GPU build")
        return finding.with_evidence(ask).advising("", action)
    return with_authors_way(finding, target, survey, why_it_keeps_its_build(mended, build))


def with_authors_way(finding: Finding, target: Target, survey: Survey, reason: str | None) -> Finding:
    """With why no fix can give it the GPU, and what would."""
    fits = shipped_fits(target, survey)
    relevant = [fit for fit in fits if not fit.obstacle or provider_of(fit.pack).packs.has_hardware(fit.pack, survey)]
    best = min(relevant, key=lambda fit: (bool(fit.pack.plugin), bool(fit.obstacle)), default=None)
    if best is None or (best.obstacle and not best.pack.plugin):  # The computer has to change first.
        return with_obstacle(finding, shipped_packs(), target, survey)
    kind, pack, provider = kind_of(target), best.pack, provider_of(best.pack)
    reason = reason or f"no GPU build of {release(target)} is published that suits this computer"
    way = f"{kind.how_to_ship(provider)}, in a release such as {pack.ort_version}, and {kind.how_to_ask(provider)}"
    if target.platform.architecture == ARM64:  # The kinds' own advice names packages for x86-64.
        supplied = f"use ONNX Runtime {pack.ort_version}, whose GPU build a fix can supply"
        compiled = f"compile ONNX Runtime with {provider.title} for Arm"
        way = f"{compiled if kind.obstacle(target) else supplied}, and {kind.how_to_ask(provider)}"
    if pack.plugin:
        way = f"ship the {provider.title} plugin with ONNX Runtime {pack.ort_version}, and register it"
    return finding.with_evidence(f"a fix cannot change that, because {reason}").advising(f"Its author has to {way}.")


def as_mendable(target: Target, survey: Survey, finding: Finding) -> Finding:
    """Offers a fix only if that will cure the fault, and for the folder where it will."""
    build = target.build
    if not any(action.command is Command.FIX for action in finding.actions):
        return finding
    mended = as_its_lender(target) or target
    if build and is_its_own(mended, build) and _is_cured(mended, build, survey, finding):
        by_hand = "" if target.ort_packages and finding.cause is Cause.PACKAGE_CONFLICT else finding.actions[0].by_hand
        return finding.advising(finding.advice, Action(Command.FIX, str(mended.path), by_hand=by_hand))
    if target.ort_packages and finding.cause is not Cause.LIBRARY_MISSING:  # Installers cannot repair such a folder.
        return finding.advising("Make the folder anew with `pip install --target`, with only one ONNX Runtime.")
    return finding.without(Command.FIX)


def _is_cured(target: Target, build: OrtBuild, survey: Survey, finding: Finding) -> bool:
    if finding.cause in (Cause.PYTHON_ABI, Cause.SYSTEM_RUNTIME):
        return False
    if provider_to_restore(target):
        return bool(_offered(target, build, survey))
    is_anothers = finding.cause is Cause.LIBRARY_MISSING and finding.component == Component.RUNTIME
    return provider_named(build.provider).fixes.depends_on_gpu and not is_anothers
