"""Finds an NVIDIA driver that WSL or a container's host has mounted where Linux's loader does not look."""

from __future__ import annotations

import os

_DRIVER = "libcuda.so.1"
# WSL's folder, and the two that Google's Kubernetes service fills.
_MOUNTS = ("/usr/lib/wsl/lib", "/usr/local/nvidia/lib64", "/usr/local/nvidia/lib")
# The driver opens its compilers by name, and ONNX Runtime and cuDNN open NVML so.
_SIBLINGS = ("libnvidia-gpucomp.so.", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4", "libnvidia-ml.so.1")


def off_path_folder() -> str | None:
    """The mounted driver's folder, if there is one and the loader would find no driver by itself."""
    mounted = next(filter(_has_driver, _MOUNTS), None)
    if mounted is None:
        return None
    searched = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *_cached_folders()]
    return None if any(map(_has_driver, filter(None, searched))) else mounted


def off_path_libraries() -> list[str]:
    """What to load by full path in a process that has started without that folder on LD_LIBRARY_PATH."""
    folder = off_path_folder()
    if folder is None:
        return []
    siblings = sorted(name for name in os.listdir(folder) if name.startswith(_SIBLINGS))
    return [os.path.join(folder, name) for name in (*siblings, _DRIVER)]


def _has_driver(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, _DRIVER))


def _cached_folders() -> list[str]:
    try:
        with open("/etc/ld.so.cache", "rb") as cache:
            texts = cache.read().split(b"\0")
    except OSError:
        return []
    return [os.path.dirname(os.fsdecode(text)) for text in texts if text.endswith(f"/{_DRIVER}".encode())]
