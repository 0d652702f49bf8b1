"""What the log rules take from the makers' tables: their pages, and the lines that start a container."""

from __future__ import annotations

from functools import cache

from ortdoctor.facts.machine import Vendor
from ortdoctor.providers.amd.libraries import ROCM_PAGE
from ortdoctor.providers.containers import Grant, start_lines
from ortdoctor.providers.nvidia.jetpacks import JETPACK_PAGE
from ortdoctor.providers.pages import CONTAINER_TOOLKIT

PAGES = {"container": CONTAINER_TOOLKIT, "jetpack": JETPACK_PAGE, "rocm": ROCM_PAGE}
# Where a maker's usual page for drivers is not for a computer with that trait.
DRIVER_PAGES = {("nvidia", "jetson"): JETPACK_PAGE, ("nvidia", "macos"): None}


@cache
def container_lines() -> dict[str, str]:
    """Each follows a sentence that ends in a colon."""
    grants = {
        "start_nvidia": Grant(Vendor.NVIDIA),
        "start_jetson": Grant(Vendor.NVIDIA, on_jetson=True),
        "start_amd": Grant(Vendor.AMD),
        "start_intel": Grant(Vendor.INTEL),
        "start_without_compat": Grant(Vendor.NVIDIA, emptied=("/usr/local/cuda/compat",)),
    }
    return {name: start_lines(grant) for name, grant in grants.items()}
