"""How set-up, a retry, a switch or an import ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ortdoctor.diagnosis.fit import FAILS_EVERY_PACK
from ortdoctor.facts.machine import DeviceKind
from ortdoctor.facts.models import ModelRun
from ortdoctor.facts.pack import PackSpec
from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Cause, Finding, Severity, by_importance, error, errors_among
from ortdoctor.proof.history import ProofRecord
from ortdoctor.standalone.installed import CPU_PACK, InstalledPack
from ortdoctor.trace import log
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context


class Attempt(NamedTuple):
    findings: Sequence[Finding]
    failure: ProofRecord | None = None  # The proof of the wanted pack, if the findings tell that it failed.


@dataclass(frozen=True)
class PackProof:
    """A proof, with the pack that it was of."""

    pack: PackSpec
    record: ProofRecord
    device: str | None = None  # The name of the one that the pack uses.
    kind: DeviceKind = DeviceKind.GPU

    @classmethod
    def of(cls, context: Context, install: Install, record: ProofRecord) -> PackProof:
        proven = context.mine.proven.get(install.id)
        name = record.recorded.device_name(proven.gpu) if proven and record.passed else None
        name = name or next((gpu.name for gpu in record.gpus), None)
        kinds = (device.kind for device in context.survey.devices if device.name == name) if name else ()
        return cls(install.recipe.spec, record, name, next(iter(kinds), DeviceKind.GPU))

    @property
    def on_gpu(self) -> bool:
        return self.record.passed and not self.pack.on_cpu and not self.record.software


@dataclass(frozen=True)
class SetupResult:
    findings: tuple[Finding, ...]
    home: Path  # Where the store is.
    active_id: str | None
    active: Install | None
    proof: PackProof | None  # The active pack's, if it passed and still holds.
    failure: PackProof | None  # That of the pack that was wanted, if it failed.
    model: ModelRun | None = None  # How the user's own model ran.
    cpu_fails_alike: bool = False  # The CPU pack's last proof failed for a cause that is among the findings.

    @property
    def ok(self) -> bool:
        return not errors_among(self.findings)

    @property
    def on_gpu(self) -> bool:
        return self.proof is not None and self.proof.on_gpu

    @property
    def blocks_every_pack(self) -> bool:
        """Whether it ended on a fault of the computer, which the CPU pack would meet too."""
        return self.cpu_fails_alike or any(finding.cause in FAILS_EVERY_PACK for finding in self.findings[:1])

    @property
    def failure_first(self) -> tuple[Finding, ...]:
        """The findings, with the failure's causes as its proof found them: another pack's taking over softens those."""
        own = self.failure.record.findings if self.failure else ()
        causes = {finding.cause for finding in own}
        return (*own, *(finding for finding in self.findings if finding.cause not in causes))


def conclude(context: Context, attempt: Attempt) -> SetupResult:
    """Hold the result to --require-gpu, and add the user's own model to a proof that passed."""
    proven, active, options = context.mine.current, context.active, context.options
    record = context.current_proof(active.recipe) if active else None
    proof = PackProof.of(context, active, record) if active and record and record.passed else None
    failed = context.store.read_install(attempt.failure.folder) if attempt.failure else None
    failure = PackProof.of(context, failed, attempt.failure) if failed and attempt.failure else None
    result = SetupResult(
        tuple(attempt.findings), context.store.root, proven.pack if proven else None, active, proof, failure
    )

    findings, model = list(result.findings), None
    if options.require_gpu and result.ok and not result.on_gpu:
        reason = findings[0] if findings else error(Cause.GPU_UNSUPPORTED, "The cpu pack does not use a GPU.")
        findings[:1] = [replace(reason, severity=Severity.ERROR)]
    if proven:
        findings += proving.kept_off_the_gpu(context, proven.folder)
    if options.model and proven and result.ok:
        from ortdoctor.workflows.model_run import run_on_pack  # It imports onnx and NumPy.

        # What goes wrong here is reported, but a fault of one model demotes no pack.
        pack = InstalledPack(str(context.store.packs / proven.folder), proven.gpu, proven.software)
        python = context.python.executable
        model = run_on_pack(options.model, pack, python=python, timeout=options.timeout, progress=context.progress)
        findings += model.findings
    for finding in findings:
        log.debug("reported %s", finding.to_json())
    log.debug("the active pack is %s, proven on %s", proven, proof and proof.record.provider)
    return replace(result, findings=by_importance(findings), model=model, cpu_fails_alike=_cpu_fails(context, result))


def _cpu_fails(context: Context, result: SetupResult) -> bool:
    install = None if result.ok else context.install_of(CPU_PACK)
    record = context.history.latest(install.folder.name) if install else None
    if record is None or record.passed:
        return False
    return not {finding.cause for finding in record.findings[:1]}.isdisjoint(one.cause for one in result.findings)
