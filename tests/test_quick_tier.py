"""The rules of the quick tier, tried on a small suite of their own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SUITE = """
import os, subprocess, urllib.request, pytest
from tests.support import tiers

simulate, toys = (pytest.fixture(lambda: None, name=name) for name in ("simulate", "toys"))

def test_plain(): pass
def test_listed(): pass
def test_simulated(simulate): pass
def test_large(): tiers.not_quick("it is large")
def test_compiling(): subprocess.run(["true"], executable=os.path.abspath("cc"))
@pytest.mark.gpu
def test_gpu(): pass
@pytest.mark.slow
def test_marked(): pass
@pytest.mark.parametrize("case", [1, 2])
def test_cases(toys, case): pass
def test_asking():
    if index := os.environ.get("PIP_INDEX_URL"):
        with pytest.raises(OSError):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(index + "numpy/")
"""


@pytest.fixture
def run(linux, tmp_path, monkeypatch):
    """Gives the names of the tests that passed, and of those that ended in an error."""
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/slow.txt").write_text("test_listed\n")
    (tmp_path / "test_small.py").write_text(SUITE)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers =\n gpu\n slow\n")
    (tmp_path / "cc").symlink_to("/bin/true")
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)

    def outcome(*arguments):
        command = [sys.executable, "-P", "-m", "pytest", "-p", "tests.support.tiers", "-rA", *arguments]
        settings = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        printed = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True).stdout
        return [set(re.findall(rf"^{word} \S+::test_(\S+)", printed, re.MULTILINE)) for word in ("PASSED", "ERROR")]

    return outcome


def test_what_is_dear_is_left_out_and_the_real_index_is_out_of_reach(run):
    assert run("--quick") == [{"plain", "cases[1]", "asking"}, {"asking"}]


def test_what_is_named_is_run(run):
    assert run("--quick", "-m", "gpu") == [{"gpu"}, set()]
    assert len(run("--quick", "test_small.py")[0]) == 10
