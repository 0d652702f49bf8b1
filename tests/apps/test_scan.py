"""What a scan finds, what it leaves out, and how it says that it stopped short."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from ortdoctor.apps import roots
from ortdoctor.apps.identifying import runtime_at
from ortdoctor.apps.sweep import DEPTH
from ortdoctor.errors import InputError
from ortdoctor.facts.apps import AppState
from ortdoctor.findings import Cause
from ortdoctor.workflows.apps import list_apps
from ortdoctor.workflows.apps_scan import add_app, scan
from tests.support import app_layouts as layouts
from tests.support import targets

pytestmark = pytest.mark.usefixtures("linux", "described_gpu")


def found(*folders, timeout=60):
    return {app.path: app for app in scan(list(map(str, folders)), timeout).apps}


def test_each_app_is_one_entry_with_its_own_name_and_folder(tmp_path):
    layouts.touch(tmp_path, "notes.py")
    layouts.downloaded_sdk(tmp_path / "onnxruntime-linux-x64-1.20.1")
    targets.venv(tmp_path / "no runtime" / ".venv")
    pinokio = layouts.project(tmp_path / "pinokio/api/facefusion.git/app", "env").parent
    twice = layouts.project(tmp_path / "twice")
    targets.install_ort(targets.embedded_python(tmp_path / "Swapper/dependencies/Python"), "onnxruntime", windows=True)
    (tmp_path / "Swapper/Start.bat").write_text("dependencies\\Python\\python.exe main.py")
    expected = {
        tmp_path / "Swapper": ("Swapper", "interpreter"),
        layouts.project(tmp_path / "code/ocr"): ("ocr", "venv"),
        layouts.project(tmp_path / "own name", "gpu-things"): ("own name", "venv"),
        layouts.environment(tmp_path / "bare"): ("bare", "venv"),
        layouts.environment(tmp_path / ".cache/pypoetry/virtualenvs/tts-aB_3-xYz-py3.11"): ("tts", "venv"),
        layouts.conda(tmp_path / "miniconda3/envs/voice"): ("voice", "conda"),
        layouts.portable(tmp_path / "ComfyUI_windows_portable"): ("ComfyUI_windows_portable", "interpreter"),
        layouts.touch(pinokio, "pinokio.js"): ("facefusion", "venv"),
        layouts.pyinstaller(tmp_path / "code/reader/dist/reader"): ("reader", "pyinstaller"),
        layouts.node(tmp_path / "server"): ("server", "node"),
        layouts.electron(tmp_path / "Notes"): ("Notes", "electron"),
        layouts.dotnet(tmp_path / "Viewer"): ("Viewer", "dotnet"),
        layouts.cpp(tmp_path / "viewer-2"): ("viewer-2", "native"),
        layouts.cmake(tmp_path / "demo"): ("demo", "cmake"),
        targets.windows_app(tmp_path / "for Windows"): ("for Windows", "native"),
        layouts.one_click(tmp_path / "webui"): ("webui", "conda"),
        layouts.bundling(tmp_path / "dictation"): ("dictation", "venv"),
        twice / ".venv": ("twice (.venv)", "venv"),
        layouts.environment(twice / "venv"): ("twice (venv)", "venv"),
    }
    apps = found(tmp_path, tmp_path / "code")
    assert {path: (app.name, app.app_kind or app.kind) for path, app in apps.items()} == expected
    assert all(runtime_at(path) == app.runtime for path, app in apps.items())
    assert not {app.condition.state for app in apps.values()} & {AppState.ON_GPU, AppState.CAN_USE_GPU}
    assert found(tmp_path).keys() == {app.path for app in list_apps().apps} == expected.keys()


def test_a_project_is_found_with_the_environment_that_it_keeps_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "mamba"))
    named, linked = layouts.conda(tmp_path / "mamba/envs/voice"), layouts.environment(tmp_path / "disk/venv")
    first, second = (layouts.touch(tmp_path / "code" / name, "app.py") for name in ("talker", "reader"))
    (first / "environment.yml").write_text("name: voice\n")
    (second / ".venv").symlink_to(linked)
    assert list(found(named)) == [named]
    assert found(tmp_path / "code").keys() == found(named, linked).keys() == {first, second}
    assert len(list_apps().apps) == 2


def test_files_alone_show_a_cpu_build_or_a_fault_and_never_the_gpu(tmp_path):
    cpu, lacking = layouts.environment(tmp_path / "cpu"), layouts.environment(tmp_path / "lacking", "onnxruntime-gpu")
    whole = layouts.cpp(tmp_path / "whole")
    targets.write_providers(whole / "lib", windows=False, runpath="$ORIGIN")
    targets.write_cuda(whole / "lib", windows=False)
    targets.write_cudnn(whole / "lib", windows=False)
    seen = {path: (app.condition.state, app.condition.step.arguments) for path, app in found(tmp_path).items()}
    assert seen == {
        cpu: ("on-cpu", ["fix", "--gpu", str(cpu)]),
        lacking: ("broken", ["fix", str(lacking)]),
        whole: ("unknown", ["check", str(whole)]),
    }


def test_copies_that_are_no_apps_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setenv("ORTDOCTOR_HOME", str(tmp_path / "ours"))
    app = layouts.project(tmp_path / "app")
    layouts.touch(
        tmp_path, "conda/pkgs/urls.txt", *(f"theirs/{name}/x" for name in ("archives", "downloads", "staging"))
    )
    for cache in (
        *("ours/elsewhere", "theirs/packs/cpu", ".cache/pip/x", "uv-cache/archive-v0/abc", "conda/pkgs/onnxruntime-1"),
        *(".nuget/packages/ort", "x/.ortdoctor-undo/1/old", "x/.ortdoctor-libraries", "x/_ortdoctor_preload/site"),
    ):
        layouts.cpp(tmp_path / cache)
    assert list(found(tmp_path)) == [app]


def test_links_odd_names_and_pipes_do_no_harm_and_no_code_is_run(tmp_path):
    top, outside = tmp_path / "top", tmp_path / "outside"
    odd = layouts.project(top / "plain").rename(top / os.fsdecode(b"caf\xe9\n\x1b[2J $HOME"))
    python = odd / ".venv/bin/python3.11"
    python.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    layouts.cpp(outside / "linked")
    for name, place in {"loop": top, "up": tmp_path, "self": top / "self", "twin": odd, "more": outside}.items():
        (top / name).symlink_to(place)
    (odd / "again").symlink_to(odd)
    (top / "pipe").mkdir()
    os.mkfifo(top / "pipe/libonnxruntime.so")
    assert found(top).keys() - {top / "pipe"} == {odd, top / "more/linked"}
    assert odd in {app.path for app in list_apps().apps}
    assert not (tmp_path / "ran").exists()


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    app, closed, scandir = layouts.cpp(tmp_path / "app"), layouts.touch(tmp_path / "closed", "x"), os.scandir

    def refusing(path):  # Root may read any folder.
        if str(path) == str(closed):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    result = scan([str(tmp_path)], 60)
    assert [entry.path for entry in result.apps] == [app]
    assert [(finding.cause, finding.evidence) for finding in result.findings] == [(Cause.FILE_ACCESS, (str(closed),))]


def test_it_says_where_it_was_too_deep_and_can_go_on_from_there(tmp_path):
    app = layouts.cpp(tmp_path.joinpath(*"d" * (DEPTH + 3)))
    result = scan([str(tmp_path)], 60)
    [finding] = result.findings
    assert (result.apps, finding.cause) == ((), Cause.NOT_CHECKED)
    assert list(found(finding.actions[0].target)) == [app]


def test_a_folder_that_never_answers_costs_only_the_time_allowed(tmp_path, monkeypatch):
    near, stuck = layouts.pyinstaller(tmp_path / "near"), tmp_path / "share/a/b/c/d"
    stuck.mkdir(parents=True)
    released, scandir = threading.Event(), os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: (str(path) == str(stuck) and released.wait(), scandir(path))[1])
    try:
        result = scan([str(tmp_path)], 0.5)
    finally:
        released.set()
    assert [app.path for app in result.apps] == [near]
    assert [finding.evidence for finding in result.findings] == [(str(tmp_path / "share"),)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_usual_places_follow_other_tools_settings(tmp_path, monkeypatch, encoding):
    home, elsewhere = tmp_path / "home", [tmp_path / f"disk é {number}" for number in range(4)]
    layouts.touch(home, ".conda/environments.txt", ".pinokio/config.json", ".config/StabilityMatrix/library.json")
    for folder in elsewhere:
        folder.mkdir()
    (home / ".conda/environments.txt").write_text(f"/gone\r\n{elsewhere[0]}\r\n\r\nrelative\r\n\0", encoding)
    (home / ".pinokio/config.json").write_text(json.dumps({"home": str(elsewhere[1])}), encoding)
    (home / ".config/StabilityMatrix/library.json").write_text(json.dumps({"LibraryPath": str(elsewhere[2])}), encoding)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("UV_TOOL_DIR", str(elsewhere[3]))
    assert {place for place in roots.usual_places() if place.is_relative_to(tmp_path)} == {home, *elsewhere}


def test_with_no_folder_it_finds_the_app_of_a_running_program(tmp_path, monkeypatch):
    app, cached = layouts.cpp(tmp_path / "far/away"), layouts.cpp(tmp_path / "archive-v0/abc")
    code = "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]; print(flush=True); input()"
    command = [sys.executable, "-c", code, *(folder / "lib/libonnxruntime.so.1" for folder in (app, cached))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        monkeypatch.setattr(psutil, "process_iter", lambda: [psutil.Process(program.pid)])
        monkeypatch.setattr("ortdoctor.workflows.apps_scan.usual_places", list)
        assert list(found()) == [app]
        program.communicate(b"\n")


@pytest.mark.parametrize("given", ["", ".venv", ".venv/bin/python"])
def test_an_app_that_is_added_by_any_of_its_names_is_the_one_that_a_scan_finds(tmp_path, given):
    app = layouts.project(tmp_path / "ocr")
    assert [entry.path for entry in add_app(str(app / given)).apps] == [app]
    found(tmp_path)
    assert [entry.path for entry in list_apps().apps] == [app]


def test_what_is_no_app_or_no_folder_is_refused(tmp_path, home):
    targets.venv(tmp_path / "empty")
    for refused in ("", tmp_path / "absent", tmp_path / "empty"):
        with pytest.raises(InputError):
            add_app(str(refused))
    for refused in ("", tmp_path / "absent", Path(__file__)):
        with pytest.raises(InputError):
            found(refused)
    assert not home.exists()
