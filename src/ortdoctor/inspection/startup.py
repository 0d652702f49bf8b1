"""Plays through the start of a target: its program, first imports and preloads, ONNX Runtime, then its provider."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.target import LoadPurpose, Target, TargetKind
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Process, ProcessStart
from ortdoctor.providers import PROVIDERS, rules_of


class Startup(NamedTuple):
    disk: Disk
    environment: Mapping[str, str]
    home: Path  # The program's folder.
    ort_name: str | None  # The name by which the program asks for ORT, if it does not give a path.
    preloads: Sequence[Path]
    spare: list[Path]
    gpu_code: bool

    def played(self, target: Target) -> Target:
        """The target with its loads, and with what each provider makes of them."""
        launch, has_first_imports = self._launch(target), bool(rules_of(target).imports_first(target))
        process = self._play(target, launch, first_imports=has_first_imports)
        alone = self._play(target, launch, first_imports=False).loads if has_first_imports else []
        target = replace(target, loads=tuple(process.loads))
        for provider in PROVIDERS:
            target = provider.builds.after_play(target, process, alone, gpu_code=self.gpu_code)
        return rules_of(target).with_surroundings(self.disk, target, self.environment)

    def _launch(self, target: Target) -> ProcessStart:
        build, python, spare = target.build, target.python, self.spare
        for provider in PROVIDERS:
            spare = provider.builds.spare_folders(self.disk, target, self.environment, spare)
        # A program of another width than its ORT has a finding of its own, and should not hide the rest.
        natives = map(self.disk.sound_library, (build.provider_library, build.core) if build else ())
        sample = next(filter(None, natives), None)
        return ProcessStart(
            sample.machine if sample else target.platform.architecture,
            target.program,
            self.home,
            None if target.foreign else self.environment,
            spare,
            bundle=build.site if build and target.kind is TargetKind.FROZEN else None,
            is_python=python is not None,
            conda=python.prefix if python and target.kind is TargetKind.CONDA else None,
            packaged=bool(python and python.packaged),
            preloaded_from=[path.parent for path in self.preloads],
        )

    def _play(self, target: Target, launch: ProcessStart, *, first_imports: bool) -> Process:
        build, rules = target.build, rules_of(target)
        process = target.platform.new_process(self.disk, launch)
        process.installed_apart = (*rules.driver_libraries, *rules.system_libraries)
        if target.program and target.program.machine == process.machine:
            process.start(target.program, LoadPurpose.PROGRAM)
        if first_imports:
            for path in self.preloads if target.python and target.python.preloads_come_first else ():
                process.open(path, LoadPurpose.PRELOAD)
            rules.play_imports_first(process, target)
        for path in self.preloads:
            process.open(path, LoadPurpose.PRELOAD)
        if self.ort_name:
            process.open_name(self.ort_name, LoadPurpose.RUNTIME, target.program)
        elif build and build.core:
            for path in filter(None, (rules.opened_before_core(self.disk, build), build.core)):
                process.open(path, LoadPurpose.RUNTIME)
        if build:
            rules.play_provider(process, target, build)
        return process
