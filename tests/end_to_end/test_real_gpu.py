"""The main job on real hardware. It downloads the pack that this computer's GPU needs."""

import sys

import pytest

from ortdoctor.machine.survey import survey
from tests.support import real
from tests.support.command import ortdoctor
from tests.support.published import minilm

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def gpu():
    if not (machine := survey()).cuda_gpus:
        pytest.skip(f"needs a real NVIDIA GPU; the driver is {machine.driver.state.value}")


def test_the_survey_knows_the_gpu_and_the_driver():
    machine = survey()
    assert machine.driver.version
    assert all(gpu.capability and gpu.memory and gpu.uuid for gpu in machine.cuda_gpus)


def test_setup_proves_the_gpu_and_a_real_model_agrees_with_the_cpu():
    result = ortdoctor("setup", "--yes", "--require-gpu", "--model", minilm(), "--json")
    assert (result.status, result.json["provider"]) == (0, "CUDAExecutionProvider")
    session = "onnxruntime.InferenceSession(sys.argv[1], providers=['CUDAExecutionProvider'])"
    program = f"import onnxruntime, sys; print({session}.get_providers())"
    assert "CUDA" in ortdoctor("run", "--", sys.executable, "-c", program, real.PROBE).out
