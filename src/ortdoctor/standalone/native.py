"""Loads native libraries by full path, and tells which ones this process holds."""

from __future__ import annotations

import ctypes
import os
import sys

_held: list[object] = []


def load_libraries(paths: list[str]) -> None:
    """Load each file in order, so that every later search for its name finds this copy. Raises OSError."""
    if sys.platform == "win32":
        # ORT and cuDNN search PATH, and Python searches add_dll_directory's folders: do both, for this process only.
        folders = list(dict.fromkeys(os.path.dirname(path) for path in paths))
        os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", "")])
        if hasattr(os, "add_dll_directory"):
            _held.extend(os.add_dll_directory(folder) for folder in folders)
    _held.extend(ctypes.CDLL(path) for path in paths)


def loaded_libraries() -> list[str]:
    if sys.platform == "win32":
        kernel32, process = ctypes.WinDLL("kernel32"), ctypes.c_void_p(-1)
        modules, needed = (ctypes.c_void_p * 2048)(), ctypes.c_ulong()
        kernel32.K32EnumProcessModules(process, modules, ctypes.sizeof(modules), ctypes.byref(needed))
        name, paths = ctypes.create_unicode_buffer(32768), []
        for module in modules[: needed.value // ctypes.sizeof(ctypes.c_void_p)]:
            if kernel32.GetModuleFileNameW(ctypes.c_void_p(module), name, len(name)):
                paths.append(name.value)
        return paths
    else:  # noqa: RET505 - mypy follows only this form of platform check
        try:
            with open("/proc/self/maps", "rb") as maps:
                rows = [line.rstrip(b"\n").split(None, 5) for line in maps]
        except OSError:  # A chroot may have no /proc, and only Linux has one at all.
            return []
        mapped = (os.fsdecode(row[5]) for row in rows if len(row) == 6 and b"x" in row[1])
        return [path for path in dict.fromkeys(mapped) if ".so" in os.path.basename(path)]
