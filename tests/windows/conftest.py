from pathlib import Path

import pytest

from tests.support import wine
from tests.support.windows import own_windows, require_tools, windows, windows_cpu  # noqa: F401


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    """The program of subject.c."""
    require_tools()
    source = Path(__file__).with_name("subject.c").read_text()
    return wine.build_program(source, tmp_path_factory.mktemp("subject") / "subject.exe")
