"""NVIDIA's driver and CUDA installations, as `check` without a target and `report` show them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortdoctor.facts.machine import Survey
from ortdoctor.findings import Cause, Finding, Severity
from ortdoctor.platforms import this_platform
from ortdoctor.providers.nvidia.driver_findings import driver_finding, has_nvidia, remarks
from ortdoctor.providers.nvidia.gpu_findings import hidden_gpus
from ortdoctor.providers.nvidia.inventory import unusable_in
from ortdoctor.providers.nvidia.jetson_findings import no_pack
from ortdoctor.providers.nvidia.libraries import parse_library_name, product_of
from ortdoctor.providers.nvidia.toolkits import folders_here


class NvidiaReportRules:
    settings = re.compile(
        r"CUDA_(PATH\w*|HOME|VERSION|VISIBLE_DEVICES|DEVICE_ORDER|MODULE_LOADING)|CUDNN_PATH"
        r"|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES|DISABLE_REQUIRE)",
        re.IGNORECASE,
    )
    path_entries = re.compile("cuda|cudnn|nvidia|tensorrt", re.IGNORECASE)
    installations_key = "cuda_folders"

    def next_step(self, cause: Cause) -> str | None:
        if cause is Cause.CUDNN_FAILURE:
            return "Close other programs that use the GPU. Then update the driver, and install cuDNN again."
        return None

    def findings(self, survey: Survey) -> Iterator[Finding]:
        if driver := driver_finding(survey):
            if has_nvidia(survey):
                yield driver
            elif not survey.devices:  # A computer is not broken for having no NVIDIA GPU.
                yield driver.at_most(Severity.WARNING)
        yield from filter(None, [no_pack(survey)])
        yield from remarks(survey)
        yield from hidden_gpus(survey)

    def installations(self, survey: Survey) -> dict[Path, list[str]]:
        found = folders_here(survey.platform) if survey.platform.has_packs else ()
        return {folder.path: sorted(folder.names) for folder in found}

    def unusable(self, folder: Path, libraries: Iterable[str]) -> list[str]:
        return unusable_in(folder, libraries, this_platform())

    def installation_line(self, folder: Path, libraries: Iterable[str]) -> tuple[str, str]:
        names = list(libraries)
        contents = _products(names)
        if unusable := self.unusable(folder, names):
            contents += f"; incomplete or damaged: {_products(unusable)}"
        return "CUDA folder", f"{folder} ({contents})"


def _products(libraries: Iterable[str]) -> str:
    parsed = filter(None, map(parse_library_name, libraries))
    return ", ".join(dict.fromkeys(f"{product_of(family)} {major}" for family, major in parsed))
