"""macOS and Windows on Arm, as tests/support/other_systems presents them, and binaries that are made for them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ortdoctor import InputError, check, folders
from ortdoctor.platforms import Platform
from ortdoctor.present.checklist import checklist
from ortdoctor.workflows import check as workflow
from tests.support import environments, real
from tests.support.targets import write
from tests.support.windows import windows  # noqa: F401

PRESENTER = Path(__file__).parents[1] / "support" / "other_systems"
EVERYTHING = PRESENTER / "try_everything.py"


def assert_only_reading_works(printed, title):
    answers = json.loads(printed)
    commands = answers["commands"]
    assert "libcudnn.so.9 was not found" in commands.pop("explain")[1]
    status, said = commands.pop("model check")
    assert status == 0 and "No fault was found" in said and "ortdoctor setup" not in said
    status, said = commands.pop("plan --os")
    assert status == 0 and "webgpu" in said
    assert json.loads(commands["status --json"][1])["findings"][0]["cause"] == "platform-unsupported"
    assert {"gui", "watch", "fix", "settings", "settings set", "apps scan", "model repair"} <= commands.keys()
    for name, (status, said) in commands.items():
        assert status == 1 and f"There is no pack for {title} yet" in said, (name, said)
    assert set(map(tuple, answers["functions"].values())) == {("platform-unsupported",)}, answers["functions"]
    assert not folders.home().exists()


@pytest.mark.slow
def test_on_macos(tmp_path):
    (user := tmp_path / "user").mkdir()
    variables = {"HOME": str(user), "PYTHONPATH": os.pathsep.join([str(PRESENTER), os.environ.get("PYTHONPATH", "")])}

    def python(*arguments):
        return subprocess.run([sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True)

    done = python(EVERYTHING, real.PROBE)
    assert done.returncode == 0, done.stderr
    assert_only_reading_works(done.stdout, "macOS")
    window = python("-m", "ortdoctor.gui")
    assert window.returncode == 2 and "no pack for macOS" in window.stderr
    assert not list(user.iterdir())


def test_on_windows_on_arm(windows):  # noqa: F811
    search = ";".join(windows.path(folder) for folder in (PRESENTER, windows.variables["PYTHONPATH"]))
    done = windows.run(windows.python_exe, EVERYTHING, real.PROBE, env={"PYTHONPATH": search})
    assert done.status == 0, done
    assert_only_reading_works(done.out, "Windows on 64-bit Arm")


@pytest.mark.parametrize(
    ("tag", "made_for"),
    [
        ("macosx_14_0_arm64", "macOS"),
        ("macosx_13_0_universal2", "macOS"),
        ("win_arm64", "Windows on 64-bit Arm"),
        ("win_amd64", "Windows on 64-bit x86"),
        ("manylinux_2_27_aarch64.manylinux_2_28_aarch64", "Linux on 64-bit Arm"),
        ("musllinux_1_2_x86_64", "Linux on 64-bit x86, with musl"),
    ],
)
def test_a_wheel_is_said_to_be_for_its_platform(tmp_path, tag, made_for):
    (wheel := tmp_path / f"onnxruntime-1.32.0-cp312-cp312-{tag}.whl").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=f"is a wheel for {made_for}"):
        check(wheel)


@pytest.mark.parametrize(("name", "made_for"), [("viewer.exe", "Windows"), ("viewer", "Linux")])
def test_a_lone_program_for_arm_is_called_that(tmp_path, name, made_for):
    with pytest.raises(InputError, match=f"is for {made_for} on 64-bit Arm"):
        check(write(tmp_path / name, machine="arm64"))


@pytest.mark.parametrize(
    ("platform", "made_for"), [("aarch64-apple-darwin", "macOS"), ("aarch64-pc-windows-msvc", "Windows on 64-bit Arm")]
)
def test_a_real_wheel_for_another_system_gets_one_line(platform, made_for, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    [row] = checklist(workflow.check(environments.unpacked("onnxruntime==1.32.0", platform, "3.12")))
    assert f"This is for {made_for}," in row.findings[0].summary and not row.findings[0].at_terminal


def test_a_system_that_is_not_known_by_name_is_called_this_one():
    refusal = Platform("x86-64", label="freebsd-14-amd64").refusal()
    assert refusal.summary == "There is no pack for this system yet."
    assert refusal.evidence == ("this Python is for freebsd-14-amd64",)
