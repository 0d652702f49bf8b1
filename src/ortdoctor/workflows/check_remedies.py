"""A message in a log is often answered with "run a check". A check's own failed proof needs the step after that."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.findings import Cause, Finding

_REPORT = "If it stays, `ortdoctor report` writes what a maintainer needs."
_NEXT_STEPS = {
    Cause.LIBRARY_MISSING: "Install the library that the message names, and put its folder on the search path.",
    Cause.LIBRARY_CONFLICT: "Keep one whole set of CUDA and cuDNN on the search path, and take the others off it.",
    Cause.SYSTEM_RUNTIME: "Update the C and C++ runtime: on Windows the Visual C++ Redistributable for x64, on Linux "
    "glibc and libstdc++, with the package manager. The program and its libraries must be for the same processor.",
    Cause.PACKAGE_CONFLICT: "Remove every ONNX Runtime there, then install one, with all its files from one release.",
    Cause.PYTHON_ABI: 'Install ONNX Runtime and NumPy again with this Python. Before 1.19 it needs "numpy<2".',
    Cause.CUDNN_FAILURE: "Close other programs that use the GPU. Then update the driver, and install cuDNN again.",
    Cause.HANG: "Restart the computer and update the GPU's driver. For a slow first run, allow more with --timeout.",
    Cause.PROCESS_CRASH: "Update the GPU's driver, and install ONNX Runtime and its libraries again.",
}


def with_next_step(finding: Finding) -> Finding:
    step = _NEXT_STEPS.get(finding.cause)
    return replace(finding, remedy=f"{step} {_REPORT}") if step else finding
