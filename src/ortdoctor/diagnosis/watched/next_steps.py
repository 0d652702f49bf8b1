"""The commands that take a watched program further."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.uses import RuntimeUse, checked, target_of
from ortdoctor.facts.observation import Call, SeenPython
from ortdoctor.findings import Finding
from ortdoctor.platforms import this_platform
from ortdoctor.providers.hosts import with_jetsons_build
from ortdoctor.standalone.installed import ARM64, CPU_PROVIDER, python_key
from ortdoctor.standalone.providers import is_accelerator

_WRONGLY_CALLED = ("TypeError", "AttributeError", "ValueError")  # The CPU would raise these too.


def again(inquiry: Inquiry) -> Action:
    """The command that has just been run."""
    given = inquiry.observation.arrangement
    return Action(
        Command.RUN if given.pack else Command.WATCH,
        pack=given.pack_id,
        program=inquiry.observation.command,
        native=given.native,
        prefer_gpu=given.prefer_gpu,
        fallback=given.fallback,
    )


def has_gpu_pack(inquiry: Inquiry, python: SeenPython) -> bool:
    pack = inquiry.pack_for(python)
    return pack is not None and pack.provider != CPU_PROVIDER


def with_move(inquiry: Inquiry, finding: Finding, use: RuntimeUse, *, prefer_gpu: bool = False) -> Finding | None:
    """The finding with `fix --gpu` for its remedy, if that would help the app's own ONNX Runtime."""
    target = target_of(inquiry, use)
    if target is None or not inquiry.survey.devices:
        return None
    check = checked(inquiry, use)
    if not (check.move or (prefer_gpu and check.moved)):
        return None
    advice = check.move.advice if check.move else ""
    purpose = "" if advice else "To move it to the GPU for good"
    return finding.advising(advice, Action(Command.FIX_GPU, target, prefer_gpu=prefer_gpu, purpose=purpose))


def _on_a_jetson(inquiry: Inquiry, finding: Finding, python: SeenPython) -> Finding | None:
    if this_platform().architecture != ARM64:  # The survey would hold up every program's end.
        return None
    return with_jetsons_build(finding, inquiry.survey, python.executable, python.key.partition("-")[0])


def onto_the_gpu(inquiry: Inquiry, finding: Finding, use: RuntimeUse, run: Action) -> Finding:
    """The finding, with a fix for its remedy if one helps. Otherwise it has `run`, and the set-up which that needs."""
    python = use.python
    assert python is not None
    run = replace(run, command=Command.RUN, pack=None, purpose="To put it on the GPU")
    if moving := with_move(inquiry, finding, use, prefer_gpu=run.prefer_gpu):
        unchanged = [replace(run, purpose="Or, to leave it unchanged")] if has_gpu_pack(inquiry, python) else []
        return moving.advising(moving.advice, *moving.actions, *unchanged)
    if has_gpu_pack(inquiry, python):
        return finding.advising("", run)
    if on_a_jetson := _on_a_jetson(inquiry, finding, python):
        has_gpu_build = use.session and any(map(is_accelerator, use.session.available or ()))
        return finding.advising("Have it put a GPU's provider first in `providers`.") if has_gpu_build else on_a_jetson
    other_python = python.executable if python.key != python_key() else None
    purpose = "To set up a GPU for it"
    if inquiry.pack_for(python):
        purpose = "The active pack is the CPU's. To look for a GPU, and learn why if none works"
    setup = Action(Command.SETUP, python=other_python, purpose=purpose)
    return finding.advising("", setup, replace(run, purpose="Once one is proven"))


def after_failed_call(inquiry: Inquiry, call: Call, python: SeenPython) -> Action | None:
    seen = inquiry.observation
    sessions = (session for session in python.sessions if session.model == call.model)
    if any(session.available is None and not session.pack for session in sessions):
        return None  # Its package runs the model by itself, out of the flags' reach.
    on_gpu = call.provider not in ("", CPU_PROVIDER) and not call.error.startswith(_WRONGLY_CALLED)
    if call.path and seen.captures and not call.creating:
        purpose = "To try the model alone on those inputs"
        return Action(Command.MODEL_RUN, call.path, inputs=str(seen.captures[-1]), purpose=purpose)
    if on_gpu and not seen.arrangement.fallback and has_gpu_pack(inquiry, python):
        purpose = "To have it finish on the CPU when the GPU fails"
        return replace(again(inquiry), command=Command.RUN, fallback=True, purpose=purpose)
    if call.path and call.creating:
        return Action(Command.MODEL_CHECK, call.path, purpose="To look at the model")
    if not call.creating and not seen.arrangement.capture:
        return replace(again(inquiry), capture="failed-inputs", purpose="To keep the inputs of that call")
    return None
