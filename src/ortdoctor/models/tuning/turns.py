"""Takes each turn in a process of its own, and holds its numbers against the CPU's.

Only one is ever alive. So no idle trial spins or holds memory, a crash takes no other with it, and the luck of one
process, such as where its memory lies, is not mistaken for the speed of its set-up.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.facts.tuning import SetUp, TimedTurn, TrialState
from ortdoctor.findings import Cause, warning
from ortdoctor.models.comparison import compare
from ortdoctor.models.reading import Model
from ortdoctor.models.runner import Feed, ModelRunner, take_arrays
from ortdoctor.progress import Progress
from ortdoctor.standalone.installed import CPU_PROVIDER

_LONGEST_TIMING, _TIMING_SHARE = 0.5, 0.01  # The timed runs of one turn: in seconds, and as a share of the budget.
_LONG_RUN = 0.1  # Of the budget.


@dataclass
class Turns:
    """The first turn that gives results is the reference, so it must be the CPU's with its defaults."""

    model: Model
    feed: Path  # From `saved_feed`.
    cache: Path  # Holds a folder for each pack that keeps a cache.
    budget: float
    python: Path | None
    progress: Progress
    reference: Feed | None = field(default=None, init=False)

    def take(self, set_up: SetUp, limit: float) -> TimedTurn:
        if str(own_cache := self.cache / set_up.pack.id) in set_up.provider_options.values():
            with files.naming_file_errors(self.cache):
                files.make_private_folder(own_cache)
        runner = ModelRunner(set_up.pack, limit, self.python, self.progress, cpu_only=set_up.provider == CPU_PROVIDER)
        request = {
            "model": str(self.model.path),
            "feed": str(self.feed),
            "folder": str(self.feed.parent),
            "provider_options": dict(set_up.provider_options),
            "session_options": dict(set_up.session_options),
            "seconds": min(_LONGEST_TIMING, self.budget * _TIMING_SHARE),
            "long_run": self.budget * _LONG_RUN,
        }
        run = runner.call("tuning_turn", request)
        if timed := run.last("timed"):
            return self._judged(set_up, timed["file"], timed["took_part"], timed["seconds"], timed["first"])
        if run.status is None:
            summary = f"It had not finished after {words.duration(limit)}: it hangs, or needs longer for this model."
            return TimedTurn(TrialState.UNFINISHED, finding=warning(Cause.HANG, summary))
        return TimedTurn(TrialState.FAILED, finding=runner.failure(run))

    def _judged(self, set_up: SetUp, file: str, took_part: bool, seconds: float, first: float) -> TimedTurn:
        outputs = take_arrays(file)
        if not took_part:
            summary = f"{set_up.provider} took none of the model's nodes, so all of it ran on the CPU."
            return TimedTurn(TrialState.LEFT_TO_CPU, finding=warning(Cause.MODEL_UNSUPPORTED, summary))
        if self.reference is None:
            self.reference = outputs
        if not (finding := compare(self.model, outputs, self.reference, set_up.pack.id).finding):
            return TimedTurn(TrialState.RIGHT, seconds, first)
        state = TrialState.UNCHECKED if finding.cause is Cause.NOT_CHECKED else TrialState.WRONG
        return TimedTurn(state, seconds, first, finding)
