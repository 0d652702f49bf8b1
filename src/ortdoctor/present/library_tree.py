"""A target's libraries, each under the first library that asks for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ortdoctor import words
from ortdoctor.facts.target import LoadPurpose, Target
from ortdoctor.platforms.loader.process import How, Load, LoadState
from ortdoctor.providers import PROVIDERS, rules_of

_OF_INTEREST = re.compile(r"onnxruntime|msvcp140\.", re.IGNORECASE)
_STATES = {
    LoadState.MISSING: "not found",
    LoadState.BROKEN: "cannot be loaded",
    LoadState.SYSTEM: "left to the system",
}


class LibraryNode(NamedTuple):
    load: Load
    version: str | None
    needs: list[LibraryNode]

    @property
    def title(self) -> str:
        return f"{self.load.name} {self.version}" if self.version else self.load.name


def library_tree(target: Target, *, side_parts: bool) -> list[LibraryNode]:
    """Each library is there once for each part that needs it. The `side_parts` are providers that few people use."""
    rules = rules_of(target)
    parts = (LoadPurpose.RUNTIME, rules.part, *(rules.side_parts if side_parts else ()))
    versions = rules.library_versions(target)
    roots: list[LibraryNode] = []
    nodes: dict[tuple[str, Path | None], LibraryNode] = {}
    for load in (load for load in target.loads if load.part in parts):
        version = load.library and (versions.get(load.library.path) or load.library.file_version)
        node = LibraryNode(load, words.dotted(version) if version else None, [])
        parent = nodes.get((load.part, load.asked_by))
        (parent.needs if parent else roots).append(node)
        if load.library:
            nodes[load.part, load.library.path] = node
    return roots


def node_json(node: LibraryNode) -> dict[str, Any]:
    load = node.load
    return {
        "name": load.name,
        "part": str(load.part),
        "how": load.how.value,
        "optional": load.optional,
        "state": load.state.value,
        "path": str(load.library.path) if load.library else None,
        "version": node.version,
        "via": load.via or None,
        "loaded_for": load.loaded_for and str(load.loaded_for),
        "hidden": list(map(str, load.hidden)),
        "rejected": [{"path": str(copy.path), "reason": copy.reason} for copy in load.rejected],
        "needs": list(map(node_json, node.needs)),
    }


def is_of_interest(library: str) -> bool:
    name = os.path.basename(library)
    return bool(_OF_INTEREST.search(name)) or any(provider.builds.shows_library(name) for provider in PROVIDERS)


def library_lines(target: Target | None, *, everything: bool) -> Iterator[str]:
    """Short of `everything`, it leaves out the side parts, and the system's libraries that are in order."""

    def lines(nodes: Iterable[LibraryNode], indent: str, above: Path | None) -> Iterator[str]:
        for node in nodes:
            load = node.load
            if not (everything or load.failed or (is_of_interest(load.name) and "providers_shared" not in load.name)):
                yield from lines(node.needs, indent, None)
                continue
            folder = load.library.path.parent if load.library else None
            yield f"{indent}{node.title}: {outcome(load, folder, above)}"
            yield from (f"{indent}  - hides {path}" for path in load.hidden)
            yield from (f"{indent}  - {copy.path} {copy.reason}" for copy in load.rejected)
            yield from lines(node.needs, indent + "  ", folder)

    def outcome(load: Load, folder: Path | None, above: Path | None) -> str:
        if load.state is LoadState.ELSEWHERE:
            return f"not found; there is one in {folder}"
        if load.state is not LoadState.FOUND:
            return _STATES[load.state]
        if folder == above:
            return "the same folder"
        if load.how is How.PATH:
            return str(folder)
        importer = importers.get(load.loaded_for or "")
        return f"{folder} ({importer} loads it first)" if importer else f"{folder} ({load.via})"

    if target:
        importers = rules_of(target).import_titles
        yield from lines(library_tree(target, side_parts=everything), "", None)
