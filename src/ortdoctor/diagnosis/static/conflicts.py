"""The rule about another ONNX Runtime that is loaded in place of an app's."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ortdoctor import words
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.inspection.builds import C_LIBRARY
from ortdoctor.platforms.loader.process import SYSTEM_FOLDER, LoadState
from ortdoctor.providers.wording import (
    where,
)


def another_runtime(target: Target, build: OrtBuild) -> Iterator[Finding]:
    for load in target.loads_of(LoadPurpose.RUNTIME):
        winner = load.library if load.state is LoadState.FOUND else None
        if winner and C_LIBRARY.fullmatch(load.name):
            version = f", version {words.dotted(winner.file_version[:2])}" if winner.file_version else ""
            same = os.path.realpath(winner.path.parent) == os.path.realpath(build.folder)
            own = [] if same or not build.core else [f"the app's own is {build.core}"]
            evidence = (f"{winner.path}{version}, is found through {load.via}", *own, *where([*load.hidden], "hides"))
            remedy = f"Put the app's own {load.name} and its providers beside the program."
            if load.via == SYSTEM_FOLDER:
                summary = "Windows' own onnxruntime.dll is loaded in place of the app's."
                yield error(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=f"{remedy} Leave System32 as it is.")
            elif own:
                summary = f"Another {load.name} is loaded in place of the app's."
                remedy = remedy if load.via != "LD_LIBRARY_PATH" else f"Take {winner.path.parent} off LD_LIBRARY_PATH."
                yield error(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=remedy)
