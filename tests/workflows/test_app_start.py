"""How an app is started: the way that its files show, what the user chooses, and a shortcut to it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ortdoctor.apps import shortcuts
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.machine import Vendor
from ortdoctor.facts.starting import StartCommand
from ortdoctor.inspection.start_commands import runnable
from ortdoctor.shortcut_arguments import ShortcutArguments
from ortdoctor.workflows.app_start import AppToStart, follow_move, save_shortcut
from ortdoctor.workflows.apps import remove_app
from ortdoctor.workflows.apps_scan import add_app
from tests.support import app_layouts as layouts
from tests.support.launchers import linux_python, put
from tests.support.targets import install
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("linux")
STARTS = ".venv/bin/python app.py"


def project(folder, files):
    layouts.environment(folder / ".venv")
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def command(app):
    """With the app's folder left out of each path, and the system's."""
    ready = app.runnable(app.start)
    return " ".join(
        os.path.basename(word) if word.startswith(("/usr", "/bin")) else word for word in ready.command
    ).replace(f"{ready.folder}/", "")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"app.py": "", "utils.py": "", "setup.py": ""}, STARTS),
        ({"launch.py": "", "webui.py": ""}, ".venv/bin/python launch.py"),
        ({"app.py": "", "start.sh": STARTS, "install.sh": STARTS, "update.sh": STARTS, "run.bat": ""}, "bash start.sh"),
        ({"app.py": "", "start.sh": f"\ufeff#!/bin/sh -e\n{STARTS}"}, "sh -e start.sh"),
        (
            {"run_cpu.sh": STARTS, "run_nvidia_gpu.sh": STARTS, "run_nvidia_gpu_fp16.sh": STARTS},
            "bash run_nvidia_gpu.sh",
        ),
        ({"run_amd_gpu.sh": STARTS, "run_nvidia_gpu.sh": STARTS, "run.sh": STARTS}, "bash run_nvidia_gpu.sh"),
        ({"run_amd_gpu.sh": STARTS, "start.sh": STARTS}, "bash start.sh"),
        ({"run.sh": f"{STARTS} --device cpu", "start.sh": STARTS}, "bash start.sh"),
        ({"webui.sh": STARTS, "webui-user.sh": "bash webui.sh --listen"}, "bash webui-user.sh"),
        ({"app.py": "", "start.sh": "tmux new 'anything'"}, "bash start.sh"),
        ({"main.py": "", "backup.sh": "tar cf a.tar ."}, ".venv/bin/python main.py"),
        ({"start_server.sh": STARTS, "start_client.sh": STARTS}, None),
        ({"train.py": "", "detect.py": ""}, None),
    ],
)
def test_a_python_app_starts_as_its_user_starts_it(tmp_path, files, expected):
    app = AppToStart(project(tmp_path / "FaceSwap", files))
    app._makers = [Vendor.NVIDIA]
    assert (app.start and command(app)) == expected
    assert app.ways.offered


def test_apps_of_other_kinds_start_by_their_own_programs(tmp_path):
    node = layouts.node(tmp_path / "node")
    (node / "package.json").write_text('\ufeff{"scripts": {"start": "node a.js"}}')
    ways = {
        layouts.pyinstaller(tmp_path / "frozen"): "reader",
        layouts.cpp(tmp_path / "cpp"): "bin/viewer",
        layouts.electron(tmp_path / "electron"): "notes",
        layouts.dotnet(tmp_path / "dotnet"): "bin/Debug/net10.0/Viewer",
    }
    for folder, program in ways.items():
        assert AppToStart(folder).start.words == (str(folder / program),)
    assert AppToStart(node).start == (("npm", "start"), node)


def test_a_projects_conda_environment_starts_it_though_it_has_no_ort(tmp_path):
    prefix = linux_python(tmp_path / "FaceSwap/.conda", ort=False, conda=True)
    (prefix / "bin/python").chmod(0o755)
    ready = runnable(StartCommand.of_file(put(prefix.parent / "app.py")), None, {"PATH": os.defpath})
    assert ready.command == (str(prefix / "bin/python"), str(prefix.parent / "app.py"))
    assert ready.variables["CONDA_PREFIX"] == str(prefix)


@pytest.mark.parametrize("name", ["Viewer.csproj", "Viewer.fsproj", "Viewer.vbproj"])
def test_a_dotnet_project_that_is_not_built_is_offered_in_any_language(tmp_path, monkeypatch, name):
    put(tmp_path / "tools/dotnet").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    file = put(tmp_path / "Viewer" / name)
    app = AppToStart(file.parent)
    assert app.ways.offered == (StartCommand.of_file(file),)
    assert app.runnable(app.start).command == (str(tmp_path / "tools/dotnet"), "run", "--project", str(file))


def test_a_command_with_the_projects_name_is_offered_once(tmp_path):
    app = project(tmp_path / "sorter", {"app.py": ""})
    site = app / ".venv/lib/python3.11/site-packages"
    install(site, "sorter", "1.0", requires=["onnxruntime"])
    put(site / "sorter-1.0.dist-info/entry_points.txt", "[console_scripts]\nsorter = sorter:main\n")
    script = put(app / ".venv/bin/sorter")
    assert [way.words for way in AppToStart(app).ways.offered] == [(str(app / "app.py"),), (str(script),)]


def test_a_bare_environment_offers_its_commands_and_takes_a_typed_one(tmp_path, monkeypatch):
    environment = layouts.environment(tmp_path / "env")
    site = next(environment.glob("lib/*/site-packages"))
    install(site, "rembg", "2.0", requires=["onnxruntime"])
    (site / "rembg-2.0.dist-info/entry_points.txt").write_text("[console_scripts]\nrembg = rembg.cli:main [cli]\n")
    (environment / "bin/rembg").write_text("#!/moved/away/bin/python\n")
    for python in environment.glob("bin/python*"):
        python.chmod(0o755)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/usr/bin")
    monkeypatch.setenv("PYSIDE6_OPTION_PYTHON_ENUM", "True")
    app = AppToStart(environment)
    assert app.start is None and [way.words for way in app.ways.offered] == [(str(environment / "bin/rembg"),)]
    app.choose(f"{environment}/bin/rembg s --port '70 00'", str(tmp_path))
    ready = AppToStart(environment).runnable(AppToStart(environment).start)
    assert ready.command[:2] == (str(environment / "bin/python"), str(environment / "bin/rembg"))
    assert "PYSIDE6_OPTION_PYTHON_ENUM" not in ready.variables
    assert (ready.command[2:], ready.folder) == (("s", "--port", "70 00"), tmp_path)
    assert (ready.variables["VIRTUAL_ENV"], ready.variables["PATH"]) == (
        str(environment),
        f"{environment}/bin:/usr/bin",
    )


@pytest.mark.parametrize(
    ("typed", "folder", "cause"),
    [
        (" ", "", "Type a command"),
        ("app.py 'open", "", "no closing quotation"),
        ("nothing.py", "", "nothing.py was not found"),
        ("app.py", "nowhere", "There is no folder"),
        ("run.bat", "", "for another system"),
        ("empty.desktop", "", "leads to nothing"),
        ("a\0b", "\0", "Type a command"),
    ],
)
def test_a_choice_that_cannot_start_is_refused_with_its_cause(tmp_path, typed, folder, cause):
    app = AppToStart(project(tmp_path, {"app.py": "", "run.bat": "", "empty.desktop": "[Desktop Entry]"}))
    with pytest.raises(InputError, match=cause):
        app.choose(typed, folder)
    assert command(app) == STARTS


def test_a_dropped_launcher_is_the_one_and_a_shortcut_is_followed(tmp_path, home):
    folder = project(tmp_path / "app", {"app.py": "", "start.sh": STARTS, "other.sh": STARTS})
    entry = tmp_path / "Swap.desktop"
    entry.write_text(f'[Desktop Entry]\nExec=xterm -e {folder}/other.sh "a b" %U\nPath={folder}\nTerminal=true\n')
    add_app(str(folder / ".venv/bin/python"))
    assert command(AppToStart(folder)) == "bash start.sh"
    add_app(str(entry))
    assert command(AppToStart(folder)) == "bash other.sh a b"
    remove_app(str(folder))
    assert command(AppToStart(folder)) == "bash start.sh"
    add_app(str(folder / "other.sh"))
    follow_move(folder, folder := folder.rename(tmp_path / "moved"))
    assert command(AppToStart(folder)) == "bash other.sh"
    stored = home / "apps/starts.json"
    stored.write_text(stored.read_text()[:-9])
    assert command(AppToStart(folder)) == "bash start.sh"
    stored.write_text('{"version": 2}')
    with pytest.raises(FindingError, match="newer"):
        AppToStart(folder).choose("app.py", "")


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    for name, folder in {"HOME": "", "XDG_DATA_HOME": "share", "XDG_CONFIG_HOME": "config"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    (tmp_path / "Desktop").mkdir()
    return tmp_path / "Desktop"


def test_a_shortcut_replaces_only_its_own_earlier_self(desktop, tmp_path):
    (stranger := desktop / "Swap.desktop").write_text("mine")
    saved = [save_shortcut(Path(path), "Swap", menu=False).name for path in ("/a/b", "/a/b", "/a")]
    assert saved == ["Swap (2).desktop", "Swap (2).desktop", "Swap (3).desktop"] and stranger.read_text() == "mine"
    assert save_shortcut(Path("/a"), "../..", menu=True).is_relative_to(tmp_path / "share/applications")
    shutil.rmtree(desktop)
    with pytest.raises(InputError, match="no folder"):
        save_shortcut(Path("/a"), "Swap", menu=False)


@pytest.mark.skipif(not shutil.which("gio"), reason="needs GLib's gio")
@pytest.mark.parametrize("name", ['it\'s "a" $HOME `x` \\ é', "100%u\nExec=false \udcff"])
def test_the_desktop_passes_any_path_on_unchanged(desktop, tmp_path, monkeypatch, home, name):
    window = tmp_path / name.partition("\n")[0]
    code = "import json, os, sys; open('t', 'w').write(json.dumps(sys.argv[1:])); os.rename('t', 'told')"
    window.write_text(f"#!{sys.executable}\n{code}")
    window.chmod(0o755)
    monkeypatch.setattr(shortcuts, "_window_command", lambda: (str(window),))
    subprocess.run(["gio", "launch", save_shortcut(Path("/apps", name), name, menu=False)], cwd=tmp_path, check=True)
    wait_for((tmp_path / "told").exists)
    told = ShortcutArguments.read(json.loads((tmp_path / "told").read_text()))
    assert told == (f"/apps/{name}", name.replace("\n", " ").removesuffix(" \udcff"), str(home))
