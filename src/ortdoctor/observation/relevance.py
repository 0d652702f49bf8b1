"""Which libraries make a process worth a word."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.binaries.symbols import CONSTANTS, exports, search_constants
from ortdoctor.facts.processes import SeenProcess
from ortdoctor.providers import PROVIDERS

_RUNTIME = re.compile(r"(lib)?onnxruntime(_pybind11_state|-[0-9a-f]+)?\.", re.IGNORECASE)
# Bytes. A file with less code cannot hold ORT, and one with more constants takes too long to search.
_LEAST_CODE, _MOST_CONSTANTS = 4 << 20, 16 << 20


def matters(library: str) -> bool:
    """Whether its name or path is that of ORT, of a provider, or of a library or driver that a provider uses."""
    name = os.path.basename(library)
    return "onnxruntime" in name.lower() or any(provider.component_of(name) for provider in PROVIDERS)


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
