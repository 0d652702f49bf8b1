"""Why each use of ORT was not on the GPU, as findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.watched import causes
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.next_steps import again, has_gpu_pack, onto_the_gpu, with_move
from ortdoctor.diagnosis.watched.uses import (
    RuntimeUse,
    Whereabouts,
    package_conflict,
    sought_providers,
    target_of,
    wanted_by,
)
from ortdoctor.facts.observation import SeenPython
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.providers import PROVIDERS, provider_named
from ortdoctor.providers.hosts import graphics_advice
from ortdoctor.providers.pages import page_of_device
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.standalone.platforms import linker
from ortdoctor.standalone.providers import is_accelerator

_MOST_EXAMINED = 24
_GPU_SETTING = "Look for a GPU, device or provider setting in the app. If it has none, its author has to add one."
_GPU_BUILD = (
    "Use the app's GPU edition, if it has one. If not, its author has to build it with a GPU build of ONNX Runtime."
)
_KEEP_THE_HOOK = (
    "Its Python did not read our folder on PYTHONPATH. Start it without -I, -E or -S, and have whatever starts it "
    "keep the variables that it was given."
)


def use_findings(inquiry: Inquiry, uses: Sequence[RuntimeUse]) -> Iterator[Finding]:
    for python in inquiry.observation.pythons:
        yield from _out_of_reach(python, uses)
    distinct = {(use.where, use.name, use.provider, use.runtime): use for use in reversed(uses)}
    for use in list(distinct.values())[::-1][:_MOST_EXAMINED]:
        yield from filter(None, [_own_runtime(inquiry, use), _hidden_build(inquiry, use), _reason(inquiry, use)])
    yield from (info(Cause.NOT_CHECKED, sentence) for sentence in inquiry.observation.outside.blind_spots)


def _out_of_reach(python: SeenPython, uses: Sequence[RuntimeUse]) -> Iterator[Finding]:
    """That a pack could not serve a package matters only off the GPU. That a flag could not always does."""
    own = [use for use in uses if use.python is python]
    for remark in python.out_of_reach:
        finding = warning(Cause.GPU_NOT_USED, f"{remark.option} cannot reach {remark.package}.", remedy=remark.reason)
        if remark.set_up:
            better = Action(Command.SETUP, pack=remark.set_up, python=python.executable, purpose="For one that can")
            finding = finding.advising(remark.reason, better)
        no_matter = own and all(use.on_gpu for use in own) and not remark.option.startswith("--")
        yield finding.at_most(Severity.INFO) if no_matter else finding


def _reason(inquiry: Inquiry, use: RuntimeUse) -> Finding | None:
    where, title = use.where, use.provider_title
    if where is Whereabouts.NEVER_ASKED:
        return _never_asked(inquiry, use)
    if where is Whereabouts.CPU_BUILD:
        summary = f"{use.name} uses a build of ONNX Runtime that has no provider for a GPU."
        finding = warning(Cause.GPU_NOT_USED, summary, f"it loaded {use.runtime}")
        return with_move(inquiry, finding, use) or _for_outsider(inquiry, finding.advising(_GPU_BUILD), use)
    if where is Whereabouts.NO_PROVIDER:
        summary = f"{use.name} either never asked for a GPU, or has a build of ONNX Runtime for the CPU alone."
        evidence = "its ONNX Runtime was deleted at its end, as a one-file app's is"
        remedy = "Look for a GPU, device or provider setting in the app, or for a GPU edition of it."
        return warning(Cause.GPU_NOT_USED, summary, evidence, remedy=remedy)
    if where is Whereabouts.CPU_FIRST:
        summary = f"The program lists the CPU ahead of {title}, so the CPU takes every node."
        return warning(Cause.GPU_NOT_USED, summary, _asked(use), remedy=f"Put {use.provider} first in its `providers`.")
    if where is Whereabouts.ON_PROCESSOR:
        summary = f"The program's options for {title} name no GPU, so it computes on the CPU."
        remedy = "Set the provider's option for the device, such as `device_type`, to GPU or NPU."
        return warning(Cause.GPU_NOT_USED, summary, _asked(use), remedy=remedy)
    if where is Whereabouts.ON_SOFTWARE:
        summary = f"{title} ran on a software adapter, which computes on the CPU."
        if advice := graphics_advice(inquiry.survey):
            return warning(Cause.SOFTWARE_ADAPTER, summary, remedy=advice)
        remedy = "Install the graphics driver for this computer's GPU."
        return warning(Cause.SOFTWARE_ADAPTER, summary, remedy=remedy, page=page_of_device(inquiry.survey, None))
    if where is Whereabouts.DENIED:
        asker = f"the session of {use.name}" if use.session else use.name
        return _denied(inquiry, use).with_evidence(f"{asker} asked for {title}, and could not have it")
    if where in (Whereabouts.REFUSED, Whereabouts.FELL_BACK) or (use.session and use.session.fallback):
        return _failed_on_gpu(inquiry, use)
    if where is Whereabouts.NOT_KNOWN and not (use.process and use.process.crash):
        summary = f"Whether {use.name} used a GPU cannot be told from outside."
        return info(Cause.NOT_CHECKED, summary, action=_test_of(inquiry, use, "To test whether it can"))
    return _second_choice(inquiry, use) if where is Whereabouts.ON_GPU else None


def _for_outsider(inquiry: Inquiry, finding: Finding, use: RuntimeUse) -> Finding:
    """A Python that our code did not get into has a cure of its own, in place of the finding's."""
    if not use.is_plain_python:
        return finding
    return finding.advising(_KEEP_THE_HOOK, replace(again(inquiry), command=Command.RUN, prefer_gpu=True))


def _test_of(inquiry: Inquiry, use: RuntimeUse, purpose: str) -> Action:
    target = target_of(inquiry, use)
    return Action(Command.CHECK if target else Command.VALIDATE, target, purpose=purpose)


def _asked(use: RuntimeUse) -> str:
    asked = use.session.asked if use.session else ()
    return f"for {use.name} it asked for {words.listing(asked) or 'no provider'}"


def _never_asked(inquiry: Inquiry, use: RuntimeUse) -> Finding:
    finding = warning(Cause.GPU_NOT_USED, "The program never asked for a GPU.")
    if use.session is None or use.python is None:
        evidence = f"{use.name} loaded {use.runtime}, and never tried to load a provider for a GPU"
        return _for_outsider(inquiry, finding.with_evidence(evidence).advising(_GPU_SETTING), use)
    finding = finding.with_evidence(_asked(use))
    if has_cpu_build(use):
        evidence = "its ONNX Runtime is a CPU build, so if it looked for a GPU first it found none"
        finding = finding.with_evidence(evidence)
    given = inquiry.observation.arrangement
    beyond_the_flag = given.prefer_gpu and has_gpu_pack(inquiry, use.python) and inquiry.is_from_a_pack(use.runtime)
    if use.session.pack and not given.fallback and not use.session.asked:  # A Session takes what its pack has.
        action = Action(Command.SETUP, purpose="To look for a GPU, and learn why if none works")
        return warning(Cause.GPU_NOT_USED, "The pack that the program's Session used is the CPU's.", action=action)
    if beyond_the_flag or (use.session.pack and not given.fallback):
        return finding.advising(_GPU_SETTING)
    return onto_the_gpu(inquiry, finding, use, replace(again(inquiry), prefer_gpu=True))


def has_cpu_build(use: RuntimeUse) -> bool:
    available = use.session.available if use.session else None
    return available is not None and not any(map(is_accelerator, available))


def _hidden_build(inquiry: Inquiry, use: RuntimeUse) -> Finding | None:
    """Many programs ask for a GPU only if ORT offers one. Then the cause is a CPU build that has replaced theirs."""
    if use.where is not Whereabouts.NEVER_ASKED or not use.runtime or use.pack or not has_cpu_build(use):
        return None
    site = Path(use.runtime).parent
    projects = (provider.project for provider in PROVIDERS if provider.project and not provider.on_cpu)
    if not any(any(site.glob(f"{project.replace('-', '_')}-*.dist-info")) for project in projects):
        return None
    return package_conflict(inquiry, use)


def _denied(inquiry: Inquiry, use: RuntimeUse) -> Finding:
    session = use.session
    wanted = {use.provider, *filter(is_accelerator, session.asked if session else ())}
    if session and session.available is not None and wanted.isdisjoint(session.available):
        return package_conflict(inquiry, use) or _not_in_build(inquiry, use)
    if session and session.pack and session.available is None:
        return _not_in_build(inquiry, use)
    sought = sought_providers(use.process) if use.process else []
    if cause := causes.root_cause(inquiry, use, sought, "\n".join(session.errors if session else ())):
        return cause
    action = _test_of(inquiry, use, "To try the provider step by step")
    summary = f"{use.provider_title} could not be used, and the reason is not known."
    return error(Cause.PROVIDER_LOAD_FAILED, summary, *_quoted(use), action=action)


def _not_in_build(inquiry: Inquiry, use: RuntimeUse) -> Finding:
    assert use.session and use.python
    has = [provider_named(name).title for name in use.session.available or () if is_accelerator(name)]
    summary = f"The program's ONNX Runtime has no {use.provider_title} provider: it is a build for "
    summary += f"{words.listing(has) or 'the CPU alone'}."
    finding = error(Cause.PACKAGE_CONFLICT, summary, *([f"it is in {use.runtime}"] if use.runtime else []))
    return onto_the_gpu(inquiry, finding, use, again(inquiry))


def _failed_on_gpu(inquiry: Inquiry, use: RuntimeUse) -> Finding:
    """The program had its answer all the same."""
    assert use.session
    what = "would not take" if use.where is Whereabouts.REFUSED else "failed on"
    happened = f"{use.provider_title} {what} {use.name}"
    if use.session.fallback:
        finding: Finding | None = causes.aimed(use.session.fallback, None, use.session.path)
    else:
        finding = causes.from_messages(inquiry, use, "\n".join(use.session.errors))
    if finding is None:
        cause = Cause.MODEL_UNSUPPORTED if use.where is Whereabouts.REFUSED else Cause.RUN_FAILED
        action = Action(Command.MODEL_RUN, use.session.path, purpose="To try the model alone")
        finding = error(cause, f"{happened}.", *_quoted(use), action=action if use.session.path else None)
    return finding.at_most(Severity.WARNING).with_evidence(f"{happened}, so the CPU did the work")


def _second_choice(inquiry: Inquiry, use: RuntimeUse) -> Finding | None:
    """It is on a GPU, but not through the provider that it put first."""
    wanted = use.session and wanted_by(use.session)
    if not use.session or not wanted or wanted == use.provider or wanted not in (use.session.available or ()):
        return None

    first = provider_named(wanted).title
    cause = causes.from_messages(inquiry, None, "\n".join(use.session.errors))
    summary = f"The program asks for {first} first, which could not be used, so it has {use.provider_title}."
    remedy = f"Nothing needs doing, unless you want {first}. Take it out of `providers` to end its messages."
    return info(Cause.PROVIDER_LOAD_FAILED, summary, *(cause.evidence if cause else _quoted(use)), remedy=remedy)


def _quoted(use: RuntimeUse) -> list[str]:
    return [causes.quoted(text) for text in use.session.errors[:1]] if use.session else []


def _own_runtime(inquiry: Inquiry, use: RuntimeUse) -> Finding | None:
    """Under `run`: the pack, and with it the flags, did not reach this use."""
    given = inquiry.observation.arrangement
    if given.pack is None or (use.session and (use.session.pack or use.runtime is None)):
        return None
    pythons = inquiry.observation.pythons
    if use.process and any(python.out_of_reach for python in pythons if python.pid == use.process.pid):
        return None  # Our code in the program has said it better.
    flags = [flag for flag, on in (("--prefer-gpu", given.prefer_gpu), ("--fallback", given.fallback)) if on]
    unreached = f"{words.listing(flags)} can reach only a Python that reads PYTHONPATH"
    if inquiry.is_from_a_pack(use.runtime):
        if use.session or not flags:
            return None
        return warning(Cause.NOT_CHECKED, f"{unreached}, and so did nothing for {use.name}.")
    summary = f"The {given.pack.id} pack was not used: the program loaded an ONNX Runtime of its own."
    finding = warning(Cause.GPU_NOT_USED, summary, f"it loaded {use.runtime}", *([unreached] if flags else []))
    if use.on_gpu:
        return finding if flags else replace(finding, cause=Cause.HARMLESS).at_most(Severity.INFO)
    if use.python:
        if inquiry.pack_for(use.python, given.pack_id):
            return finding
        action = Action(Command.SETUP, pack=given.pack_id, python=use.python.executable)
        summary = f"No pack is proven for the program's Python ({use.python.key}), so it kept its own ONNX Runtime."
        return warning(Cause.NOT_SET_UP, summary, f"it loaded {use.runtime}", action=action)
    could_replace = not linker.LOOKS_BESIDE_PROGRAM and use.where is Whereabouts.DENIED and not given.native
    if could_replace and given.pack.provider != CPU_PROVIDER and given.pack.provider == use.provider:
        purpose = "To give the pack's libraries to a program that is not Python"
        native = replace(again(inquiry), native=True, purpose=purpose)
        return replace(finding, severity=Severity.ERROR).advising("", native)
    as_it_is = Action(Command.WATCH, program=inquiry.observation.command, purpose="To see what that one needs")
    return _for_outsider(inquiry, finding.advising("", as_it_is), use)
