"""Real wheels: the eight environments, and two failures from public reports."""

import os

import pytest

from ortdoctor.findings import Cause
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.providers.nvidia.facts import cuda_facts
from tests.support import environments
from tests.support.targets import (
    NO_GPU,
    errors,
    findings,
    machine,
    warnings,
    whole_text,
    write,
    write_cuda,
    write_cudnn,
)

NO_CUDA = [(Cause.LIBRARY_MISSING, "CUDA 13 libraries are not installed"), (Cause.LIBRARY_MISSING, "cuDNN 9 is not")]
OFF_THE_PATH = (Cause.LIBRARY_MISSING, "installed, but not where the loader looks")
TRUE_CAUSES = {
    "a": [(Cause.PACKAGE_CONFLICT, "onnxruntime 1.27.0 has overwritten onnxruntime-gpu"), *NO_CUDA],
    "b": NO_CUDA,
    "c": [(Cause.LIBRARY_MISSING, "needs CUDA 13, but the installed libraries are for CUDA 12"), OFF_THE_PATH],
    "d": [(Cause.LIBRARY_MISSING, "needs cuDNN 9, but cuDNN 8 is installed"), OFF_THE_PATH],
    "e": [
        (Cause.PYTHON_ABI, "built for NumPy 1"),
        (Cause.LIBRARY_MISSING, "CUDA 11 libraries are not installed"),
        (Cause.LIBRARY_MISSING, "cuDNN 8 is not installed"),
    ],
    "f": [(Cause.PACKAGE_CONFLICT, "its files have been deleted"), *NO_CUDA],
    "g": [OFF_THE_PATH],
    "h": [],
}


@pytest.fixture(autouse=True)
def no_toolkit(monkeypatch):
    """What this computer has in its standard folders is no part of these cases."""
    monkeypatch.setattr("ortdoctor.providers.nvidia.build_rules.folders_here", lambda *_: ())


@pytest.mark.parametrize("name", TRUE_CAUSES)
def test_each_environment_gets_all_of_its_causes_and_no_other(name):
    folder = environments.environment(name)
    found = errors(folder)
    assert [finding.cause for finding in found] == [cause for cause, _ in TRUE_CAUSES[name]]
    for finding, (_, text) in zip(found, TRUE_CAUSES[name], strict=True):
        assert text in finding.summary
        assert finding.evidence and f"ortdoctor fix {folder}" in finding.remedy
    told = [finding.summary for finding in found]
    more = [finding.cause for finding in errors(folder, NO_GPU) if finding.summary not in told]
    assert more == ([] if name == "h" else [Cause.DRIVER_MISSING])


def test_the_complete_environment_is_sound_once_its_wheels_are_on_the_path():
    folder = environments.environment("g")
    path = os.pathsep.join(map(str, environments.site_packages(folder).glob("nvidia/*/lib")))
    assert errors(folder, LD_LIBRARY_PATH=path) == []
    assert [finding.cause for finding in errors(folder, machine(cuda=(12, 4)), LD_LIBRARY_PATH=path)] == [
        Cause.DRIVER_TOO_OLD
    ]
    (pascal,) = errors(folder, machine((6, 1)), LD_LIBRARY_PATH=path)
    assert pascal.summary.startswith("ONNX Runtime 1.27.0, cuBLAS 13 and cuDNN 9.29.0 have no code")


def test_the_facts_of_a_real_environment():
    target = inspect_target(environments.environment("c"), {})
    assert (target.python.abi, target.python.installer, target.build.abi) == ("cp311", "uv", "cp311")
    facts = cuda_facts(target)
    assert (target.build.version, facts.cuda_major, facts.cudnn_major) == ("1.27.0", 13, 9)
    assert (facts.cudnn.version, facts.cudnn.cuda) == ((9, 29, 0), 12)
    assert any("broken in onnxruntime-gpu 1.27.0" in finding.summary for finding in findings(target.path))


def test_real_cudnn_builds_for_two_cudas_are_told_apart():
    c, g = (environments.site_packages(environments.environment(name)) for name in "cg")
    (finding,) = warnings(environments.environment("g"), LD_LIBRARY_PATH=f"{c}/nvidia/cudnn/lib:{g}/nvidia/cu13/lib")
    assert finding.summary == "cuDNN 9 is the build for CUDA 12, but ONNX Runtime 1.27.0 uses CUDA 13."


def test_ort_1_12_on_a_gt_710_is_unsupported_before_anything_runs():
    folder = environments.unpacked("onnxruntime-gpu==1.12.1", python="3.10")
    first, *rest = errors(folder, machine((3, 5), cuda=(11, 4), driver="470.256.02"))
    assert first.cause is Cause.GPU_UNSUPPORTED
    assert "compute capability 3.5" in whole_text(first) and "built only for sm_37 " in whole_text(first)
    assert "no driver, CUDA or cuDNN changes that" in first.remedy
    # This release links no CUDA library, and opens them from Python.
    assert "libcudnn.so.8" in whole_text(rest[-1])
    assert Cause.GPU_UNSUPPORTED not in [finding.cause for finding in errors(folder, machine((3, 7), cuda=(11, 4)))]


def test_ort_1_12_cannot_be_opened_by_a_new_glibc():
    first, *_ = errors(environments.unpacked("onnxruntime-gpu==1.12.1", python="3.10"), machine(glibc=(2, 41)))
    assert first.cause is Cause.SYSTEM_RUNTIME and "executable stack" in whole_text(first)


def test_a_cudnn_8_that_imports_zlibwapi_is_named_beside_the_real_ort_1_16(tmp_path):
    wheel = environments.unpacked("onnxruntime-gpu==1.16.0", "x86_64-pc-windows-msvc")
    for dll in wheel.glob("onnxruntime/capi/*.dll"):
        environments.link_or_copy(dll, tmp_path / dll.name)
    write(tmp_path / "onnxruntime.dll")  # The wheel has it only inside the Python extension.
    write_cuda(tmp_path, 11, windows=True)
    write_cudnn(tmp_path, (8, 5, 0), windows=True, cuda=11, cnn_imports=["zlibwapi.dll"])
    (finding,) = errors(tmp_path)
    assert finding.cause is Cause.LIBRARY_MISSING and "zlibwapi.dll is missing" in finding.summary
    assert "cudnn_cnn_infer64_8.dll imports zlibwapi.dll" in finding.evidence
    assert "newer cuDNN 8.9" in finding.remedy

    write_cudnn(tmp_path, (8, 9, 4), windows=True, cuda=11)
    write(tmp_path / "cudnn64_8.dll", text=b"cudnn_ops_infer64_8.dll\0zlibwapi.dll")  # The text alone is still there.
    assert errors(tmp_path) == []
