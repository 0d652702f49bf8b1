import os

import pytest

import ortdoctor
from tests.runtime import models
from tests.support import real


@pytest.fixture(autouse=True)
def _no_worker_is_left():
    models.ignore_present_children()
    yield
    assert models.workers() == []


@pytest.fixture(scope="session")
def _stores(tmp_path_factory):
    made = {}

    def store(pack):
        if pack not in made:
            made[pack] = real.copy_of_home(pack, tmp_path_factory.mktemp(pack) / "ortdoctor")
        return made[pack]

    return store


def _borrow(home, store):
    """Quicker than a copy of the store, for tests that change no pack."""
    home.mkdir()
    for name in ("state.json", "proofs.json"):
        (home / name).write_bytes((store / name).read_bytes())
    os.symlink(store / "packs", home / "packs")
    return home


@pytest.fixture
def cpu(linux, home, _stores):
    return _borrow(home, _stores("cpu"))


@pytest.fixture
def cuda(home, simulate, _stores):
    _borrow(home, _stores("cuda13"))
    simulate()
    return home


@pytest.fixture
def start():
    """`ortdoctor.Session`, closed after the test. What its callback is told goes to `start.told`."""
    sessions = []

    def session(*arguments, **options):
        sessions.append(ortdoctor.Session(*arguments, **{"on_fallback": session.told.append, **options}))
        return sessions[-1]

    session.told = []
    yield session
    for one in sessions:
        one.close()
