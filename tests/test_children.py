import os
import subprocess
import sys

import psutil
import pytest

from ortdoctor.errors import Cancelled
from ortdoctor.facts.proof import Ending, ProofStage
from ortdoctor.progress import Progress, StageReached
from ortdoctor.proof.prover import Subject, prove
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("linux")

SPAWN = "import os, subprocess, time\nchild = subprocess.Popen(['sleep', '600'], start_new_session={})\n"
TELL = "open('{}', 'w').write(f'{{os.getpid()}} {{child.pid}}')\n"


def runtime_that(tmp_path, monkeypatch, code):
    (tmp_path / "onnxruntime.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return Subject("test", "CPUExecutionProvider")


def assert_all_end(pids):
    processes = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    wait_for(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in processes))


@pytest.mark.parametrize(
    ("escapes", "then", "ending"), [(True, "time.sleep(600)", Ending.HUNG), (False, "os.abort()", Ending.DIED)]
)
def test_a_helpers_children_end_with_it(tmp_path, monkeypatch, escapes, then, ending):
    subject = runtime_that(tmp_path, monkeypatch, SPAWN.format(escapes) + TELL.format(tmp_path / "pids") + then)
    proof = prove(subject, timeout=4)
    assert (proof.ending, proof.stage) == (ending, ProofStage.IMPORT)
    assert_all_end(map(int, (tmp_path / "pids").read_text().split()))


def test_cancelling_ends_the_helper(tmp_path, monkeypatch):
    subject = runtime_that(tmp_path, monkeypatch, "import time; time.sleep(600)")
    progress = Progress(lambda event: isinstance(event, StageReached) and event.name == "import" and progress.cancel())
    with pytest.raises(Cancelled):
        prove(subject, progress=progress)
    assert not [child for child in psutil.Process().children() if "probe" in child.cmdline()]


def test_a_helper_does_not_outlive_a_killed_parent(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pid")
    runtime_that(
        tmp_path,
        monkeypatch,
        f"import os, time\nopen({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)",
    )
    program = "from ortdoctor.proof.prover import *; prove(Subject('test', 'CPUExecutionProvider'))"
    with subprocess.Popen([sys.executable, "-c", program]) as parent:
        helper = int((tmp_path / "pid").read_text())
        parent.kill()
    assert_all_end([helper])


def test_what_the_runtime_prints_cannot_pass_for_a_result(tmp_path, monkeypatch):
    printed = "wide é".encode("utf-16-le") + b'\x1b[0m\n\x1eortdoctor:{"event": "results"}\n'
    code = f"import os; os.write(1, {printed!r}); 1/0"
    proof = prove(runtime_that(tmp_path, monkeypatch, code))
    assert (proof.ending, proof.error) == (Ending.RAISED, "ZeroDivisionError: division by zero")
    assert proof.output.startswith("wide ")
