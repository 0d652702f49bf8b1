"""Telling what a path is, and coping with paths and files that are not as they should be."""

import os
import subprocess
import sys
from pathlib import Path
from venv import EnvBuilder

import pytest

from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.target import TargetKind
from ortdoctor.findings import Cause
from ortdoctor.inspection.gathering import inspect_target
from tests.support.targets import embedded_python, errors, install_ort, venv, warnings, windows_app, write


@pytest.fixture
def forbid(monkeypatch):
    """Makes a folder unlistable, which permissions cannot do where the tests run as root."""
    forbidden, listdir = set(), os.listdir

    def guarded(path):
        if str(path) in forbidden:
            raise PermissionError(13, "Permission denied", str(path))
        return listdir(path)

    monkeypatch.setattr(os, "listdir", guarded)
    return lambda path: forbidden.add(str(path))


def test_an_environment_by_any_of_its_names(tmp_path):
    env = tmp_path / "project" / ".venv"
    site = venv(env)
    install_ort(site, "onnxruntime")
    for path in (env, env / "bin", env / "bin/python", env.parent, site, site / "onnxruntime"):
        target = inspect_target(path, {})
        assert (target.kind, target.python.executable, target.python.sites) == (
            TargetKind.VENV,
            env / "bin/python",
            (site,),
        )


def test_the_import_path_is_the_one_that_python_reports():
    ours = [Path(entry) for entry in sys.path if entry.endswith("site-packages")]
    python = inspect_target(sys.executable, {}).python
    assert (python.sites[0], python.version) == (ours[0], sys.version_info[:2])


@pytest.mark.parametrize("line", ["", "include-system-site-packages = false", "include-system-site-packages = True"])
def test_a_venv_sees_the_systems_packages_when_python_does(tmp_path, line):
    EnvBuilder(symlinks=os.name != "nt").create(tmp_path)
    settings = tmp_path / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace("include-system-site-packages = false", line))
    python = inspect_target(tmp_path, {}).python
    path = subprocess.check_output(
        [python.executable, "-Es", "-c", "import sys; print(*sys.path, sep='\\n')"], text=True
    )
    reported = [Path(entry) for entry in path.splitlines() if entry.endswith(("site-packages", "dist-packages"))]
    assert [site for site in python.sites if site.is_dir()] == reported


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_embedded_python_follows_its_pth_file_however_it_was_saved(tmp_path, encoding, newline):
    site = embedded_python(tmp_path / "python_embeded")
    install_ort(site, "onnxruntime", windows=True)
    listing = tmp_path / "python_embeded" / "python311._pth"
    for text, found in (("import site \n.\n", True), ("lib\\site-packages", True), (".\n#import site\n", False)):
        listing.write_text(text, encoding=encoding, newline=newline)
        target = inspect_target(tmp_path, {})
        assert (target.python.abi, target.python.path_file, site in target.python.sites) == ("cp311", listing, found)


def test_a_windows_virtual_environment_seen_from_linux(tmp_path):
    write(tmp_path / "Scripts" / "python.exe")
    (tmp_path / "pyvenv.cfg").write_text('home = C:\\Python312\r\nversion = "3.12.1"\r\n')
    install_ort(tmp_path / "Lib" / "site-packages", "onnxruntime", windows=True, python="312")
    target = inspect_target(tmp_path, {})
    assert (target.kind, target.foreign, target.python.abi, target.build.abi) == (
        TargetKind.VENV,
        True,
        "cp312",
        "cp312",
    )
    assert errors(tmp_path) == []


def test_what_is_no_target_is_refused_with_the_reason(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty").mkdir()
    (tmp_path / "python3").write_text("#!/bin/sh\n")
    reasons = {
        "gone": "does not exist",
        "notes.txt/below": "does not exist",
        "loop": "leads back to itself",
        "notes.txt": "not a Windows or Linux library",
        "empty": "no Python and no ONNX Runtime",
        "python3": "is a script",
        "a\0b": "not a path",
    }
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            inspect_target(f"{tmp_path}/{name}", {})


def test_link_loops_in_the_target_and_on_the_search_path(tmp_path):
    app = windows_app(tmp_path / "app")
    (app / "again").symlink_to(".")
    (app / "itself").symlink_to("itself")
    assert errors(app) == []
    install_ort(venv(tmp_path / "env"))
    assert len(errors(tmp_path / "env", LD_LIBRARY_PATH=str(app / "itself"), PYTHONPATH=str(app / "itself"))) == 2


def test_an_unreadable_folder_is_named(tmp_path, forbid):
    app = windows_app(tmp_path)
    (app / "private").mkdir()
    forbid(app / "private")
    (finding,) = warnings(app)
    assert (finding.cause, finding.evidence) == (Cause.FILE_ACCESS, (f"{app / 'private'}: Permission denied",))
    forbid(app)
    with pytest.raises(FindingError, match="cannot be read"):
        inspect_target(app, {})


def test_unreadable_packages_are_not_called_absent(tmp_path, forbid):
    site = venv(tmp_path)
    install_ort(site, "onnxruntime")
    for folder in (site / "onnxruntime" / "capi", site):
        forbid(folder)
        assert [finding.cause for finding in errors(tmp_path)] == [Cause.FILE_ACCESS]


def test_damaged_records_are_passed_over(tmp_path):
    site = venv(tmp_path)
    install_ort(site, "onnxruntime")
    for name in ("RECORD", "METADATA"):
        (site / "onnxruntime-1.20.2.dist-info" / name).write_bytes(bytes(range(256)) * 2000)
    (site / "odd.dist-info").write_text("")
    (site / "odd.pth").write_bytes(b"\xff\0\n" + b"x" * 5000)
    assert errors(tmp_path) == []


def test_a_pyenv_shim_is_followed_to_the_version_that_it_would_start(tmp_path, monkeypatch):
    root, project = tmp_path / "pyenv", tmp_path / "project" / "src"
    for folder in (root / "versions/3.11.9", root / "versions/3.11.10", root / "versions/ml", tmp_path / "usr"):
        venv(folder)
    shim = root / "shims" / "python"
    shim.parent.mkdir()
    shim.write_text(f'#!/usr/bin/env bash\nexport PYENV_ROOT="{root}"\nexec pyenv exec python "$@"\n')
    project.mkdir(parents=True)
    monkeypatch.chdir(project)

    def started(**variables):
        return inspect_target(shim, variables).python.prefix.name

    (root / "version").write_text("3.11.9\n")
    assert started() == "3.11.9"
    (project.parent / ".python-version").write_bytes(b"# pinned\r\n3.11\r\n")
    assert started() == "3.11.10"
    assert started(PYENV_VERSION="ml:3.11") == "ml"
    assert started(PYENV_VERSION="system", PATH=f"{shim.parent}:{tmp_path / 'usr/bin'}") == "usr"
    with pytest.raises(InputError, match="is a script"):
        started(PYENV_VERSION="3.4")
