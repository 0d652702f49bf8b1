"""`check` and its proof as a user runs them: real ONNX Runtime, over the simulated NVIDIA stack."""

import os
import subprocess
import sys

import pytest

from ortdoctor import check
from ortdoctor.errors import InputError
from tests.support import environments, targets
from tests.support.command import ortdoctor
from tests.support.targets import install, windows_app, write_cudnn

CUDA = "CUDAExecutionProvider"


def error_causes(report):
    return [finding.cause for finding in report.findings if finding.severity == "error"]


def wheel_folders(name="g"):
    return sorted(environments.site_packages(environments.environment(name)).glob("nvidia/*/lib"))


@pytest.fixture
def working(simulate, monkeypatch):
    """`working(**settings)` is the complete environment, with its wheels on the path and a simulated GPU."""

    def apply(**settings):
        simulate(**settings)
        monkeypatch.setenv(
            "LD_LIBRARY_PATH", os.pathsep.join([os.environ["LD_LIBRARY_PATH"], *map(str, wheel_folders())])
        )
        return environments.environment("g")

    return apply


def native_app(folder, name):
    """A C app's folder, made of the complete C library that the wheels ship."""
    folder.mkdir()
    for path in environments.site_packages(environments.environment(name)).glob("onnxruntime/capi/libonnxruntime*"):
        environments.link_or_copy(path, folder / path.name)
    return folder


def test_a_healthy_cpu_environment_is_proven_and_gets_no_error(no_driver):
    result = ortdoctor("check", environments.environment("h"))
    assert result.status == 0 and "error" not in result.out
    assert "Works on the CPU" in result.out and "GPU ready" not in result.out


def test_only_a_proof_says_that_the_gpu_works(working):
    static, proven = ortdoctor("check", "--static", working()), ortdoctor("check", working())
    assert static.status == 0 and "nothing is proven" in static.out and "GPU ready" not in static.out
    assert proven.status == 0 and "GPU ready: ONNX Runtime 1.27.0" in proven.out


def test_the_libraries_that_were_foretold_are_the_ones_that_load(working):
    details = check(working()).details

    def paths(nodes):
        return {os.path.realpath(path) for node in nodes for path in (node["path"], *paths(node["needs"]))}

    assert details["proof"]["on_gpu"] and len(details["proof"]["libraries"]) > 8
    assert set(details["proof"]["libraries"]) <= paths(details["libraries"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"fault": "wrong-numbers"}, "wrong-result"),
        ({"fault": "segfault"}, "process-crash"),
        ({"gpus": "GeForce GTX 1080:6.1:8192"}, "gpu-unsupported"),
        ({"driver": "550.54.14"}, "driver-too-old"),
    ],
)
def test_a_fault_is_named_once_whether_the_files_or_the_proof_show_it(working, settings, cause):
    report = check(working(**settings))
    assert error_causes(report) == [cause] and not report.details["proof"]["passed"]


def test_the_proof_adds_no_noise_to_a_broken_environment(simulate):
    simulate()
    for name in "aeg":
        folder = environments.environment(name)
        proven = check(folder)
        assert proven.findings == check(folder, static=True).findings and not proven.details["proof"]["passed"]


def test_a_crash_beside_a_known_fault_is_put_down_to_it(working, tmp_path):
    working(fault="abort")
    site = environments.site_packages(environments.clone("g", tmp_path / "env"))
    (site / "onnxruntime" / "capi" / "convert_npz_to_onnx_adapter.py").unlink()
    report = check(tmp_path / "env")
    (crash,) = (finding for finding in report.findings if finding.cause == "process-crash")
    assert error_causes(report) == ["package-conflict"] and "faults above" in crash.remedy


def test_a_static_check_imports_nothing_that_only_a_proof_or_a_scan_needs(tmp_path):
    targets.venv(tmp_path)
    program = "import sys, ortdoctor; ortdoctor.check(sys.argv[1], static=True); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split())
    assert not loaded & {
        "pydantic",
        "ortdoctor.diagnosis.logs",
        "ortdoctor.apps.homes",
        "ortdoctor.inspection.launchers",
    }


def test_hidden_gpus_are_named(working, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert check(working(), static=True).findings[0].summary == "CUDA_VISIBLE_DEVICES hides every GPU."


def load_wheels_in(source):
    paths = [
        str(path)
        for folder in wheel_folders()
        for path in sorted(folder.glob("*.so.*"))
        if "cudnn_" not in path.name and "nvblas" not in path.name
    ]
    source.parent.mkdir(exist_ok=True)
    source.write_text(f"import ctypes\nfor path in {paths!r}:\n    ctypes.CDLL(path)\n")


def test_what_the_proof_measures_overrules_the_files(simulate, tmp_path):
    simulate()
    folder = environments.clone("g", tmp_path / "größe env")
    load_wheels_in(environments.site_packages(folder) / "sitecustomize.py")
    assert error_causes(check(folder, static=True)) == ["library-missing"]
    assert check(folder).ok


def test_pytorch_is_imported_first(simulate, tmp_path):
    simulate()
    site = environments.site_packages(environments.clone("g", tmp_path / "env"))
    load_wheels_in(site / "torch" / "__init__.py")
    (site / "torch" / "version.py").write_text("__version__ = '2.9.0+cu130'\ncuda = '13.0'\n")
    install(site, "torch", "2.9.0", requires=[folder.name.split("-")[0] for folder in site.glob("nvidia_*")])
    report = check(tmp_path / "env")
    assert report.ok and report.details["proof"]["on_gpu"]
    assert "only if PyTorch is imported first" in report.findings[0].summary


def test_a_static_check_runs_nothing_of_the_target(tmp_path):
    folder = environments.clone("h", tmp_path / "env")
    (environments.site_packages(folder) / "mark.pth").write_text(
        f"import os; os.makedirs({str(tmp_path / 'ran')!r}, exist_ok=True)\n"
    )
    assert check(folder, static=True).ok and not (tmp_path / "ran").exists()
    assert check(folder).ok and (tmp_path / "ran").exists()


def test_a_native_app_is_proven_through_the_c_api(working, tmp_path):
    cpu, gpu = native_app(tmp_path / "cpu", "h"), native_app(tmp_path / "gpu äpp", "g")
    proof = check(cpu).details["proof"]
    assert (proof["passed"], proof["on_gpu"], proof["ort_version"]) == (True, False, "1.27.0")
    working()
    report = check(gpu)
    assert report.ok and report.details["proof"]["on_gpu"] and report.details["proof"]["provider"] == CUDA
    working(fault="illegal-address")
    assert error_causes(check(gpu)) == ["illegal-memory-access"]


def test_a_native_app_with_the_cpu_library_over_the_gpu_one(working, tmp_path):
    working()
    report = check(native_app(tmp_path / "app", "a"))
    assert error_causes(report) == ["package-conflict"] and report.details["proof"]["stage"] == "provider"


def test_a_windows_folder_is_read_but_not_run(simulate, tmp_path):
    simulate()
    result = ortdoctor("check", "--json", windows_app(tmp_path))
    assert result.status == 0 and result.json["proof"] is None
    assert "Nothing was run: it is for Windows" in result.json["findings"][-1]["summary"]


def test_the_winner_and_the_hidden_copy_are_shown(tmp_path):
    write_cudnn(tmp_path, windows=False)
    path = os.pathsep.join(map(str, [*wheel_folders(), tmp_path]))
    out = ortdoctor("check", "--static", "-v", environments.environment("g"), env={"LD_LIBRARY_PATH": path}).out
    assert f"libcudnn.so.9 9.29.0: {wheel_folders()[-1]} (LD_LIBRARY_PATH)\n    - hides {tmp_path}/libcudnn.so.9" in out


def test_a_cp1252_pipe_and_a_path_that_it_cannot_spell(tmp_path):
    app = windows_app(tmp_path / "视图 app \udcff")
    (app / "cudnn64_9.dll").unlink()
    for command in (["check"], ["check", "--json"], ["report"]):
        result = ortdoctor(*command, app, env={"PYTHONIOENCODING": "cp1252"})
        assert result.status == 1 and "cuDNN 9 is not installed" in result.out and r"\u89c6" in result.out


def test_bad_input_exits_2(tmp_path):
    result = ortdoctor("check", "--json", tmp_path / "gone")
    assert result.status == 2 and "does not exist" in result.json["error"]
    with pytest.raises(InputError, match="timeout"):
        check(timeout=0)


def test_an_interpreter_that_cannot_start(tmp_path):
    python = environments.python_of(environments.clone("h", tmp_path / "env"))
    python.unlink()
    python.write_bytes(b"\x7fELF")
    assert "cannot be started" in check(tmp_path / "env").findings[0].summary


def test_a_machine_with_no_gpu_is_not_broken(no_driver, home):
    result = ortdoctor("check", "--json")
    assert result.status == 0 and result.causes == ["driver-missing", "not-set-up"] and not home.exists()


def test_a_machine_whose_driver_is_broken(simulate):
    simulate(fault="driver-mismatch")
    assert error_causes(check()) == ["driver-mismatch"]


def test_the_active_pack_is_proven_and_left_as_it_is(cuda_home, simulate):
    state = (cuda_home / "state.json").read_bytes()
    report = check()
    assert report.ok and report.details["pack"] == "cuda13" and report.details["proof"]["on_gpu"]
    simulate(fault="wrong-numbers")
    assert error_causes(check()) == ["wrong-result"] and (cuda_home / "state.json").read_bytes() == state
    simulate(driver="590.44.01")
    assert "has changed since the last proof" in check(static=True).findings[0].summary


def test_a_deleted_provider_is_one_fault_not_two(working, tmp_path):
    working()
    folder = environments.clone("g", tmp_path / "env")
    next(folder.rglob("libonnxruntime_providers_cuda.so")).unlink()
    assert error_causes(check(folder)) == ["package-conflict"]
