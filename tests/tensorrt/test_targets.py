"""`check` of a target that has TensorRT, or asks for it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ortdoctor import check
from ortdoctor.binaries.library import read_library
from ortdoctor.findings import Cause, Severity
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.progress import Progress
from ortdoctor.providers import rules_of
from ortdoctor.providers.nvidia.tensorrt import installed
from ortdoctor.providers.nvidia.tensorrt.releases import tensorrt_of_release
from ortdoctor.workflows.check_outcomes import with_side_proofs
from ortdoctor.workflows.check_result import CheckResult
from tests.support import environments, real, targets, tensorrt, toys
from tests.support.targets import findings, machine, warnings, whole_text, write

ASKS = 'session = ort.InferenceSession(path, providers=["TensorrtExecutionProvider", "CUDAExecutionProvider"])\n'
NEEDS = ("libnvinfer.so.10", "libnvonnxparser.so.10")


@pytest.fixture
def app(tmp_path):
    """A sound app on generated files of ONNX Runtime 1.20.2, which is for CUDA 12 and TensorRT 10.4."""
    site = targets.venv(tmp_path / "app" / ".venv", rpath="$ORIGIN/../lib")
    targets.install_ort(site)
    write(site / "onnxruntime/capi/libonnxruntime_providers_tensorrt.so", *NEEDS, "libcublas.so.12")
    targets.write_cuda(site.parent.parent, windows=False)
    targets.write_cudnn(site.parent.parent, windows=False)
    return tmp_path / "app"


def site_of(app):
    return environments.site_packages(app / ".venv")


def add_wheel(app, version=(10, 4, 0), cuda=12):
    folder = site_of(app) / "tensorrt_libs"
    tensorrt.write_runtime(write, folder / f"libnvinfer.so.{version[0]}", version, cuda=cuda)
    write(folder / f"libnvonnxparser.so.{version[0]}")
    write(folder / "libnvinfer_builder_resource.so.10.4.0")
    (folder / "__init__.py").touch()
    targets.install(site_of(app), f"tensorrt-cu{cuda}-libs", ".".join(map(str, version)))
    return folder


def only(found):
    (finding,) = found
    assert (finding.severity, finding.component) == (Severity.WARNING, "tensorrt")
    return finding


@pytest.mark.parametrize(
    "code",
    ["", f"# {ASKS}", 'providers.remove("TensorrtExecutionProvider")', 'if "TensorrtExecutionProvider" in given: pass'],
)
def test_nothing_is_said_where_the_app_neither_has_nor_asks_for_it(app, code, tmp_path):
    (app / "main.py").write_text(code)
    tensorrt.write_runtime(write, tmp_path / "TensorRT-8.6/lib/libnvinfer.so.8", (8, 6, 1))
    assert findings(app, HOME=str(tmp_path)) == ()
    assert not inspect_target(app, {}).loads_of("tensorrt")


@pytest.mark.parametrize("given", ["", ".venv"])
def test_an_app_that_asks_is_told_the_release_for_its_build(app, given):
    (app / "src").mkdir()
    (app / "src/main.py").write_text(ASKS)
    finding = only(findings(app / given))
    assert "needs TensorRT 10, which is not installed" in finding.summary and "main.py asks" in whole_text(finding)
    assert "'tensorrt-cu12==10.4.*'" in finding.remedy
    add_wheel(app)
    (app / "src/main.py").write_text(f"import tensorrt_libs\n{ASKS}")
    assert findings(app / given) == ()


def test_a_build_without_the_provider(app):
    (site_of(app) / "onnxruntime/capi/libonnxruntime_providers_tensorrt.so").unlink()
    (app / "main.py").write_text(ASKS)
    assert "has no TensorRT provider" in only(findings(app)).summary


def test_pips_folder_is_off_the_path_until_either_remedy_is_followed(app):
    folder = add_wheel(app)
    finding = only(findings(app))
    assert finding.summary == "TensorRT 10.4.0 is installed, but not where the loader looks."
    assert "import tensorrt_libs" in finding.remedy and f"{folder} to LD_LIBRARY_PATH" in finding.remedy
    assert findings(app, LD_LIBRARY_PATH=str(folder)) == ()
    (app / "main.py").write_text("import tensorrt as trt\n")
    assert findings(app) == ()
    target = inspect_target(app, {})
    assert [side.imports_first for side in rules_of(target).side_providers(target)] == ["tensorrt_libs"]


@pytest.mark.parametrize(
    ("version", "cuda", "lost", "phrase"),
    [
        ((11, 4, 0), 13, "", "needs TensorRT 10, but another major version is installed: 11.4.0"),
        ((10, 16, 1), 13, "", "is built for CUDA 13, and ONNX Runtime 1.20.2 for CUDA 12"),
        ((10, 0, 1), 12, "", "is older than its provider"),
        ((10, 4, 0), 12, "libnvonnxparser.so.10", "lacks libnvonnxparser.so.10"),
        ((10, 4, 0), 12, "libnvinfer_builder_resource.so.10.4.0", "cannot build an engine"),
    ],
)
def test_another_tensorrt_than_the_builds(app, version, cuda, lost, phrase):
    folder = add_wheel(app, version, cuda)
    if lost:
        (folder / lost).unlink()
    finding = only(findings(app, LD_LIBRARY_PATH=str(folder)))
    assert phrase in finding.summary
    assert f"uninstall tensorrt-cu{cuda}-libs" in finding.remedy and "tensorrt-cu12==10.4.*" in finding.remedy


def test_a_later_minor_is_right_unless_the_driver_is_too_old_for_its_cuda(app):
    folder = add_wheel(app, (10, 16, 1))
    assert findings(app, LD_LIBRARY_PATH=str(folder)) == ()
    tensorrt.write_runtime(write, folder / "libnvinfer.so.10", (10, 16, 1), cuda=13)
    found = findings(app, machine(cuda=(12, 8), driver="570.86.10"), LD_LIBRARY_PATH=str(folder))
    assert [finding.cause for finding in found] == [Cause.DRIVER_TOO_OLD, Cause.LIBRARY_CONFLICT]


def test_a_damaged_library(app):
    folder = add_wheel(app)
    (folder / "libnvinfer.so.10").write_bytes(b"version https://git-lfs")
    assert "Git LFS pointer" in only(findings(app, LD_LIBRARY_PATH=str(folder))).summary


def test_windows_names_with_and_without_a_version(tmp_path):
    app = targets.windows_app(tmp_path)
    write(app / "onnxruntime_providers_tensorrt.dll", "nvinfer_10.dll", "nvonnxparser_10.dll")
    assert warnings(app) == []
    write(app / "viewer.exe", "onnxruntime.dll", text=b"\0OrtSessionOptionsAppendExecutionProvider_Tensorrt")
    assert "is not installed" in only(warnings(app)).summary
    tensorrt.write_runtime(write, app / "nvinfer.dll", (8, 6, 1))
    assert "another major version is installed: 8.6.1" in only(warnings(app)).summary
    tensorrt.write_runtime(write, app / "trt/nvinfer_10.dll", (10, 4, 0))
    for name in ("nvonnxparser_10.dll", "nvinfer_builder_resource_10.dll"):
        write(app / "trt" / name)
    assert "beside the program" in only(warnings(app)).remedy
    shutil.copytree(app / "trt", app, dirs_exist_ok=True)
    assert warnings(app) == []


@pytest.mark.parametrize(("windows", "cuda"), [(False, 12), (True, 13)])
def test_a_real_library_tells_its_version_and_its_cuda(windows, cuda):
    (path,) = tensorrt.lean_wheel(windows).glob("*/*nvinfer_lean*")
    library = read_library(path)
    assert (installed.describe(library).title, installed.cuda_of(library)) == (
        "the lean runtime of TensorRT 10.16.1",
        cuda,
    )


@pytest.mark.parametrize(("name", "release"), [("e", "1.17.1"), ("d", "1.20.2"), ("g", "1.27.0")])
def test_the_table_agrees_with_the_real_providers(name, release):
    capi = environments.site_packages(environments.environment(name)) / "onnxruntime/capi"
    listed = tensorrt_of_release(release)
    assert installed.compiled_against(read_library(capi / "libonnxruntime_providers_tensorrt.so"), listed[0]) == listed


@pytest.fixture
def real_app(tmp_path, simulate, monkeypatch):
    """The real ONNX Runtime 1.27.0 with its CUDA, on the simulated GPU."""
    environments.clone("g", tmp_path / "app" / ".venv")
    simulate()
    folders = map(str, site_of(tmp_path / "app").glob("nvidia/*/lib"))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join([os.environ["LD_LIBRARY_PATH"], *folders]))
    return tmp_path / "app"


def test_the_real_lean_wheel_is_not_enough_and_its_import_does_load_it(real_app):
    shutil.copytree(tensorrt.lean_wheel(), site_of(real_app), copy_function=real.link, dirs_exist_ok=True)
    report = check(real_app, static=True)
    assert "only the lean runtime of TensorRT 10.16.1" in only(report.findings).summary
    assert report.details["target"]["needs_tensorrt"] == "10.14"
    # The remedy for a folder off the path rests on this.
    by_name = "import ctypes; ctypes.CDLL('libnvinfer_lean.so.10')"
    for code, loads in ((by_name, False), (f"import tensorrt_lean_libs; {by_name}", True)):
        ran = subprocess.run(
            [sys.executable, "-B", "-c", code], cwd=site_of(real_app), capture_output=True, check=False
        )
        assert (ran.returncode == 0) == loads


def test_a_tensorrt_that_does_not_work_fails_its_own_proof_and_no_other(real_app):
    add_wheel(real_app, (10, 14, 1), 13)
    report = check(real_app)
    (side,) = report.details["side_proofs"]
    assert (side["provider"], side["passed"]) == ("TensorrtExecutionProvider", False)
    assert report.ok and report.details["verdict"]["ready"]
    assert any(found.summary.startswith("The proof on TensorRT 10.14.1 failed") for found in report.findings)


def test_a_pass_is_told_with_its_condition(app, tmp_path):
    """No TensorRT runs without a GPU, so this runtime is a stand-in, which needs the import."""
    add_wheel(app)
    site, python = site_of(app), app / ".venv/bin/python3.11"
    python.unlink()
    python.symlink_to(os.path.realpath(sys.executable))
    (app / ".venv/pyvenv.cfg").write_text(f"home = {python.resolve().parent}\nversion = 3.11.7\n")
    cases = json.loads(real.PROBE.with_suffix(".json").read_text())["cases"]
    choice = """
import sys
PROVIDER = "TensorrtExecutionProvider" if "tensorrt_libs" in sys.modules else "CUDAExecutionProvider"
"""
    (site / "onnxruntime/__init__.py").write_text(f"NAME, CASES = 'X', {cases}{choice}{toys.RUNTIME}")
    (site / "numpy/__init__.py").write_text(toys.NUMPY)
    target = inspect_target(app)
    result = with_side_proofs(CheckResult(machine(), (), target), 60, Progress())
    assert [proof.passed for proof in result.side_proofs] == [True]
    assert result.findings[0].summary.endswith(
        "TensorRT 10.4.0 with the right numbers, with tensorrt_libs imported first."
    )
