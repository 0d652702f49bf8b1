"""Made-up Intel computers for child processes, on which OpenVINO's real GPU plugin computes through PoCL.

PoCL is an OpenCL driver for CPUs, and intel_devices.c passes it off as a GPU. It has no float16, which a real GPU
uses by default. The system needs OpenCL's loader, libOpenCL.so.1.
"""

import ctypes.util
import hashlib
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import tiers
from tests.support.real import CACHE, conda_create, locked

_SHIM = Path(__file__).with_name("intel_devices.c")
_INTEL = 0x8086
_DISPLAY, _ACCELERATOR = 0x030000, 0x120000


@dataclass(frozen=True)
class PciDevice:
    address: str
    kind: int
    model: int


ARC_A770 = PciDevice("0000:03:00.0", _DISPLAY, 0x56A0)
METEOR_LAKE_NPU = PciDevice("0000:00:0b.0", _ACCELERATOR, 0x7D1D)


def gpu():
    """The environment variables for a GPU with its OpenCL driver."""
    return computer(ARC_A770, opencl=True)


def gpu_without_driver():
    """The kernel drives the GPU, but no OpenCL driver is installed."""
    return computer(ARC_A770)


def npu_without_driver():
    """The NPU is on the PCI bus and nowhere else."""
    return computer(METEOR_LAKE_NPU)


def gpu_beside_npu(*, opencl):
    """The NPU has no driver."""
    return computer(ARC_A770, METEOR_LAKE_NPU, opencl=opencl)


def nothing():
    return computer()


def computer(*devices, opencl=False):
    """The environment variables under which a process sees these devices, and none of the real computer's."""
    tiers.not_quick("it needs a made-up Intel computer")
    if sys.platform != "linux" or not ctypes.util.find_library("OpenCL"):
        pytest.skip("needs Linux with OpenCL's loader, which .ci/run installs")
    root = _device_folders(devices)
    drivers = _pocl() if opencl else root
    return {
        "LD_PRELOAD": str(_shim()),
        "FAKE_SYSFS": str(root),
        "OCL_ICD_VENDORS": str(drivers / "etc" / "OpenCL" / "vendors"),
        "POCL_CACHE_DIR": str(CACHE / "openvino" / "kernels"),
    }


def python_on_intel_cpu(folder, python=sys.executable):
    """Writes an interpreter into `folder` that is `python` on an emulated Intel CPU, as are the Pythons it starts.

    The plugin offers OpenVINO's CPU device only on Intel's CPUs, and no variable changes what a CPU says of itself.
    `folder` becomes a virtual environment that shares the packages of `python`. A run takes several seconds.
    """
    if not (qemu := shutil.which("qemu-x86_64")):
        pytest.skip("needs qemu-user, which .ci/run installs")
    ask = "import site; print(*site.getsitepackages(), sep=chr(10))"
    packages = subprocess.run([python, "-c", ask], check=True, capture_output=True, text=True).stdout.splitlines()
    wrapper = Path(folder) / "bin" / "python"
    wrapper.parent.mkdir(parents=True)
    (Path(folder) / "pyvenv.cfg").write_text(f"home = {Path(python).resolve().parent}\n")
    site = Path(folder) / Path(packages[0]).relative_to(Path(packages[0]).parents[2])
    site.parent.mkdir(parents=True)
    site.symlink_to(packages[0])
    # The first word of its command line becomes `sys.executable`. Nehalem has the SSE4.2 that OpenVINO needs.
    command = shlex.join([qemu, "-cpu", "Nehalem", "-0", str(wrapper), str(Path(python).resolve())])
    # NumPy's OpenBLAS must not be told to use the real CPU's instructions.
    wrapper.write_text(f'#!/bin/sh\nOPENBLAS_CORETYPE=Nehalem exec {command} "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


def _shim():
    with locked(f"openvino/shim-{_digest(_SHIM.read_text())}.so") as library:
        if not library.exists():
            flags = ["-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror"]
            subprocess.run(["cc", *flags, "-o", library, _SHIM, "-ldl"], check=True)
    return library


def _pocl():
    with locked("pocl") as folder:
        if not (folder / "etc" / "OpenCL" / "vendors" / "pocl.icd").exists():
            conda_create(folder, "pocl=7.1")
    return folder


def _device_folders(devices):
    """A root with the devices as Linux lists them. ortdoctor reads the PCI bus, and ONNX Runtime the cards."""
    with locked(f"openvino/root-{_digest(repr(devices) + Path(__file__).read_text())}") as root:
        if not (root / "built").exists():
            shutil.rmtree(root, ignore_errors=True)
            bus, cards = root / "sys/bus/pci/devices", root / "sys/class/drm"
            for folder in (bus, cards, root / "etc/OpenCL/vendors"):
                folder.mkdir(parents=True)
            for device in devices:
                (folder := bus / device.address).mkdir()
                (folder / "class").write_text(f"{device.kind:#08x}\n")
                (folder / "vendor").write_text(f"{_INTEL:#06x}\n")
                (folder / "device").write_text(f"{device.model:#06x}\n")
            for number, device in enumerate(device for device in devices if device.kind == _DISPLAY):
                (cards / f"card{number}").mkdir()
                (cards / f"card{number}" / "device").symlink_to(bus / device.address)
            (root / "built").touch()
    return root


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:8]
