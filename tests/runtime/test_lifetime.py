"""A worker lives as long as its Session, and no longer."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import ortdoctor
from tests.runtime import models
from tests.runtime.models import ask, busy, endless, network, run_program, start_program, wait_until

FOR_EVER = {"n": numpy.array(2**62)}


def test_a_worker_hung_in_the_driver_dies_with_its_killed_parent(cuda, simulate):
    simulate(fault="hang-create")
    with start_program(
        "import ortdoctor, sys; from tests.runtime.models import *; ortdoctor.Session(network())"
    ) as app:
        try:
            wait_until(lambda: models.workers(app.pid))
            (worker,) = models.workers(app.pid)
            wait_until(lambda: any("providers_cuda" in region.path for region in worker.memory_maps()))
            wait_until(lambda: worker.cpu_percent(0.2) == 0)
        finally:
            app.kill()
    wait_until(lambda: models.is_gone(worker), 10)


def test_a_session_outlives_the_thread_that_made_it_but_not_its_last_reference(cpu):
    with ThreadPoolExecutor(1) as pool:
        made = [pool.submit(ortdoctor.Session, network()).result()]
    for seed in range(50):
        ask(made[0], seed)
    assert (made[0].fallback, len(models.workers())) == (None, 1)
    made.clear()
    gc.collect()
    assert models.workers() == []


def test_close_cuts_a_run_short(cpu, start):
    session = start(endless())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, None, FOR_EVER)
        busy(models.workers()[0])
        session.close()
        assert isinstance(running.exception(), ortdoctor.Cancelled)
    assert start.told == []


def test_ctrl_c_and_sigpipe_leave_the_next_answer_right(cpu):
    out = run_program(
        """
        import signal, ortdoctor
        from tests.runtime import models
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        session = ortdoctor.Session(models.endless())
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            session.run(None, {"n": 2**62})
        except KeyboardInterrupt:
            print(session.run(None, {"n": 3})[0], session.fallback)
        (worker,) = models.workers()
        worker.kill()
        models.wait_until(lambda: models.is_gone(worker))
        print(session.run(None, {"n": 4})[0], session.fallback.cause)
        """
    )
    assert out == "2 None\n3 process-crash"


def test_a_request_that_hangs_on_the_cpu_too_is_raised(cpu, start):
    session = start(endless(), timeout=0.5, load_timeout=60, cpu_timeout=0.5)
    with pytest.raises(ortdoctor.FindingError, match=r"no answer within 0\.5 s"):
        session.run(None, FOR_EVER)
    assert (session.run(None, {"n": 3}), session.fallback) == ([2], None)


def test_a_forked_copy_gets_a_worker_of_its_own(cpu):
    out = run_program(
        """
        import os, sys, ortdoctor
        from tests.runtime import models
        session = ortdoctor.Session(models.network())
        before, child = models.workers(), os.fork()
        for seed in range(100):
            models.ask(session, seed + 1000 * bool(child))
        if not child:
            sys.exit(session.fallback is not None)
        status = os.waitpid(child, 0)[1]
        models.ask(session)
        print(status, session.fallback, models.workers() == before)
        """
    )
    assert out == "0 None True"


@pytest.mark.parametrize("calls", [True, False])
def test_a_frozen_app_is_its_own_helper(cpu, tmp_path, calls):
    """It is frozen as far as ortdoctor can tell: `sys.executable` is the app, and takes none of Python's flags."""
    app = tmp_path / "app"
    app.write_text(
        f"""#!{sys.executable}
import sys
sys.frozen, sys.executable = True, __file__
print("Starting", flush=True)
import numpy, ortdoctor
from ortdoctor.children import run_helper
if {calls}:
    ortdoctor.freeze_support()
try:
    session = ortdoctor.Session({endless()!r})
    print(session.run(None, {{"n": 8}})[0], run_helper("which_python", {{}}, timeout=60).status)
except ortdoctor.FindingError as failure:
    print(failure)
"""
    )
    app.chmod(0o755)
    out = subprocess.run([app], capture_output=True, text=True, check=True).stdout
    assert out == "Starting\n7 0\n" if calls else "does not call ortdoctor.freeze_support()" in out
