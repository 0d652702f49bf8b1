"""`check` and `fix` on the real onnxruntime-openvino. The GPU is PoCL, never a real one."""

import pytest

from tests.fix.helpers import snapshot
from tests.support import environments, openvino, real
from tests.support.command import ortdoctor

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("linux")]


@pytest.fixture
def sound():
    return environments.cached("openvino", f"install onnxruntime-openvino==1.24.1 {environments.NUMPY}")


def faults(result):
    return [finding for finding in result.json["findings"] if finding["severity"] == "error"]


def test_it_is_read_and_proven_on_pocl(sound):
    result = ortdoctor("check", "--verbose", sound, env=openvino.gpu())
    assert result.status == 0, result
    for words in ("1.24.1, for OpenVINO 2025", "libopenvino_intel_gpu_plugin.so", "libOpenCL.so.1", "GPU ready"):
        assert words in result.out


@pytest.mark.parametrize(
    ("computer", "package"),
    [(openvino.gpu_without_driver, "intel-opencl-icd"), (openvino.npu_without_driver, "linux-npu-driver")],
)
def test_a_made_up_device_without_its_driver_is_a_fault(sound, computer, package):
    result = ortdoctor("check", sound, "--json", env=computer())
    [fault] = faults(result)
    assert fault["cause"] == "driver-missing" and package in fault["remedy"]
    assert not result.json["proof"]["passed"]


def test_the_files_show_a_missing_driver_unless_a_start_script_brings_one(sound, tmp_path):
    [fault] = faults(ortdoctor("check", sound, "--static", "--json", env=openvino.gpu_without_driver()))
    assert "intel-opencl-icd" in fault["advice"] and "Windows" not in fault["advice"]
    script, drivers = tmp_path / "start.sh", openvino.gpu()["OCL_ICD_VENDORS"]
    script.write_text(f"#!/bin/sh\nexport OCL_ICD_VENDORS={drivers}\n{sound}/bin/python app.py\n")
    checked = ortdoctor("check", script, env=openvino.gpu_without_driver())
    assert checked.status == 0 and "GPU ready" in checked.out, checked


def test_openvinos_cpu_device_is_not_a_gpu(sound):
    result = ortdoctor("check", sound, env=openvino.nothing())
    assert "Works on the CPU" in result.out and "no Intel GPU or NPU" in result.out and "GPU ready" not in result.out


def test_a_loader_of_opencl_that_cannot_be_loaded_is_named(sound, tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    computer = openvino.gpu() | {"LD_LIBRARY_PATH": str(tmp_path)}
    [fault] = faults(ortdoctor("check", sound, "--static", "--json", env=computer))
    assert fault["cause"] == "driver-missing" and "ocl-icd-libopencl1" in fault["remedy"]


@pytest.mark.parametrize("damage", ["the CPU build", "libopenvino_intel_gpu_plugin.so"])
def test_fix_mends_it_and_proves_it_on_pocl(sound, damage, tmp_path):
    venv = environments.clone(sound, tmp_path / "venv")
    if damage == "the CPU build":
        environments.uv_pip(venv, "install", environments.CPU)
    else:
        (environments.site_packages(venv) / "onnxruntime/capi" / damage).unlink()
    before = ortdoctor("check", venv, "--json", env=openvino.gpu())
    assert faults(before)[0]["cause"] == "package-conflict"
    assert not before.json["proof"]["on_gpu"]
    after = ortdoctor("fix", venv, "--yes", "--json", env=openvino.gpu())
    assert (after.status, after.json["proof"]["on_gpu"]) == (0, True), after


def test_watch_sees_the_device_that_a_fix_has_given(sound, tmp_path):
    venv = environments.clone(sound, tmp_path / "venv")
    assert ortdoctor("fix", venv, "--prefer-gpu", "--yes", env=openvino.gpu()).status == 0
    program = (
        "import numpy, onnxruntime as ort\n"
        "for options in {}, {'device_type': 'CPU'}:\n"
        f"    session = ort.InferenceSession({str(real.PROBE)!r}, providers=[('OpenVINOExecutionProvider', options)])\n"
        "    session.run(None, {'x': numpy.ones((1, 3, 8, 8), 'f')})"
    )
    said = ortdoctor("watch", "--", environments.python_of(venv), "-c", program, env=openvino.gpu()).err
    assert "on the GPU, through OpenVINO" in said and "on the CPU, through OpenVINO" in said, said


def test_an_environment_with_the_plugin_is_told_of_it_and_left_alone(tmp_path):
    steps = f"install onnxruntime==1.32.0 onnxruntime-ep-openvino==1.8.1 {environments.NUMPY}"
    venv = environments.clone(environments.cached("openvino-plugin", steps), tmp_path / "venv")
    checked = ortdoctor("check", venv, "--json", env=openvino.gpu())
    [note] = checked.json["findings"]
    assert note["cause"] == "not-checked" and "onnxruntime-ep-openvino" in note["summary"]
    assert not checked.json["proof"]["on_gpu"]
    files = snapshot(venv)
    fixed = ortdoctor("fix", venv, "--yes", "--json", env=openvino.gpu())
    assert (fixed.status, fixed.json["changed"], snapshot(venv)) == (0, False, files)
