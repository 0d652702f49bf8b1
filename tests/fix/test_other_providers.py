"""A provider that says only which further wheel it needs is mended by the plain rules."""

import pytest

from ortdoctor import providers
from ortdoctor.providers.companion import Companion
from ortdoctor.workflows import fix as workflow
from tests.fix.helpers import python, snapshot, versions, with_hashes
from tests.fix.miniatures import install, wheel
from tests.support import targets

USE = "import ctypes, onnxruntime; ctypes.CDLL('libtoy.so')"


class Toy(providers.Provider):
    name, title, project = "ToyExecutionProvider", "Toy", "onnxruntime-toy"

    def companions(self, version, platform):
        return [Companion("toylibs", "==2.*", ("toylibs/libs/libtoy.so",))]


@pytest.fixture
def fix(venv, site, tmp_path, serve, monkeypatch):
    monkeypatch.setattr("ortdoctor.fix.runtimes.PROVIDERS", (Toy(), *providers.PROVIDERS))
    targets.write(tmp_path / "libtoy.so")
    library = {"toylibs/libs/libtoy.so": (tmp_path / "libtoy.so").read_bytes()}
    with_hashes(serve([wheel(tmp_path, f"toylibs-{version}.0-py3-none-any.whl", more=library) for version in (2, 3)]))
    install(site, "onnxruntime-toy==1.24.1", "numpy==2.4.6")

    def run():
        asked = []
        workflow.fix(venv, lambda plan: asked.extend(plan.steps) or True)
        return asked

    return run


@pytest.mark.parametrize("before", [[], ["toylibs==1.0"]])
def test_the_wheel_that_it_needs_is_installed_and_loaded(before, fix, venv, site):
    install(site, *before)
    files = snapshot(venv)
    assert "loads the Toy libraries" in fix()[-1]
    assert (versions(site)["toylibs"], versions(site)["onnxruntime_toy"]) == ("2.0", "1.24.1")
    python(venv, USE)
    assert fix() == []
    workflow.undo(venv)
    assert snapshot(venv) == files


def test_a_wheel_that_is_there_only_gets_the_start_up_file(fix, venv, site):
    install(site, "toylibs==2.1")
    targets.write(site / "toylibs/libs/libtoy.so")
    assert len(fix()) == 1 and versions(site)["toylibs"] == "2.1"
    python(venv, USE)
