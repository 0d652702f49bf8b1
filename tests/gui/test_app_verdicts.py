"""The window's verdict on an app claims no more than the command line's."""

from ortdoctor.gui.worker.fixes import _verdict
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.workflows.check_result import CheckResult
from tests.support import targets


def test_an_app_whose_runtime_was_not_read_is_not_called_sound(linux, tmp_path):
    targets.venv(tmp_path / "venv")
    verdict = _verdict(CheckResult(targets.NO_GPU, (), inspect_target(tmp_path / "venv")))
    assert verdict.title == "Nothing is known of it"
