"""Reading and judging a build of ONNX Runtime for ROCm or MIGraphX."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import OrtBuild, Target
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Load, LoadState, Process
from ortdoctor.providers.amd import reading
from ortdoctor.providers.amd.gpu_findings import gpu_finding
from ortdoctor.providers.amd.kernel_findings import unreachable
from ortdoctor.providers.amd.libraries import ROCM, parse_library_name
from ortdoctor.providers.amd.library_findings import library_findings, whole_rocm
from ortdoctor.providers.amd.reading import facts_of
from ortdoctor.providers.build_rules import BuildRules, Explain, GroupVersion
from ortdoctor.providers.wording import who_asks

_MIGRAPHX = "migraphx"


def _way_out(target: Target) -> Action:
    """The general rules name the provider that it leads to, or take it back."""
    return Action(Command.FIX_GPU, str(target.path))


class AmdBuildRules(BuildRules):
    system_libraries = ("amdhip64.dll", "amdhip64_6.dll", "amdhip64_7.dll")  # Windows' driver brings them.
    variables = reading.VARIABLES
    has_no_pack = True
    has_library = True

    def spare_folders(
        self, disk: Disk, target: Target, environment: Mapping[str, str], known: list[Path]
    ) -> list[Path]:
        """Only a whole ROCm of the right release is worth a place on the search path."""
        whole = whole_rocm(reading.read_needs(disk, target, environment)) if self.is_for(target) else None
        return [*(whole.rocm.folders if whole and not whole.rocm.of_pytorch else ()), *known]

    def with_surroundings(self, disk: Disk, target: Target, environment: Mapping[str, str]) -> Target:
        return target.with_facts(reading.read_rest(disk, target, environment))

    def hardware_findings(self, target: Target, survey: Survey) -> Iterator[Finding]:
        if self.is_for(target) and not target.foreign:
            facts, way_out = facts_of(target), _way_out(target)
            yield from filter(None, [None if facts.proven else unreachable(survey, facts.kernel, way_out)])
            yield from filter(None, [gpu_finding(facts, way_out)])

    def explain_absent(self, target: Target, loads: list[Load]) -> tuple[list[Finding], list[Load]]:
        """`findings` speaks of ROCm's own, all at once."""
        return [], [load for load in loads if not self.is_own_library(load.name)]

    def title_of(self, library: str) -> str:
        known = parse_library_name(library)
        return known.product.title if known else library

    def findings(self, target: Target, explain: Explain) -> Iterator[Finding]:
        return library_findings(target, _way_out(target))

    def is_stranded(self, target: Target, survey: Survey) -> bool:
        """Whether any of its findings offers another provider."""
        found = (*self.hardware_findings(target, survey), *library_findings(target, _way_out(target)))
        return any(_way_out(target) in finding.actions for finding in found)

    def beyond_a_fix(self, target: Target, survey: Survey, finding: Finding) -> str | None:
        if finding.component != ROCM or all(action.command is not Command.FIX for action in finding.actions):
            return None
        if target.python is None:
            return "ROCm is too large to be copied into an app."
        return None if whole_rocm(facts_of(target)) else "Install all of one ROCm first."

    def json_keys(self, target: Target) -> dict[str, Any]:
        if not self.is_for(target):
            return {}
        facts = facts_of(target)
        rocm = {
            "needed": facts.major,
            "built_with": words.dotted(facts.built_with) or None,
            "installed": [{"path": str(one.home), "version": words.dotted(one.version)} for one in facts.installed],
            "gpus": [gpu.gfx for gpu in facts.kernel.gpus] if facts.kernel else None,
        }
        return {"rocm": rocm}

    def lines(self, target: Target) -> Iterator[tuple[str, str]]:
        if self.is_for(target):
            facts = facts_of(target)
            yield from (("ROCm folder", f"{rocm.home} ({rocm.title})") for rocm in facts.installed)
            if targets := [gpu.gfx for gpu in (facts.kernel.gpus if facts.kernel else ()) if gpu.gfx]:
                yield "AMD targets", ", ".join(targets)

    def shows_package(self, name: str) -> bool:
        return name == ROCM or name.startswith(("rocm-sdk", _MIGRAPHX))

    def group_versions(self, target: Target) -> dict[str, GroupVersion]:
        facts = facts_of(target)
        found = facts.in_use.version if facts.in_use and facts.in_use.major == facts.major else None
        return {ROCM: GroupVersion(facts.major, found)} if facts.major else {}

    def is_own_library(self, name: str) -> bool:
        return parse_library_name(name) is not None

    def as_proven(self, target: Target, loaded: Iterable[str]) -> Target:
        return target.with_facts(facts_of(target)._replace(proven=True))


class RocmBuildRules(AmdBuildRules):
    """AMD's own wheels for ROCm hold the MIGraphX provider too."""

    side_parts = (_MIGRAPHX,)

    def play_provider(self, process: Process, target: Target, build: OrtBuild) -> None:
        super().play_provider(process, target, build)
        if library := build.libraries.get(_MIGRAPHX):
            self._open(process, target, library, _MIGRAPHX)

    def findings(self, target: Target, explain: Explain) -> Iterator[Finding]:
        yield from super().findings(target, explain)
        absent = [load for load in target.loads_of(_MIGRAPHX) if load.state is LoadState.MISSING]
        if absent and not any(load.failed for load in target.needed_loads):
            summary = "This build's MIGraphX provider cannot be loaded. That matters only if the app asks for it."
            remedy = "Install AMD's package migraphx, of the same release as the rest of ROCm."
            yield warning(Cause.LIBRARY_MISSING, summary, *who_asks(absent), remedy=remedy, component=ROCM)
