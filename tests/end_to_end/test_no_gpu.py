"""The real packs, from a loopback index, on a computer with no GPU."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from ortdoctor.standalone.installed import python_abi
from ortdoctor.workflows import run as launch
from tests.support import real
from tests.support.command import ortdoctor
from tests.support.published import minilm

pytestmark = pytest.mark.usefixtures("linux", "no_driver")

EMBED = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=onnxruntime.get_available_providers())
def embed(*tokens):
    ids = numpy.array([[101, *tokens, 102]])
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    vector = session.run(None, feed)[0][0].mean(0)
    return vector / numpy.linalg.norm(vector)
dog, puppy, taxes = embed(3899), embed(17022), embed(7773)
assert dog @ puppy > 0.7 > 0.5 > dog @ taxes
print(onnxruntime.__file__, numpy.__file__, session.get_providers()[0], sep="\\n")
"""


def test_setup_ends_on_a_proven_cpu_pack_and_a_real_model_runs(serve, home):
    server = serve(real.wheels("cpu"))
    planned = ortdoctor("plan", "--json").json
    refused = ortdoctor("setup")
    assert (refused.status, "--yes" in refused.err, server.requests, home.exists()) == (2, True, [], False)

    result = ortdoctor("setup", "--yes", "--json")
    assert (result.status, result.json["pack"], result.json["provider"]) == (0, "cpu", "CPUExecutionProvider")
    assert result.causes == ["driver-missing"]
    assert server.files_asked == {archive["filename"] for archive in planned["archives"]}
    assert server.bytes_sent == planned["download_bytes"]

    server.requests = []
    again = ortdoctor("setup")
    assert (again.status, server.requests) == (0, [])
    assert "Ready on the CPU" in again.out
    assert "GPU ready" not in again.out
    assert ortdoctor("setup", "--require-gpu").status == 1

    runtime, numpy, _ = ortdoctor("run", "--", sys.executable, "-c", EMBED, minilm()).out.splitlines()
    assert Path(runtime).is_relative_to(home)
    assert not Path(numpy).is_relative_to(home)


def test_cuda13_installs_reports_the_driver_and_leaves_cpu_active(serve, home):
    serve(real.wheels("cuda13", "cpu"))
    result = ortdoctor("setup", "--pack", "cuda13", "--yes", "--json")
    assert (result.status, result.causes, result.json["pack"]) == (1, ["driver-missing"], "cpu")
    assert result.err.index("License Agreement") < result.err.index("Downloading")
    packs = {
        pack["id"]: (pack["installed"], pack["active"]) for pack in ortdoctor("packs", "list", "--json").json["packs"]
    }
    assert (packs["cuda13"], packs["cpu"], packs["cuda12"]) == ((True, False), (True, True), (False, False))
    retried = ortdoctor("validate", "--json")
    assert (retried.status, retried.causes, retried.json["pack"]) == (1, ["driver-missing"], "cpu")
    assert ortdoctor("packs", "remove", "cuda13", "--json").json["freed_bytes"] > 1.8e9


def test_webgpu_on_software_vulkan_works_and_says_so(cpu_home, serve, software_vulkan):
    serve(real.wheels("webgpu"))
    assert ortdoctor("plan", "--json").json["pack"] == "cpu"
    result = ortdoctor("setup", "--pack", "webgpu", "--yes", "--json")
    assert (result.status, result.json["provider"], result.causes) == (
        0,
        "WebGpuExecutionProvider",
        ["software-adapter"],
    )
    assert "GPU ready" not in ortdoctor("setup").out
    assert ortdoctor("setup", "--require-gpu", "--json").status == 1
    program = """
import onnxruntime, numpy, sys
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
print(session.get_providers()[0], session.run(None, {"x": numpy.ones((1, 3, 8, 8), "f")})[0].shape)
"""
    ran = ortdoctor("run", "--", sys.executable, "-c", program, real.PROBE)
    assert ran.out == "WebGpuExecutionProvider (1, 16)\n"
    assert "has no CUDAExecutionProvider" in ran.err

    gone = ortdoctor("validate", "--json", env=real.NO_VULKAN)
    assert (gone.status, gone.causes, gone.json["pack"]) == (1, ["driver-missing"], "cpu")


def test_a_bundle_of_real_wheels_installs_offline(serve, tmp_path):
    server = serve(real.wheels("cpu") + real.wheels("cpu", system="windows", abi="cp312"))
    here, there = tmp_path / "here é.zip", tmp_path / "windows.zip"
    assert ortdoctor("packs", "export", "cpu", here).status == 0
    assert ortdoctor("packs", "export", "cpu", there, "--os", "windows", "--python-version", "3.12").status == 0
    server.requests = []
    assert ortdoctor("packs", "import", there, "--json").causes == ["platform-unsupported"]
    assert ortdoctor("packs", "import", here, "--json").json["provider"] == "CPUExecutionProvider"
    assert not server.requests


def test_a_model_is_added_to_the_proof(cpu_home, tmp_path):
    assert ortdoctor("validate", "--model", real.PROBE, "--json").json["model"]["outputs"][0]["name"] == "y"
    (tmp_path / "page.onnx").write_text("<!DOCTYPE html><html></html>")
    result = ortdoctor("setup", "--model", tmp_path / "page.onnx", "--json")
    assert (result.status, result.causes[0], result.json["pack"]) == (1, "model-corrupt", "cpu")


@pytest.fixture
def other_python():
    version = "3.13" if python_abi() == "cp312" else "3.12"
    return real.conda_python(version)


def test_run_offers_a_pack_for_another_python(cpu_home, serve, other_python):
    abi = "cp313" if python_abi() == "cp312" else "cp312"
    server = serve(real.wheels("cpu", abi=abi))
    program = ("--", other_python, "-c", "import onnxruntime; print(onnxruntime.__file__)")
    asked = ortdoctor("run", *program)
    assert (asked.status, server.requests) == (2, [])
    assert f"ortdoctor setup --python {other_python}" in asked.err
    hidden = ortdoctor("run", "--", "sh", "-c", '"$@"', "sh", *program[1:])
    assert f"no pack is proven for this Python ({abi})" in hidden.err
    assert f"cpu-{abi}-" in ortdoctor("run", "--yes", *program).out
    [cpu] = [pack for pack in ortdoctor("packs", "list", "--json").json["packs"] if pack["installed"]]
    assert cpu["active_for"] == sorted([abi, python_abi()])


def test_env_and_run_override_the_programs_own_runtime(cpu_home, tmp_path):
    (own := tmp_path / "it's mine").mkdir()
    (own / "onnxruntime.py").write_text("raise SystemExit('the wrong one')")
    (own / "sitecustomize.py").write_text("print('still run')")
    program = "import onnxruntime, sys; print(onnxruntime.__version__); sys.exit(7)"
    variables = {"PYTHONPATH": str(own)}
    ran = ortdoctor("run", "--", sys.executable, "-c", program, env=variables)
    assert (ran.status, ran.out.splitlines()[-2:]) == (7, ["still run", "1.32.0"])
    settings = ortdoctor("env", env=variables).out.removeprefix("still run\n")
    shell = subprocess.run(
        ["sh", "-c", settings + '"$0" -c "$1"', sys.executable, program], capture_output=True, text=True
    )
    assert shell.stdout == "still run\n1.32.0\n"


def test_a_native_program_gets_the_c_library(cpu_home):
    program = "import ctypes; ctypes.CDLL('libonnxruntime.so.1').OrtGetApiBase"
    assert ortdoctor("run", "--native", "--", sys.executable, "-c", program).status == 0
    assert ortdoctor("run", "--", sys.executable, "-c", program).status == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["setup", "--pack", "nö such"], "nö such"),
        (["setup", "--python", os.devnull], "no Python"),
        (["setup", "--python", "/bin/true"], "not a working Python"),
        (["setup", "--timeout", "nan"], "positive"),
        (["setup", "--gpu", "3"], "does not name one GPU"),
        (["setup", "--model", "absent.onnx"], "absent.onnx"),
        (["setup", "--pack", "webgpu", "--yes", "--index-url", "ftp://ann:secret@host"], "ftp://****@host"),
        (["packs", "remove", "webgpu"], "not installed"),
        (["packs", "import", "absent.zip"], "absent.zip"),
        (["run", "--", "no-such-program"], "not found"),
        (["run", "--", sys.executable, "-X", "utf8", "-I", "app.py"], "-I"),
        (["run", "--pack", "nope", "--", sys.executable], "no pack named"),
        (["plan", "--python", "~nobody-here/" + "x" * 300], "no Python"),
        (["setup", "--model", "x" * 300], "no model file"),
    ],
)
def test_bad_input_exits_2_with_its_reason(cpu_home, arguments, named):
    result = ortdoctor(*arguments)
    assert (result.status, named in result.err) == (2, True), result.err


@pytest.mark.parametrize("arguments", [["validate"], ["packs", "rollback"], ["packs", "use", "cpu"], ["env"]])
def test_before_set_up_the_next_step_is_named(home, arguments):
    result = ortdoctor(*arguments)
    assert (result.status, "not-set-up" in result.out + result.err, home.exists()) == (1, True, False)


def test_the_served_environments_pip_settings_count(serve, tmp_path, monkeypatch):
    server = serve()
    monkeypatch.delenv("PIP_CONFIG_FILE")
    venv.create(tmp_path, symlinks=True)
    (tmp_path / "pip.conf").write_text("[install]\nno-index = true\nfind-links = nowhere\n")
    result = ortdoctor("setup", "--yes", "--python", tmp_path, env={"PIP_FIND_LINKS": ""})
    assert (result.status, "no-index" in result.out + result.err, server.requests) == (1, True, [])


def test_a_program_that_never_imports_the_runtime_sees_no_pack(cpu_home, tmp_path):
    venv.create(tmp_path, symlinks=True)
    python = ("run", "--", tmp_path / "bin" / "python", "-c")
    listing = "import importlib.metadata as m; print(*sorted(one.name for one in m.distributions()))"
    assert ortdoctor(*python, listing, cwd=tmp_path).out == "\n"
    assert ortdoctor(*python, f"import numpy, onnxruntime; {listing}", cwd=tmp_path).out == "numpy onnxruntime\n"
    assert ortdoctor("packs", "remove", "cpu", env=launch.settings()).status == 0
