"""Proving an installed pack again, and switching between installed packs. None of it needs the network."""

from __future__ import annotations

from collections.abc import Callable

from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, Finding, Report, error
from ortdoctor.host.pythons import describe_abi
from ortdoctor.packs.store import Install
from ortdoctor.progress import Progress
from ortdoctor.proof.history import Record
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.setup import conclude
from ortdoctor.workflows.situation import Options, Situation

Prover = Callable[[Situation, Install], Record]


def validate(options: Options, progress: Progress | None = None) -> Report:
    """The retry button. Proves `options.pack`, or the pack that was chosen, and activates it if it passes."""
    return _switch("validate", Situation(options, progress), _named_or_chosen, _prove_with_stand_in)


def use(options: Options, progress: Progress | None = None) -> Report:
    """As `validate`, but a proof that still holds is not repeated."""
    return _switch("packs use", Situation(options, progress), _named_or_chosen, proving.ensure_proof)


def rollback(options: Options, progress: Progress | None = None) -> Report:
    """Go back to the pack that was active before this one. Repeated, it goes further back."""
    return _switch("packs rollback", Situation(options, progress), _previous, proving.ensure_proof, remember=False)


def not_set_up(situation: Situation, pack_id: str | None = None) -> FindingError:
    python = describe_abi(situation.python.abi)
    summary = f"The {pack_id} pack is not installed for {python}." if pack_id else f"Nothing is set up for {python}."
    arguments = (f" --pack {pack_id}" if pack_id else "") + (" --python PYTHON" if situation.options.python else "")
    return FindingError(error(Cause.NOT_SET_UP, summary, remedy=f"Run: ortdoctor setup{arguments}"))


def _named_or_chosen(situation: Situation) -> Install:
    named, mine = situation.options.pack, situation.mine
    if named is None:
        situation.store.read_state()  # Damage is the reason, if that is why nothing is known.
    pack_id = named or mine.chosen or mine.active
    if installs := situation.installs_of(pack_id) if pack_id else []:
        return installs[0]
    if named:
        situation.catalogue.get(named)
    raise not_set_up(situation, pack_id)


def _previous(situation: Situation) -> Install:
    for proven in reversed(situation.mine.previous):
        if install := situation.store.read_install(proven.folder):
            return install
    summary = "There is no earlier pack to go back to."
    raise FindingError(error(Cause.NOT_SET_UP, summary, remedy="`ortdoctor packs list` shows what is installed."))


def _prove_with_stand_in(situation: Situation, install: Install) -> Record:
    """If the pack fails, programs go on with another, whose proof may be out of date or keep a model off the GPU."""
    record, current = proving.prove_install(situation, install), situation.mine.current
    if not record.passed and current and (stand_in := situation.store.read_install(current.folder)):
        retry = proving.kept_off_the_gpu(situation, current.folder)
        (proving.prove_install if retry else proving.ensure_proof)(situation, stand_in)
    return record


def _switch(
    title: str, situation: Situation, find: Callable[[Situation], Install], prover: Prover, remember: bool = True
) -> Report:
    try:
        find(situation)  # Say that nothing is set up before a store is made for the lock or the log.
    except FindingError as failure:
        return conclude(situation, [failure.finding])
    with recording(title):
        try:
            with situation.changing():
                findings = prove_and_activate(situation, find(situation), prover, remember)
        except FindingError as failure:
            findings = [failure.finding]
        return conclude(situation, findings)


def prove_and_activate(situation: Situation, install: Install, prover: Prover, remember: bool = True) -> list[Finding]:
    """Needs the store's lock. If the pack fails and leaves nothing active, the CPU pack takes its place."""
    mine, record = situation.mine, prover(situation, install)
    if record.passed:
        if situation.options.gpu:
            mine.gpu = situation.gpu
        if mine.chosen != install.id:
            mine.chosen, mine.named = install.id, True
        mine.activate(proving.proven_of(situation, record), remember=remember)
    for cpu in situation.installs_of(CPU_PACK)[:1] if install.id != CPU_PACK else []:
        if (spare := proving.ensure_proof(situation, cpu)).passed:
            mine.proven[CPU_PACK] = proving.proven_of(situation, spare)
            mine.active = mine.active or CPU_PACK
    situation.save()
    return list(record.findings)
