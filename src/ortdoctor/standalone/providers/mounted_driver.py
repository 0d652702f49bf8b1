"""Finds an NVIDIA driver that WSL or a container's host has mounted where Linux's loader does not look."""

from __future__ import annotations

import os

_DRIVER = "libcuda.so.1"
MOUNTS = (
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",  # Google's Kubernetes service fills these two.
    "/usr/local/nvidia/lib",
    "/.singularity.d/libs",  # Apptainer's --nv.
    "/usr/lib64-nvidia",  # Colab.
    "/run/opengl-driver/lib",  # NixOS.
    "/usr/lib/aarch64-linux-gnu/nvidia",  # A Jetson's, from JetPack 6 on and before it.
    "/usr/lib/aarch64-linux-gnu/tegra",
)
# The driver opens its compilers by name, and ONNX Runtime and cuDNN open NVML so.
_SIBLINGS = ("libnvidia-gpucomp.so.", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4", "libnvidia-ml.so.1")


def off_path_folder() -> str | None:
    """The mounted driver's folder, if there is one and the loader would find no driver by itself."""
    mounted = next(filter(_has_driver, MOUNTS), None)
    if mounted is None:
        return None
    return None if any(map(_has_driver, (*search_path(), *cached_folders()))) else mounted


def search_path() -> list[str]:
    return [entry for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]


def off_path_libraries() -> list[str]:
    """What to load by full path in a process that has started without that folder on LD_LIBRARY_PATH."""
    folder = off_path_folder()
    if folder is None:
        return []
    siblings = sorted(name for name in os.listdir(folder) if name.startswith(_SIBLINGS))
    return [os.path.join(folder, name) for name in (*siblings, _DRIVER)]


def _has_driver(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, _DRIVER))


def cached_folders() -> list[str]:
    try:
        with open("/etc/ld.so.cache", "rb") as cache:
            texts = cache.read().split(b"\0")
    except OSError:
        return []
    ending = f"/{_DRIVER}".encode()
    return [os.path.dirname(os.fsdecode(text)) for text in texts if text.endswith(ending)]
