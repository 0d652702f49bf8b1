"""`fix` from end to end on small generated environments, whose libraries the real loader has to find."""

import hashlib
import json
import mmap
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from ortdoctor import words
from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.findings import Cause, Severity
from ortdoctor.present.fixes import fix_report, undo_report
from ortdoctor.progress import Progress, Step
from ortdoctor.workflows import fix as workflow
from tests.fix.helpers import python, snapshot, versions, with_hashes
from tests.fix.miniatures import install, install_torch
from tests.support import environments, targets
from tests.support.command import ortdoctor
from tests.support.killing import run_until
from tests.support.targets import machine

CUDA12 = ["nvidia-cublas-cu12==12.6.0", "nvidia-cuda-runtime-cu12==12.6.0", "nvidia-cufft-cu12==11.2.0"]
CUDA12 += ["nvidia-curand-cu12==10.3.0", "nvidia-cuda-nvrtc-cu12==12.6.0", "nvidia-cudnn-cu12==9.5.0"]
WRONG_MAJOR = ["onnxruntime-gpu==1.27.0", "numpy==2.4.6", *CUDA12]
LOADED = "; print(*sorted({line.split(None, 5)[5] for line in open('/proc/self/maps') if 'libcu' in line}), sep='')"
SESSION = "import onnxruntime; onnxruntime.InferenceSession()"


@pytest.fixture
def fix(miniatures, index, monkeypatch):
    monkeypatch.setattr(workflow, "survey_machine", lambda progress: machine())
    monkeypatch.setattr("ortdoctor.workflows.check.survey_machine", lambda progress: machine())

    def run(target, consent=lambda plan: True, progress=None, **more):
        return fix_report(workflow.fix(target, consent, progress, catalogues=[miniatures.catalogue], **more))

    return run


def faults(report):
    return [finding.summary for finding in report.findings if finding.severity is not Severity.INFO]


def mended(fix, venv, **more):
    report = fix(venv, **more)
    assert report.details["changed"] and report.details["proof"]["passed"] and faults(report) == []
    again = fix(venv, lambda plan: pytest.fail(f"a second fix would: {plan.steps}"), **more)
    assert again.ok and not again.details["changed"]
    return report


def test_the_hook_loads_nothing_until_onnxruntime_is_imported(fix, venv, site):
    install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6", *CUDA12)
    modules = "import sys; print(*sys.modules)"
    without = set(python(venv, modules).stdout.split())
    mended(fix, venv)
    assert set(python(venv, modules).stdout.split()) - without <= {"_ortdoctor_preload", "__future__"}
    assert python(venv, "import importlib.util as u; u.find_spec('onnxruntime')" + LOADED).stdout == "\n"
    assert "libcudnn.so.9" in python(venv, SESSION + LOADED).stdout
    moved = venv.rename(venv.with_name("moved"))
    assert str(moved) in python(moved, SESSION + LOADED).stdout
    assert workflow.undo(moved).changed


def test_the_hook_stands_aside_for_another_onnxruntime_and_survives_damage(fix, venv, site, tmp_path):
    install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6", *CUDA12)
    mended(fix, venv)
    other = install(tmp_path / "other", "onnxruntime==1.32.0")
    assert python(venv, SESSION + LOADED, PYTHONPATH=str(other)).stdout == "\n"
    (site / "ortdoctor_preload.json").write_text("{")
    assert "ortdoctor check" in python(venv, "import onnxruntime").stderr
    mended(fix, venv)
    shutil.rmtree(site / "_ortdoctor_preload")
    mended(fix, venv)


@pytest.mark.parametrize("code", [f"import torch; {SESSION}", f"{SESSION}; import torch"])
def test_pytorch_and_the_runtime_share_one_cudnn_in_either_order(code, fix, venv, site, tmp_path, monkeypatch):
    install(site, "onnxruntime-gpu==1.27.0", "numpy==2.4.6")
    install_torch(site, 12, (9, 10, 2))
    targets.write_cudnn(tmp_path / "older", (9, 1, 0), windows=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "older"))
    assert "older" in python(venv, "import torch" + LOADED).stdout
    mended(fix, venv)
    assert versions(site)["onnxruntime_gpu"] == "1.26.0"
    loaded = python(venv, code + LOADED).stdout
    assert "older" not in loaded and loaded.count("libcudnn.so.9") == 1


def test_a_cudnn_that_pytorch_pins_stays_and_the_needed_one_is_kept_apart(fix, venv, site):
    install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6")
    install_torch(site, 12, (8, 9, 2))
    before = snapshot(venv)
    mended(fix, venv)
    assert versions(site)["nvidia_cudnn_cu12"] == "1.0"
    loaded = python(venv, f"import torch; {SESSION}" + LOADED).stdout
    assert "nvidia/cudnn/lib/libcudnn.so.8" in loaded and "_ortdoctor_preload/libraries/libcudnn.so.9" in loaded
    workflow.undo(venv)
    assert snapshot(venv) == before


def test_a_package_that_requires_the_intruder_still_imports(fix, venv, site):
    install(site, "onnxruntime-gpu==1.26.0", "onnxruntime==1.26.0", "numpy==2.4.6", *CUDA12)
    install(site, "rembg==2.0", requires=["onnxruntime"])
    (site / "rembg" / "__init__.py").write_text(SESSION)
    mended(fix, venv)
    assert "libcudnn" in python(venv, "import rembg" + LOADED).stdout


def test_the_files_that_a_beaten_intruder_shares_stay(fix, venv, site, index):
    install(site, "onnxruntime==1.26.0", "onnxruntime-gpu==1.26.0", "numpy==2.4.6", *CUDA12)
    mended(fix, venv)
    assert "onnxruntime" not in versions(site) and not index.requests


def test_the_new_releases_requirements_come_too(fix, venv, site):
    install(site, *WRONG_MAJOR)
    install(site, "viewer==1.0", requires=["onnxruntime-gpu<1.21"])
    mended(fix, venv)
    assert versions(site).items() >= {"onnxruntime_gpu": "1.20.2", "sympy": "1.0", "mpmath": "1.3"}.items()
    environments.uv_pip(venv, "uninstall", "sympy")
    assert not (site / "sympy").exists()


@pytest.mark.parametrize("settings", ["index-url = {index}", "no-index = true\nfind-links = {wheels}"])
def test_the_targets_own_pip_configuration_says_where_wheels_are(
    settings, fix, venv, site, index, miniatures, serve, monkeypatch
):
    install(site, *WRONG_MAJOR)
    install(site, "viewer==1.0", requires=["onnxruntime-gpu==1.22.0"])
    other = serve()
    (user := venv.parent / "pip").mkdir()
    (user / "pip.conf").write_text(f"[global]\nindex-url = {other.url}")
    (venv / "pip.conf").write_text("[global]\n" + settings.format(index=index.url, wheels=miniatures.wheels))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(user.parent))
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONFIG_FILE"):
        monkeypatch.delenv(name, raising=False)
    mended(fix, venv)
    assert versions(site).items() >= {"onnxruntime_gpu": "1.22.0", "sympy": "1.0"}.items()
    assert not other.requests and bool(index.requests) == ("no-index" not in settings)


def test_a_release_that_only_an_extra_index_has_is_found(fix, venv, site, index, miniatures, serve, monkeypatch):
    install(site, *WRONG_MAJOR)
    install(site, "viewer==1.0", requires=["onnxruntime-gpu==1.22.0"])
    with_hashes(serve([path for path in miniatures.files if "1.22.0" not in path.name]))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
    mended(fix, venv)
    assert versions(site)["onnxruntime_gpu"] == "1.22.0"


def test_condas_records_and_files_are_left_alone(fix, venv, site):
    install(site, "onnxruntime-gpu==1.26.0", "onnxruntime==1.26.0", "numpy==2.4.6", *CUDA12)
    (site / "onnxruntime-1.26.0.dist-info" / "INSTALLER").write_text("conda")
    (venv / "conda-meta").mkdir()
    for name in ("onnxruntime-1.26.0-py311_0_cpu.json", "python-3.11.0-0.json"):
        (venv / "conda-meta" / name).write_text("{}")
    before = snapshot(venv)
    mended(fix, venv)
    assert snapshot(venv).items() >= before.items()
    workflow.undo(venv)
    assert snapshot(venv) == before


@pytest.mark.parametrize("cached", [True, False])
def test_condas_gpu_build_comes_back_from_its_cache_if_that_is_whole(cached, fix, venv, site, tmp_path, index):
    install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6")
    (site / "onnxruntime_gpu-1.26.0.dist-info" / "INSTALLER").write_text("conda")
    info, placeholder = site / "onnxruntime/capi/build_and_package_info.py", "/placehold" * 30
    info.write_bytes(f"{venv}/lib".encode().ljust(len(placeholder) + 4, b"\0") + b"\0")
    names = [path.relative_to(venv) for path in (site / "onnxruntime").rglob("*") if path.is_file()]
    paths = [{"_path": str(name), "sha256": hashlib.sha256((venv / name).read_bytes()).hexdigest()} for name in names]
    cache, as_conda_left_it = environments.clone(venv, tmp_path / "pkgs"), snapshot(site / "onnxruntime")
    (cache / info.relative_to(venv)).unlink()
    (cache / info.relative_to(venv)).write_text(f"{placeholder}/lib\0")
    (cache / "info").mkdir()
    relocated = {"_path": str(info.relative_to(venv)), "prefix_placeholder": placeholder}
    (cache / "info" / "paths.json").write_text(json.dumps({"paths": [relocated]}))
    record = {"extracted_package_dir": str(cache if cached else tmp_path), "paths_data": {"paths": paths}}
    (venv / "conda-meta").mkdir()
    (venv / "conda-meta" / "onnxruntime-1.26.0-py311_cuda.json").write_text(json.dumps(record))
    install(site, "onnxruntime==1.26.0")
    before = snapshot(venv)
    assert "--force-reinstall onnxruntime" in targets.errors(venv)[0].remedy
    assert fix(venv).details["changed"]
    assert (snapshot(site / "onnxruntime") == as_conda_left_it) == cached == ("onnxruntime" not in versions(site))
    workflow.undo(venv)
    assert snapshot(venv) == before


def test_declining_cancelling_and_a_bad_download_change_nothing(fix, venv, site, index, home, tmp_path):
    install(site, *WRONG_MAJOR)
    before = snapshot(venv)
    with pytest.raises(Cancelled):
        fix(venv, lambda plan: False)
    assert not home.exists()
    name = next(name for name in index.files if "gpu-1.26.0" in name and "linux" in name)
    good, index.files[name] = index.files[name], tmp_path / "bad"
    index.files[name].write_bytes(good.read_bytes()[::-1])
    with pytest.raises(FindingError, match="SHA-256"):
        fix(venv)
    index.files[name] = good
    for step in ("download", "install", "change"):
        progress = Progress(lambda event: isinstance(event, Step) and event.name == step and progress.cancel())  # noqa: B023
        with pytest.raises(Cancelled):
            fix(venv, progress=progress)
        assert snapshot(venv) == before and not workflow.can_undo(venv)


def kill_at_rename(number, monkeypatch, action):
    def armed():
        count, replace = iter(range(10**6)), os.replace

        def dying(source, place):
            in_the_store = os.fspath(place).startswith(os.environ["ORTDOCTOR_HOME"])
            return os._exit(0) if not in_the_store and next(count) == number else replace(source, place)

        monkeypatch.setattr(os, "replace", dying)
        action()

    assert run_until(None, armed) is None


@pytest.mark.parametrize("number", [0, 4, 24])
def test_a_killed_fix_is_undone_or_finished(number, fix, venv, site, monkeypatch):
    install(site, *WRONG_MAJOR)
    before = snapshot(venv)
    kill_at_rename(number, monkeypatch, lambda: fix(venv))
    assert snapshot(venv) != before
    assert undo_report(workflow.undo(venv)).ok and snapshot(venv) == before
    kill_at_rename(number, monkeypatch, lambda: fix(venv))
    mended(fix, venv)
    workflow.undo(venv)
    assert snapshot(venv) == before


def test_an_undo_spares_what_was_installed_since(fix, venv, site):
    install(site, "onnxruntime-gpu==1.26.0", *CUDA12)
    mended(fix, venv)
    install(site, "viewer==1.0", requires=["numpy"])
    report = workflow.undo(venv)
    assert {"numpy", "viewer"} <= set(versions(site)) and not workflow.can_undo(venv)
    assert faults(report) == ["numpy stays, because a package installed after the fix needs it."]


@pytest.mark.parametrize("later", ["onnxruntime==1.32.0", "viewer==1.0"])
def test_an_undo_that_would_destroy_or_break_something_later_is_refused(later, fix, venv, site):
    install(site, *WRONG_MAJOR)
    before = snapshot(venv)
    mended(fix, venv)
    install(site, later, requires=["onnxruntime-gpu<1.27"])
    since = snapshot(venv)
    with pytest.raises(FindingError, match="Uninstall") as raised:
        workflow.undo(venv)
    assert raised.value.finding.cause is Cause.PACKAGE_CONFLICT and snapshot(venv) == since
    name = later.partition("=")[0]
    for path in site.glob(f"{name}-*.dist-info"):
        for row in (path / "RECORD").read_text().splitlines():
            (site / row.partition(",")[0]).unlink()
        shutil.rmtree(path)
    shutil.rmtree(site / "viewer", ignore_errors=True)
    workflow.undo(venv)
    assert snapshot(venv) == before


@contextmanager
def in_use(site):
    """As if a program had loaded the environment's ONNX Runtime."""
    library = next(site.glob("onnxruntime/capi/*pybind11_state*.so"))
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        yield


def test_the_command_asks_first_and_a_dry_run_changes_nothing(miniatures, index, simulate, venv, site, home):
    install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6")
    simulate()
    before, options = snapshot(venv), ("--catalogue", miniatures.catalogue)
    with in_use(site):
        refused = ortdoctor("fix", venv, *options)
    assert "The app is running" in refused.err
    assert refused.status == 2 and "--yes" in refused.err and "NVIDIA cuDNN Software License" in refused.err
    dry = ortdoctor("fix", venv, "--dry-run", "--yes", "--json", *options)
    assert dry.status == 1 and dry.json["download_bytes"] == sum(one["size"] for one in dry.json["archives"]) > 0
    as_text = ortdoctor("fix", venv, "--dry-run", *options, env={"PYTHONIOENCODING": "ascii"}).out
    assert f"Download: {words.size(dry.json['download_bytes'])}" in as_text
    assert ortdoctor("fix", venv, "--undo").out.startswith("info: There is no fix to undo")
    assert snapshot(venv) == before and not home.exists()

    fixed = ortdoctor("fix", venv.parent, "--yes", *options)
    assert "GPU ready" in fixed.out and "is running" not in fixed.err
    assert "would take back" in ortdoctor("fix", venv, "--undo", "--dry-run").out and workflow.can_undo(venv)
    with in_use(site):
        warned = ortdoctor("fix", venv / "bin" / "python", "--undo", "--json")
    assert warned.status == 0 and "The app is running" in warned.err
    undone = warned.json
    assert (undone["changed"], undone["can_undo"], undone["steps"]) == (True, False, dry.json["steps"])
    assert snapshot(venv) == before


def test_two_fixes_at_once_make_one_change(miniatures, index, simulate, venv, site):
    install(site, *WRONG_MAJOR)
    simulate()
    command = [sys.executable, "-m", "ortdoctor", "fix", venv, "--yes", "--json", "--catalogue", miniatures.catalogue]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    reports = [json.loads(process.communicate()[0]) for process in both]
    assert sorted((one["ok"], one["changed"]) for one in reports) == [(True, False), (True, True)]


def test_an_externally_managed_python_and_bad_input_are_refused(linux, tmp_path):
    install(targets.venv(tmp_path / "usr"), "onnxruntime-gpu==1.26.0")
    (tmp_path / "usr" / "pyvenv.cfg").unlink()
    (tmp_path / "usr" / "lib" / "python3.11" / "EXTERNALLY-MANAGED").touch()
    for arguments, said in (
        ([tmp_path / "usr" / "bin" / "python"], "externally managed"),
        ([tmp_path / "absent"], "does not exist"),
        ([tmp_path / "usr", "--timeout", "0"], "positive"),
    ):
        result = ortdoctor("fix", *arguments, "--yes")
        assert result.status == 2 and said in result.err


def test_start_up_files_of_the_first_release_are_kept_while_whole_and_renewed_when_not(fix, venv, site):
    install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6", *CUDA12)
    mended(fix, venv)
    shutil.rmtree(package := site / "_ortdoctor_preload")
    package.mkdir()
    for name in ("__init__.py", "native.py", "pytorch.py"):
        (package / name).write_text("def install(): pass\n")
    assert not workflow.plan(venv).steps
    (package / "native.py").unlink()
    damaged = snapshot(venv)
    mended(fix, venv)
    assert not (package / "pytorch.py").exists()
    workflow.undo(venv)
    assert snapshot(venv) == damaged
