"""A cached 64-bit Wine prefix, and programs built for it with mingw-w64."""

import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

CACHE = Path.home() / ".cache" / "ortdoctor-tests"
PREFIX = CACHE / "wine-prefix"
# No Mono or Gecko installer, and no crash dialog, which would wait for ever.
_OVERRIDES = "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=;ucrtbase,mscms=n,b"


def wine_environment(**variables):
    return {**os.environ, "WINEPREFIX": str(PREFIX), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": _OVERRIDES, **variables}


def prefix():
    """The prefix's folder, made on first use. Tests share it, so each removes what it puts there."""
    stamp = PREFIX / "ready"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "wine-prefix.lock"):
        if not stamp.exists():
            shutil.rmtree(PREFIX, ignore_errors=True)
            for command in (["wine", "wineboot", "-i"], ["wine", "winecfg", "-v", "win10"], ["wineserver", "-w"]):
                subprocess.run(command, env=wine_environment(DISPLAY=""), capture_output=True, check=True)
            stamp.touch()
    return PREFIX


def run_wine(*command, cwd=None, timeout=300, **variables):
    """Both streams are pipes, since Windows Python under Wine dies at start-up if either is a file."""
    prefix()
    return subprocess.run(
        ["wine", *map(str, command)],
        env=wine_environment(**variables),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )


def windows_path(path):
    drive = PREFIX / "drive_c"
    text = f"C:/{path.relative_to(drive)}" if path.is_relative_to(drive) else f"Z:{path}"
    return text.replace("/", "\\")


def build_program(source, output, *options):
    command = ["x86_64-w64-mingw32-gcc", "-s", "-o", str(output), "-xc", "-", *options]
    subprocess.run(command, input=source.encode(), check=True)
    return output
