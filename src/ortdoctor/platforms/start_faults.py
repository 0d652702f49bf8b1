"""Two faults of a Windows machine that fail every pack, in words that never name them. So they are measured."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.actions import Action, Command
from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.children import run_helper
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.platforms.loader.windows import windows_folder
from ortdoctor.platforms.platform import Platform
from ortdoctor.platforms.windows import MSVC_ABSENT, MSVC_TOO_OLD, Windows, msvc_crashes

_INSTALL = "Install the Microsoft Visual C++ Redistributable for x64, from https://aka.ms/vc14/vc_redist.x64.exe."


def start_fault(platform: Platform, folder: Path, python: Path) -> Finding | None:
    """Why that Python could not load the ONNX Runtime of the pack in `folder`, or died of it."""
    if not isinstance(platform, Windows):
        return None
    with suppress(BadBinary, OSError):
        if finding := _msvc(folder, python):
            return finding
    root = files.long_path(folder)
    inside = (path.relative_to(root) for path in root.rglob("*") if path.suffix in (".dll", ".pyd", ".py"))
    longest = folder / max(inside, key=lambda path: len(str(path)), default="")
    return files.too_long(longest) if len(str(longest)) > files.LONGEST_WINDOWS_PATH else None


def _msvc(folder: Path, python: Path) -> Finding | None:
    modules = files.long_path(folder / "site" / "onnxruntime" / "capi").glob("onnxruntime_pybind11_state*")
    if (module := next(map(read_library, modules), None)) is None:
        return None
    names = [name.lower() for name in module.imports if name.lower().startswith(("msvcp140", "vcruntime140"))]
    if (answer := run_helper("which_msvc", {"names": names}, timeout=30, python=python).last("msvc")) is None:
        return None
    if answer["missing"]:
        evidence = f"ONNX Runtime needs {words.listing(answer['missing'])}, which {python} cannot load"
        return error(Cause.SYSTEM_RUNTIME, MSVC_ABSENT, evidence, remedy=_INSTALL, action=Action(Command.SETUP))
    version = read_library(Path(answer["path"])).file_version if answer["path"] else None
    if not (version and module.linker_version and msvc_crashes(version, module.linker_version)):
        return None
    in_windows = Path(answer["path"]).is_relative_to(windows_folder(os.environ))
    return error(
        Cause.SYSTEM_RUNTIME,
        MSVC_TOO_OLD,
        f"{answer['path']} is version {words.dotted(version[:2])}",
        f"ONNX Runtime was linked with version {words.dotted(module.linker_version)}, and needs a runtime as new",
        remedy=_INSTALL if in_windows else f"Update or delete {answer['path']}. {_INSTALL}",
        action=Action(Command.SETUP),
    )
