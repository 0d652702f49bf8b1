"""Decides which of the machine's own CUDA and cuDNN libraries can stand in for a pack's downloads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.children import run_helper
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import ArchivePart
from ortdoctor.facts.recipe import Loan, Recipe
from ortdoctor.providers.nvidia.cudnn_gaps import foreign_parts
from ortdoctor.providers.nvidia.fatbin import Support, read_gpu_code
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.nvidia.toolkits import LibraryFolder

_LARGEST_FRONT = 2**22
Kind = tuple[str, int]  # A library's family and major.


def borrow(recipe: Recipe, parts: Sequence[ArchivePart], places: Sequence[LibraryFolder], survey: Survey) -> Recipe:
    """The recipe with each of `parts` taken whole from the first folder that has all of it and fits."""
    loans = []
    for part in parts:
        archives = [archive for archive in recipe.archives if archive.part is part]
        if archives and all(archive.libraries for archive in archives):
            pinned = _kinds(name for archive in archives for name in archive.libraries)
            offers = (_offer(recipe, part, pinned, place, survey) for place in places)
            sound = (loan for loan in offers if loan and not foreign_parts(list(map(Path, loan.paths)), places))
            loans += [loan] if (loan := next(sound, None)) else []
    return recipe.model_copy(update={"loans": tuple(loans)})


def _kinds(names: Iterable[str]) -> dict[Kind, str]:
    """Of `libcudnn.so.9` and `libcudnn.so.9.20.0`, the shorter is the name that programs ask for."""
    return {kind: name for name in sorted(names, key=len, reverse=True) if (kind := parse_library_name(name))}


def _leader(kind: Kind) -> Kind:
    """`cudnn_ops` and `nvrtc-builtins` belong to `cudnn` and `nvrtc`, which load them by name."""
    return kind[0].replace("-", "_").partition("_")[0], kind[1]


def _offer(
    recipe: Recipe, part: ArchivePart, pinned: dict[Kind, str], place: LibraryFolder, survey: Survey
) -> Loan | None:
    leaders = {_leader(kind) for kind in pinned}
    here = {kind: place.path / name for kind, name in _kinds(place.names).items() if _leader(kind) in leaders}
    if not leaders or not leaders <= here.keys():
        return None
    try:
        if any(read_library(path).machine != "x86-64" for path in here.values()):
            return None
        if part is ArchivePart.CUDNN and not _cudnn_fits(recipe, pinned, here):
            return None
        judged = _kinds(recipe.spec.gpu_code(recipe.system))
        if not all(_runs_here(path, survey) for kind, path in here.items() if kind in judged):
            return None
    except (BadBinary, OSError):
        return None
    return Loan(part=part, folder=str(place.path), names=tuple(sorted(path.name for path in here.values())))


def _runs_here(path: Path, survey: Survey) -> bool:
    """cuDNN 9.11 dropped Pascal without changing its file names."""
    capabilities = [gpu.capability for gpu in survey.cuda_gpus if gpu.capability]
    if not capabilities:
        return True
    support = read_gpu_code(path).support
    return any(support(capability, survey.driver.cuda) in (Support.NATIVE, Support.JIT) for capability in capabilities)


def _cudnn_fits(recipe: Recipe, pinned: dict[Kind, str], here: dict[Kind, Path]) -> bool:
    front = next(path for kind, path in here.items() if kind == _leader(kind))
    with front.open("rb") as file:
        text = file.read(_LARGEST_FRONT)
    # A part that it names and cannot load ends the process. Older releases name fewer parts than the pinned one.
    if any(kind not in here and kind[0].encode() in text for kind in pinned):
        return False
    # Its file names are the same for CUDA 12 and 13, so it has to be asked.
    first = [str(path) for kind, path in here.items() if kind[0] in ("cudnn_graph", "cudnn_ops_infer")]
    answer = run_helper("which_cudnn", {"libraries": [*first, str(front)]}, timeout=30).last("cudnn")
    return answer is not None and answer["cuda"] // 1000 == recipe.spec.cuda
