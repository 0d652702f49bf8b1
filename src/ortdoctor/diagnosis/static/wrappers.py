"""Rules about packages that wrap or bundle ONNX Runtime, and about where they can follow it to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.static.packages import damage, keep_one
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import OrtBuild, Target, Wrapper, WrapperState, required_name
from ortdoctor.findings import Cause, Finding, error, info, warning
from ortdoctor.providers import CPU, provider_named, provider_of, rules_of
from ortdoctor.providers.wording import fix, release_named

if TYPE_CHECKING:
    from ortdoctor.facts.pack import PackSpec


def wrapper_findings(target: Target, survey: Survey) -> Iterator[Finding]:
    for wrapper in target.wrappers:
        yield from _state(target, wrapper)
        if wrapper.bundled and not wrapper.is_served:
            yield _own_runtime(target, wrapper, wrapper.bundled)
        if not (target.python and target.build and target.build.core):
            continue
        if not wrapper.bundled:
            yield from _unsuitable_runtime(target, wrapper, target.build)
        if target.build.provider == CPU.name or not survey.real_gpus:
            continue
        if wrapper.provider == target.build.provider:
            yield must_ask(wrapper)
        elif wrapper.provider == CPU.name:
            yield _left_on_the_cpu(target, survey, wrapper, target.build)


def must_ask(wrapper: Wrapper) -> Finding:
    summary = f"{wrapper.module} uses the GPU only for a model that asks for it."
    return info(Cause.HARMLESS, summary, remedy=wrapper.how_to_ask)


def _state(target: Target, wrapper: Wrapper) -> Iterator[Finding]:
    state, evidence = wrapper.state, list(map(damage, wrapper.owners))
    names = [owner.distribution.name for owner in wrapper.owners]
    if state is WrapperState.OVERLOOKED:
        summary = f"The start-up file of an earlier fix does not load the GPU's libraries for {wrapper.name}."
        yield error(Cause.LIBRARY_MISSING, summary, "it opens ONNX Runtime without importing it", action=fix(target))
    elif state is WrapperState.OUTDATED and not wrapper.bundled:
        served = wrapper.owners[0].distribution.version
        summary = f"The app now has {wrapper.title}, and an earlier fix still gives it {names[0]} {served}."
        yield warning(Cause.PACKAGE_CONFLICT, summary, action=fix(target))
    elif state is WrapperState.SHARED:
        summary = f"{words.listing(names)} share one folder. It works now, but updating or removing either breaks it."
        yield warning(Cause.PACKAGE_CONFLICT, summary, *evidence, action=_reinstall(target, wrapper, names))
    elif state is WrapperState.BROKEN:
        summary = f"{wrapper.title} is listed as installed, but its files have been deleted or overwritten."
        if len(names) > 1:
            summary = f"{words.listing(names)} have overwritten each other's files."
        yield error(Cause.PACKAGE_CONFLICT, summary, *evidence, action=_reinstall(target, wrapper, names))


def _reinstall(target: Target, wrapper: Wrapper, names: list[str]) -> Action:
    if wrapper.is_served:
        return fix(target)
    return keep_one(target, dict.fromkeys(names), "--no-deps", f"{wrapper.name}=={wrapper.version}")


def _own_runtime(target: Target, wrapper: Wrapper, own: OrtBuild) -> Finding:
    holds = f"{wrapper.title} holds its own {release_named(own.version).removeprefix('this ')}"
    purpose = "the CPU alone" if own.provider == CPU.name else provider_named(own.provider).title
    evidence = [str(own.c_library)]
    if wrapper.state is WrapperState.OUTDATED:
        evidence.append("an earlier fix gave it another, which is now too old for it, or gone")
    if wrapper is target.holder:
        return info(Cause.HARMLESS, f"{holds}, for {purpose}. That is the one that is checked.", *evidence)
    return info(Cause.NOT_CHECKED, f"{holds}, for {purpose}. Its files are not examined.", *evidence)


def _unsuitable_runtime(target: Target, wrapper: Wrapper, build: OrtBuild) -> Iterator[Finding]:
    if not wrapper.accepts(build.version):
        summary = f"{wrapper.title} requires ONNX Runtime {wrapper.oldest} or later, and this is {build.version}."
        yield error(Cause.PACKAGE_CONFLICT, summary, action=fix(target))
    wanted = provider_named(wrapper.provider)
    if wrapper.provider in ("", CPU.name):
        return
    if wrapper.provider == build.provider:
        if clash := rules_of(target).clash_with(target, wrapper):
            yield error(Cause.PACKAGE_CONFLICT, clash, "a model that asks for the GPU needs both", action=fix(target))
    elif all(package.name != wanted.project for package in target.installed_ort):  # Or that one's fault is told.
        summary = f"{wrapper.title} is built for {wanted.title}, and this ONNX Runtime is not."
        finding = error(Cause.PACKAGE_CONFLICT, summary, f"it needs {wanted.project}")
        # For the CPU's build, the finding about that offers the move where it can be made.
        yield finding.advising(f"Put {wanted.project} in the place of the installed ONNX Runtime.")


def _left_on_the_cpu(target: Target, survey: Survey, wrapper: Wrapper, build: OrtBuild) -> Finding:
    summary = f"{wrapper.title} stays on the CPU, although this environment's ONNX Runtime is for the GPU."
    evidence = "it uses an ONNX Runtime of its own" if wrapper.bundled else "this is its build for the CPU"
    finding = warning(Cause.GPU_NOT_USED, summary, evidence)
    obstacle = _cannot_follow(target, wrapper, build.provider, None)
    if not obstacle and (wrapper.accepts(build.version) or newer_suits(target, survey, wrapper)):
        return finding.advising("", Action(Command.FIX_GPU, str(target.path), purpose="To give it the GPU"))
    obstacle = obstacle or f"it needs ONNX Runtime {wrapper.oldest} or later, and none so new can use this GPU here"
    return finding.with_evidence(obstacle).advising(wrapper.otherwise)


def newer_suits(target: Target, survey: Survey, wrapper: Wrapper) -> bool:
    """Whether the catalogue has a runtime for the target's provider that suits this computer and the wrapper."""
    from ortdoctor.diagnosis.fit import fit  # Packs take pydantic, which is slow to import.
    from ortdoctor.packs.catalogue import Catalogue

    packs = (pack for pack in Catalogue() if target.build and pack.provider == target.build.provider)
    usable = (
        pack for pack in packs if any(not fit(pack, survey, abi).obstacle for abi in pack.pythons(survey.platform))
    )
    return any(wrapper.accepts(pack.ort_version) for pack in usable)


def _cannot_follow(target: Target, wrapper: Wrapper, provider: str, release: str | None) -> str | None:
    """`release` is that of a runtime which is not here yet."""
    if not wrapper.follows:
        return f"{wrapper.name} holds an ONNX Runtime of its own, which a fix cannot replace."
    if provider not in wrapper.follows:
        titles = words.listing((provider_named(name).title for name in wrapper.follows), "or")
        return f"A fix can give {wrapper.name} only {titles}."
    return provider_named(provider).builds.clash_with(target, wrapper, release)


def leading_wrapper(target: Target) -> Wrapper | None:
    """The one that the environment has its ONNX Runtime for, so that a move without it would gain nothing."""
    opener = next((wrapper for wrapper in target.wrappers if not wrapper.bundled), None)
    if opener is None or target.sole_user:
        return target.sole_user
    others = (found for found in target.distributions if not found.name.startswith("onnxruntime"))
    is_shared = any(required_name(text) == CPU.project and "extra" not in text for it in others for text in it.requires)
    return None if is_shared and opener.provider == CPU.name else opener


def obstacle_to(pack: PackSpec, target: Target) -> Finding | None:
    """Why a runtime like this pack's would be of no use to the app."""
    wrapper = leading_wrapper(target)
    if wrapper is None:
        return None
    reason = _cannot_follow(target, wrapper, pack.provider, pack.ort_version)
    if not (reason or provider_of(pack).fixes.may_offer(pack, wrapper.oldest)):
        reason = f"{wrapper.title} needs ONNX Runtime {wrapper.oldest}, and this GPU can have only {pack.ort_version}."
    return error(Cause.GPU_NOT_USED, reason, remedy=wrapper.otherwise) if reason else None
