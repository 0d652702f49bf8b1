"""What every workflow on packs starts from: the request, the machine, the Python to serve, and the store."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Final

from ortdoctor import words
from ortdoctor.diagnosis.fit import Fit, fit
from ortdoctor.errors import InputError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive, PackSpec
from ortdoctor.facts.proof import DEFAULT_TIMEOUT
from ortdoctor.facts.python import Python
from ortdoctor.facts.recipe import Fault, Install, Recipe
from ortdoctor.files import DamagedFile
from ortdoctor.findings import Finding
from ortdoctor.machine.pythons import ask_python
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.packs.bytecode import bytecode_faults, clear_bytecode
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.packs.location import root_of
from ortdoctor.packs.state import PythonState, StoreState
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress
from ortdoctor.proof.history import History, ProofRecord
from ortdoctor.proof.prover import require_timeout
from ortdoctor.providers import libraries_of
from ortdoctor.providers.pack_rules import PackLibraries
from ortdoctor.trace import log

AUTOMATIC = "auto"  # As `Options.gpu`, it takes back an earlier choice.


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
        require_timeout(self.timeout)
        if self.model is not None and not os.path.isfile(self.model):
            raise InputError(f"There is no model file at {self.model}.")


@dataclass(frozen=True)
class _Surroundings:
    """What no workflow changes. Each fact is found when it is first needed, for all the contexts that share it."""

    options: Options
    progress: Progress
    described: Survey | None = None
    libraries: dict[str, PackLibraries] = field(default_factory=dict, init=False)  # By pack.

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


class Context:
    """A request, and the store as it was when this was made. Only a `LockedContext` changes anything."""

    def __init__(self, options: Options, progress: Progress | None = None, found: _Surroundings | None = None) -> None:
        self.options: Final = options
        self.progress: Final = progress or Progress()
        self.store: Final = Store()
        state, damage = _read_state(self.store)
        self.state: Final = state
        self.damage: Final = damage  # Why `state` is empty, if its file could not be read.
        self.history: Final = History(self.store.home)
        self._found = found or _Surroundings(options, self.progress)
        # By folder and by the time of its last proof, after which both are asked anew.
        self._current_proofs: dict[tuple[str, float], ProofRecord | None] = {}
        self._faults: dict[tuple[str, float], list[Fault]] = {}

    def for_pack(self, pack_id: str) -> Context:
        """The same request with this pack named."""
        return Context(replace(self.options, pack=pack_id), self.progress, self._found)

    def for_machine(self, described: Survey) -> Context:
        return Context(self.options, self.progress, replace(self._found, described=described))

    def reread(self) -> Context:
        """With the store as it is now."""
        return Context(self.options, self.progress, self._found)

    @contextmanager
    def changing(self) -> Iterator[LockedContext]:
        """Hold the store's lock, with a fresh view of what another process may have changed meanwhile."""
        with self.store.locked(self.progress):
            yield LockedContext(self.options, self.progress, self._found)

    @property
    def catalogue(self) -> Catalogue:
        return self._found.catalogue

    @property
    def python(self) -> Python:
        return self._found.python

    @property
    def survey(self) -> Survey:
        return self._found.described or self._found.survey

    @property
    def is_described(self) -> bool:
        """Whether the machine is only described, so that neither the store nor any library is there."""
        return self._found.described is not None

    @property
    def mine(self) -> PythonState:
        return self.state.of(self.python.key)

    @property
    def active(self) -> Install | None:
        return self.store.read_install(self.mine.current.folder) if self.mine.current else None

    @property
    def gpu(self) -> str | None:
        """The key of the device that the user picked, now or before, if it is here."""
        gpus, asked = self.survey.devices, self.options.gpu
        if asked is None:
            return next((gpu.key for gpu in gpus if gpu.key == self.mine.gpu), None)
        if asked.lower() == AUTOMATIC:
            return None
        if asked.isdecimal() and len(asked) < 3:
            matches = list(gpus[int(asked) : int(asked) + 1])
        else:
            matches = [gpu for gpu in gpus if asked.lower() in gpu.name.lower()]
            matches = [gpu for gpu in gpus if asked == gpu.key] or matches
        if len(matches) != 1:
            known = words.listing(f"{number} ({gpu.name})" for number, gpu in enumerate(gpus)) or "none"
            raise InputError(f"{asked!r} does not name one GPU. This computer has {known}.")
        return matches[0].key

    def fit(self, pack: PackSpec) -> Fit:
        return fit(pack, self.survey, self.python.abi, self.gpu)

    def machine_for(self, recipe: Recipe) -> Survey | None:
        """The part of the machine on which a proof of this pack depends."""
        return None if recipe.spec.on_cpu else self.survey

    def libraries(self, recipe: Recipe) -> PackLibraries:
        if recipe.id not in self._found.libraries:
            self._found.libraries[recipe.id] = libraries_of(recipe.spec, self.machine_for(recipe))
        return self._found.libraries[recipe.id]

    def current_proof(self, recipe: Recipe) -> ProofRecord | None:
        """The pack's latest proof, passed or failed, if nothing that it depended on has changed."""
        key = self._since_last_proof(recipe)
        if key not in self._current_proofs:
            record = self.history.current(recipe.name, self.machine_for(recipe))
            install = self.store.read_install(recipe.name) if record else None
            changed = record and install and self.foreign_parts(install) != record.foreign_parts
            self._current_proofs[key] = None if changed else record
        return self._current_proofs[key]

    def foreign_parts(self, install: Install) -> tuple[str, ...]:
        return self.libraries(install.recipe).foreign_parts(install)

    def faults(self, install: Install, *, deep: bool = False) -> list[Fault]:
        """Damaged files, with those that Python compiled. Unless `deep`, what the last proof read is not read again."""
        key = self._since_last_proof(install.recipe)
        if deep or key not in self._faults:
            found = self.store.faults(install, deep=deep)
            if self.serves(install):
                last = self.history.latest(install.folder.name)
                since = last.time if last and last.passed and not deep else 0
                found += bytecode_faults(install.folder, self.python.executable, since)
            self._faults[key] = found
        return self._faults[key]

    def serves(self, install: Install) -> bool:
        """Whether it is for this Python."""
        return install.folder.name.startswith(self.python.folder_prefix(install.id))

    def _since_last_proof(self, recipe: Recipe) -> tuple[str, float]:
        last = self.history.latest(recipe.name)
        return recipe.name, last.time if last else 0

    def installs_of(self, pack_id: str) -> list[Install]:
        """For this Python: the proven one first, then the latest to be tried."""
        proven = self.mine.proven.get(pack_id)
        prefix = self.python.folder_prefix(pack_id)
        names = (folder.name for folder in self.store.folders() if folder.name.startswith(prefix))
        installs = (install for name in names if (install := self.store.read_install(name)) and install.id == pack_id)

        def preference(install: Install) -> tuple[bool, float]:
            record = self.history.latest(install.folder.name)
            return proven is not None and proven.folder == install.folder.name, record.time if record else math.inf

        return sorted(installs, key=preference, reverse=True)

    def install_of(self, pack_id: str | None) -> Install | None:
        """The first of `installs_of`."""
        return next(iter(self.installs_of(pack_id)), None) if pack_id else None

    def spec(self, pack_id: str) -> PackSpec:
        """An app's own pack is still known by its installed copy when its catalogue is not given."""
        install = None if pack_id in self.catalogue else self.install_of(pack_id)
        return install.recipe.spec if install else self.catalogue.get(pack_id)


class LockedContext(Context):
    """Made by `Context.changing`, and good only while that holds the lock. Its `state` is there to be changed."""

    def save(self) -> None:
        self.store.write_state(self.state)
        log.debug("saved the state: %s", self.state)

    def assemble(self, recipe: Recipe, keep: Collection[Archive] = ()) -> Install:
        self._faults.clear()
        self._current_proofs.clear()
        return self.store.assemble(recipe, keep)

    def clear_bytecode(self, install: Install) -> None:
        self._faults.clear()
        clear_bytecode(install.folder)


def _read_state(store: Store) -> tuple[StoreState, Finding | None]:
    root_of(store.home)  # Or packs whose drive is unplugged would count as lost.
    try:
        return store.read_state(), None
    except DamagedFile as failure:
        return StoreState(), failure.finding
