"""Chooses the cheapest plan that makes a Python environment work. Reads no file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ortdoctor.download.wheel_sources import WheelSources, project_of
from ortdoctor.facts import pack
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.requirements import Pins, contains
from ortdoctor.facts.target import Distribution, LoadPurpose, OrtPackage, Target, version_numbers
from ortdoctor.fix import runtimes
from ortdoctor.fix.plan import FixWork
from ortdoctor.fix.runtimes import CPU_PROJECT, GPU_PROJECT, RELEASES, Runtime
from ortdoctor.providers.nvidia.inventory import Copy
from ortdoctor.providers.nvidia.resolving import Hardware, Resolution, Resolver

# Plans within this share of the cheapest count as equal, and the one nearest to the user's release is taken.
_EQUAL_COST = 1.1
_OLDEST_NUMPY = ">=1.21.6"


@dataclass(frozen=True)
class Option:
    """Unless it is `for_gpu`, it only makes ONNX Runtime importable, and loads what is at hand."""

    runtime: Runtime
    resolution: Resolution
    numpy: Archive | None = None
    for_gpu: bool = True

    @property
    def wheels(self) -> tuple[Archive, ...]:
        return tuple(filter(None, (self.runtime.archive, self.numpy, *self.resolution.wheels)))

    @property
    def cost(self) -> int:
        return sum(archive.size for archive in (*self.wheels, *self.resolution.unpacked))


def hardware_of(target: Target, survey: Survey) -> Hardware | None:
    """None where no GPU can be seen, so that nobody can tell which libraries would help.

    A folder for the other system is usually meant for another computer, so it is mended for any GPU then.
    """
    gpu = next((gpu for gpu in survey.cuda_gpus or survey.gpus if gpu.capability), None)
    return Hardware(gpu.capability, survey.driver.cuda) if gpu else Hardware() if target.foreign else None


class Chooser:
    """`frozen` names the distributions that another package manager owns, and that therefore stay as they are."""

    def __init__(
        self,
        target: Target,
        survey: Survey,
        site: Path,
        inventory: Sequence[Copy],
        sources: WheelSources,
        frozen: Iterable[str],
    ) -> None:
        self._target, self._survey, self._site, self._sources, self._frozen = target, survey, site, sources, set(frozen)
        self._hardware = hardware_of(target, survey)
        in_use = target.build.folder.parent.parent if target.build else site
        self.packages = [one for one in target.ort_packages if one.distribution.folder.parent == in_use]
        self.pins = Pins(target, without=(package.distribution.name for package in target.ort_packages))
        self._resolver = Resolver(target, inventory, sources, self.pins, self._hardware or Hardware())

    def choose(self) -> Option | None:
        """None if no release fits this Python and the other packages' pins."""
        build = self._target.build
        names = [package.distribution.name for package in self.packages]
        if not names and build and (build.core or build.cuda_provider):
            names = [GPU_PROJECT if build.cuda_provider and not build.core_lacks_cuda else build.package or CPU_PROJECT]
        if self._hardware and (GPU_PROJECT in names or not names) and (option := self._for_gpu()):
            resolution = self._resolver.with_jit_linker(option.resolution, option.runtime.cuda)
            return replace(option, resolution=resolution)
        # Where CUDA cannot work, a DirectML build that is installed beside it still can.
        project = min(names, key=lambda name: (name == CPU_PROJECT, name == GPU_PROJECT), default=CPU_PROJECT)
        rounds = (self._own, self._pinned, self._published)
        found = (self._best(self._options(candidates(project), for_gpu=False), project) for candidates in rounds)
        return next(filter(None, found), None)

    def _for_gpu(self) -> Option | None:
        torch, own = self._target.torch, self._own(GPU_PROJECT)
        for cuda in dict.fromkeys((torch and torch.cuda_major, None)):
            options = self._options(own, for_gpu=True, cuda=cuda)
            if not any(option.cost == 0 for option in options):
                options += self._options(self._pinned(GPU_PROJECT), for_gpu=True, cuda=cuda)
            if all(option.cost and self._offends(option) for option in options):
                options += self._options(self._published(GPU_PROJECT), for_gpu=True, cuda=cuda)
            if options:
                return self._best(options, GPU_PROJECT)
        return None

    def _package(self, project: str) -> OrtPackage | None:
        """Of two records of one project, the one that the files match."""
        named = (package for package in self.packages if package.distribution.name == project)
        return min(named, key=lambda package: len(package.missing) + len(package.overwritten), default=None)

    def version(self, project: str) -> str:
        package, build = self._package(project), self._target.build
        return package.distribution.version if package else (build and build.version) or ""

    def _own(self, project: str) -> list[Runtime]:
        """The release that the user has: as it is, or installed again."""
        package, version = self._package(project), self.version(project)
        rivals = len(self.packages) > 1
        if (package or not self.packages) and runtimes.can_stay(self._target, self._survey, package, rivals):
            return [runtimes.present(self._target, project, version)]
        archive = self._sources.find(project, runtimes.exactly(version), pack.ArchivePart.RUNTIME) if version else None
        return self._offered([archive])

    def _pinned(self, project: str) -> list[Runtime]:
        return self._offered([archive for _, archive in self._sources.pinned(project, self.pins.versions(project))])

    def _published(self, project: str) -> list[Runtime]:
        ranges = list(RELEASES.values()) if project == GPU_PROJECT else [""]
        wishes = [self.pins.versions(project, versions) for versions in ranges]
        wishes += [versions & self.pins.versions(CPU_PROJECT) for versions in wishes]
        return self._offered(
            [next(self._sources.published(project, one, pack.ArchivePart.RUNTIME), None) for one in wishes]
        )

    def _offered(self, archives: list[Archive | None]) -> list[Runtime]:
        return list(runtimes.offered(self._target, self._survey, self._sources, archives))

    def _options(self, candidates: list[Runtime], *, for_gpu: bool, cuda: int | None = None) -> list[Option]:
        options = []
        for runtime in candidates:
            if cuda not in (None, runtime.cuda) or (for_gpu and not self._resolver.hardware.serves(runtime)):
                continue
            numpy = None
            if (wanted := self._numpy_to_install(runtime)) is not None:
                if "numpy" not in self._frozen:
                    numpy = self._sources.find("numpy", self.pins.versions("numpy", wanted), pack.ArchivePart.NUMPY)
                if numpy is None:
                    continue
            if (resolution := self._resolver.supply(runtime, for_gpu=for_gpu)) is not None:
                options.append(Option(runtime, resolution, numpy, for_gpu))
        return options

    def _numpy_to_install(self, runtime: Runtime) -> str | None:
        numpy, wanted = self._target.distribution("numpy"), _OLDEST_NUMPY + ",<2" * runtime.numpy1_only
        if not self._target.has_numpy:
            return wanted
        too_new = numpy and runtime.numpy1_only and version_numbers(numpy.version) >= (2,)
        too_old = numpy and runtime.archive and version_numbers(numpy.version) < version_numbers(_OLDEST_NUMPY[2:])
        return wanted if too_new or too_old else None

    def _offends(self, option: Option) -> bool:
        """What a package asks of `onnxruntime` is held against the build that stands in for it."""
        runtime = option.runtime
        return not contains(self.pins.versions(CPU_PROJECT) & self.pins.versions(runtime.project), runtime.version)

    def _best(self, options: list[Option], project: str) -> Option | None:
        # A pin that is broken already is no reason to replace a runtime that works.
        options = [option for option in options if not (option.runtime.archive and self._offends(option))] or options
        cheapest = min((option.cost for option in options), default=0)
        had = (*version_numbers(self.version(project)), 0, 0)

        def distance(option: Option) -> tuple[bool, bool, int, int]:
            release = version_numbers(option.runtime.version)
            steps = abs(release[1] - had[1]) if any(had) and release[1:] else 0
            return option.runtime.version != self.version(project), release[:2] < had[:2], steps, option.cost

        return min((one for one in options if one.cost <= cheapest * _EQUAL_COST), key=distance, default=None)

    def work(self, option: Option) -> FixWork:
        runtime, resolution = option.runtime, option.resolution
        staying = None if runtime.archive else self._package(runtime.project)
        replaced = {*map(project_of, option.wheels), *resolution.displaced}
        removed: list[Distribution] = [package.distribution for package in self.packages if package is not staying]
        orts = [package.distribution for package in self._target.ort_packages]
        removed += [one for one in self._target.distributions if one.name in replaced and one not in orts]
        removed += [one for one in orts if runtime.archive and one not in removed]
        gone = any(load.failed and not load.asked_by for load in self._target.loads_of(LoadPurpose.PRELOAD))
        unseen = any(copy.need in runtime.needs and not copy.loaded for copy in resolution.copies)
        return FixWork(
            tuple(one for one in removed if one.folder.parent == self._site),
            option.wheels,
            resolution.unpacked,
            tuple(path for copy in resolution.copies for path in copy.files),
            hook=gone or unseen or bool(resolution.archives),
        )
