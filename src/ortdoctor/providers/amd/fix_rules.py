"""What `fix` can do for a ROCm or MIGraphX build: have it load a ROCm that is installed, or give it up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ortdoctor.binaries.load_order import in_import_order
from ortdoctor.facts.target import LoadPurpose
from ortdoctor.providers.amd.build_rules import AmdBuildRules
from ortdoctor.providers.amd.library_findings import of_another_release, whole_rocm
from ortdoctor.providers.amd.reading import facts_of, rocm_loads
from ortdoctor.providers.fix_rules import FixCase, FixRules, LibrarySet, Runtime, Supplier, Supply


class AmdFixRules(FixRules):
    depends_on_gpu = True
    maker = "ROCm"

    def supplier(self, case: FixCase) -> Supplier:
        return _AmdSupplier(self, case)

    def preloads(self, at_hand: Sequence[Path], added: Mapping[Path, Path]) -> list[Path]:
        return in_import_order(at_hand)


class _AmdSupplier(Supplier):
    def gpu_wishes(self) -> Sequence[Callable[[Runtime], bool]]:
        """Only the user's own release will do: which ROCm another needs cannot be told before it is downloaded."""
        target, rules = self.case.target, AmdBuildRules(self.rules.provider, self.rules.project)
        if not rules.is_for(target) or rules.is_stranded(target, self.case.survey):
            return ()
        own = {package.version for package in target.installed_ort if package.name == self.rules.project}
        return [lambda runtime: runtime.archive is None or runtime.version in own]

    def supply(self, runtime: Runtime, *, for_gpu: bool) -> Supply | None:
        target = self.case.target
        whole, loads = whole_rocm(facts_of(target)), rocm_loads(target)
        if self.case.site is None or whole is None:
            return Supply()
        found = not of_another_release(target) and not any(load.failed for load in loads)
        if found and all(load.loaded_for != LoadPurpose.PRELOAD for load in loads):
            return Supply()
        return Supply((LibrarySet(whole.rocm.title, whole.files, found),))
