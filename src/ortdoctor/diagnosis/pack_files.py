"""What can be told of an installed pack before anything in it runs: metadata, Python ABI, layout and libraries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ortdoctor import words
from ortdoctor.binaries.library import BadBinary, Library, read_library
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.machine.pythons import describe_abi
from ortdoctor.packs.store import Install
from ortdoctor.packs.tree import Fault
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.libraries import parse_library_name, product_of
from ortdoctor.providers.nvidia.toolkits import LibraryFolder
from ortdoctor.standalone.installed import CPU_PACK, python_abi

_SHOWN = 5
_PYTHON_IN_NAME = re.compile(r"(?:cpython-|\.cp|^python)(3\d+t?)[-.]", re.IGNORECASE)


def setup_again(pack_id: str, abi: str) -> str:
    """The remedy that mends a pack. Every set-up mends the CPU pack, and naming it would turn the GPU off."""
    pack = "" if pack_id == CPU_PACK else f" --pack {pack_id}"
    python = "" if abi == python_abi() else f" --python PATH, with the path of a {describe_abi(abi)}"
    return f"Run: ortdoctor setup{pack}{python}"


def _mend(install: Install) -> str:
    return setup_again(install.id, install.recipe.abi)


def damage_findings(
    install: Install, faults: Sequence[Fault], elsewhere: Sequence[LibraryFolder] = ()
) -> list[Finding]:
    """Files that differ from what was installed. A lost CUDA or cuDNN library is named as such."""
    lost = [one for one in faults if one.reason == "is missing" and parse_library_name(os.path.basename(one.name))]
    findings = [_missing(install, os.path.basename(one.name), f"{one.name} is missing", elsewhere) for one in lost]
    if others := [f"{fault.name} {fault.reason}" for fault in faults if fault not in lost]:
        more = [f"and {len(others) - _SHOWN} more"] if len(others) > _SHOWN else []
        summary = f"Files of the {install.id} pack are damaged or missing."
        findings.append(error(Cause.PACK_INVALID, summary, *others[:_SHOWN], *more, remedy=_mend(install)))
    return findings


def _missing(install: Install, name: str, why: str, elsewhere: Sequence[LibraryFolder]) -> Finding:
    family, major = parse_library_name(name) or (name, 0)
    own = frozenset(path.name for path in install.libraries if path.exists())
    places = [LibraryFolder(install.folder, "the pack", own), *elsewhere]
    found = [(place, other) for place in places for other in place.majors(family) if other != major]
    evidence = [f"found major version {other}, not {major}, in {place.path}" for place, other in found]
    summary = f"The {install.id} pack lacks {name}, which is part of {product_of(family)}."
    return error(
        Cause.LIBRARY_MISSING, summary, why, *(evidence or ["no other major was found"]), remedy=_mend(install)
    )


def layout_findings(install: Install, abi: str, elsewhere: Sequence[LibraryFolder] = ()) -> list[Finding]:
    """Whether intact files make a pack that the Python of `abi` could load."""
    spec, site = install.recipe.spec, install.folder / "site"
    modules = sorted((site / "onnxruntime" / "capi").glob("onnxruntime_pybind11_state*"))
    problems = [] if modules and (site / "onnxruntime" / "__init__.py").is_file() else ["it has no onnxruntime package"]
    versions = [path.name.removesuffix(".dist-info").partition("-")[2] for path in site.glob("onnxruntime*.dist-info")]
    if not problems and spec.ort_version not in versions:
        problems.append(f"it should hold ONNX Runtime {spec.ort_version}, and has {words.listing(versions) or 'none'}")
    if spec.plugin and not (site / spec.plugin.module).is_dir():
        problems.append(f"it has no {spec.plugin.module} package")
    providers, binaries = list(_provider_libraries(install)), []
    for path in (*modules, *providers, *install.libraries):
        try:
            binaries.append(library := read_library(path))
            if (library.machine, library.format == "pe") != ("x86-64", install.recipe.system is System.WINDOWS):
                problems.append(f"{path.name} is not for {install.recipe.system.value.title()} on x86-64")
        except (BadBinary, OSError) as failure:
            problems.append(str(failure))
    if problems:
        remedy = "The pack's archives are not what its pack file says. Tell its author, or choose another pack."
        return [error(Cause.PACK_INVALID, f"The {install.id} pack is not valid.", *problems[:_SHOWN], remedy=remedy)]
    return [*_wrong_python(install, binaries[0], abi), *_unmet_imports(install, binaries, elsewhere)]


def _provider_libraries(install: Install) -> Iterator[Path]:
    """`CUDAExecutionProvider` is in `onnxruntime_providers_cuda`. Some providers are built in and have no file."""
    spec, site = install.recipe.spec, install.folder / "site"
    wanted = spec.provider.removesuffix("ExecutionProvider").lower()
    folder = site / spec.plugin.module if spec.plugin else site / "onnxruntime" / "capi"
    for path in folder.glob("*onnxruntime_providers_*"):
        if path.name.partition("providers_")[2].partition(".")[0].replace("_", "") == wanted:
            yield path


def _wrong_python(install: Install, module: Library, abi: str) -> Iterator[Finding]:
    named = (match for name in (module.path.name, *module.imports) if (match := _PYTHON_IN_NAME.search(name)))
    built_for = next((f"cp{match[1]}" for match in named), install.recipe.abi)
    if built_for != abi:
        summary = f"The {install.id} pack is built for {describe_abi(built_for)}, not {describe_abi(abi)}."
        yield error(Cause.PYTHON_ABI, summary, str(module.path), remedy="Tell the pack's author, or choose another.")


def _unmet_imports(install: Install, binaries: list[Library], elsewhere: Sequence[LibraryFolder]) -> Iterator[Finding]:
    """The pack must hold each CUDA library that it imports: one that happens to be on the machine is not pinned."""
    own = {library.path.parent for library in binaries if library.path not in install.libraries}
    beside = (name for folder in own for name in os.listdir(folder))
    held = {parse_library_name(name) for name in (*beside, *(path.name for path in install.libraries))}
    importers = {name: library for library in reversed(binaries) for name in library.imports}
    for name, library in importers.items():
        if (kind := parse_library_name(name)) and kind not in held:
            yield _missing(install, name, f"{library.path.name} imports {name}", elsewhere)
