"""1,000 requests over the simulated GPU, with every kind of fault that can be seen, at seeded random points."""

import gc
import os
import random
import threading
from pathlib import Path

import psutil

import ortdoctor
from tests.runtime import models
from tests.runtime.models import CPU, CUDA, ask, network
from tests.simulator.faults import AT_CREATION, IN_A_RUN

FROM_OUTSIDE = {"kill": "process-crash", "suspend": "hang"}
CAUSES = AT_CREATION | IN_A_RUN | FROM_OUTSIDE
REQUESTS = 1000


def holdings():
    gc.collect()
    return {
        "files": len(os.listdir("/proc/self/fd")),
        "threads": [thread.name for thread in threading.enumerate() if thread.name.startswith("ortdoctor")],
        "memory": Path("/proc/self/maps").read_text().count("memfd:ortdoctor"),
        "workers": models.workers(),
    }


def episode(fault, seeds, chance, simulate):
    """One Session's life. Each request has inputs of its own, so an answer given to the wrong one would show."""
    strikes = -1 if fault in AT_CREATION else chance.randrange(len(seeds) - 5)
    simulate(**{} if fault in FROM_OUTSIDE else {"fault": fault, "fault_run": max(strikes, 0) + 1})
    second_blow = chance.randrange(strikes + 2, len(seeds)) if chance.random() < 0.25 else None
    told, hangs = [], CAUSES[fault] == "hang"
    limits = {"timeout": 1.5 if hangs else 60, "load_timeout": 2 if fault == "hang-create" else 60}
    with ortdoctor.Session(network(fault), on_fallback=told.append, retry_after=None, **limits) as session:
        for index, seed in enumerate(seeds):
            if index == strikes and fault in FROM_OUTSIDE:
                (models.suspend if fault == "suspend" else psutil.Process.kill)(models.workers()[0])
            if index == second_blow:
                models.workers()[0].kill()
            # A new batch size makes cuDNN plan again, which is where one of the faults lies.
            ask(session, seed, batch=9 if index == strikes else chance.randint(1, 4))
            assert session.provider == (CUDA if index < strikes else CPU), (fault, index, strikes, told)
        assert [one.cause for one in told] == [CAUSES[fault]] + ["process-crash"] * (second_blow is not None), fault
        assert session.fallback == told[0]


def test_a_thousand_requests_each_get_the_right_answer_once(cuda, simulate):
    chance, faults = random.Random(2027), list(CAUSES)
    chance.shuffle(faults)
    before = holdings()
    for index, fault in enumerate(faults):
        episode(fault, range(index, REQUESTS, len(faults)), chance, simulate)
    after = holdings()
    assert after.pop("files") <= before.pop("files")
    assert after == before == {"threads": [], "memory": 0, "workers": []}
