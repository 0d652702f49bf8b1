"""Proving an installed pack again, and switching between installed packs. None of it needs the network."""

from __future__ import annotations

from collections.abc import Callable

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.python import describe_abi
from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Cause, error
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.runtime.lookup import not_set_up
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context, LockedContext, Options
from ortdoctor.workflows.outcome import Attempt, SetupResult, conclude

Prover = Callable[[LockedContext, Install], ProofRecord]


def validate(options: Options, progress: Progress | None = None) -> SetupResult:
    """The retry button. Proves `options.pack`, or the pack that was chosen, and activates it if it passes."""
    return _switch("validate", Context(options, progress), _named_or_chosen, _prove_with_stand_in)


def use(options: Options, progress: Progress | None = None) -> SetupResult:
    """As `validate`, but a proof that still holds is not repeated."""
    return _switch("packs use", Context(options, progress), _named_or_chosen, proving.ensure_proof)


def rollback(options: Options, progress: Progress | None = None) -> SetupResult:
    """Go back to the pack that was active before this one. Repeated, it goes further back."""
    return _switch("packs rollback", Context(options, progress), _previous, proving.ensure_proof, remember=False)


def _named_or_chosen(context: Context) -> Install:
    named = context.options.pack
    if named is None and context.damage:
        raise FindingError(context.damage)  # That is why nothing is known.
    pack_id = named or context.mine.chosen or context.mine.active
    if install := context.install_of(pack_id):
        return install
    if named:
        context.catalogue.get(named)  # Raises for a name that is no pack's.
    python = str(context.options.python) if context.options.python else None
    raise not_set_up(pack_id, describe_abi(context.python.abi), python)


def _previous(context: Context) -> Install:
    for proven in reversed(context.mine.previous):
        if install := context.store.read_install(proven.folder):
            return install
    look = Action(Command.PACKS_LIST, purpose="To see what is installed")
    raise FindingError(error(Cause.NOT_SET_UP, "There is no earlier pack to go back to.", action=look))


def _prove_with_stand_in(context: LockedContext, install: Install) -> ProofRecord:
    """If the pack fails, programs go on with another, whose proof may be out of date or keep a model off the GPU."""
    record = proving.prove_install(context, install)
    if not record.passed and (stand_in := context.active):
        retry = proving.kept_off_the_gpu(context, stand_in.folder.name)
        (proving.prove_install if retry else proving.ensure_proof)(context, stand_in)
    return record


def _switch(
    title: str, context: Context, find: Callable[[Context], Install], prover: Prover, remember: bool = True
) -> SetupResult:
    try:
        find(context)  # Say that nothing is set up before a store is made for the lock or the log.
    except FindingError as failure:
        return conclude(context, Attempt([failure.finding]))
    return change_active(title, context, lambda locked: prove_and_activate(locked, find(locked), prover, remember))


def change_active(title: str, context: Context, change: Callable[[LockedContext], Attempt]) -> SetupResult:
    with recording(title):
        try:
            with context.changing() as locked:
                attempt = change(locked)
        except FindingError as failure:
            attempt = Attempt([failure.finding])
        return conclude(context.reread(), attempt)


def prove_and_activate(context: LockedContext, install: Install, prover: Prover, remember: bool = True) -> Attempt:
    """If the pack fails and leaves nothing active, the CPU pack takes its place."""
    mine, record = context.mine, prover(context, install)
    if record.passed:
        if context.options.gpu:
            mine.gpu = context.gpu
        if mine.chosen != install.id:
            mine.chosen, mine.named = install.id, True
        mine.activate(proving.proven_of(context, record), remember=remember)
    cpu = None if install.id == CPU_PACK else context.install_of(CPU_PACK)
    if cpu and (spare := proving.ensure_proof(context, cpu)).passed:
        mine.proven[CPU_PACK] = proving.proven_of(context, spare)
        mine.active = mine.active or CPU_PACK
    context.save()
    return Attempt(record.findings, None if record.passed else record)
