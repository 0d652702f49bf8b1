"""Who holds a GPU, by the simulated driver's list."""

import os

import pytest

from ortdoctor.observation.gpu_users import GpuUsers


def asked_about_us(**options):
    users = GpuUsers(**options)
    users.loaded(os.getpid(), "/lib/libcuda.so.1")
    users.last_call(os.getpid())
    users.close()
    return users.gpus_of(os.getpid()), len(users.blind_spots)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr("ortdoctor.observation.gpu_users._LAST_CALL", {True: 60})


def test_not_being_listed_proves_nothing_in_a_container(simulate):
    simulate()
    assert asked_about_us() == ((), 0)
    assert asked_about_us(pids_match=False) == (None, 1)


def test_with_no_driver_nothing_is_known():
    assert asked_about_us() == (None, 0)
