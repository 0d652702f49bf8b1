"""Reading and judging a build of ONNX Runtime for CUDA."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ortdoctor import words
from ortdoctor.facts.target import Target, Version
from ortdoctor.inspection.builds import is_cuda_library
from ortdoctor.providers.build_rules import BuildRules, GroupVersion
from ortdoctor.providers.nvidia.facts import TENSORRT_PART, TORCH_PART, cuda_facts

_SHOWN_LIBRARIES = re.compile(r"^(lib)?(cu(?!rl|ps)|nv)|zlibwapi", re.IGNORECASE)
_SHOWN_PACKAGES = re.compile(r"^nvidia-|^cuda-|tensorrt|^torch$")


class CudaBuildRules(BuildRules):
    side_parts = (TENSORRT_PART,)
    import_titles: ClassVar = {TORCH_PART: "PyTorch"}

    def json_keys(self, target: Target) -> dict[str, Any]:
        facts = cuda_facts(target)
        cudnn, torch = facts.cudnn, facts.torch
        return {
            "needs_cuda": facts.cuda_major,
            "needs_cudnn": facts.cudnn_major,
            "cudnn": words.dotted(cudnn.version) if cudnn and cudnn.version else None,
            "torch": torch.version if torch else None,
            "torch_cuda": words.dotted(torch.cuda) if torch and torch.cuda else None,
        }

    def lines(self, target: Target) -> Iterator[tuple[str, str]]:
        if torch := cuda_facts(target).torch:
            purpose = f"for CUDA {words.dotted(torch.cuda)}" if torch.cuda else "no CUDA"
            yield "PyTorch", f"{torch.version}, {purpose}"

    def shows_package(self, name: str) -> bool:
        return bool(_SHOWN_PACKAGES.search(name))

    def shows_library(self, name: str) -> bool:
        return bool(_SHOWN_LIBRARIES.search(name))

    def group_versions(self, target: Target) -> dict[str, GroupVersion]:
        facts = cuda_facts(target)
        cudnn = GroupVersion(facts.cudnn_major, facts.cudnn.version if facts.cudnn else None)
        groups = {"cuda": GroupVersion(facts.cuda_major), "cudnn": cudnn}
        return {component: version for component, version in groups.items() if any(version)}

    def library_versions(self, target: Target) -> Mapping[Path, Version | None]:
        cudnn = cuda_facts(target).cudnn
        return dict(cudnn.parts) if cudnn else {}

    def imports_first(self, target: Target) -> tuple[str, ...]:
        torch = cuda_facts(target).torch
        return (TORCH_PART,) if torch and torch.cuda else ()

    def is_own_library(self, name: str) -> bool:
        return is_cuda_library(name)

    def needed_major(self, target: Target) -> int | None:
        return cuda_facts(target).cuda_major

    def as_proven(self, target: Target, loaded: Iterable[str]) -> Target:
        """A part of another release may fail to load at all, and cuDNN then does without it."""
        facts, held = cuda_facts(target), set(map(os.path.realpath, loaded))
        cudnn = facts.cudnn
        if not (target.python and cudnn and cudnn.intruders and held):
            return target
        if not held.isdisjoint(map(os.path.realpath, cudnn.intruders)):
            return target
        return replace(target, cudnn=cudnn.without_intruders())
