"""What every workflow on packs starts from: the request, the machine, the Python to serve, and the store."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ortdoctor import words
from ortdoctor.children import child_environment
from ortdoctor.diagnosis.fit import Fit, fit
from ortdoctor.errors import InputError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import PackSpec
from ortdoctor.facts.recipe import Recipe
from ortdoctor.machine.pythons import Python, ask_python
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.packs.bytecode import bytecode_faults
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.packs.state import PythonState
from ortdoctor.packs.store import Install, Store
from ortdoctor.packs.tree import Fault
from ortdoctor.progress import Progress
from ortdoctor.proof.history import History, ProofRecord
from ortdoctor.proof.prover import DEFAULT_TIMEOUT
from ortdoctor.providers.nvidia.cudnn_gaps import foreign_parts
from ortdoctor.providers.nvidia.toolkits import LibraryFolder, find_library_folders
from ortdoctor.trace import log


@dataclass(frozen=True)
class Options:
    """The command line's options of the same names. Each workflow reads those that apply to it."""

    pack: str | None = None
    python: Path | str | None = None
    gpu: str | None = None
    isolated: bool = False
    require_gpu: bool = False
    model: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    index_url: str | None = None
    catalogues: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        if not (math.isfinite(self.timeout) and self.timeout > 0):
            raise InputError(f"The timeout must be a positive number of seconds, not {self.timeout}.")
        if self.model is not None and not os.path.isfile(self.model):
            raise InputError(f"There is no model file at {self.model}.")


class Context:
    """Each fact is found when it is first needed, and once."""

    def __init__(self, options: Options, progress: Progress | None = None) -> None:
        self.options, self.progress = options, progress or Progress()
        self.store = Store()
        self._read_store()

    def _read_store(self) -> None:
        self.state = self.store.read_state(forgiving=True)
        self.history = History(self.store.home)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the store's lock, with a fresh view of what another process may have changed meanwhile."""
        with self.store.locked(self.progress):
            self._read_store()
            yield

    def save(self) -> None:
        self.store.write_state(self.state)
        log.debug("saved the state: %s", self.state)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.options.catalogues)

    @cached_property
    def python(self) -> Python:
        python = ask_python(self.options.python)
        log.debug("serving %s", python)
        return python

    @cached_property
    def survey(self) -> Survey:
        self.progress.step("survey", "Looking at this computer")
        survey = survey_machine(self.progress)
        log.debug("surveyed %s", survey)
        return survey

    @cached_property
    def library_folders(self) -> tuple[LibraryFolder, ...]:
        system = self.survey.system
        found = find_library_folders(system, child_environment(), self.store.home) if system else ()
        for folder in found:
            log.debug("%s, found through %s, holds %s", folder.path, folder.found_via, " ".join(sorted(folder.names)))
        return found

    @property
    def mine(self) -> PythonState:
        return self.state.of(self.python.abi)

    @property
    def gpu(self) -> str | None:
        """The key of the GPU that the user picked, now or before, if it is here."""
        gpus, asked = self.survey.real_gpus, self.options.gpu
        if asked is None:
            return next((gpu.key for gpu in gpus if gpu.key == self.mine.gpu), None)
        if asked.isdecimal() and len(asked) < 3:
            matches = list(gpus[int(asked) : int(asked) + 1])
        else:
            matches = [gpu for gpu in gpus if asked == gpu.uuid or asked.lower() in gpu.name.lower()]
        if len(matches) != 1:
            known = words.listing(f"{number} ({gpu.name})" for number, gpu in enumerate(gpus)) or "none"
            raise InputError(f"{asked!r} does not name one GPU. This computer has {known}.")
        return matches[0].key

    def fit(self, pack: PackSpec) -> Fit:
        return fit(pack, self.survey, self.python.abi, self.gpu)

    def machine_for(self, recipe: Recipe) -> Survey | None:
        """The part of the machine on which a proof of this pack depends."""
        return None if recipe.spec.gpu == "none" else self.survey

    def current_proof(self, recipe: Recipe) -> ProofRecord | None:
        record = self.history.current(recipe.name, self.machine_for(recipe))
        install = self.store.read_install(recipe.name) if record and recipe.spec.cuda else None
        return None if record and install and self.foreign_parts(install) != record.foreign_parts else record

    def foreign_parts(self, install: Install) -> tuple[str, ...]:
        return foreign_parts(install.libraries, self.library_folders) if install.libraries else ()

    def faults(self, install: Install, *, deep: bool = False) -> list[Fault]:
        """Damaged files, with those that Python compiled. Unless `deep`, what the last proof read is not read again."""
        found = self.store.faults(install, deep=deep)
        if install.recipe.abi == self.python.abi:
            last = None if deep else self.history.latest(install.folder.name)
            found += bytecode_faults(install.folder, self.python.executable, last.time if last and last.passed else 0)
        return found

    def installs_of(self, pack_id: str) -> list[Install]:
        """For this Python: the proven one first, then the latest to be tried."""
        proven = self.mine.proven.get(pack_id)
        prefix = f"{pack_id}-{self.python.abi}-"
        found = (self.store.read_install(one.name) for one in self.store.folders() if one.name.startswith(prefix))

        def preference(install: Install) -> tuple[bool, float]:
            record = self.history.latest(install.folder.name)
            return proven is not None and proven.folder == install.folder.name, record.time if record else math.inf

        return sorted((one for one in found if one and one.id == pack_id), key=preference, reverse=True)

    def spec(self, pack_id: str) -> PackSpec:
        """An app's own pack is still known by its installed copy when its catalogue is not given."""
        installs = [] if pack_id in self.catalogue else self.installs_of(pack_id)
        return installs[0].recipe.spec if installs else self.catalogue.get(pack_id)
