"""Which libraries make a process worth a word."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.binaries.symbols import CONSTANTS, exports, search_constants
from ortdoctor.facts.processes import Glance, SeenProcess
from ortdoctor.providers import PROVIDERS

_RUNTIME = re.compile(r"(lib)?onnxruntime(_pybind11_state|-[0-9a-f]+)?\.", re.IGNORECASE)
_BYSTANDER = re.compile(
    r"(?:firefox|librewolf|chrome|chromium|msedge|brave|vivaldi|opera|epiphany|crashhelper"
    r"|conhost\.exe|explorer\.exe|dbus-daemon|dbus-launch)(?![a-z])",
    re.IGNORECASE,
)
_RUNS_SCRIPTS = re.compile(r"(?:ba|da|z|k|fi)?sh|busybox|env|make|(?:cmd|powershell|pwsh)\.exe", re.IGNORECASE)
_RUNS_APPS = re.compile(r"(?:pythonw?[\d.]*t?|node|dotnet|javaw?)(?:\.exe)?", re.IGNORECASE)
# Bytes. A file with less code cannot hold ORT, and one with more constants takes too long to search.
_LEAST_CODE, _MOST_CONSTANTS = 4 << 20, 16 << 20


@lru_cache(maxsize=4096)
def matters(library: str) -> bool:
    """Whether its name or path is that of ORT, of a provider, or of a library or driver that a provider uses."""
    name = os.path.basename(library)
    return "onnxruntime" in name.lower() or any(provider.component_of(name) for provider in PROVIDERS)


def is_bystander(program: str) -> bool:
    """A browser that a web app has opened is the user's own, and the system starts some programs by itself."""
    return bool(_BYSTANDER.match(os.path.basename(program)))


def is_python(program: str) -> bool:
    return os.path.basename(program).lower().startswith("python")


def runs_scripts(program: str) -> bool:
    return bool(_RUNS_SCRIPTS.fullmatch(os.path.basename(program)))


def may_be_the_app(program: str, has_runtime: bool) -> bool:
    """As against the tools that a start script calls, which often fail and are meant to."""
    return has_runtime or bool(_RUNS_APPS.fullmatch(os.path.basename(program)))


def goes_on(glance: Glance) -> bool:
    """Whether the app is among the processes that its start script has left behind."""
    left = not all(map(is_bystander, glance.living.values()))
    users = [process for process in glance.processes if runtimes_in(process)]
    return left and (not users or any(process.running for process in users))


def is_runtime(library: str) -> bool:
    """By its name alone. A wheel that bundles ORT adds a hash to that."""
    return bool(_RUNTIME.match(os.path.basename(library)))


def is_extension(library: str | None) -> bool:
    """Whether it is the ORT that Python imports, and not the C library."""
    return "pybind11_state" in os.path.basename(library or "")


def runtimes_in(process: SeenProcess) -> list[str]:
    """The paths of the files that have given it ORT."""
    named = list(filter(is_runtime, process.libraries))
    return named or [path for path in filter(None, (process.program, *process.libraries)) if holds_runtime(path)]


@lru_cache(maxsize=4096)
def holds_runtime(path: str) -> bool:
    """Whether this library or program has ORT in it, whatever it is called."""
    try:
        library = read_library(path)
    except (BadBinary, OSError):
        return False
    if exports(library, "OrtGetApiBase|PyInit_onnxruntime_pybind11_state"):
        return True
    sizes = {section.name: section.size for section in library.sections}
    if sizes.get(".text", 0) < _LEAST_CODE or sum(sizes.get(name, 0) for name in CONSTANTS) > _MOST_CONSTANTS:
        return False
    return bool(search_constants(library, rb"session\.use_env_allocators\0"))  # Linked in, with its symbols hidden.
