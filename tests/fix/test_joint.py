"""Set-up and the move of apps as one job, on the catalogue in miniature over the simulated NVIDIA driver."""

from collections import Counter

import pytest

from ortdoctor.findings import Cause
from ortdoctor.progress import APP_STEP, Progress, Step
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.fix import Aim
from ortdoctor.workflows.joint import AppEnding, set_up_jointly
from ortdoctor.workflows.joint_plan import AppWish, plan_jointly
from tests.fix.helpers import snapshot
from tests.fix.miniatures import install, install_whole_torch
from tests.fix.test_environments import in_use
from tests.fix.test_moving import NUMPY, reinstall, served
from tests.support import app_layouts, environments

READY, NOT_READY, LEFT_ALONE = AppEnding.READY, AppEnding.NOT_READY, AppEnding.LEFT_ALONE


@pytest.fixture
def app(linux, tmp_path):
    def make(name, *pins):
        venv = environments.clone(environments.cached("empty"), tmp_path / name / ".venv")
        install(environments.site_packages(venv), *(pins or ("onnxruntime==1.27.0", NUMPY)))
        return venv

    return make


@pytest.fixture
def plan(miniatures, index, simulate):
    simulate()

    def planned(*apps, **more):
        options = Options(catalogues=(miniatures.catalogue,), isolated=True, **more)
        return plan_jointly(options, [AppWish(str(app)) for app in apps])

    return planned


@pytest.fixture
def carry_out(miniatures):
    def run(planned, progress=None, ask=lambda app, plan: pytest.fail(f"asked again: {plan.steps}, not {app.steps}")):
        options = Options(catalogues=(miniatures.catalogue,), isolated=True, pack=planned.setup.pack.id)
        return set_up_jointly(options, planned.apps, lambda plan: True, ask, progress or Progress())

    return run


def endings(result):
    return [app.ending for app in result.apps]


def test_one_plan_covers_every_byte_and_each_archive_is_fetched_once(plan, carry_out, app, index, home, tmp_path):
    # Two have no NumPy, whose wheel the pack takes too. One is held to a release that no pack has.
    apps = app("a", "onnxruntime==1.27.0"), app("b", "onnxruntime==1.27.0"), app("c", "onnxruntime==1.22.0", NUMPY)
    install(environments.site_packages(apps[2]), "viewer==1.0", requires=["onnxruntime==1.22.0"])
    planned = plan(apps[0], tmp_path / "gone", *apps[1:])
    assert planned.setup.pack.id == "cuda13" and planned.extra and planned.licences and not home.exists()
    assert [bool(one.obstacle) for one in planned.apps] == [False, True, False, False]
    index.requests.clear()
    fetched_after_the_test = []

    def listen(event):
        if isinstance(event, Step) and event.name == "activate":
            fetched_after_the_test.append(len(index.requests))

    assert endings(carry_out(planned, Progress(listen))) == [READY, NOT_READY, READY, READY]
    assert list(map(served, apps)) == ["1.27.0 CUDA", "1.27.0 CUDA", "1.22.0 CUDA"]
    downloads = [one for one in index.requests if one.path.endswith(".whl") and one.headers.get("Range") != "bytes=0-0"]
    agreed = [archive.filename for archive in (*planned.setup.archives, *planned.extra)]
    assert Counter(one.path.rpartition("/")[2] for one in downloads) == Counter(agreed)
    assert index.requests.index(downloads[-1]) < fetched_after_the_test[0] and not any((home / "downloads").iterdir())


def test_an_app_whose_pip_settings_are_invalid_stops_no_other(plan, carry_out, app, tmp_path, monkeypatch):
    planned = plan(spoilt := app("a", "onnxruntime==1.27.0"), app("b"))
    (tmp_path / "empty.conf").touch()
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "empty.conf"))  # With the null device, no file is read.
    (spoilt / "pip.conf").write_text("index-url without a section")
    result = carry_out(planned)
    assert endings(result) == [NOT_READY, READY] and "pip.conf" in result.apps[0].findings[0].summary


def test_the_pack_suits_the_apps_unless_the_user_has_chosen(plan, app):
    plain, with_torch = app("plain", "onnxruntime==1.23.2", NUMPY), app("torch", "onnxruntime==1.23.2", NUMPY)
    install_whole_torch(environments.site_packages(with_torch))
    both = plan(plain, with_torch)
    assert (both.setup.pack.id, both.for_apps, both.extra) == ("cuda12", True, ())
    chosen = plan(with_torch, pack="cuda13")
    assert (chosen.setup.pack.id, chosen.for_apps) == ("cuda13", False) and chosen.extra


def test_an_app_that_is_known_never_to_ask_is_given_the_gpu_unasked(plan, app):
    script = app("a").parent / "start.sh"
    script.write_text(".venv/bin/python app.py --device cpu\n")
    silent, asking = app("b").parent, app("c").parent
    (silent / "app.py").write_text("onnxruntime.InferenceSession(model)")
    (asking / "app.py").write_text("onnxruntime.InferenceSession(model, providers=['CUDAExecutionProvider'])")
    assert [one.aim for one in plan(script, silent, asking).apps] == [Aim.PREFER_GPU, Aim.PREFER_GPU, Aim.GPU]


def test_an_app_for_the_other_system_is_left_alone(plan, tmp_path):
    planned = plan(app_layouts.portable(tmp_path / "portable"))
    assert planned.apps[0].obstacle.cause is Cause.PLATFORM_UNSUPPORTED and not planned.extra


@pytest.mark.slow
def test_an_app_that_runs_is_left_alone_until_it_is_closed(plan, carry_out, app):
    before, planned = snapshot(venv := app("a")), plan(venv)
    with in_use(environments.site_packages(venv)):
        result = carry_out(planned)
    (busy,) = result.apps
    assert busy.findings[0].cause is Cause.IN_USE and busy.is_worth_another_try and snapshot(venv) == before
    assert endings(carry_out(planned)) == [READY]


def test_no_app_is_left_changed_by_a_plan_that_grew_a_failed_download_or_a_cancel(plan, carry_out, app, index):
    apps = updated, pinned, done, *_ = app("a"), app("b", "onnxruntime==1.22.0", NUMPY), app("c"), app("d"), app("e")
    install(environments.site_packages(pinned), "viewer==1.0", requires=["onnxruntime==1.22.0"])
    planned, asked, begun = plan(*apps), [], []
    reinstall(environments.site_packages(updated), "onnxruntime==1.32.0")
    del index.files[next(name for name in index.files if "gpu-1.22.0" in name)]
    before = {venv: snapshot(venv) for venv in apps if venv != done}

    def listen(event):
        if isinstance(event, Step) and event.name == APP_STEP:
            begun.append(event.text)
        elif isinstance(event, Step) and event.name == "prove" and "d (.venv)" in begun:
            progress.cancel()

    progress = Progress(listen)
    result = carry_out(planned, progress, ask=lambda app, plan: asked.append(app.name))
    assert asked == ["a (.venv)"] and endings(result) == [LEFT_ALONE, NOT_READY, READY, LEFT_ALONE, LEFT_ALONE]
    assert result.apps[1].findings[0].cause is Cause.DOWNLOAD_FAILED and served(done) == "1.27.0 CUDA"
    assert {venv: snapshot(venv) for venv in before} == before
