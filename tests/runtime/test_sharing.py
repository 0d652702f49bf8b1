"""Sessions share a worker, their calls run side by side, and a fault is held against one model only."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy
import pytest
from onnx import TensorProto, helper

import ortdoctor
from tests.runtime import models
from tests.runtime.models import CPU, CUDA, FLOATS, ask, busy, echo, endless, network, run_program, tensor, wait_until

FOR_EVER = {"n": numpy.array(2**62)}
A_WHILE = 100_000


def stoppable():
    """As much of a RunOptions as a Session looks at."""
    return SimpleNamespace(terminate=False, add_run_config_entry=None, get_run_config_entry=lambda key: "")


def faults(home):
    return len(list(home.glob("faults/*")))


@pytest.mark.parametrize("ending", ["close", "terminate"])
def test_small_calls_pass_an_endless_one_whose_end_disturbs_nobody(cpu, start, ending):
    counter, other, stop = start(endless()), start(network()), stoppable()
    (worker,) = models.workers()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(counter.run, None, FOR_EVER, stop)
        busy(worker)
        ask(other)
        assert (counter.run(None, {"n": 3}), running.done()) == ([2], False)
        counter.close() if ending == "close" else setattr(stop, "terminate", True)
        assert isinstance(running.exception(), ortdoctor.Cancelled)
    wait_until(lambda: worker.cpu_percent(0.1) == 0)
    ask(other)
    assert (models.workers(), start.told) == ([worker], [])
    counter.close(), other.close()
    assert models.workers() == []


@pytest.mark.slow
def test_a_timeout_is_that_sessions_alone(cpu, start):
    hasty, patient = start(endless(), timeout=0.3, load_timeout=60, fallback=False), start(endless())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(patient.run, None, {"n": 10 * A_WHILE})
        busy(models.workers()[0])
        with pytest.raises(ortdoctor.FindingError, match=r"no answer within 0\.3 s"):
            hasty.run(None, FOR_EVER)
        assert (running.result(), patient.fallback, start.told) == ([10 * A_WHILE - 1], None, [])


@pytest.mark.parametrize("fault", ["segfault", "cudnn-exec"])
def test_of_the_calls_in_flight_only_the_culprits_leaves_the_gpu(cuda, simulate, start, fault):
    simulate(fault=fault)  # Only `network` computes anything.
    guilty, working, idle = start(network()), start(endless()), start(echo(x=FLOATS))
    (worker,) = models.workers()
    with ThreadPoolExecutor(4) as pool:
        running = pool.submit(working.run, None, {"n": A_WHILE})
        busy(worker)
        list(pool.map(lambda seed: ask(guilty, seed), range(3)))
        assert running.result() == [A_WHILE - 1]
    assert (idle.run(None, {"x": [1.0]}), working.run(None, {"n": 2})) == ([1], [1])
    assert [one.provider for one in (guilty, working, idle)] == [CPU, CUDA, CUDA]
    assert (start.told, faults(cuda), len(models.workers())) == ([guilty.fallback], 1, 2)


def test_an_error_that_lasts_is_not_held_against_the_next_to_meet_it(cuda, simulate, start):
    simulate(fault="illegal-address", fault_run=3)
    guilty, innocent = start(network()), start(network("2"))
    for session in guilty, innocent, guilty, innocent:
        ask(session)
    assert (guilty.provider, innocent.provider, start.told, faults(cuda)) == (CPU, CUDA, [guilty.fallback], 1)


def test_a_shared_worker_that_is_killed_is_nobodys_fault(cuda, start):
    sessions = start(network()), start(network("2"))
    models.workers()[0].kill()
    for session in sessions * 2:
        ask(session)
    assert ({one.provider for one in sessions}, start.told, len(models.workers())) == ({CUDA}, [], 1)


@pytest.mark.slow
def test_every_call_gets_its_own_answer_while_workers_are_killed(cpu, start):
    sessions, done, chance = [start(network(str(index))) for index in range(3)], threading.Event(), random.Random(3)
    answered = []

    def work(thread):
        while not done.is_set():
            seed = len(answered) * 10 + thread
            ask(sessions[thread % 3], seed, batch=600 if seed % 7 == 0 else 1)
            answered.append(thread)

    with ThreadPoolExecutor(6) as pool:
        threads = [pool.submit(work, thread) for thread in range(6)]
        try:
            for _ in range(4):
                since = len(answered)  # A call whose every try is killed may fail, so all get through first.
                wait_until(lambda at=since: all(answered[at:].count(one) > 2 for one in range(6)) or threads[0].done())
                chance.choice(models.workers()).kill()
        finally:
            done.set()
        assert [thread.result() for thread in threads] == [None] * 6


@pytest.mark.parametrize("declared", [["size"], None], ids=["written there by ORT", "copied there"])
def test_large_outputs_stay_the_callers_own(cpu, start, declared):
    session, size = start(echo(x=tensor(declared))), 100_000
    kept = []
    for number in range(150):
        (got,) = session.run(None, {"x": numpy.full(size, number, "f")})
        assert (got == number).all()
        got[::500] = -1  # Which the next to be given this memory must not see.
        if number % 3 == 0:
            kept.append(got[1:9])
    session.close()
    assert [set(view) for view in kept] == [{number} for number in range(0, 150, 3)]


def test_and_so_they_do_in_a_forked_copy(cpu):
    code = """
        import os, numpy, ortdoctor
        from tests.runtime.models import *
        session = ortdoctor.Session(echo(x=FLOATS))
        run = lambda number: session.run(None, {"x": numpy.full(100_000, number, "f")})[0]
        dropped, changed, (wait, go) = run(1), run(2), os.pipe()
        if not os.fork():
            os.read(wait, 1)
            changed[:] = 0
            os._exit(int(dropped.max()))
        del dropped
        for _ in range(20):
            run(3)
        os.write(go, b"!")
        print(os.WEXITSTATUS(os.wait()[1]), changed.min())
    """
    assert run_program(code) == "1 2.0"


@pytest.mark.parametrize("pack", ["cpu", "cuda"])
def test_outputs_are_right_whatever_a_model_says_of_their_shapes(request, start, pack):
    request.getfixturevalue(pack)
    inputs = {"x": tensor([400, 300]), "shape": tensor([2], TensorProto.INT64)}
    nodes = [helper.make_node("Relu", ["x"], ["y"]), helper.make_node("Reshape", ["y", "shape"], ["z"])]
    constant = {"w": numpy.ones((400, 300), "f")}
    session = start(models.build(nodes, inputs, dict.fromkeys("xyzw", tensor([400, 300])), constant))
    for name in "yzxw":
        for number, shape in enumerate([(400, 300)] * 3 + [(300, 400), (400, 300)]):
            x = numpy.full((400, 300), number, "f")
            (got,) = session.run([name], {"x": x, "shape": numpy.array(shape)})
            numpy.testing.assert_array_equal(got, {"z": x.reshape(shape), **constant}.get(name, x), strict=True)
    assert session.fallback is None


def test_large_and_small_outputs_keep_their_order(cpu, start):
    sizes = {f"x{index}": 3 if index % 4 == 1 else 70_000 + index for index in range(14)}  # More than can be lent.
    session = start(echo(**{name: tensor([size]) for name, size in sizes.items()}))
    for number in range(4):
        got = session.run(None, {name: numpy.full(size, size + number, "f") for name, size in sizes.items()})
        assert [(len(one), set(one)) for one in got] == [(size, {size + number}) for size in sizes.values()]
