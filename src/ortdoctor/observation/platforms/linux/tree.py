"""What is known of the program's processes: all of those that live, and of the rest those that matter."""

from __future__ import annotations

import os
import signal
from collections import Counter
from dataclasses import replace

from ortdoctor.facts.processes import Crash, Glance, SeenProcess
from ortdoctor.findings import Component
from ortdoctor.observation import relevance
from ortdoctor.observation.gpu_users import GpuUsers
from ortdoctor.observation.platforms.linux import procfs
from ortdoctor.observation.platforms.linux.loader_log import EVENT, Loads, real_path
from ortdoctor.providers import component_of
from ortdoctor.standalone.platforms import launching

_MOST_KEPT = 100
_ASKED_TO_END = (-signal.SIGTERM, -signal.SIGINT)  # As a script ends what it has started beside the app.
_NO_LOG = "The loader's log of {} could not be read throughout, so what it sought in vain may be missing."
_LEFT_BEHIND = "The command ended while {} went on in the background, where it is no longer watched."


class Followed:
    """One program in one process. An exec begins another."""

    def __init__(self, pid: int, program: str) -> None:
        self.pid, self.program = pid, program
        self.loads = Loads(program, self._locate)
        self.log = 0  # The descriptor of the loader's log, while that tells everything.
        self.heard = self.is_starting = False
        self.may_load = True
        self.is_copy = False  # A fork, which counts only if it does something of its own.
        self.inherited: list[str] = []
        self.is_worker = False  # A fork of one that matters. A Python's record does not say how it ended.
        self.matters = self.has_driver = self.is_ending = self.from_script = False
        self.fault: Crash | None = None
        self.busy_gpus: dict[str, None] = {}
        self._folder = procfs.link(pid, "cwd")

    def _locate(self, place: str, base: int) -> str:
        """The process may have changed its folder since, but what it has mapped is certain."""
        guesses = [os.path.join(folder or "/", place) for folder in (procfs.link(self.pid, "cwd"), self._folder)]
        mapped = [file.path for file in procfs.mapped_files(self.pid) if file.start == base] if base else []
        right = [guess for guess in guesses if os.path.realpath(guess) in mapped]
        right += [path for path in mapped if os.path.basename(place) in os.path.basename(path)]  # Or it was unloaded.
        return next(iter(right or filter(os.path.exists, guesses)), guesses[0])

    def read_maps(self) -> None:
        paths = dict.fromkeys(file.path for file in reversed(procfs.mapped_files(self.pid)) if file.is_code)
        unseen = paths.keys() - self.loads.loaded.values() - {self.program}
        unseen -= set(map(real_path, self.loads.loaded.values())) if unseen else set()
        for path in paths:
            if path in unseen and not path.startswith(("/memfd:", "/dev/")):
                self.loads.note(path, path)

    def seen(self, gpus: tuple[str, ...] | None, running: bool) -> SeenProcess:
        libraries = tuple(dict.fromkeys(self.loads.loaded.values()))
        return SeenProcess(self.pid, self.program, libraries, self.loads.sought(), gpus=gpus, running=running)

    def as_loaded(self, path: str | None) -> str | None:
        """The system names a mapped file without the links by which it was found."""
        return next((own for own in self.loads.loaded.values() if real_path(own) == path), path)


class Tree:
    def __init__(self) -> None:
        self.living: dict[int, Followed] = {}
        self.blind_spots: dict[str, None] = {}
        self._kept: list[SeenProcess] = []
        self._app_status: int | None = None
        self._gpu_users = GpuUsers(procfs.pids_are_the_hosts())

    def forked(self, pid: int, parent_pid: int) -> None:
        parent = self.living.get(parent_pid)
        self.living[pid] = process = Followed(pid, parent.program if parent else "")
        process.is_copy = True
        if parent:
            process.loads.inherit(parent.loads)
            process.log, process.heard, process.has_driver = parent.log, parent.heard, parent.has_driver
            process.may_load, process.is_worker = parent.may_load, parent.matters or parent.is_worker
            process.inherited = list(parent.loads.loaded.values())

    def began(self, pid: int, program: str) -> Followed:
        before = self.living.get(pid)
        self.ended(pid)
        self.living[pid] = process = Followed(pid, program)
        process.from_script = before is not None and relevance.runs_scripts(before.program)
        return process

    def hear(self, lines: str) -> None:
        """Whole lines of the loader's log, which all processes share."""
        speakers = {}
        for event in EVENT.finditer(lines):
            if process := self.living.get(int(event["pid"])):
                process.loads.add(event)
                speakers[process.pid] = process
        for process in speakers.values():
            process.heard = True
            self._take_fresh(process)

    def lines_were_lost(self) -> None:
        for process in self.living.values():
            process.log = 0
            process.loads.forget_unfinished()

    def _take_fresh(self, process: Followed) -> None:
        fresh, process.loads.fresh = process.loads.fresh, []
        for path in filter(relevance.matters, fresh):
            process.matters = True
            process.has_driver |= component_of(os.path.basename(path)) == Component.DRIVER
            self._gpu_users.loaded(process.pid, path)

    def look_at(self, process: Followed) -> None:
        """For what no event announces."""
        if process.is_starting or process.is_ending or not process.may_load:
            return
        if process.log and not procfs.link(process.pid, f"fd/{process.log}") and procfs.link(process.pid, "exe"):
            process.log = 0  # A daemon closes all its descriptors.
        if process.program and not process.log:
            process.read_maps()
            self._take_fresh(process)
        if process.has_driver and not process.busy_gpus:
            process.busy_gpus = dict.fromkeys(procfs.busy_gpus(process.pid))
        while process.inherited:  # A server's workers take the GPU after they are forked.
            if relevance.matters(path := process.inherited.pop()):
                self._gpu_users.loaded(process.pid, path)

    def ending(self, pid: int) -> None:
        """It is being held, with its files and its memory still there."""
        if process := self.living.get(pid):
            if not process.heard:
                process.log = 0
            self.look_at(process)
            process.is_ending = True
            self._judge(process)
            self._gpu_users.last_call(pid)

    def _judge(self, process: Followed) -> None:
        process.loads.settle()
        if not process.matters:
            wanted = [name for miss in process.loads.sought() for name in (miss.name, miss.for_library or "")]
            files = [] if process.is_copy else [process.program, *process.loads.loaded.values()]
            process.matters = any(map(relevance.matters, wanted)) or any(map(relevance.holds_runtime, files))

    def ended(self, pid: int, status: int | None = None) -> None:
        if process := self.living.pop(pid, None):
            self._keep(process, status)
            is_the_app = process.from_script and relevance.may_be_the_app(process.program, process.matters)
            if is_the_app and status is not None and status not in _ASKED_TO_END:
                self._app_status = status

    def _keep(self, process: Followed, status: int | None, running: bool = False) -> None:
        crash = None
        if status and status < 0 and not launching.ended_from_outside(status):
            crash = process.fault if process.fault and process.fault.status == status else Crash(status)
        self._judge(process)
        gpus, gpu_memory = self._gpus_of(process), self._gpu_users.memory_of(process.pid)
        self._gpu_users.forget(process.pid)
        if not (process.matters or crash or gpus):
            if process.is_worker and status:
                self._add(SeenProcess(process.pid, process.program, status=status))
            return
        if process.may_load and not (process.log and process.heard) and len(self.blind_spots) < 5:
            self.blind_spots[_NO_LOG.format(os.path.basename(process.program) or "a process")] = None
        seen = process.seen(gpus, running)
        self._add(replace(seen, crash=crash, status=status, from_script=process.from_script, gpu_memory=gpu_memory))

    def _gpus_of(self, process: Followed) -> tuple[str, ...] | None:
        listed = self._gpu_users.gpus_of(process.pid)
        return (*(listed or ()), *process.busy_gpus) or listed

    def glance(self) -> Glance:
        """Nothing is settled by it: what a process has sought so far, it may yet find."""
        living = [process for process in self.living.values() if procfs.link(process.pid, "exe")]
        seen = [one.seen(self._gpus_of(one), running=True) for one in living if one.matters or one.busy_gpus]
        return Glance((*self._kept, *seen), {process.pid: process.program for process in living}, self._app_status)

    def _add(self, seen: SeenProcess) -> None:
        self._kept.append(seen)
        if len(self._kept) > _MOST_KEPT:
            self._drop_one()

    def _drop_one(self) -> None:
        """One of the commonest kind, and neither the first nor the last of it."""
        kinds = [
            replace(seen, pid=0, libraries=tuple(filter(relevance.matters, seen.libraries))) for seen in self._kept
        ]
        commonest, count = Counter(kinds).most_common(1)[0]
        places = [place for place, kind in enumerate(kinds) if kind == commonest or count == 1]
        del self._kept[places[len(places) // 2]]

    def finish(self) -> tuple[tuple[SeenProcess, ...], tuple[str, ...]]:
        for process in self.living.values():
            self.look_at(process)
            self._gpu_users.last_call(process.pid)
        self._gpu_users.close()
        for process in self.living.values():
            running = not process.is_ending and bool(procfs.text(process.pid, "cmdline"))
            self._keep(process, None, running)
            if running and process.from_script and process.may_load:
                self.blind_spots[_LEFT_BEHIND.format(os.path.basename(process.program))] = None
        return tuple(self._kept), (*self.blind_spots, *self._gpu_users.blind_spots)
