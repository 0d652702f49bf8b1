"""What can be told of an installed pack before anything in it runs: metadata, Python ABI, layout and libraries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ortdoctor import words
from ortdoctor.binaries.library import BadBinary, Library, read_library
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.python import describe_abi
from ortdoctor.facts.recipe import Fault, Install
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.providers import libraries_of
from ortdoctor.providers.pack_rules import PackLibraries

_SHOWN = 5
_PYTHON_IN_NAME = re.compile(r"(?:cpython-|\.cp|^python)(3\d+t?)[-.]", re.IGNORECASE)


def damage_findings(install: Install, faults: Sequence[Fault], survey: Survey | None = None) -> list[Finding]:
    """Files that differ from what was installed. A lost library of the provider's is named as such."""
    libraries = libraries_of(install.recipe.spec, survey)
    findings, others = [], []
    for fault in faults:
        evidence = f"{fault.name} {fault.reason}"
        if fault.missing and (lost := libraries.lost(install, os.path.basename(fault.name), evidence)):
            findings.append(lost)
        else:
            others.append(evidence)
    if others:
        summary = f"Files of the {install.id} pack are damaged or missing."
        findings.append(error(Cause.PACK_INVALID, summary, *words.first_few(others, _SHOWN), action=install.mending))
    return findings


def layout_findings(install: Install, abi: str, libraries: PackLibraries) -> list[Finding]:
    """Whether intact files make a pack that the Python of `abi` could load."""
    spec, site, platform = install.recipe.spec, install.site, install.recipe.platform
    modules = sorted((site / "onnxruntime" / "capi").glob("onnxruntime_pybind11_state*"))
    problems = [] if modules and (site / "onnxruntime" / "__init__.py").is_file() else ["it has no onnxruntime package"]
    versions = [path.name.removesuffix(".dist-info").partition("-")[2] for path in site.glob("onnxruntime*.dist-info")]
    if not problems and spec.ort_version not in versions:
        problems.append(f"it should hold ONNX Runtime {spec.ort_version}, and has {words.listing(versions) or 'none'}")
    if spec.plugin and not (site / spec.plugin.module).is_dir():
        problems.append(f"it has no {spec.plugin.module} package")
    binaries = []
    for path in (*modules, *_provider_libraries(install), *install.libraries):
        try:
            binaries.append(library := read_library(path))
            if (library.format, library.machine) != (platform.binary_format, platform.architecture):
                problems.append(f"{path.name} is not for {platform.describe()}")
        except (BadBinary, OSError) as failure:
            problems.append(str(failure))
    if problems:
        remedy = "The pack's archives are not what its pack file says. Tell its author, or choose another pack."
        return [error(Cause.PACK_INVALID, f"The {install.id} pack is not valid.", *problems[:_SHOWN], remedy=remedy)]
    return [*_wrong_python(install, binaries[0], abi), *libraries.unmet_imports(install, binaries)]


def _provider_libraries(install: Install) -> Iterator[Path]:
    """`CUDAExecutionProvider` is in `onnxruntime_providers_cuda`. Some providers are built in and have no file."""
    spec, site = install.recipe.spec, install.site
    wanted = spec.provider.removesuffix("ExecutionProvider").lower()
    folder = site / spec.plugin.module if spec.plugin else site / "onnxruntime" / "capi"
    for path in folder.glob("*onnxruntime_providers_*"):
        if path.name.partition("providers_")[2].partition(".")[0].removesuffix("_plugin").replace("_", "") == wanted:
            yield path


def _wrong_python(install: Install, module: Library, abi: str) -> Iterator[Finding]:
    named = (match for name in (module.path.name, *module.imports) if (match := _PYTHON_IN_NAME.search(name)))
    built_for = next((f"cp{match[1]}" for match in named), install.recipe.abi)
    if built_for != abi:
        summary = f"The {install.id} pack is built for {describe_abi(built_for)}, not {describe_abi(abi)}."
        yield error(Cause.PYTHON_ABI, summary, str(module.path), remedy="Tell the pack's author, or choose another.")
