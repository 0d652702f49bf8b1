"""Moving small generated environments to the GPU, and what becomes of that fix afterwards."""

import json
import os
import shutil

import pytest

from ortdoctor.actions import Command
from ortdoctor.findings import Cause
from ortdoctor.workflows import fix as workflow
from ortdoctor.workflows.fix import Aim
from tests.fix.helpers import python, snapshot, versions
from tests.fix.miniatures import install, install_torch, titles
from tests.fix.test_choice import plan, runtime  # noqa: F401
from tests.fix.test_environments import CUDA12, faults, fix, mended  # noqa: F401
from tests.support import environments, targets
from tests.support.command import ortdoctor
from tests.support.server import closed_address
from tests.support.targets import NO_GPU, machine, whole_text

# ruff: noqa: F811
NUMPY = "numpy==2.4.6"
SERVED = "import onnxruntime as o; o.InferenceSession('m'); print(o.__version__, o.get_available_providers()[0])"
PASCAL = machine((6, 1))


def served(venv):
    return python(venv, SERVED).stdout.strip().removesuffix("ExecutionProvider")


def reinstall(site, pin):
    for folder in (site / "onnxruntime", *site.glob("onnxruntime-*")):
        shutil.rmtree(folder)
    install(site, pin)


def actions(venv, survey=None):
    return [action.command for finding in targets.findings(venv, survey or machine()) for action in finding.actions]


def test_a_cpu_build_is_moved_and_none_of_its_files_change(fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    before, packages = snapshot(venv), versions(site)
    assert actions(venv) == [Command.FIX_GPU] and not fix(venv).details["changed"]
    mended(fix, venv, aim=Aim.GPU)
    assert served(venv) == "1.27.0 CUDA" and actions(venv) == []
    python(venv, "import onnxruntime as o, pickle; pickle.dumps(o.get_available_providers)")  # As a process pool does.
    assert snapshot(venv).items() >= before.items() and versions(site) == packages
    workflow.undo(venv)
    assert snapshot(venv) == before and served(venv) == "1.27.0 CPU"


@pytest.mark.parametrize(
    ("release", "pin", "expected"),
    [
        ("1.32.0", "onnxruntime", "1.32.0"),
        ("1.22.0", "onnxruntime==1.22.0", "1.22.0"),
        ("1.20.1", "onnxruntime>=1.20,<1.23", "1.20.2"),
    ],
)
def test_the_release_is_no_older_and_keeps_to_the_pins(release, pin, expected, plan, site):
    install(site, f"onnxruntime=={release}", NUMPY)
    install(site, "viewer==1.0", requires=[pin])
    assert runtime(plan(aim=Aim.GPU)) == f"onnxruntime-gpu=={expected}"


def test_the_move_matches_pytorch_and_uses_its_libraries(plan, site):
    install(site, "onnxruntime==1.23.2", NUMPY)
    install_torch(site, 12)
    planned = plan(aim=Aim.GPU)
    assert runtime(planned) == "onnxruntime-gpu==1.26.0"
    assert not any("cudnn" in title or "cublas" in title for title in titles(planned.archives))


def test_an_older_release_is_left_to_the_user_and_that_remedy_works(plan, venv, site):
    install(site, "onnxruntime==1.32.0", NUMPY)
    refused = plan(PASCAL, aim=Aim.GPU)
    assert not refused.steps and "install onnxruntime==1.26.0" in refused.notes[0].advice
    assert "install onnxruntime==1.26.0" in refused.findings[0].advice
    reinstall(site, "onnxruntime==1.26.0")
    assert runtime(plan(PASCAL, aim=Aim.GPU)) == "onnxruntime-gpu==1.26.0"


@pytest.mark.parametrize(
    ("survey", "said"),
    [(NO_GPU, "No NVIDIA GPU"), (machine((7, 5), cuda=(10, 2), driver="440.33"), "Update")],
)
def test_where_no_runtime_can_work_it_says_why_and_offers_no_move(survey, said, plan, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    planned = plan(survey, aim=Aim.PREFER_GPU)
    assert not planned.steps and said in whole_text(planned.notes[0]) and actions(venv, survey) == []


def test_a_second_app_downloads_nothing_and_outlives_the_store(fix, venv, site, index, home, tmp_path):
    install(site, "onnxruntime==1.27.0", NUMPY)
    second = environments.clone(venv, tmp_path / "second" / ".venv")
    mended(fix, venv, aim=Aim.GPU)
    index.requests.clear()
    report = mended(fix, second, aim=Aim.GPU)
    assert not index.requests and (report.details["download_bytes"], report.details["disk_bytes"]) == (0, 0)
    shutil.rmtree(home)
    assert served(second) == "1.27.0 CUDA"


def test_files_are_copied_where_the_disk_has_no_links(fix, venv, site, monkeypatch):
    def refuse(*_):
        raise PermissionError

    install(site, "onnxruntime==1.27.0", NUMPY)
    monkeypatch.setattr("ortdoctor.fix.staging._LINKED_FROM", 0)
    monkeypatch.setattr(os, "link", refuse)
    mended(fix, venv, aim=Aim.GPU)
    assert served(venv) == "1.27.0 CUDA"


def test_the_catalogue_serves_when_the_index_does_not_tell_of_other_releases(plan, site):
    install(site, "onnxruntime==1.22.0", NUMPY)
    assert runtime(plan(index_url=closed_address(), aim=Aim.GPU)) == "onnxruntime-gpu==1.27.0"


def test_an_update_of_the_app_is_noticed_and_followed(fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    mended(fix, venv, aim=Aim.PREFER_GPU)
    reinstall(site, "onnxruntime==1.32.0")
    updated = snapshot(site / "onnxruntime")
    assert served(venv) == "1.27.0 CUDA" and actions(venv) == [Command.FIX]
    mended(fix, venv)
    assert served(venv) == "1.32.0 CUDA" and not workflow.plan(venv, aim=Aim.PREFER_GPU).steps
    assert workflow.undo(venv).can_undo and served(venv) == "1.27.0 CUDA"
    assert not workflow.undo(venv).can_undo and served(venv) == "1.32.0 CPU"
    assert snapshot(site / "onnxruntime") == updated and not list(site.glob("*ortdoctor*"))


def test_a_new_pin_that_the_fix_breaks_is_noticed(fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    mended(fix, venv, aim=Aim.GPU)
    reinstall(site, "onnxruntime==1.22.0")
    assert actions(venv) == []
    install(site, "viewer==1.0", requires=["onnxruntime==1.22.0"])
    assert actions(venv) == [Command.FIX]
    mended(fix, venv)
    assert served(venv) == "1.22.0 CUDA"


@pytest.mark.parametrize(
    "lost",
    [
        "ortdoctor_preload.pth",
        "_ortdoctor_preload/runtime/site/onnxruntime/__init__.py",
        "_ortdoctor_preload/steering/way_back.py",
        "_ortdoctor_preload/libraries/libcudnn.so.9",
        "_ortdoctor_preload/runtime/site/onnxruntime/capi/libonnxruntime_providers_cuda.so",
    ],
)
def test_a_fix_that_has_lost_a_file_is_noticed_and_renewed(lost, fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    mended(fix, venv, aim=Aim.GPU)
    (site / lost).unlink()
    assert set(actions(venv)) == {Command.FIX}
    mended(fix, venv)
    assert served(venv) == "1.27.0 CUDA"


@pytest.mark.parametrize(
    "damaged",
    [
        "ortdoctor_preload.json",
        "*/runtime/pack.json",
        "_ortdoctor_preload/__init__.py",
        "*/runtime/**/*pybind11_state*",
    ],
)
def test_a_fix_with_a_damaged_file_is_noticed_and_renewed(damaged, fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    mended(fix, venv, aim=Aim.GPU)
    (file,) = site.glob(damaged)
    file.unlink()
    file.write_text("" if file.suffix == ".py" else '{"vers')
    assert actions(venv) == [Command.FIX]
    mended(fix, venv)
    assert served(venv) == "1.27.0 CUDA" and actions(venv) == []


@pytest.mark.parametrize("aim", [Aim.GPU, Aim.PREFER_GPU])
def test_a_damaged_list_is_renewed_with_the_aim_that_it_had(aim, fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    mended(fix, venv, aim=aim)
    listed = site / "ortdoctor_preload.json"
    before = json.loads(listed.read_text())
    listed.write_text('{"vers')
    mended(fix, venv)
    assert json.loads(listed.read_text()) == before and before["route"]["prefer_gpu"] == (aim is Aim.PREFER_GPU)


def test_an_app_that_its_script_keeps_on_the_cpu_is_not_called_ready(fix, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    script = venv.parent / "start.sh"
    script.write_text(".venv/bin/python app.py --device cpu\n")
    verdict = fix(script, aim=Aim.GPU).details["verdict"]
    assert not verdict["ready"] and "start.sh keeps the app on the CPU" in verdict["text"]
    assert fix(script, aim=Aim.PREFER_GPU).details["verdict"]["ready"]


@pytest.fixture
def over_a_moved_base(fix, venv, site, tmp_path, monkeypatch):
    """The environment sees the user's site-packages, whose ONNX Runtime has been moved."""
    base = environments.clone(venv, tmp_path / "base")
    install(environments.site_packages(base), "onnxruntime==1.27.0", NUMPY)
    mended(fix, base, aim=Aim.GPU)
    monkeypatch.setenv("PYTHONUSERBASE", str(base))
    monkeypatch.delenv("PYTHONNOUSERSITE", raising=False)
    settings = (venv / "pyvenv.cfg").read_text()
    (venv / "pyvenv.cfg").unlink()  # It is a link to the cached one.
    (venv / "pyvenv.cfg").write_text(settings.replace("site-packages = false", "site-packages = true"))
    assert served(venv) == "1.27.0 CUDA"


def test_a_fix_over_that_of_the_base_keeps_the_gpu(over_a_moved_base, fix, venv):
    mended(fix, venv, aim=Aim.PREFER_GPU)
    assert served(venv) == "1.27.0 CUDA" and not workflow.plan(venv, aim=Aim.PREFER_GPU).steps


def test_the_fix_of_the_base_leaves_an_environments_own_release_alone(over_a_moved_base, venv, site):
    install(site, "onnxruntime==1.32.0", NUMPY)
    assert served(venv) == "1.32.0 CPU" and Command.FIX_GPU in actions(venv)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("naming", ["requirements.txt", "start.sh"])
def test_rivals_that_a_project_would_bring_back_are_overlaid(order, naming, fix, venv, site):
    install(site, *["onnxruntime-gpu==1.26.0", "onnxruntime==1.26.0"][::order], NUMPY, *CUDA12)
    (venv.parent / naming).write_text("pip install onnxruntime\n")
    mended(fix, venv)
    reinstall(site, "onnxruntime==1.26.0")
    assert served(venv) == "1.26.0 CUDA" and actions(venv) == []
    assert workflow.undo(venv).changed and served(venv) == "1.26.0 CPU"


def test_a_move_that_fails_its_proof_is_taken_back(fix, venv, site, monkeypatch):
    install(site, "onnxruntime==1.27.0", NUMPY)
    (site / "sitecustomize.py").write_text("import ctypes, os\nctypes.CDLL = lambda *_, **__: os.abort()\n")
    before = snapshot(venv)
    report = fix(venv, aim=Aim.GPU)
    assert not report.ok and not report.details["changed"] and snapshot(venv) == before
    assert any(finding.cause is Cause.GPU_NOT_USED and "taken back" in finding.summary for finding in report.findings)


def test_the_store_accounts_for_what_a_fix_fetched_and_can_be_pruned(fix, venv, site, home, monkeypatch):
    monkeypatch.setattr("ortdoctor.fix.staging._LINKED_FROM", 0)
    install(site, "onnxruntime==1.27.0", NUMPY)
    mended(fix, venv, aim=Aim.GPU)
    store = ortdoctor("packs", "list", "--json").json["store"]
    on_disk = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
    assert store["total_bytes"] == on_disk and store["spare_bytes"] > store["shared_bytes"] > store["packs_bytes"] == 0
    assert "packs prune" in ortdoctor("packs", "list").out
    assert ortdoctor("packs", "prune", "--json").json["shared_bytes"] == store["shared_bytes"]
    assert not list((home / "archives").iterdir()) and served(venv) == "1.27.0 CUDA"
