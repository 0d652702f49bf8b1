"""Proving an installed pack again, and switching between installed packs. None of it needs the network."""

from __future__ import annotations

from collections.abc import Callable

from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, Finding, Report, error
from ortdoctor.machine.pythons import describe_abi
from ortdoctor.packs.store import Install
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.setup import conclude

Prover = Callable[[Context, Install], ProofRecord]


def validate(options: Options, progress: Progress | None = None) -> Report:
    """The retry button. Proves `options.pack`, or the pack that was chosen, and activates it if it passes."""
    return _switch("validate", Context(options, progress), _named_or_chosen, _prove_with_stand_in)


def use(options: Options, progress: Progress | None = None) -> Report:
    """As `validate`, but a proof that still holds is not repeated."""
    return _switch("packs use", Context(options, progress), _named_or_chosen, proving.ensure_proof)


def rollback(options: Options, progress: Progress | None = None) -> Report:
    """Go back to the pack that was active before this one. Repeated, it goes further back."""
    return _switch("packs rollback", Context(options, progress), _previous, proving.ensure_proof, remember=False)


def not_set_up(context: Context, pack_id: str | None = None) -> FindingError:
    python = describe_abi(context.python.abi)
    summary = f"The {pack_id} pack is not installed for {python}." if pack_id else f"Nothing is set up for {python}."
    arguments = (f" --pack {pack_id}" if pack_id else "") + (" --python PYTHON" if context.options.python else "")
    return FindingError(error(Cause.NOT_SET_UP, summary, remedy=f"Run: ortdoctor setup{arguments}"))


def _named_or_chosen(context: Context) -> Install:
    named, mine = context.options.pack, context.mine
    if named is None:
        context.store.read_state()  # Damage is the reason, if that is why nothing is known.
    pack_id = named or mine.chosen or mine.active
    if installs := context.installs_of(pack_id) if pack_id else []:
        return installs[0]
    if named:
        context.catalogue.get(named)
    raise not_set_up(context, pack_id)


def _previous(context: Context) -> Install:
    for proven in reversed(context.mine.previous):
        if install := context.store.read_install(proven.folder):
            return install
    summary = "There is no earlier pack to go back to."
    raise FindingError(error(Cause.NOT_SET_UP, summary, remedy="`ortdoctor packs list` shows what is installed."))


def _prove_with_stand_in(context: Context, install: Install) -> ProofRecord:
    """If the pack fails, programs go on with another, whose proof may be out of date or keep a model off the GPU."""
    record, current = proving.prove_install(context, install), context.mine.current
    if not record.passed and current and (stand_in := context.store.read_install(current.folder)):
        retry = proving.kept_off_the_gpu(context, current.folder)
        (proving.prove_install if retry else proving.ensure_proof)(context, stand_in)
    return record


def _switch(
    title: str, context: Context, find: Callable[[Context], Install], prover: Prover, remember: bool = True
) -> Report:
    try:
        find(context)  # Say that nothing is set up before a store is made for the lock or the log.
    except FindingError as failure:
        return conclude(context, [failure.finding])
    with recording(title):
        try:
            with context.changing():
                findings = prove_and_activate(context, find(context), prover, remember)
        except FindingError as failure:
            findings = [failure.finding]
        return conclude(context, findings)


def prove_and_activate(context: Context, install: Install, prover: Prover, remember: bool = True) -> list[Finding]:
    """Needs the store's lock. If the pack fails and leaves nothing active, the CPU pack takes its place."""
    mine, record = context.mine, prover(context, install)
    if record.passed:
        if context.options.gpu:
            mine.gpu = context.gpu
        if mine.chosen != install.id:
            mine.chosen, mine.named = install.id, True
        mine.activate(proving.proven_of(context, record), remember=remember)
    for cpu in context.installs_of(CPU_PACK)[:1] if install.id != CPU_PACK else []:
        if (spare := proving.ensure_proof(context, cpu)).passed:
            mine.proven[CPU_PACK] = proving.proven_of(context, spare)
            mine.active = mine.active or CPU_PACK
    context.save()
    return list(record.findings)
