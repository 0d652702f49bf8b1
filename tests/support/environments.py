"""Eight real ONNX Runtime environments, seven of them broken on purpose. Linux x86-64 only.

They are built once with uv and cached. Their files are hard links into uv's cache, so never write into an installed
file: replace or delete it, and do that in a `clone`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from tests.support import tiers

CACHE = Path.home() / ".cache" / "ortdoctor-tests" / "environments"

GPU, CPU, NUMPY = "onnxruntime-gpu==1.27.0", "onnxruntime==1.27.0", "numpy==2.4.6"
CUDA12 = (
    "nvidia-cuda-runtime-cu12==12.9.79 nvidia-cublas-cu12==12.9.3.13 nvidia-cufft-cu12==11.4.1.4 "
    "nvidia-curand-cu12==10.3.10.19 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-nvjitlink-cu12==12.9.86"
)
CUDA13 = (
    "nvidia-cuda-runtime==13.5.76 nvidia-cublas==13.11.0.59 nvidia-cufft==12.5.0.65 nvidia-curand==10.4.5.76 "
    "nvidia-cuda-nvrtc==13.5.79 nvidia-nvjitlink==13.5.79"
)

# Each step is one `uv pip` command, and their order is what breaks some of them.
RECIPES = {
    # The CPU wheel has overwritten the GPU wheel's files, and there are no CUDA libraries.
    "a-shadowed": (f"install {GPU} {NUMPY}", f"install {CPU}"),
    # No CUDA 13 or cuDNN 9, so that even the import fails.
    "b-no-cuda": (f"install {GPU} {NUMPY}",),
    # A CUDA 13 build with CUDA 12 libraries.
    "c-wrong-major": (f"install {GPU} {NUMPY} {CUDA12} nvidia-cudnn-cu12==9.29.0.40",),
    # cuDNN 8 where 9 is needed, and no wheel is on the loader's path.
    "d-cudnn8": (f"install onnxruntime-gpu==1.20.2 {NUMPY} {CUDA12} nvidia-cudnn-cu12==8.9.7.29",),
    # Built for NumPy 1, and without CUDA 11 or cuDNN 8.
    "e-numpy2": (f"install onnxruntime-gpu==1.17.1 {NUMPY}",),
    # Uninstalling the CPU wheel took the shared files with it.
    "f-gutted": (f"install {CPU} {NUMPY}", f"install {GPU}", "uninstall onnxruntime"),
    # Everything is installed, and ONNX Runtime cannot find it.
    "g-complete": (f"install {GPU} {NUMPY} {CUDA13} nvidia-cudnn-cu13==9.29.0.40",),
    "h-cpu-ok": (f"install {CPU} {NUMPY}",),
}


def environment(name):
    """The cached environment for a key of RECIPES, or for its first letter. Leave it unchanged."""
    (name,) = (known for known in RECIPES if name in (known, known[0]))
    return cached(name, *RECIPES[name])


def cached(name, *steps):
    """A cached Python 3.11 environment made by these `uv pip` steps. An unfinished or outdated one is rebuilt."""
    if steps or sys.version_info[:2] != (3, 11):
        tiers.not_quick("it needs a real environment")
    folder, stamp, recipe = CACHE / name, CACHE / f"{name}.recipe", "\n".join(steps)
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not (stamp.exists() and stamp.read_text() == recipe and python_of(folder).exists()):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            python = sys.executable if sys.version_info[:2] == (3, 11) else "3.11"
            uv("venv", "--no-project", "--relocatable", "--python", python, folder)
            for step in steps:
                uv_pip(folder, *step.split())
            stamp.write_text(recipe)
    return folder


def unpacked(requirement, platform="x86_64-manylinux_2_28", python="3.11"):
    """The cached contents of one wheel, for any system: `platform` is uv's name, such as x86_64-pc-windows-msvc."""
    tiers.not_quick("it needs a real wheel")
    folder = CACHE / f"{requirement.replace('==', '-')}-{platform}-{python}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            staged = Path(f"{folder}.new")
            shutil.rmtree(staged, ignore_errors=True)
            options = ("--no-deps", "--python-platform", platform, "--python-version", python, "--target", staged)
            uv("pip", "install", "--python", sys.executable, *options, requirement)
            staged.rename(folder)
    return folder


def clone(source, target):
    """A copy of an environment (a name or a folder) that a test may change. It costs only its folders."""
    source = source if isinstance(source, Path) else environment(source)
    shutil.copytree(source, target, symlinks=True, copy_function=link_or_copy)
    return target


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def python_of(folder):
    return folder / "bin" / "python"


def site_packages(folder):
    (found,) = folder.glob("lib/python3.*/site-packages")
    return found


def uv_pip(folder, *arguments):
    uv("pip", *arguments, "--python", python_of(folder))


def uv(*arguments):
    command = [find_uv_bin(), "--quiet", *map(str, arguments)]
    offline = {"UV_OFFLINE": "1"} if tiers.quick else {}
    subprocess.run(command, check=True, env={**os.environ, "UV_LINK_MODE": "hardlink", **offline})
