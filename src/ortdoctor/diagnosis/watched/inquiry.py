"""Puts what was seen of a program to the rules of `explain` and of `check`.

Those take time to import and to apply, so each is asked only when something has gone wrong.
"""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ortdoctor import folders
from ortdoctor.actions import Command
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.observation import Observation, SeenPython
from ortdoctor.facts.processes import SeenProcess
from ortdoctor.findings import Finding, errors_among
from ortdoctor.observation.relevance import is_extension
from ortdoctor.providers import PROVIDERS
from ortdoctor.standalone.helpers import decode_output
from ortdoctor.standalone.installed import PACK_FILE, InstalledPack, UnreadableStore, find_active

_MAY_BE_TROUBLE = re.compile(rb"(?i)rror|fail|not|unable|missing|exception|\[\0?[ew]\0?:|[^\0- ]\0")


class Checked(NamedTuple):
    faults: tuple[Finding, ...] = ()
    unloadable: frozenset[str] = frozenset()  # The names, in lower case, of the libraries that those are about.
    move: Finding | None = None  # The finding that offers `fix --gpu`.
    moved: bool = False  # A fix has sent to the GPU the sessions that ask for one, and not yet the others.


def load_rules() -> None:
    """Imports ahead of time what even a sound run needs, if it was on the CPU or was seen only from outside."""
    import ortdoctor.inspection.builds
    import ortdoctor.machine.survey  # noqa: F401

    for provider in PROVIDERS:
        _ = provider.builds, provider.packs  # Each imports its rules when it is first asked for them.


class Inquiry:
    def __init__(self, observation: Observation, survey: Survey | None = None) -> None:
        self.observation, self._survey = observation, survey
        self._checked: dict[str, Checked] = {}

    @cached_property
    def survey(self) -> Survey:
        from ortdoctor.machine.survey import survey

        return self._survey or survey()

    @cached_property
    def printed(self) -> list[Finding]:
        """The faults that the program's output shows."""
        outside = self.observation.outside
        worth_reading = outside.status or _MAY_BE_TROUBLE.search(outside.output)
        return self.said(decode_output(outside.output)) if outside.output and worth_reading else []

    def said(self, text: str) -> list[Finding]:
        from ortdoctor.diagnosis.logs import explain_text

        return errors_among(explain_text(text))

    def process_of(self, python: SeenPython) -> SeenProcess | None:
        return next((seen for seen in self.observation.outside.processes if seen.pid == python.pid), None)

    def is_worker(self, process: SeenProcess) -> bool:
        """Whether a recorded Python has started it for a Session, which that Python's record speaks for."""
        pythons = self.observation.pythons
        if not pythons or any(python.pid == process.pid for python in pythons):
            return False
        return any(is_extension(path) and self.is_from_a_pack(path) for path in process.libraries)

    def pack_for(self, python: SeenPython, pack_id: str | None = None) -> InstalledPack | None:
        """The active pack for that Python, or the one named."""
        with suppress(UnreadableStore):
            return find_active(folders.home_name(), python.key, pack_id)
        return None

    def pack_holding(self, path: str | None) -> InstalledPack | None:
        if not path or not self.is_from_a_pack(path):
            return None
        folder = next((folder for folder in Path(path).parents if (folder / PACK_FILE).exists()), None)
        with suppress(UnreadableStore):
            return InstalledPack(str(folder)) if folder else None
        return None

    def is_from_a_pack(self, path: str | None) -> bool:
        return path is not None and folders.is_in_a_pack(Path(path))

    def checked(self, target: str, python: SeenPython | None, process: SeenProcess | None) -> Checked:
        """What `check --static` says of a Python or an ORT library, with the libraries that the process really had."""
        if target not in self._checked:
            self._checked[target] = Checked()
            with suppress(InputError, FindingError):  # It is gone, as a one-file app's files are.
                self._checked[target] = self._check(target, python, process)
        return self._checked[target]

    def _check(self, path: str, python: SeenPython | None, process: SeenProcess | None) -> Checked:
        from ortdoctor.diagnosis.static import static_findings
        from ortdoctor.inspection.gathering import inspect_target

        environment = {**self.observation.environment}
        environment |= {name: value or "" for name, value in (python.search if python else {}).items()}
        loaded = [Path(library) for library in (process.libraries if process else ())]
        rules = [provider.builds for provider in PROVIDERS if not provider.on_cpu]
        preloads = [library for library in loaded if any(rule.is_own_library(library.name) for rule in rules)]
        target = inspect_target(path, environment, preloads)
        unloadable = frozenset(load.name.lower() for load in target.needed_loads if load.failed)
        findings = static_findings(target, self.survey)
        moves = (
            finding for finding in findings if any(action.command is Command.FIX_GPU for action in finding.actions)
        )
        steering = target.python and target.python.steering
        moved = steering is not None and not steering.prefers_gpu
        return Checked(tuple(errors_among(findings)), unloadable, next(moves, None), moved)
