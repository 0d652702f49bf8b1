"""The real openvino pack on made-up Intel computers. Its GPU plugin computes on PoCL, and never on a real GPU."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from ortdoctor.gui.values import Tone
from ortdoctor.present.chain import chain_of_pack
from ortdoctor.workflows.standing import standing
from tests.support import openvino, real
from tests.support.command import ortdoctor

pytestmark = pytest.mark.slow
PROVIDER = "OpenVINOExecutionProvider"
EXPECTED = json.loads(real.PROBE.with_suffix(".json").read_text())["cases"][0]["expected"]
RUN_PROBE = """
import json, pathlib, sys, numpy
model = pathlib.Path(sys.argv[1])
probe = json.loads(model.with_suffix(".json").read_text())
feed = numpy.array(probe["cases"][0]["input"], "f").reshape(probe["input_shape"])
{opening}
print(json.dumps([session.get_providers()[0], session.run(None, {{"x": feed}})[0].ravel().tolist()]))
"""


@pytest.fixture
def index(linux, serve):
    return serve(real.wheels("openvino", "cpu"))


def set_up(computer, *options):
    return ortdoctor("setup", "--yes", "--json", *options, env=computer)


def assert_right_on_openvino(output):
    provider, numbers = json.loads(output)
    assert provider == PROVIDER
    np.testing.assert_allclose(numbers, EXPECTED, atol=1e-5)


def test_on_pocl_a_missing_driver_is_named_and_once_it_is_there_everything_is_served(index, monkeypatch):
    failed = set_up(openvino.gpu_without_driver())
    finding = failed.json["findings"][0]
    assert (failed.json["pack"], finding["cause"]) == ("cpu", "driver-missing")
    assert "intel-opencl-icd" in finding["advice"]

    for name, value in openvino.gpu().items():
        monkeypatch.setenv(name, value)
    assert finding["actions"][0]["arguments"] == ["setup"]
    ready = ortdoctor("setup")
    assert ready.status == 0 and "GPU ready: the openvino pack" in ready.out, ready

    shown = (found := standing()).shown
    links = chain_of_pack(found.status.survey, shown.install.recipe, shown.install.libraries, shown.proof)
    assert [link.name for link in links] == ["GPU", "Driver", "OpenVINO", "ONNX Runtime", "Session", "Run"]
    assert {link.state for link in links} == {Tone.GOOD}
    assert any("intel_gpu_plugin" in library.name for library in links[2].libraries)

    program = RUN_PROBE.format(opening="import ortdoctor; session = ortdoctor.Session(model)")
    assert_right_on_openvino(subprocess.check_output([sys.executable, "-c", program, real.PROBE]))
    opening = (
        "import onnxruntime; session = onnxruntime.InferenceSession(model, providers=['CUDAExecutionProvider'])\n"
        "assert not any('AUTO' in name for name in onnxruntime.get_available_providers())"  # It may take the CPU.
    )
    assert_right_on_openvino(ortdoctor("run", sys.executable, "-c", RUN_PROBE.format(opening=opening), real.PROBE).out)
    tried = ortdoctor("model", "run", real.PROBE, "--json")
    assert (tried.status, tried.json["provider"]) == (0, PROVIDER), tried
    assert "NVIDIA" not in ortdoctor("check", "--static").out

    # Once the driver is gone again, a Session ends on the CPU, and the stored proof no longer counts.
    for name, value in openvino.gpu_without_driver().items():
        monkeypatch.setenv(name, value)
    provider, numbers = json.loads(subprocess.check_output([sys.executable, "-c", program, real.PROBE]))
    assert provider == "CPUExecutionProvider"
    np.testing.assert_allclose(numbers, EXPECTED, atol=1e-5)
    opening = opening.replace("CUDA", "OpenVINO")
    stopped = ortdoctor("run", sys.executable, "-c", RUN_PROBE.format(opening=opening), real.PROBE)
    assert "[driver-missing]" in stopped.err and "intel-opencl-icd" in stopped.err, stopped.err
    lost = set_up({})
    assert (lost.json["pack"], lost.causes) == ("cpu", ["driver-missing"])


def test_the_packs_precision_reaches_the_gpu_plugin_on_pocl(index, tmp_path):
    """PoCL computes in float32 whatever it is asked for, so the sign is that another value is refused."""
    text = (real.folders.shipped("packs") / "openvino.toml").read_text()
    assert text.count('"f32"') == 1
    (tmp_path / "junk.toml").write_text(text.replace('"f32"', '"f33"').replace('id = "openvino"', 'id = "junk"'))
    result = set_up(openvino.gpu(), "--catalogue", tmp_path, "--pack", "junk")
    assert result.status == 1 and "f33" in result.out


def test_a_made_up_npu_without_its_driver_ends_on_the_cpu(index):
    result = set_up(openvino.npu_without_driver())
    assert (result.json["pack"], result.causes[0]) == ("cpu", "driver-missing")
    assert "intel-level-zero-npu" in result.json["findings"][0]["advice"]


def test_on_pocl_each_device_gets_its_own_advice_and_the_retry_finds_the_gpu(index):
    gpu, npu = set_up(openvino.gpu_beside_npu(opencl=False)).json["findings"][:2]
    assert "intel-opencl-icd" in gpu["advice"] and "intel-level-zero-npu" in npu["advice"]
    after = ortdoctor(*gpu["actions"][0]["arguments"], "--json", env=openvino.gpu_beside_npu(opencl=True))
    assert (after.status, after.json["pack"], after.json["gpu"]) == (0, "openvino", "Intel GPU (PCI 8086:56a0)")


@pytest.mark.parametrize(
    ("computer", "cause"), [(openvino.nothing, "gpu-unsupported"), (openvino.gpu_without_driver, "driver-missing")]
)
def test_an_emulated_intel_cpu_is_offered_by_the_plugin_and_never_taken(computer, cause, index, home, tmp_path):
    python = openvino.python_on_intel_cpu(tmp_path / "python")
    result = set_up(computer(), "--pack", "openvino", "--python", python)
    assert (result.status, result.json["pack"], result.causes[0]) == (1, "cpu", cause)
    listing = (
        "import onnxruntime as ort, onnxruntime_ep_openvino as plugin\n"
        "ort.register_execution_provider_library('plugin', plugin.get_library_path())\n"
        f"print(*(found.device.type.name for found in ort.get_ep_devices() if found.ep_name == {PROVIDER!r}))"
    )
    [site] = home.glob("packs/openvino*/site")
    variables = os.environ | computer() | {"PYTHONPATH": str(site)}
    assert subprocess.check_output([python, "-c", listing], env=variables, text=True).split() == ["CPU"]


def test_a_program_that_picks_the_plugins_cpu_device_is_not_said_to_use_the_gpu(index, tmp_path):
    assert set_up(openvino.gpu()).json["pack"] == "openvino"
    opening = (
        "import onnxruntime as ort; options = ort.SessionOptions()\n"
        f"offered = [one for one in ort.get_ep_devices() if one.ep_name == {PROVIDER!r}]\n"
        "options.add_provider_for_devices([one for one in offered if one.device.type.name == 'CPU'], {})\n"
        "session = ort.InferenceSession(model, options)"
    )
    python = openvino.python_on_intel_cpu(tmp_path / "python")
    ran = ortdoctor("run", python, "-c", RUN_PROBE.format(opening=opening), real.PROBE, env=openvino.gpu())
    assert "on the CPU, through OpenVINO" in ran.err, ran
