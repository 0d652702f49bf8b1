import json
import subprocess
import sys

from click.testing import CliRunner

from ortdoctor.cli.app import ortdoctor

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
