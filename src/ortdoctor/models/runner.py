"""Starts the helpers that load a pack's ORT for a model, and names the cause when one fails."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ortdoctor import files
from ortdoctor.actions import Action, Command
from ortdoctor.children import HelperEvent, HelperRun, run_helper
from ortdoctor.diagnosis.helpers import UNRECOGNISED, judge
from ortdoctor.facts.models import Port
from ortdoctor.facts.proof import Ending, HelperOutcome, ProofStage
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.models.reading import Array
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import outcome_of
from ortdoctor.standalone.installed import CPU_PROVIDER, InstalledPack

Feed = dict[str, Array]
_NO_ARRAY = "No corresponding Numpy type"  # ORT's words, once the model has run.


@dataclass(frozen=True)
class ModelRunner:
    """A pack, and the Python that it was installed for if that is not this one."""

    pack: InstalledPack
    timeout: float
    python: Path | None = None
    progress: Progress = field(default_factory=Progress)
    cpu_only: bool = False  # Every pack has the CPU's provider besides its own.

    @property
    def provider(self) -> str:
        return CPU_PROVIDER if self.cpu_only else self.pack.provider

    def call(
        self, helper: str, request: Mapping[str, Any], on_event: Callable[[HelperEvent], None] | None = None
    ) -> HelperRun:
        request = {"pack": self.pack.to_request(), "provider": self.provider, **request}
        return run_helper(
            helper, request, timeout=self.timeout, python=self.python, progress=self.progress, on_event=on_event
        )

    def failure(self, run: HelperRun) -> Finding | None:
        """Why the helper did not finish, if it did not."""
        outcome = outcome_of(run, self.provider, self.timeout)
        if outcome.stage is ProofStage.PROVIDER:  # A proven pack has its provider, which is asked by making sessions.
            outcome = replace(outcome, stage=ProofStage.SESSION)
        return None if outcome.ending is Ending.ANSWERED else self.cause(outcome)

    def cause(self, outcome: HelperOutcome) -> Finding:
        """The pack has passed a proof, so what no rule explains may well lie with the model."""
        if _NO_ARRAY in (outcome.error or ""):
            summary = "The model ran, but one of its outputs has a type that ONNX Runtime cannot hand to Python."
            remedy = "To have its results checked, export it with that output cast to float32."
            return error(Cause.NOT_CHECKED, summary, outcome.error, remedy=remedy)
        finding = judge(outcome).with_evidence(f"on {outcome.provider} of the {self.pack.id} pack")
        if finding.cause is Cause.HANG:
            return finding.with_page(None).advising(
                "The model may simply be slow. Close other programs, and try again."
            )
        if finding.cause in UNRECOGNISED:
            retest = Action(Command.VALIDATE, purpose="To test the pack")
            return finding.advising("", Action(Command.MODEL_CHECK), retest)
        return finding


def ports_of(arrays: Feed) -> tuple[Port, ...]:
    return tuple(
        Port(name, "string" if array.dtype.kind == "U" else array.dtype.name, array.shape)
        for name, array in arrays.items()
    )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A helper that could not be ended may still hold a file in it, which must not cost the result."""
    scratch = tempfile.TemporaryDirectory(prefix="ortdoctor-", ignore_cleanup_errors=True)
    with scratch as folder, files.naming_file_errors(Path(folder)):
        yield Path(folder)


@contextmanager
def saved_feed(feed: Feed) -> Iterator[Path]:
    """In a scratch folder, which the helpers may write in too."""
    with scratch_folder() as folder:
        yield Path(save_arrays(folder / "in.npz", feed))


def save_arrays(path: Path, arrays: Feed) -> str:
    """Arrays go by position, since a tensor may have any name."""
    np.savez(path, *arrays.values(), names=np.array(list(arrays), str))
    return str(path)


def take_arrays(path: str) -> Feed:
    """Read what the helper saved, and delete it."""
    with np.load(path) as stored:
        arrays = {name: stored[f"arr_{index}"] for index, name in enumerate(stored["names"].tolist())}
    Path(path).unlink()
    return arrays
