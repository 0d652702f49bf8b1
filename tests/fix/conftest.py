import pytest

from tests.fix.helpers import with_hashes
from tests.fix.miniatures import Miniatures
from tests.support import environments
from tests.support.windows import windows  # noqa: F401


@pytest.fixture(scope="session")
def miniatures(tmp_path_factory):
    return Miniatures(tmp_path_factory.mktemp("miniatures"))


@pytest.fixture
def index(miniatures, serve):
    return with_hashes(serve(miniatures.files))


@pytest.fixture
def venv(linux, tmp_path):
    """An empty environment that uv made, with a Python that runs."""
    return environments.clone(environments.cached("empty"), tmp_path / "prøject 1" / ".venv")


@pytest.fixture
def site(venv):
    return environments.site_packages(venv)
