"""What a fix installs is an ordinary installation to pip and uv, and its scripts run."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from ortdoctor.download.sources import Source
from ortdoctor.download.wheel_sources import WheelSources
from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.fix import journal
from ortdoctor.fix.installers import stage_wheels
from ortdoctor.fix.staging import StagingArea
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.packs.fetcher import Fetcher
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress
from tests.fix.helpers import snapshot
from tests.fix.miniatures import wheel
from tests.support import environments, toys
from tests.support.targets import machine

TOOL = {
    "tool/cli.py": "import sys\ndef main(): print(sys.prefix, *sys.argv[1:])\n",
    "tool/__pycache__/cli.cpython-311.pyc": "stale",
    "tool-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool.cli:main\n",
    "tool-1.0.data/scripts/plain": "#!python\nimport tool.cli; tool.cli.main()\n",
    "tool-1.0.data/data/share/tool.1": "manual",
    "tool-1.0.data/purelib/extra.py": "",
}


def put_in(root, path):
    target, progress = inspect_target(root), Progress()
    pin = {name: toys.pin(path)[name] for name in ("size", "sha256")}
    archive = Archive(
        part="runtime",
        system=target.platform.nearest_system,
        project="tool",
        filename=path.name,
        unpacked=2**20,
        kept=2**20,
        **pin,
    )
    stage = StagingArea(journal.staging_folder(root), Fetcher(Store(), progress))
    try:
        with closing(WheelSources(Catalogue(), target, machine(), None)) as sources:
            stage_wheels(target, target.python, {archive: Source.of_file(path, progress.check)}, sources, stage)
        journal.Journal.carry_out(root, stage.changes, [], {}, progress)
    finally:
        journal.sweep(root)


@pytest.mark.parametrize("name", ["plain", "it's a $prøject"])
def test_scripts_run(name, venv, tmp_path):
    venv = venv.rename(tmp_path / name)
    put_in(venv, wheel(tmp_path, "tool-1.0-py3-none-any.whl", more=TOOL))
    for script in ("tool", "plain"):
        assert subprocess.check_output([venv / "bin" / script, "a b"], text=True) == f"{venv} a b\n"


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_pip_and_uv_list_upgrade_and_uninstall_it(tool, venv, site, tmp_path):
    def run(*arguments):
        python = ["--python", venv / "bin" / "python"]
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", *python, *arguments]
        command = pip if tool == "pip" else [environments.find_uv_bin(), "pip", *arguments, *python, "--no-cache"]
        return subprocess.check_output(command, text=True, input="y\n")

    old, new = wheel(tmp_path, "tool-1.0-py3-none-any.whl", more=TOOL), wheel(tmp_path, "tool-2.0-py3-none-any.whl")
    (site / "notes.txt").touch()  # pip deletes a site-packages that it has emptied.
    put_in(venv, old)
    assert run("freeze") == "tool==1.0\n"
    run("uninstall", "tool")
    left = (site / "tool", site / "extra.py", venv / "bin/tool", venv / "bin/plain", venv / "share/tool.1")
    assert not any(map(os.path.exists, left))
    put_in(venv, old)
    run("install", "--no-index", "--upgrade", "--find-links", new.parent, "tool")
    assert [path.name for path in site.glob("tool-*")] == ["tool-2.0.dist-info"] and not (site / "tool/cli.py").exists()


def test_a_script_put_into_a_windows_folder_runs_after_that_is_moved(windows, tmp_path):
    folder, skipped = tmp_path / "python", shutil.ignore_patterns("site-packages", "*._pth")
    shutil.copytree(windows.python_exe.parent, folder, copy_function=environments.link_or_copy, ignore=skipped)
    put_in(folder, wheel(tmp_path, "tool-1.0-py3-none-any.whl", more=TOOL))
    assert "../../Scripts/tool.exe," in (folder / "Lib/site-packages/tool-1.0.dist-info/RECORD").read_text()
    moved = folder.rename(tmp_path / "has moved")
    result = windows.run(moved / "Scripts" / "tool.exe", "a b")
    assert result.status == 0 and result.out.endswith("has moved a b\n"), result.err


@pytest.mark.parametrize(
    ("tags", "members", "said"),
    [
        ("cp311-cp311-macosx_14_0_arm64", {}, "not made for"),
        ("cp311-cp311-manylinux_2_28_aarch64", {}, "not made for"),
        ("cp311-cp311-musllinux_1_2_x86_64", {}, "not made for"),
        ("cp311-cp311-manylinux_2_39_x86_64", {}, "not made for"),
        ("cp312-cp312-manylinux_2_28_x86_64", {}, "not made for"),
        ("py3-none-any", {"../../outside": ""}, "outside"),
        ("py3-none-any", {"tool-1.0.data/unknown/a": ""}, "not a valid wheel"),
        ("py3-none-any", {"tool-1.0.dist-info/WHEEL": "Wheel-Version: 2.0"}, "not a valid wheel"),
        ("py3-none-any", {"tool-1.0.dist-info/entry_points.txt": "[console_scripts]\na = ?"}, "not a valid wheel"),
        ("py3-none-any", {"tool-1.0.dist-info/entry_points.txt": "[console_scripts]\n../a = b:c"}, "outside"),
    ],
)
def test_a_wheel_that_is_unsuitable_or_malformed_changes_nothing(tags, members, said, venv, tmp_path):
    before = snapshot(venv)
    with pytest.raises(FindingError, match=said):
        put_in(venv, wheel(tmp_path, f"tool-1.0-{tags}.whl", more=members))
    assert snapshot(venv) == before
