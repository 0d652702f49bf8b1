"""Real apps and real installers, after one fix. CUDA is the simulated stack, and OpenVINO's GPU is PoCL."""

import json
import os
import subprocess
from dataclasses import replace

import pytest
from uv import find_uv_bin

from ortdoctor.facts.machine import Vendor
from ortdoctor.machine.survey import survey
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.progress import Progress
from ortdoctor.workflows import fix as workflow
from tests.fix.helpers import snapshot
from tests.support import environments, openvino, real, real_apps
from tests.support.command import ortdoctor
from tests.support.environments import CPU, NUMPY

pytestmark = pytest.mark.slow
APP = f"""
import json, pathlib, sys, numpy, onnxruntime
model = pathlib.Path({str(real.PROBE)!r})
probe = json.loads(model.with_suffix(".json").read_text())
asked = sys.argv[1:] or onnxruntime.get_available_providers()
session = onnxruntime.InferenceSession(model, providers=asked)
case = probe["cases"][0]
(result,) = session.run(None, {{"x": numpy.array(case["input"], "f").reshape(probe["input_shape"])}})
numpy.testing.assert_allclose(result.ravel(), case["expected"], atol=1e-3)
print(onnxruntime.__version__, session.get_providers()[0].removesuffix("ExecutionProvider"))
"""
PYPROJECT = """
[project]
name = "viewer"
version = "1.0"
requires-python = ">=3.11,<3.12"
dependencies = {}
[tool.poetry]
package-mode = false
[tool.uv]
environments = ["sys_platform == 'linux' and platform_machine == 'x86_64'"]
"""


@pytest.fixture
def project(linux, tmp_path):
    (folder := tmp_path / "my prøject").mkdir()
    (folder / "app.py").write_text(APP)
    return folder


def run(folder, *command, **variables):
    """Returns all that it printed, so that a banner or a warning fails the comparison."""
    clean = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    settings = clean | {"PYTHONDONTWRITEBYTECODE": "1", "UV_LINK_MODE": "hardlink", **variables}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def fixed(target, *flags, env=None):
    result = ortdoctor("fix", target, "--yes", "--json", *flags, env=env)
    assert result.status == 0 and result.json["proof"]["on_gpu"], result
    assert {finding["severity"] for finding in result.json["findings"]} <= {"info"}
    return result.json


def undone(target):
    assert ortdoctor("fix", target, "--undo", "--json").json["changed"]


def test_it_lasts_through_uv_and_the_removal_of_the_pack(cuda_home, project):
    (project / "pyproject.toml").write_text(PYPROJECT.format(json.dumps([CPU, environments.GPU, NUMPY])))
    uv = find_uv_bin()
    run(project, uv, "sync", "--python", "3.11")
    assert fixed(project)["download_bytes"] == 0
    assert run(project, uv, "run", "app.py") == "1.27.0 CUDA"
    run(project, uv, "sync", "--reinstall-package", "onnxruntime")
    assert ortdoctor("packs", "remove", "cuda13").status == 0
    assert run(project, uv, "run", "app.py") == "1.27.0 CUDA"
    undone(project)
    assert run(project, uv, "run", "app.py", "CPUExecutionProvider") == "1.27.0 CPU"
    assert not list(project.rglob("*ortdoctor*"))


def test_the_line_that_keeps_an_installed_package_in_a_uv_project_works(project):
    (project / "pyproject.toml").write_text(PYPROJECT.format(json.dumps(["onnxruntime==1.17.1", NUMPY])))
    uv = find_uv_bin()
    run(project, uv, "sync", "--python", "3.11")
    [note] = [one for one in ortdoctor("fix", project, "--yes", "--json").json["findings"] if "uv add" in one["remedy"]]
    run(project, uv, *note["remedy"].splitlines()[-1].split()[1:])
    assert run(project, uv, "run", "app.py", "CPUExecutionProvider").endswith(" CPU")


def test_it_lasts_through_poetry_whose_environment_is_elsewhere(cuda_home, project, tmp_path, monkeypatch):
    poetry = environments.python_of(environments.cached("poetry", "install poetry==2.2.1")), "-m", "poetry"
    monkeypatch.setenv("POETRY_CACHE_DIR", str(tmp_path / "poetry"))
    monkeypatch.setenv("POETRY_KEYRING_ENABLED", "false")
    (project / "pyproject.toml").write_text(PYPROJECT.format(json.dumps([CPU, NUMPY])))
    run(project, *poetry, "install")
    fixed(project / "app.py", "--gpu")
    run(project, *poetry, "sync")
    assert run(project, *poetry, "run", "python", "app.py") == "1.27.0 CUDA"
    undone(project)
    assert run(project, *poetry, "run", "python", "app.py", "CPUExecutionProvider") == "1.27.0 CPU"


def test_it_lasts_through_a_launcher_that_updates_with_pip(cuda_home, project):
    environments.clone("h", project / "venv")
    environments.uv_pip(project / "venv", "install", "pip")
    (project / "requirements.txt").write_text("onnxruntime<=1.32.0\n")
    script = "venv/bin/python -m pip install -qU --no-compile -r requirements.txt\nvenv/bin/python app.py\n"
    (project / "start.sh").write_text(script)
    assert ortdoctor("check", project, "--json").json["findings"][0]["actions"][0]["command"] == "fix --gpu"
    fixed(project, "--gpu")
    assert run(project, "sh", "start.sh") == "1.27.0 CUDA"
    [outgrown] = [one for one in ortdoctor("check", project, "--json").json["findings"] if one["severity"] != "info"]
    assert "1.32.0" in outgrown["summary"] and outgrown["actions"][0]["command"] == "fix"
    undone(project)
    assert run(project, "sh", "start.sh", "CPUExecutionProvider").startswith("1.32.0")
    assert not list(project.rglob("*ortdoctor*"))


def test_rembg_gets_the_gpu_though_it_asks_for_the_cpu(cuda_home, project):
    python, *job = real_apps.command("rembg")
    venv = environments.clone(real_apps.environment(), project / "venv")
    python = environments.python_of(venv)

    def provider(*flags):
        outcome = real_apps.outcome(run(project, python, *job, *flags))
        assert outcome.result == real_apps.RESULTS["rembg"]
        return outcome.providers[0][0]

    before = snapshot(venv / "lib")
    fixed(project, "--gpu")
    assert (provider("--cuda"), provider()) == ("CUDAExecutionProvider", "CPUExecutionProvider")
    fixed(project, "--prefer-gpu")
    assert provider() == "CUDAExecutionProvider"
    undone(project)
    undone(project)
    assert snapshot(venv / "lib") == before


def test_a_moved_app_is_seen_on_the_gpu_by_watch_and_takes_the_pack_under_run(cuda_home, project):
    python = environments.python_of(environments.clone("h", project / "venv"))
    fixed(project, "--prefer-gpu")
    for command, owner in (("watch", project), ("run", cuda_home)):
        report = project / "report.json"
        assert ortdoctor(command, "--report", report, "--", python, project / "app.py").out == "1.27.0 CUDA\n"
        watched = json.loads(report.read_text())
        assert watched["on_gpu"] and watched["sessions"][0]["ort_path"].startswith(str(owner))


def test_with_a_gpu_of_another_maker_the_app_gets_webgpu(project, serve, software_vulkan, monkeypatch):
    """The plugin is told to accept the software adapter, and the fix is told that it is a card."""
    serve(real.wheels("webgpu"))
    seen = survey(Progress())
    card = replace(seen, gpus=tuple(replace(gpu, vendor=Vendor.AMD, software=False) for gpu in seen.gpus))
    monkeypatch.setattr(workflow, "survey_machine", lambda progress: card)
    monkeypatch.setenv(Catalogue().get("webgpu").plugin.software_switch, "1")
    venv = environments.clone("h", project / "venv")
    after = workflow.fix(project, lambda plan: True, aim=workflow.Aim.PREFER_GPU).check
    assert after.proof.passed and after.on_software and not after.on_gpu
    assert run(project, environments.python_of(venv), "app.py", "CPUExecutionProvider") == "1.32.0 WebGpu"


def test_on_an_intel_gpu_an_app_that_asks_for_cuda_gets_openvino(project, serve):
    serve(real.wheels("openvino"))
    venv, computer = environments.clone("h", project / "venv"), openvino.gpu()
    before = snapshot(venv)
    assert fixed(project, "--gpu", env=computer)["proof"]["provider"] == "OpenVINOExecutionProvider"
    command = environments.python_of(venv), "app.py"
    assert run(project, *command, "CUDAExecutionProvider", **computer) == "1.32.0 OpenVINO"
    watched = ortdoctor("watch", "--", command[0], "-B", project / "app.py", "CUDAExecutionProvider", env=computer)
    assert "The program ran on the GPU" in watched.err, watched
    assert run(project, *command, "CUDAExecutionProvider", **openvino.nothing()) == "1.32.0 CPU"
    assert ortdoctor("fix", project, "--gpu", "--dry-run", "--json", env=computer).json["steps"] == []
    undone(project)
    assert snapshot(venv) == before
