"""The real onnxruntime-migraphx on made-up AMD computers. Its ROCm is a stand-in that computes on the CPU."""

import json
import subprocess
from dataclasses import replace

import pytest

from ortdoctor.actions import Command
from ortdoctor.facts.machine import Vendor
from ortdoctor.machine.survey import survey
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.workflows import check, fix
from tests.support import amd, environments, real

pytestmark = pytest.mark.slow

APP = f"""
import numpy, onnxruntime
session = onnxruntime.InferenceSession({str(real.PROBE)!r}, providers=["MIGraphXExecutionProvider"])
[given] = session.get_inputs()
session.run(None, {{given.name: numpy.ones(given.shape, "f")}})
print(session.get_providers()[0])
"""


@pytest.fixture
def root(tmp_path):
    return amd.write_kernel(tmp_path / "root", "gfx1100")


@pytest.fixture
def venv(tmp_path):
    return environments.clone(amd.migraphx_environment(), tmp_path / "venv")


def watched(root, venv):
    report = root / "report.json"
    result = amd.ortdoctor_on(root, "watch", "--report", report, "--", environments.python_of(venv), "-c", APP)
    assert result.status == 0, result
    return json.loads(report.read_text())


def test_from_a_rocm_off_the_path_to_a_watched_run(root, venv):
    amd.install_stand_in(root / "opt/rocm-7.2.0")
    before = watched(root, venv)
    assert before["on_gpu"] is False and before["findings"][0]["actions"][0]["command"] == "fix"
    mended = amd.ortdoctor_on(root, "fix", "--yes", "--json", venv)
    assert mended.status == 0 and not mended.json["findings"], mended
    assert (mended.json["proof"]["provider"], mended.json["proof"]["on_gpu"]) == ("MIGraphXExecutionProvider", True)
    assert watched(root, venv)["on_gpu"] is True
    (root / "dev/kfd").unlink()
    [finding] = watched(root, venv)["findings"]
    assert finding["cause"] == "driver-missing" and "/dev/kfd" in finding["evidence"][0]


def test_a_check_with_no_target_warns_of_the_device_file_only_where_rocm_is_installed(root):
    def about_kfd():
        checked = amd.ortdoctor_on(root, "check", "--static", "--json")
        assert checked.status == 0, checked
        return [found["severity"] for found in checked.json["findings"] if "/dev/kfd" in json.dumps(found)]

    (root / "dev/kfd").unlink()
    assert about_kfd() == []
    amd.install_stand_in(root / "opt/rocm")
    assert about_kfd() == ["warning"]


def test_an_app_folder_is_proven_through_its_c_library(root, venv, tmp_path):
    amd.install_stand_in(root / "opt/rocm")
    (app := tmp_path / "app").mkdir()
    for library in (environments.site_packages(venv) / "onnxruntime/capi").glob("libonnxruntime*"):
        environments.link_or_copy(library, app / library.name)
    checked = amd.ortdoctor_on(root, "check", "--json", "--require-gpu", app)
    assert checked.status == 0, checked
    assert checked.json["target"]["rocm"] == {
        "needed": 7,
        "built_with": "7.2.4",
        "installed": [{"path": "/opt/rocm", "version": "7.2.4"}],
        "gpus": ["gfx1100"],
    }


def test_where_it_cannot_run_the_offered_fix_gives_it_webgpu(venv, serve, software_vulkan, monkeypatch):
    """The plugin is told to accept the software adapter, and ortdoctor is told that it is a Radeon."""
    serve(real.wheels("webgpu"))
    seen = survey()
    radeon = replace(seen, gpus=tuple(replace(gpu, vendor=Vendor.AMD, software=False) for gpu in seen.gpus))
    for workflow in (check, fix):
        monkeypatch.setattr(workflow, "survey_machine", lambda progress: radeon)
    monkeypatch.setenv(Catalogue().get("webgpu").plugin.software_switch, "1")
    faults = check.check(venv, static=True).faults
    assert {action.command for fault in faults for action in fault.actions} == {Command.FIX_GPU}
    after = fix.fix(venv, lambda plan: True, aim=fix.Aim.GPU).check
    assert after.proof.passed and not after.faults
    ran = subprocess.run([environments.python_of(venv), "-c", APP], capture_output=True, text=True)
    assert ran.stdout.split() == ["WebGpuExecutionProvider"], ran
