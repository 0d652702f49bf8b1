"""Plays through the start of a target: its program, PyTorch, what it preloads, ONNX Runtime, then each provider."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.binaries.library import Library
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target, TargetKind
from ortdoctor.inspection.builds import preloaded_names
from ortdoctor.inspection.preloads import precedes_torch
from ortdoctor.platforms import System
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.glibc import GlibcProcess
from ortdoctor.platforms.loader.process import Process
from ortdoctor.platforms.loader.windows import WindowsFolders, WindowsProcess
from ortdoctor.providers.nvidia import cudnn
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.nvidia.pytorch import import_torch


class Startup(NamedTuple):
    """`target` holds what is known before any library is looked for."""

    disk: Disk
    target: Target
    environment: Mapping[str, str]
    home: Path  # The program's folder.
    ort_name: str | None  # The name by which the program asks for ORT, if it does not give a path.
    preloads: Sequence[Path]
    spare: Sequence[Path]

    def play(self, *, with_torch: bool) -> Process:
        target, build = self.target, self.target.build
        process = self._new_process()
        if target.program and target.program.machine == process.machine:
            self._start_program(process, target.program)
        if with_torch and target.torch:
            for path in self.preloads if target.python and precedes_torch(self.disk, target.python) else ():
                process.open(path, LoadPurpose.PRELOAD)
            import_torch(process, target.torch, target.distributions)
        for path in self.preloads:
            process.open(path, LoadPurpose.PRELOAD)
        if self.ort_name:
            process.open_name(self.ort_name, LoadPurpose.RUNTIME, target.program)
        elif build and build.core:
            if directml := self.disk.find(build.folder, "DirectML.dll"):  # ORT opens its own copy ahead of the import.
                process.open(directml, LoadPurpose.RUNTIME)
            process.open(build.core, LoadPurpose.RUNTIME)
        if build:
            self._load_providers(process, build)
        return process

    def _new_process(self) -> Process:
        target, build, environment = self.target, self.target.build, self.environment
        # A program of another width than its ORT has a finding of its own, and should not hide the rest.
        candidates = map(self.disk.sound_library, (build.cuda_provider, build.core) if build else ())
        sample = next(filter(None, candidates), None)
        machine = sample.machine if sample else "x86-64"
        if not sample and target.program and not target.program.any_cpu:
            machine = target.program.machine
        bundle = build.folder.parent.parent if build and target.kind is TargetKind.FROZEN else None
        if target.system is System.LINUX:
            settings = {} if target.foreign else dict(environment)
            if bundle and target.program:  # PyInstaller's launcher does this before it starts Python.
                settings["LD_LIBRARY_PATH"] = ":".join(filter(None, (str(bundle), settings.get("LD_LIBRARY_PATH"))))
            root = None if target.foreign else Path("/")
            return GlibcProcess(self.disk, machine, target.program, settings, root, self.spare)
        entries = (
            () if target.foreign else (entry.strip().strip('"') for entry in environment.get("PATH", "").split(";"))
        )
        conda = [target.python.prefix / "Library/bin"] if target.python and target.kind is TargetKind.CONDA else []
        folders = WindowsFolders(
            program=self.home,
            windows=_windows_folder(target, environment),
            current=None if target.python else self.home,
            path=(*map(str, conda), *filter(None, entries)),  # A conda environment is used activated.
            dll_directory=bundle,
            added=tuple(conda),
            packaged=bool(target.python and target.python.packaged),
        )
        unsearched = map(Path, folders.path if folders.packaged else ())
        return WindowsProcess(self.disk, machine, folders, (*self.spare, *unsearched))

    def _start_program(self, process: Process, program: Library) -> None:
        if self.target.system is System.LINUX and not self.target.foreign:
            for entry in filter(None, re.split("[ :]", self.environment.get("LD_PRELOAD", ""))):
                if "/" in entry:
                    process.open(Path(os.path.abspath(entry)), LoadPurpose.PROGRAM, optional=True)
                else:
                    process.open_name(entry, LoadPurpose.PROGRAM, None, optional=True)
        process.open(program.path, LoadPurpose.PROGRAM)

    def _load_providers(self, process: Process, build: OrtBuild) -> None:
        windows = self.target.system is System.WINDOWS
        shared = "onnxruntime_providers_shared.dll" if windows else "libonnxruntime_providers_shared.so"
        preloaded = preloaded_names(self.disk, build.folder)
        for part, path in ((LoadPurpose.CUDA, build.cuda_provider), (LoadPurpose.TENSORRT, build.tensorrt_provider)):
            if path is None:
                continue
            for name in preloaded:
                if ("nvinfer" in name) == (part is LoadPurpose.TENSORRT):
                    process.open_name(name, part, None)
            process.open(self.disk.find(build.folder, shared) or build.folder / shared, part)
            provider = process.open(path, part).library
            if part is LoadPurpose.CUDA:
                self._load_by_name(process, build, provider)

    def _load_by_name(self, process: Process, build: OrtBuild, provider: Library | None) -> None:
        for name in build.needs:  # Those that it imports have been answered, and are not asked for again.
            load, parsed = process.open_name(name, LoadPurpose.CUDA, provider), parse_library_name(name)
            if load.library and parsed and cudnn.is_front(name):
                cudnn.load_parts(process, load.library, parsed[1], LoadPurpose.CUDA)
        for name in build.optional:
            process.open_name(name, LoadPurpose.CUDA, provider, optional=True)


def _windows_folder(target: Target, environment: Mapping[str, str]) -> Path | None:
    if not target.foreign:
        return Path(environment.get("SYSTEMROOT") or "C:\\Windows")
    # From Linux it is still in sight if the whole drive is, as under /mnt/c in WSL.
    drives = (parent / name for parent in target.path.parents for name in ("Windows", "windows"))
    return next(
        (folder for folder in drives if any(map(os.path.isdir, (folder / "System32", folder / "system32")))), None
    )
