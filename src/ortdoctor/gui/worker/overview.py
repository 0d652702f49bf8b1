"""Where things stand: the verdict, the chain, the packs and the past proofs."""

from __future__ import annotations

from ortdoctor import words
from ortdoctor.errors import FindingError
from ortdoctor.findings import Severity
from ortdoctor.gui.headlines import in_plain_words
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import ChainLink, Fact, Overview, PackRow, ProofRow, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import when
from ortdoctor.present.chain import chain_of_pack
from ortdoctor.providers import CPU
from ortdoctor.workflows.standing import PackStanding, PastProof, StoreStanding, standing


def overview(line: Line) -> Overview:
    try:
        found = standing(line)
    except FindingError as failure:
        verdict = Verdict(Tone.BAD, say("The files of GPU support cannot be used"), failure.finding.summary)
        return Overview(verdict, (failure.finding,), wants_setup=True)
    now, verdict = found.status, _verdict(found)
    if plan := found.unfinished:
        arrived, whole = words.size(plan.arrived), words.size(plan.download_bytes)
        left = say("A download was not finished: {arrived} of {whole} has arrived.", arrived=arrived, whole=whole)
        verdict = verdict._replace(text=joined(verdict.text, left, say("Set-up carries on from there.")))
    caption, links = _chain(found)
    rows = sorted(map(_pack_row, found.packs), key=lambda row: (not row.active, not row.on_disk, not row.fits))
    return Overview(
        verdict,
        found.findings,
        links,
        caption,
        tuple(rows),
        tuple(map(_proof_row, found.history)),
        previous=found.previous,
        can_validate=bool(now.active or now.failure),
        wants_setup=bool(found.unused or plan) or now.active is None or verdict.state is Tone.BAD,
        stale=now.retry_due,
        unfinished=plan.pack.id if plan else None,
    )


def write_report(line: Line, target: str | None = None) -> str:
    # The window's first look has no time for the static check.
    from ortdoctor.present.bug_report import markdown
    from ortdoctor.workflows.report import report

    return markdown(report(target, progress=line))


def _verdict(found: StoreStanding) -> Verdict:
    """Of the computer alone."""
    now, proof = found.status, found.status.proof
    if now.errors:
        title = say("GPU support is not working") if now.survey.devices else say("This computer cannot run models yet")
        return Verdict(Tone.BAD, title, in_plain_words(now.errors[0].cause))
    if now.active is None:
        text = say("Set-up finds the GPU support that suits it, and tests it.")
        return Verdict(Tone.NOTE, say("This computer is not set up yet"), text)
    if proof is None or not proof.record.passed or (now.stale and not proof.pack.on_cpu):
        text = say("Something has changed since the last one.")
        return Verdict(Tone.WARNING, say("This computer needs a new test"), text)
    if now.on_gpu:
        device, moment = proof.device or proof.kind.value, when(proof.record.time)
        text = say("Your {device} passed its test {when}.", device=device, when=moment)
        return Verdict(Tone.GOOD, say("This computer's {kind} works", kind=proof.kind.value), text)
    return _only_the_cpu(found)


def _only_the_cpu(found: StoreStanding) -> Verdict:
    now, unused, title = found.status, found.unused, say("This computer is set up for the CPU only")
    if unused and not now.failure:
        device = unused.devices[0].name if unused.devices else "GPU"
        return Verdict(Tone.NOTE, title, say("Set-up can add support for your {device}.", device=device))
    reasons = now.failure.record.findings if now.failure else now.findings
    if reasons and (now.survey.devices or reasons[0].severity is not Severity.INFO):
        state = Tone.NOTE if reasons[0].severity is Severity.INFO else Tone.WARNING
        failed = say("Your {kind} did not pass its test.", kind=now.failure.kind.value) if now.failure else ""
        other = say("Set-up has another kind of GPU support to try.") if unused else ""
        return Verdict(state, title, joined(failed, in_plain_words(reasons[0].cause), other))
    why = say("That is what was chosen.") if now.survey.devices else say("No GPU was found.")
    return Verdict(Tone.NOTE, title, why)


def _chain(found: StoreStanding) -> tuple[str, tuple[ChainLink, ...]]:
    survey, shown = found.status.survey, found.shown
    if shown is None:
        return "", chain_of_pack(survey)
    recipe, libraries = shown.install.recipe, shown.install.libraries
    links = chain_of_pack(
        survey, recipe, libraries, shown.proof, shown.faults, gpu=shown.device, other_copies=shown.other_copies
    )
    return f"The {recipe.spec.title} pack, {'which failed' if shown.failed else 'in use'}", links


def _pack_row(pack: PackStanding) -> PackRow:
    entry, proof, on_disk = pack.entry, pack.entry.last_proof, bool(pack.entry.pythons)
    size = f"{words.size(entry.disk_bytes)} on disk" if on_disk else f"{words.size(entry.download_bytes or 0)} download"
    figures = [f"ONNX Runtime {entry.ort_version}", size]
    if proof:
        figures.append(f"{'passed' if proof.passed else 'failed'} its test {when(proof.time)}")
    if pack.in_use:
        state, word = Tone.GOOD, "In use"
    elif entry.usable:
        state, word = (Tone.BAD, "Failed") if proof and not proof.passed else (Tone.IDLE, "Installed")
    elif on_disk:
        state, word = Tone.IDLE, "For another Python"
    else:
        state, word = Tone.WAITING, "Not for this computer" if pack.obstacle else "Available"
    summary = pack.obstacle.summary if pack.obstacle and not on_disk else entry.spec.summary
    texts = entry.spec.id, entry.spec.title, summary, state, word, "  ·  ".join(figures)
    return PackRow(*texts, on_disk=on_disk, usable=entry.usable, active=pack.in_use, fits=not pack.obstacle)


def _proof_row(past: PastProof) -> ProofRow:
    record = past.record
    on_cpu = record.provider == CPU.name or record.software
    device = "CPU" if on_cpu else words.listing(gpu.name for gpu in record.gpus) or "GPU"
    facts = {
        "ONNX Runtime": record.ort_version and f"{record.ort_version}, with {record.provider}",
        past.driver: record.driver,
        "Largest error": record.deviation is not None and f"{record.deviation:.1e} of the largest value",
        "Took": record.seconds and f"{record.seconds:.1f} s",
    }
    result = "Passed" if record.passed else f"Failed while {record.stage.activity}"
    shown = tuple(Fact(label, value) for label, value in facts.items() if label and isinstance(value, str))
    return ProofRow(words.moment(record.time), past.title, record.passed, result, device, shown, record.findings)
