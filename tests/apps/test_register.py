"""The stored list: what survives damage, a newer release and other writers, and when a state stops counting."""

import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ortdoctor.apps.register import Register, changing_register
from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Report, Severity
from ortdoctor.present.apps import apps_report, state_line, step_line
from ortdoctor.workflows.apps import list_apps, remove_app
from ortdoctor.workflows.apps_scan import add_app, scan
from tests.support import app_layouts as layouts
from tests.support import targets

pytestmark = pytest.mark.usefixtures("linux", "described_gpu")
TEXTS = st.sampled_from(["", "on-gpu", "check", "/", "/\ud800", "/\0", "é\n"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture
def app(tmp_path):
    add_app(str(folder := layouts.project(tmp_path / "ocr")))
    return folder


def standing():
    [entry] = list_apps().apps
    return entry.condition.state, entry.condition.step.command


def test_a_state_holds_until_the_runtimes_files_change_or_the_app_goes(app):
    site = app / ".venv/lib/python3.11/site-packages"
    layouts.touch(site, "onnxruntime/capi/__pycache__/x.pyc", "requests/__init__.py")
    assert standing() == ("on-cpu", "fix --gpu")
    app.rename(moved := app.with_name("moved"))
    assert standing() == ("missing", "apps remove")
    moved.rename(app)
    assert standing() == ("on-cpu", "fix --gpu")
    targets.install_ort(site, "onnxruntime-gpu")
    assert standing() == ("unknown", "check")
    shutil.rmtree(app / ".venv")
    assert standing() == ("unknown", "apps scan")
    scan([str(app)], 60)
    assert standing() == ("missing", "apps remove")
    remove_app(str(app))
    assert list_apps().apps == ()


def test_removing_only_forgets(app):
    before = sorted(app.rglob("*"))
    for other in (str(app.parent / "absent"), "ocr", ""):
        with pytest.raises(InputError):
            remove_app(other)
    assert [entry.path for entry in remove_app(str(app / ".venv")).apps] == [app]
    assert (list_apps().apps, sorted(app.rglob("*"))) == ((), before)


def test_the_python_of_an_environment_does_not_name_the_one_that_it_links_to(app):
    python = app / ".venv/bin/python"
    base = shutil.copy(python, app.parent / "python3.11")
    python.unlink()
    python.symlink_to(base)
    with changing_register() as register:
        register.apps.insert(0, register.apps[0]._replace(name="A", path=base, runtime=app.parent / "packages"))
    assert [entry.path for entry in remove_app(str(python)).apps] == [app]


@pytest.mark.parametrize("kept", [0, 1])
def test_a_damaged_list_is_set_aside_whole_and_its_sound_entries_stay(app, tmp_path, kept):
    file = Register().file
    damaged = file.read_text().replace('"apps": [', '"apps": [7,') if kept else file.read_text()[:100]
    file.write_text(damaged)
    listed = list_apps()
    assert (len(listed.apps), [finding.cause for finding in listed.findings]) == (kept, [Cause.STORE_DAMAGED])
    [finding] = scan([str(layouts.cpp(tmp_path / "viewer"))], 60).findings
    assert finding.severity is Severity.WARNING
    assert [copy.read_text() for copy in file.parent.glob("damaged-*")] == [damaged]
    assert (len(list_apps().apps), list_apps().findings) == (kept + 1, ())


def test_a_newer_list_is_left_as_it_is(app):
    (file := Register().file).write_text(newer := '{"version": 2, "apps": {}}')
    for command in (list_apps, lambda: scan([str(app)], 60), lambda: remove_app(str(app))):
        with pytest.raises(FindingError) as failure:
            command()
        assert failure.value.finding.cause is Cause.STORE_TOO_NEW
    assert not Report(add_app(str(app)).findings).ok
    assert file.read_text() == newer


def test_a_scan_that_cannot_store_still_shows_what_it_found(tmp_path, home):
    layouts.touch(home, "apps")
    result = scan([str(layouts.cpp(tmp_path / "viewer"))], 60)
    assert (len(result.apps), [finding.cause for finding in result.findings]) == (1, [Cause.FILE_ACCESS])


def test_any_value_anywhere_in_the_file_is_shown_or_called_damage(app):
    file = Register().file
    sound = file.read_text()

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(st.data(), VALUES)
    def try_one(data, value):
        stored = json.loads(sound)
        entry = stored["apps"][0]
        part = data.draw(st.sampled_from([stored, entry, entry["condition"], entry["condition"]["step"]]))
        part[data.draw(st.sampled_from(sorted(part.keys() - {"version"})))] = value
        file.write_text(json.dumps(stored))
        result = list_apps()
        json.dumps(apps_report(result).to_json())
        assert all(state_line(app.condition) + step_line(app.condition) for app in result.apps)
        assert len(result.apps) + len(result.findings) == 1 or value == []

    try_one()


@pytest.mark.slow
def test_writers_at_once_lose_nothing(app):
    code = """if True:
        import sys
        from ortdoctor.apps.register import changing_register
        for number in range(25):
            with changing_register() as register:
                place = register.apps[0].path / f"{sys.argv[1]}-{number}"
                register.put(register.apps[0]._replace(path=place, runtime=place))
    """
    writers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abc"]
    while any(writer.poll() is None for writer in writers):
        assert Register().damage is None
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert len(Register().apps) == 76
