import sys

import pytest

from tests.support.watching import Watcher

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def watcher(tmp_path):
    return Watcher(tmp_path)
