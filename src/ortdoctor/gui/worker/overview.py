"""Where things stand: the verdict, the chain, the packs and the past proofs."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ortdoctor import words
from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import PackSpec
from ortdoctor.findings import Cause, Severity
from ortdoctor.gui.values import ChainLink, Fact, LibraryRow, Overview, PackRow, ProofRow, Tone, Verdict
from ortdoctor.gui.worker import chain
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.outcomes import the_gpu
from ortdoctor.packs.store import Install
from ortdoctor.present.checks import machine_details
from ortdoctor.proof.history import ProofRecord
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.packs import list_packs
from ortdoctor.workflows.plan import Planner
from ortdoctor.workflows.status import Status, status

_OF_THE_MACHINE = (
    Cause.DRIVER_MISSING,
    Cause.DRIVER_TOO_OLD,
    Cause.DRIVER_MISMATCH,
    Cause.GPU_UNSUPPORTED,
    Cause.SOFTWARE_ADAPTER,
)


def overview(line: Line) -> Overview:
    try:
        now = status(progress=line)
    except FindingError as failure:
        verdict = Verdict(Tone.BAD, "ortdoctor's own files cannot be used", "Nothing is known to work.")
        return Overview(verdict, (failure.finding,), wants_setup=True)
    context = Context(Options(), line)
    context.survey = now.survey
    rows = list_packs().details["packs"]
    titles = {row["id"]: row["title"] for row in rows}
    unused = _unused_gpu_pack(now, context)
    previous = next((one.pack for one in reversed(context.mine.previous)), None)
    caption, links = _chain(now, context)
    verdict = _verdict(now, unused)
    return Overview(
        verdict,
        now.findings,
        links,
        caption,
        tuple(_packs(rows, now, context)),
        tuple(_proof_row(record, titles) for record in now.history),
        active=now.active.recipe.spec.title if now.active else None,
        previous=titles.get(previous, previous) if previous else None,
        can_validate=bool(now.active or now.failure),
        wants_setup=bool(unused) or now.active is None or verdict.state is Tone.BAD,
        stale=now.retry_due,
    )


def write_report(line: Line) -> str:
    from ortdoctor.workflows.report import report  # The window's first look has no time for the static check.

    return str(report(progress=line).details["markdown"])


def _unused_gpu_pack(now: Status, context: Context) -> PackSpec | None:
    """What set-up would try though the CPU is in use, as after a change of driver."""
    if now.active is None or now.active.recipe.spec.gpu != "none":
        return None
    try:
        pack = Planner(context).plan().pack
    except FindingError:
        return None
    return None if pack.gpu == "none" or (now.failure and now.failure.pack == pack.id) else pack


def when(moment: float) -> str:
    then = time.localtime(moment)
    day = "today" if then[:3] == time.localtime()[:3] else time.strftime("%Y-%m-%d", then)
    return f"{day} at {time.strftime('%H:%M', then)}"


def _verdict(now: Status, unused: PackSpec | None) -> Verdict:
    if faults := [finding for finding in now.findings if finding.severity is Severity.ERROR]:
        return Verdict(Tone.BAD, "The runtime is broken", faults[0].summary)
    if now.active is None:
        return Verdict(Tone.NOTE, "Nothing is set up yet", "Set-up finds the best runtime for this computer.")
    spec = now.active.recipe.spec
    if now.on_gpu:
        assert now.proof
        return Verdict(Tone.GOOD, "Models run on your GPU", f"Proven on {the_gpu(now)}, {when(now.proof.time)}.")
    if not (now.proof and now.proof.passed) or (now.stale and spec.gpu != "none"):
        return Verdict(Tone.WARNING, "Not proven yet", "Something has changed since the last test.")
    title = "Models run on the CPU"
    if unused and not now.failure:
        return Verdict(Tone.NOTE, title, f"The CPU pack is the one chosen, but the {unused.title} pack fits your GPU.")
    if reasons := now.failure.findings if now.failure else now.findings:
        state = Tone.NOTE if reasons[0].severity is Severity.INFO else Tone.WARNING
        other = f" The {unused.title} pack may work instead." if unused else ""
        return Verdict(state, title, reasons[0].summary + other)
    return Verdict(Tone.NOTE, title, "The CPU pack is the one chosen." if now.survey.real_gpus else "No GPU was found.")


def _chain(now: Status, context: Context) -> tuple[str, tuple[ChainLink, ...]]:
    """That of the pack that failed, if the GPU is out of use because of it; else the active pack's."""
    failed = context.store.read_install(now.failure.folder) if now.failure and not now.on_gpu else None
    install, record = (failed, now.failure) if failed else (now.active, now.proof)
    known = chain.Known(machine_details(now.survey))
    if install is None:
        return "", chain.chain(known)
    spec = install.recipe.spec
    faults = [finding for finding in now.findings if finding.severity is Severity.ERROR]
    damaged = bool(faults) and not failed
    if failed and record:
        faults = list(record.findings[:1])
    elif spec.gpu == "none" or (record and record.software):
        faults += [one for one in now.findings if one.severity is Severity.WARNING and one.cause in _OF_THE_MACHINE][:1]
    holds = record is not None and not damaged and (failed or context.current_proof(install.recipe))
    known = known._replace(
        provider=spec.provider,
        gpu=record.gpus[0].name if failed and record and record.gpus else now.gpu,
        cuda=_pinned_version(install, r"cuda_runtime\w*-(\d+\.\d+)") or (str(spec.cuda) if spec.cuda else None),
        cudnn=_pinned_version(install, r"cudnn.*?-(\d+\.\d+)") or _cudnn_major(install),
        ort_version=(record and record.ort_version) or spec.ort_version,
        libraries=_libraries(install, record if holds else None, context),
        faults=faults,
    )
    if record and holds:
        known = known._replace(stage=record.stage, passed=record.passed, deviation=record.deviation)
    return f"The {spec.title} pack, {'which failed' if failed else 'in use'}", chain.chain(known)


def _pinned_version(install: Install, pattern: str) -> str | None:
    return next((found[1] for one in install.recipe.archives if (found := re.search(pattern, one.filename))), None)


def _cudnn_major(install: Install) -> str | None:
    names = filter(None, (parse_library_name(path.name) for path in install.libraries))
    return next((str(major) for family, major in names if family == "cudnn"), None)


def _libraries(install: Install, record: ProofRecord | None, context: Context) -> dict[str, list[LibraryRow]]:
    """What the proof's process really had loaded, and under each the other copies on this computer."""
    loaded = {_same(path): path for path in record.libraries} if record else {}
    paths = {_same(str(path)): str(path) for path in install.libraries}
    found = defaultdict(list)
    for key, path in (loaded | paths).items():
        name, folder = os.path.basename(path), os.path.dirname(path)
        others = [one.path for one in context.library_folders if name in one.names and _same(one.path / name) != key]
        copies = tuple(LibraryRow.copy(str(other)) for other in others)
        if not os.path.exists(path):
            state, result = Tone.BAD, "Missing"
        else:
            state, result = (Tone.GOOD, "Loaded") if key in loaded else (Tone.WAITING, "Present")
        found[chain.link_of_library(path)].append(LibraryRow(name, state, result, folder, copies, loaded=key in loaded))
    return found


def _same(path: str | os.PathLike[str]) -> str:
    return os.path.normcase(os.path.realpath(path))


def _packs(rows: list[Mapping[str, Any]], now: Status, context: Context) -> Iterator[PackRow]:
    found = []
    for row in rows:
        if not (row["installed"] or row["download_bytes"]):
            continue  # It is for another system or Python.
        obstacle = context.fit(context.catalogue.get(row["id"])).obstacle if row["id"] in context.catalogue else None
        installed, proof = bool(context.installs_of(row["id"])), row["last_proof"]
        active = bool(now.active and now.active.id == row["id"])
        size = (
            f"{words.size(row['disk_bytes'])} on disk"
            if row["installed"]
            else f"{words.size(row['download_bytes'])} download"
        )
        figures = [f"ONNX Runtime {row['ort_version']}", size]
        if row["installed"] and proof:
            figures.append(f"{'passed' if proof['passed'] else 'failed'} its test {when(proof['time'])}")
        if active:
            state, word = Tone.GOOD, "In use"
        elif installed:
            state, word = (Tone.BAD, "Failed") if proof and not proof["passed"] else (Tone.IDLE, "Installed")
        elif row["installed"]:
            state, word = Tone.IDLE, "For another Python"
        else:
            state, word = Tone.WAITING, "Not for this computer" if obstacle else "Available"
        summary = obstacle.summary if obstacle and not row["installed"] else row["summary"]
        found.append(
            PackRow(
                row["id"],
                row["title"],
                summary,
                state,
                word,
                "  ·  ".join(figures),
                on_disk=row["installed"],
                usable=installed,
                active=active,
                fits=not obstacle,
            )
        )
    yield from sorted(found, key=lambda pack: (not pack.active, not pack.on_disk, not pack.fits))


def _proof_row(record: ProofRecord, titles: Mapping[str, str]) -> ProofRow:
    on_cpu = record.provider == CPU_PROVIDER or record.software
    device = "CPU" if on_cpu else words.listing(gpu.name for gpu in record.gpus) or "GPU"
    facts = {
        "ONNX Runtime": record.ort_version and f"{record.ort_version}, with {record.provider}",
        "NVIDIA driver": record.driver,
        "Largest error": record.deviation is not None and f"{record.deviation:.1e} of the largest value",
        "Took": record.seconds and f"{record.seconds:.1f} s",
    }
    result = "Passed" if record.passed else f"Failed while {record.stage.activity}"
    shown = tuple(Fact(label, value) for label, value in facts.items() if isinstance(value, str))
    title = titles.get(record.pack, record.pack)
    return ProofRow(when(record.time).capitalize(), title, record.passed, result, device, shown, record.findings)
