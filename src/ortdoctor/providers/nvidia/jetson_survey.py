"""Recognises a Jetson and its JetPack. A container hides the device tree, and older Jetsons have no NVML."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from ortdoctor.facts.machine import Device, Jetson, Survey, Vendor
from ortdoctor.platforms import ARM64
from ortdoctor.providers.nvidia import jetpacks
from ortdoctor.providers.nvidia.jetpacks import CHIPS, Chip
from ortdoctor.providers.nvidia.surroundings import text_of
from ortdoctor.versions import version_numbers

_JETPACK_OF_KERNEL = {"4.9": "4", "5.10": "5", "5.15": "6", "6.8": "7"}
_LONGEST_MODEL = 80


def with_jetson(survey: Survey) -> Survey:
    l4t, kernel = l4t_in(text_of("/etc/nv_tegra_release")), _jetpack_of_kernel()
    chip = _chip_of_board()
    if chip is None and (l4t or kernel or survey.platform.architecture == ARM64):
        chip = _chip_of_gpus(survey)
    if not (l4t or kernel or chip):
        return survey
    l4t = l4t or _l4t_of_package()
    release = jetpacks.release_of_l4t(l4t)
    if survey.container and kernel and release and release.partition(".")[0] != kernel:
        l4t, release = (), None  # That is the image's, and the kernel is the host's.
    model = " ".join(text_of("/proc/device-tree/model").replace("\0", " ").split())[:_LONGEST_MODEL]
    jetson = _jetson(survey, chip, release or kernel)
    survey = replace(survey, jetson=replace(jetson, model=model or jetson.model, l4t=l4t))
    return _with_its_gpu(survey, jetson)


def described_jetson(survey: Survey) -> Jetson | None:
    chip = _chip_of_gpus(survey)
    return chip and _jetson(survey, chip, None)


def l4t_in(text: str) -> tuple[int, ...]:
    """The file begins "# R36 (release), REVISION: 4.3, GCID: ..."."""
    found = re.search(r"\bR(\d\d)\b(?:.*?REVISION: *(\d{1,3}(?:\.\d{1,3})?))?", text, re.ASCII)
    return (int(found[1]), *version_numbers(found[2] or "")) if found else ()


def _jetson(survey: Survey, chip: Chip | None, release: str | None) -> Jetson:
    if chip is None:
        return Jetson("Jetson", _narrowed(release, survey))
    release = _narrowed(release or _major_that_fits(survey, chip), survey)
    return Jetson(f"Jetson {chip.name}", release, capability=chip.capability)


def _narrowed(release: str | None, survey: Survey) -> str | None:
    """Where only the major is known, the driver's CUDA tells JetPack 6.0, which needs another build than the later."""
    by_driver = jetpacks.jetpack_of_cuda(survey.driver.cuda) if survey.driver.cuda else None
    return by_driver.name if by_driver and by_driver.has_own_builds and release == str(by_driver.major) else release


def _major_that_fits(survey: Survey, chip: Chip) -> str | None:
    """By the driver's CUDA. A chip that gets no new JetPack is taken to have its last."""
    by_driver = jetpacks.jetpack_of_cuda(survey.driver.cuda).major if survey.driver.cuda else None
    return min((str(major) for major in (by_driver, chip.last_jetpack) if major), default=None)


def _jetpack_of_kernel() -> str | None:
    found = re.match(r"(\d+\.\d+)\..*-tegra", text_of("/proc/sys/kernel/osrelease"))
    return _JETPACK_OF_KERNEL.get(found[1]) if found else None


def _chip_of_board() -> Chip | None:
    compatible = text_of("/proc/device-tree/compatible")
    is_tegra = text_of("/sys/devices/soc0/family").lower().startswith("tegra")
    soc_id = text_of("/sys/devices/soc0/soc_id").strip() if is_tegra else ""
    return next(
        (chip for chip in CHIPS if f"nvidia,tegra{chip.number}" in compatible or soc_id == str(chip.soc_id)), None
    )


def _chip_of_gpus(survey: Survey) -> Chip | None:
    """No GPU but a Jetson's has one of these capabilities."""
    return next((chip for gpu in survey.gpus for chip in CHIPS if chip.capability == gpu.capability), None)


def _l4t_of_package() -> tuple[int, ...]:
    """Some makers' boards lack the file."""
    with suppress(OSError), open("/var/lib/dpkg/status", encoding="utf-8", errors="replace") as status:
        found = re.search(r"^Package: nvidia-l4t-core\n(?:.+\n)*?Version: (\d\d\.\d+(?:\.\d+)?)", status.read(), re.M)
        return version_numbers(found[1]) if found else ()
    return ()


def _with_its_gpu(survey: Survey, jetson: Jetson) -> Survey:
    """It is on no PCI bus, so where the driver does not answer nothing else would list it."""
    own = [gpu for gpu in survey.gpus if gpu.vendor is Vendor.NVIDIA]
    if not own:
        gpu = Device(f"{jetson.model} GPU", Vendor.NVIDIA, capability=jetson.capability, integrated=True)
        return replace(survey, gpus=(gpu, *survey.gpus))
    if len(own) == 1 and own[0].capability is None:
        gpus = (replace(gpu, capability=jetson.capability) if gpu is own[0] else gpu for gpu in survey.gpus)
        return replace(survey, gpus=tuple(gpus))
    return survey
