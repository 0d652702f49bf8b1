"""The real Windows wheels of OpenVINO under Wine, which has no Intel GPU."""

import shutil

import pytest

from ortdoctor.facts.pack import Archive
from tests.fix.helpers import with_hashes
from tests.support import environments, real
from tests.support import windows as support

WHEELS = ("onnxruntime-openvino==1.24.1", "numpy==2.3.5")
OPENVINO = Archive(
    part="runtime",
    system="windows",
    project="openvino",
    filename="openvino-2025.4.1-20426-cp312-cp312-win_amd64.whl",
    sha256="c50293d1463698012eaa526dcc83f841b85a3f4952eea4c9445c83e0346f8e80",
    size=41791284,
    unpacked=2**28,
)
SESSION = """
import json, sys, onnxruntime
print(json.dumps(onnxruntime.InferenceSession(sys.argv[1], providers=["OpenVINOExecutionProvider"]).get_providers()))
"""


@pytest.fixture
def venv(windows, tmp_path):
    made = windows.run(windows.python_exe, "-m", "venv", "--without-pip", tmp_path / "venv")
    assert made.status == 0, made
    for requirement in WHEELS:
        files = environments.unpacked(requirement, "x86_64-pc-windows-msvc", "3.12")
        site = tmp_path / "venv/Lib/site-packages"
        shutil.copytree(files, site, copy_function=environments.link_or_copy, dirs_exist_ok=True)
    return tmp_path / "venv"


def test_under_wine_the_pack_fails_for_want_of_an_intel_device(windows):
    _, result = support.set_up("openvino")
    assert (result.status, result.causes[0]) == (1, "gpu-unsupported")
    assert "Intel GPU or NPU" in result.json["findings"][0]["summary"]


def test_under_wine_fix_adds_the_matching_wheel_and_puts_it_in_reach(windows, venv, serve):
    def first_provider():
        return windows.run(venv / "Scripts/python.exe", "-c", SESSION, real.PROBE).out.splitlines()[-1].split('"')[1]

    before = windows.ortdoctor("check", venv, "--json").json["findings"][0]
    assert before["cause"] == "library-missing" and "OpenVINO 2025.4, and openvino.dll" in before["summary"]
    assert first_provider() == "CPUExecutionProvider"

    with_hashes(serve(real.download([OPENVINO])))
    fixed = windows.ortdoctor("fix", venv, "--yes", "--json")
    assert (fixed.status, fixed.json["proof"]["passed"], fixed.json["proof"]["on_gpu"]) == (0, True, False), fixed
    assert (venv / "Lib/site-packages/openvino-2025.4.1.dist-info").is_dir()
    assert first_provider() == "OpenVINOExecutionProvider"
