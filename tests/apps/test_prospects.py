"""What is remembered of a fix that could not help, and the main button that follows from it."""

import pytest

from ortdoctor.facts.next_move import NextMove
from ortdoctor.gui.worker.app_rows import listing
from ortdoctor.gui.worker.line import Line
from ortdoctor.workflows import fix
from ortdoctor.workflows.apps import remove_app
from ortdoctor.workflows.apps_scan import add_app
from ortdoctor.workflows.check import check
from tests.fix.miniatures import install
from tests.support import targets
from tests.support.server import closed_address

pytestmark = pytest.mark.slow
NUMPY = "numpy==2.4.6"
OLD_DRIVER = targets.machine((7, 5), cuda=(10, 2), driver="440.33")


@pytest.fixture
def computer(monkeypatch):
    def describe(survey):
        for module in ("fix", "check", "app_notes", "apps_scan"):
            monkeypatch.setattr(f"ortdoctor.workflows.{module}.survey_machine", lambda *_: survey)
        monkeypatch.setattr("ortdoctor.machine.survey.survey", lambda *_: survey)

    describe(targets.machine())
    return describe


@pytest.fixture
def move(venv, miniatures, index, computer):
    return lambda: fix.fix(venv, lambda plan: True, catalogues=[miniatures.catalogue], aim=fix.Aim.GPU)


def row():
    (only,) = listing(Line(len)).rows
    return only


def test_an_app_that_cannot_be_moved_is_not_offered_again_until_its_files_change(move, venv, site):
    install(site, "onnxruntime==1.24.9", NUMPY)
    install(site, "viewer==1.0", requires=["onnxruntime==1.24.9"])
    add_app(str(venv))
    assert row().move is NextMove.MOVE and not move().changed
    for look_again in (str, add_app, lambda path: check(path, static=True)):
        look_again(str(venv))
        assert row().move is NextMove.START and "no GPU support suits both" in row().verdict.text
    install(site, "onnxruntime==1.27.0")
    assert row().move is not NextMove.START


def test_a_move_that_was_taken_back_leaves_a_working_app_that_can_be_added_anew(move, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    (site / "sitecustomize.py").write_text("import ctypes, os\nctypes.CDLL = lambda *_, **__: os.abort()\n")
    assert not move().changed
    assert (row().verdict.title, row().move, row().can_undo) == ("On the CPU", NextMove.START, False)
    assert "It failed its test on the GPU" in row().verdict.text
    (site / "sitecustomize.py").unlink()
    remove_app(str(venv))
    add_app(str(venv))
    assert row().move is NextMove.MOVE and move().changed
    assert (row().verdict.title, row().move, row().can_undo) == ("Can use the GPU", NextMove.START, True)


def test_a_move_stays_on_offer_if_only_the_network_was_away(move, venv, site, monkeypatch):
    install(site, "onnxruntime==1.24.9", NUMPY)
    install(site, "viewer==1.0", requires=["onnxruntime==1.24.9"])
    monkeypatch.setenv("PIP_INDEX_URL", closed_address())
    assert not move().changed and row().move is NextMove.MOVE


def test_an_old_driver_is_named_and_a_new_one_brings_the_button(computer, venv, site):
    install(site, "onnxruntime==1.27.0", NUMPY)
    computer(OLD_DRIVER)
    add_app(str(venv))
    assert row().move is NextMove.START and "driver is too old" in row().verdict.text
    computer(targets.machine())
    assert row().move is NextMove.MOVE
