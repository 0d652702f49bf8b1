"""Only the GPU's faults last. The real cuda13 pack over the simulated GPU."""

import signal
import sys
import threading

import psutil
import pytest

from ortdoctor.diagnosis.exits import describe_exit
from tests.runtime import models
from tests.runtime.models import CPU, CUDA, ask, network, run_program, start_program, wait_until
from tests.support import environments

START = "import ortdoctor; from tests.runtime.models import *\n"


def is_recorded(home):
    return any(home.glob("faults/*"))


@pytest.mark.parametrize("requirement", ["gevent==26.9.0", "eventlet==0.41.4"])
def test_cooperative_threads_change_nothing(cuda, simulate, requirement):
    name = requirement.partition("==")[0]
    site = environments.site_packages(environments.cached(name, f"install {requirement}"))
    patch = (
        "from gevent.monkey import patch_all" if name == "gevent" else "from eventlet import monkey_patch as patch_all"
    )
    code = f"""
import sys, warnings
warnings.simplefilter("ignore")
sys.path.append({str(site)!r})
{patch}
patch_all()
{START}
first, second = ortdoctor.Session(network(), timeout=60), ortdoctor.Session(network("2"), {{"log_severity_level": 4}})
for seed in range(3):
    ask(first, seed), ask(second, seed)
print(first.provider, second.provider)
ask(first)
print(first.fallback.cause)
"""
    simulate(fault="oom-run", fault_run=7)
    with start_program(code) as program:
        out, err = program.communicate()
    assert out.split() == [CUDA, CUDA, "out-of-memory"], err
    assert "Traceback" not in err
    assert not is_recorded(cuda)


@pytest.mark.parametrize("name", ["SIGINT", "SIGUSR1", "SIGTERM", "SIGHUP", "SIGKILL", "SIGQUIT", "SIGXCPU"])
def test_a_signal_in_the_middle_of_a_run(cuda, simulate, start, name):
    simulate(fault="hang")
    session = start(network())
    (worker,) = models.workers()
    before = worker.io_counters().read_count

    def send():
        wait_until(lambda: worker.io_counters().read_count > before)
        worker.send_signal(getattr(signal, name))

    threading.Thread(target=send).start()
    ask(session)
    assert (session.provider, describe_exit(-getattr(signal, name)) in session.fallback.summary, is_recorded(cuda)) == (
        CPU,
        True,
        False,
    )


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGSTOP"])
def test_a_signal_to_an_idle_worker(cuda, start, name):
    session = start(network(), timeout=1, load_timeout=120)
    (worker,) = models.workers()
    worker.send_signal(getattr(signal, name))
    wait_until(lambda: worker.status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED))
    ask(session)
    assert (session.provider, is_recorded(cuda)) == (CPU, False)


def test_time_in_which_both_were_paused_does_not_count(cuda):
    """The clock jumps between two looks at a worker that has not answered yet, as it does over a pause."""
    code = """
import time
session, clock, looks = ortdoctor.Session(network(), timeout=60), time.monotonic, []
(worker,) = workers()
suspend(worker)
def jumping():
    looks.append(None)
    if len(looks) == 3:
        worker.resume()
    return clock() + 3600 * (len(looks) > 1)
time.monotonic = jumping
ask(session)
print(session.provider, len(looks) > 2)
"""
    assert run_program(START + code) == f"{CUDA} True"


def test_with_sigchld_ignored_a_kill_is_still_told_from_a_crash(cuda, simulate):
    code = """
import os, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
session = ortdoctor.Session(network())
workers()[0].kill()
ask(session)
print(session.fallback.summary)
ask(session := ortdoctor.Session(network()))
print(session.provider)
ask(session)
print(session.fallback.summary)
"""
    simulate(fault="segfault", fault_run=2)
    killed, provider, crashed = run_program(START + code).splitlines()
    assert ("status was not kept" in killed, provider) == (True, CUDA)
    assert ("SIGSEGV" in crashed, is_recorded(cuda)) == (True, True)


@pytest.mark.parametrize("megabytes", [60, 600])
def test_a_lack_of_address_space_is_named_and_does_not_last(cuda, megabytes):
    code = f"""
import resource
from ortdoctor import children
import ortdoctor.runtime.failures
command = children.helper_command
children.helper_command = lambda name: ["prlimit", "--as={megabytes}000000", *command(name)]
resource.setrlimit(resource.RLIMIT_AS, (2**40, resource.RLIM_INFINITY))
try:
    ortdoctor.Session(network(), fallback=False)
except ortdoctor.FindingError as failure:
    print(failure.finding.cause, failure, failure.finding.evidence)
"""
    out = run_program(START + code)
    assert out.startswith("out-of-memory The worker ran out of address space"), out
    assert not is_recorded(cuda)


FROZEN = """#!{python}
import sys
sys.frozen, sys.executable = True, __file__
import ortdoctor
ortdoctor.freeze_support()
from tests.runtime.models import *
if sys.argv[1:]:
    open("net.onnx", "wb").write(network())
    assert ortdoctor.setup(yes=True, isolated=True, model="net.onnx").ok
try:
    ask(session := ortdoctor.Session(network()))
    print(session.provider, session.fallback)
except ortdoctor.FindingError as failure:
    print(failure.finding)
"""


def test_a_frozen_apps_user_is_sent_to_its_set_up_which_clears_the_fault(cuda_home, simulate, tmp_path):
    (app := tmp_path / "app").write_text(FROZEN.format(python=sys.executable))
    app.chmod(0o755)

    def run(*arguments):
        code = "import subprocess, sys; subprocess.run(sys.argv[1:], stderr=subprocess.STDOUT)"
        return run_program(code, app, *arguments, cwd=tmp_path)

    simulate(fault="illegal-address")
    said = [run()]
    simulate()
    said.append(run())
    assert "stays off the GPU" in said[1]
    assert run("set up") == f"{CUDA} None"
    (cuda_home / "state.json").write_text("{")
    said.append(run())
    (cuda_home / "state.json").unlink()
    said.append(run())
    for text in said:
        assert ("this app's set-up" in text.lower(), "ortdoctor " in text) == (True, False), text
