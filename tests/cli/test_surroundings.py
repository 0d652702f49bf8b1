"""Every command, where the surroundings are odd: no home folder, no current folder, nowhere to print."""

import os
import subprocess
import sys

import pytest

from ortdoctor.cli.app import _COMMANDS

pytestmark = pytest.mark.usefixtures("linux")

NO_HOME = """
import os, pwd
def unknown(_): raise KeyError("no such user")
pwd.getpwuid = unknown
for name in [name for name in os.environ if name.endswith("HOME")]: del os.environ[name]
"""


def start(arguments, before="", **streams):
    code = f"{before}\nfrom ortdoctor.cli import main\nmain()"
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    done = subprocess.run([sys.executable, "-c", code, *arguments], text=True, **streams)
    assert "Traceback" not in (done.stderr or "") and "Exception ignored" not in (done.stderr or ""), done.stderr
    return done


@pytest.mark.parametrize("command", _COMMANDS)
def test_a_deleted_current_folder(tmp_path, command):
    done = start([command, "--json"], "import os; os.rmdir(os.getcwd())", cwd=tmp_path)
    assert done.returncode == 2 and "current folder no longer exists" in done.stderr and '"ok": false' in done.stdout


@pytest.mark.parametrize("arguments", [["packs", "list"], ["plan", "--json"], ["report", "--static"]], ids=" ".join)
def test_no_home_folder(arguments):
    assert start(arguments, NO_HOME).stdout


def test_pips_and_uvs_settings_need_no_home_folder():
    assert start(["--version"], NO_HOME + "from ortdoctor.download.index import Index; Index()").returncode == 0


@pytest.mark.parametrize("arguments", [["--help"], ["packs", "list"], ["packs", "list", "--json"]], ids=" ".join)
def test_output_with_nowhere_to_go(arguments):
    with open("/dev/full", "w") as full:
        done = start(arguments, stdout=full)
        assert (done.returncode, done.stderr) == (
            1,
            "Error: The output could not be written: No space left on device.\n",
        )
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = start(arguments, stdout=pipe)
        assert (done.returncode, done.stderr) == (1, "")


def test_messages_with_nowhere_to_go_leave_the_status_alone():
    with open("/dev/full", "w") as full:
        assert start(["packs", "use", "nothing"], stderr=full).returncode == 2
