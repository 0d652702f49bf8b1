"""Which libraries make a process worth a word."""

from __future__ import annotations

import os
from functools import lru_cache

from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.binaries.symbols import CONSTANTS, exports, search_constants
from ortdoctor.providers import PROVIDERS

# Bytes. A file with less code cannot hold ORT, and one with more constants takes too long to search.
_LEAST_CODE, _MOST_CONSTANTS = 4 << 20, 16 << 20


def matters(library: str) -> bool:
    """Whether its name or path is that of ORT, of a provider, or of a library or driver that a provider uses."""
    name = os.path.basename(library)
    return "onnxruntime" in name.lower() or any(provider.component_of(name) for provider in PROVIDERS)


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
