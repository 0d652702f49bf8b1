import json
import shutil
import sys
from pathlib import Path

import platformdirs
import pytest

from ortdoctor import folders
from tests.runtime.models import CPU, CUDA, run_program
from tests.support.command import ortdoctor as command

ROOT = Path(__file__).parents[2]
ATTEMPT = """
import ortdoctor
try:
    ortdoctor.activate()
    import onnxruntime
except ortdoctor.FindingError as failure:
    print(failure.finding.cause, failure)
except ImportError as failure:
    print(failure)
"""


def test_it_loads_nothing_until_the_import_which_gives_the_proven_pack(cuda):
    out = run_program(
        """
        import sys
        before = set(sys.modules)
        import ortdoctor
        active = ortdoctor.activate()
        heavy = {"typing", "dataclasses", "pathlib", "platformdirs", "ctypes", "numpy", "socket", "PySide6", "pydantic"}
        assert not heavy & (set(sys.modules) - before), set(sys.modules) - before
        assert "libcud" not in open("/proc/self/maps").read()
        import onnxruntime
        from tests.runtime import models
        session = onnxruntime.InferenceSession(models.network(), providers=active.providers)
        models.ask(session)
        print(active.pack, onnxruntime.__version__, session.get_providers()[0], ortdoctor.activate().pack)
        try:
            ortdoctor.activate("cpu")
        except ortdoctor.FindingError as failure:
            print(failure)
        """
    )
    assert out.startswith(f"cuda13 1.27.0 {CUDA} cuda13\nIt is too late to activate the cpu pack")


def test_a_named_pack_holds_for_the_whole_program(cuda):
    code = """
import ortdoctor
{}
import onnxruntime
from tests.runtime.models import network
print(onnxruntime.get_device(), ortdoctor.activate().provider, ortdoctor.Session(network()).pack)
"""
    assert run_program(code.format("ortdoctor.activate(); ortdoctor.activate(pack='cpu')")) == f"CPU {CPU} cpu"
    result = command("run", "--pack", "cpu", "--", sys.executable, "-c", code.format(""), cwd=ROOT)
    assert result.out.strip() == f"CPU {CPU} cpu", result


def test_too_late_names_the_copy_that_was_imported(cpu, tmp_path):
    (tmp_path / "onnxruntime.py").touch()
    out = run_program(f"import onnxruntime\n{ATTEMPT}", cwd=tmp_path)
    assert out.startswith("package-conflict It is too late")
    assert str(tmp_path / "onnxruntime.py") in out
    attempt = ATTEMPT.replace("activate()", "Session(b'model', isolate=False)")
    assert run_program(f"import onnxruntime\n{attempt}", cwd=tmp_path) == out


def test_nothing_set_up_changes_nothing(home):
    assert run_program(ATTEMPT).startswith("not-set-up Nothing is set up for Python")
    assert not home.exists()


def test_damage_is_named(cpu_home):
    (folder,) = (cpu_home / "packs").iterdir()
    package = folder / "site" / "onnxruntime"
    (package / "capi" / "_pybind_state.py").unlink()
    assert "The cpu pack could not be imported" in run_program(ATTEMPT)
    (module,) = (package / "capi").glob("*pybind11_state*.so")
    start = module.read_bytes()[: 2**20]
    module.unlink()
    module.write_bytes(start)
    assert run_program(ATTEMPT).endswith(f"{module.name} is cut short. Run: ortdoctor setup --pack cpu")
    shutil.rmtree(package)
    assert run_program(ATTEMPT).startswith("pack-invalid The cpu pack's onnxruntime package is missing.")
    shutil.rmtree(folder)
    assert run_program(ATTEMPT).startswith("pack-invalid The active pack has been deleted or damaged.")
    (cpu_home / "state.json").write_text(json.dumps({"version": 99}))
    assert run_program(ATTEMPT).startswith("store-too-new")
    (cpu_home / "state.json").write_text("{")
    assert run_program(ATTEMPT).startswith("store-damaged")


@pytest.mark.parametrize("data", [None, "", " ", "/somewhere/else/", "relative"])
def test_the_users_folder_is_where_platformdirs_puts_it(monkeypatch, tmp_path, data):
    monkeypatch.delenv("ORTDOCTOR_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    if data is not None:
        monkeypatch.setenv("XDG_DATA_HOME", data)
    assert folders.home() == Path(folders.home_name()) == platformdirs.user_data_path("ortdoctor", appauthor=False)
