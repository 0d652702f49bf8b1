"""Windows' search orders, after Microsoft's "Dynamic-link library search order"."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.binaries.library import Format
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import CURRENT_FOLDER, SYSTEM_FOLDER, How, LoadRequest, Process

MSVC_RUNTIME = re.compile(r"(?:msvcp|vcruntime|concrt|vcomp)140\w*\.dll", re.IGNORECASE)
_PART_OF_WINDOWS = re.compile(
    r"(?:(?:api|ext)-ms-[\w-]+|advapi32|bcrypt|bcryptprimitives|cfgmgr32|combase|comctl32|comdlg32|crypt32|d3d1[12]"
    r"|d3dcompiler_47|dbghelp|dwmapi|dxcore|dxgi|gdi32|imagehlp|imm32|iphlpapi|kernel32|kernelbase|mscoree|msvcrt|ncrypt"
    r"|netapi32|ntdll|ole32|oleaut32|pathcch|pdh|powrprof|propsys|psapi|rpcrt4|sechost|secur32|setupapi|shcore|shell32"
    r"|shlwapi|ucrtbase|user32|userenv|uxtheme|version|winhttp|wininet|winmm|wintrust|ws2_32|wsock32)\.dll",
    re.IGNORECASE,
)
# Installed for the whole computer, or with Python, and so not expected in a folder that came from another one.
_INSTALLED_APART = re.compile(rf"{MSVC_RUNTIME.pattern}|(?:python3\w*|vulkan-1)\.dll", re.IGNORECASE)


def windows_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("SYSTEMROOT") or "C:\\Windows")


class WindowsFolders(NamedTuple):
    """Where a process looks. `windows` is None, and `path` empty, where they cannot be seen from here."""

    program: Path | None
    windows: Path | None = None
    current: Path | None = None
    path: tuple[str, ...] = ()
    dll_directory: Path | None = None  # From SetDllDirectory, as PyInstaller calls it.
    added: tuple[Path, ...] = ()  # From AddDllDirectory, which only Python's own loads search.
    packaged: bool = False  # A process from the Microsoft Store searches nothing after System32.


class WindowsProcess(Process):
    format = Format.PE

    def __init__(self, disk: Disk, machine: str, folders: WindowsFolders, spare: Sequence[Path] = ()) -> None:
        super().__init__(disk, machine, spare)
        self._folders = folders
        windows = folders.windows
        system = windows and ((machine == "x86" and disk.find(windows, "SysWOW64")) or disk.find(windows, "System32"))
        self._program = _places("the program's folder", folders.program)
        self._system = _places(SYSTEM_FOLDER, system)
        self._rest = [
            *_places("the app's library folder", folders.dll_directory),
            *self._system,
            *_places("the Windows folder", windows and disk.find(windows, "System"), windows),
            *_places(CURRENT_FOLDER, None if folders.dll_directory else folders.current),
            *_places("PATH", *dict.fromkeys(folders.path)),
        ]
        if folders.packaged:
            self._rest = self._system
        self._searched: dict[str, None] = {}

    def candidates(self, request: LoadRequest) -> Iterator[tuple[Path, str]]:
        first, rest = self._program, self._rest
        # What is imported is sought as the library at the top of the chain was opened; what is named, afresh.
        opened = request.chain[-1].path if request.how is How.IMPORT else None
        if opened in self.opened_by_path and opened is not None:
            # LOAD_WITH_ALTERED_SEARCH_PATH, as ORT and .NET use: its own folder takes the place of the program's.
            first = _places(f"the folder of {opened.name}", opened.parent)
            if opened.suffix.lower() == ".pyd":  # Since 3.8, Python searches neither PATH nor the current folder.
                added = _places("a folder added by Python", self._folders.dll_directory, *self._folders.added)
                rest = [*self._program, *added, *self._system]
        self._searched.update(dict.fromkeys(folder for folder, _ in first))
        for places in (first, rest):
            yield from ((path, via) for folder, via in places if (path := self.disk.find(folder, request.name)))

    def searched(self, prefixes: tuple[str, ...]) -> Iterable[str]:
        return {**self._searched, **dict.fromkeys(folder for folder, _ in self._rest)}

    def is_system(self, name: str) -> bool:
        return bool(_PART_OF_WINDOWS.fullmatch(name))

    def may_be_unseen(self, request: LoadRequest) -> bool:
        if request.name.lower().startswith("python3"):  # It is in the process before anything is imported.
            return True
        apart = _INSTALLED_APART.fullmatch(request.name) or request.name.lower() in self.installed_apart
        return self._folders.windows is None and bool(apart)


def _places(via: str, *folders: str | Path | None) -> list[tuple[str, str]]:
    return [(os.fspath(folder), via) for folder in folders if folder]
