import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ortdoctor.cli.app import ortdoctor
from ortdoctor.workflows import explain

LOG = "Python 3.12.1\nImportError: libcudart.so.13: cannot open shared object file\n"


def run(*arguments, text=None):
    return CliRunner().invoke(ortdoctor, ["explain", *arguments], input=text)


def test_a_failure_in_the_log_is_shown_and_the_status_is_0(tmp_path):
    path = tmp_path / "app.log"
    path.write_text(LOG, encoding="utf-16")
    result = run(str(path))
    assert result.exit_code == 0
    assert result.stdout.startswith("error: libcudart.so.13 was not found. [library-missing]\n    line 2: ImportError")
    assert result.stdout.endswith("Versions in the log: python 3.12.1\nLibraries in the log: libcudart.so.13\n")


def test_standard_input_gives_json_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "ortdoctor", "explain", "--json", "-"]
    result = subprocess.run(command, input=LOG, capture_output=True, text=True, check=True)
    report = json.loads(result.stdout)
    assert (report["ok"], report["findings"][0]["cause"]) == (False, "library-missing")
    assert not {"numpy", "pydantic", "httpx"} & {line.split()[-1] for line in result.stderr.splitlines()}


def test_it_says_when_it_does_not_know():
    result = run("-", text="the kettle is empty")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "No known cause was recognised in this text.")
    assert json.loads(run("--json", "-", text="the kettle is empty").stdout)["findings"] == []


def test_empty_input_is_a_usage_error():
    result = run("-", text="")
    assert (result.exit_code, result.stderr) == (2, "Error: Standard input is empty: there is no text to explain.\n")


def test_a_log_cannot_steer_the_terminal():
    assert "\x1b" not in run("-", text="\x1b]0;title\x07\x1bc CUDA failure 2: out of memory").stdout


@pytest.mark.parametrize(
    "message",
    [
        "CUDA failure 2: out of memory",
        "no CUDA-capable device is detected",
        "0xC0000409",
        "CUDNN_STATUS_ALLOC_FAILED",
        "/usr/lib/" + LOG * 200,
    ],
    ids=lambda message: message[:20],
)
def test_a_message_may_be_given_in_place_of_a_file(message):
    result = run(message)
    assert result.exit_code == 0 and result.stdout.startswith("error: ")


def test_an_unknown_message_is_not_called_a_missing_file():
    assert run("the kettle is empty").stdout.startswith("No known cause")


@pytest.mark.parametrize(
    "name", ["app.lgo", "output", "my app.log", "CUDA out of memory.txt", "./old run", "logs/SIGSEGV"]
)
def test_a_mistyped_file_name_is_still_a_missing_file(name):
    result = run(name)
    assert result.exit_code == 2 and "No such file" in result.stderr


def test_endless_input_ends_at_a_stated_limit(linux, monkeypatch):
    assert "no text in its first 128 MB" in run("/dev/zero").stderr
    assert "no text in its first 5,000,000 lines" in run("-", text="\n" * 6_000_000).stderr
    monkeypatch.setattr(explain, "_MOST_BYTES", 1_000_000)
    with subprocess.Popen(["yes", f"{LOG}{'frame ' * 1000}"], stdout=subprocess.PIPE) as endless:
        found = explain.explain_stream(endless.stdout).findings
    assert found[0].cause == "library-missing" and found[-1].summary.startswith("Only the first 1")


def test_a_file_is_read_past_that_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(explain, "_MOST_BYTES", 1000)
    (tmp_path / "app.log").write_text("frame done\n" * 200_000 + LOG)
    assert [finding.cause for finding in explain.explain_file(tmp_path / "app.log").findings] == ["library-missing"]


def test_a_named_pipe_with_no_writer_is_empty(linux, monkeypatch, tmp_path):
    monkeypatch.setattr(explain, "_WRITER_SECONDS", 0)
    os.mkfifo(tmp_path / "pipe")
    assert "is empty" in run(str(tmp_path / "pipe")).stderr
