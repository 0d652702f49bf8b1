"""What is written for cmd, given to Wine's."""

import pytest

from ortdoctor.cli.shells import SHELLS
from ortdoctor.standalone.platforms.windows.quoting import windows_command
from tests.support import wine

TEXTS = [r"C:\%PATH%\a", r"C:\50% of 100%\%1", r"C:\!OS!\^x!", r"C:\Hi!", r"C:\a^b&c(2)", "C:\\R&D; x,y\\"]
SHOW = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    for (int at = 1; at < count; at++) puts(words[at]);
    if (count == 1) puts(getenv("PLACE"));
}
"""


@pytest.fixture
def show(windows, tmp_path):
    return wine.build_program(SHOW, tmp_path / "show.exe").parent


def test_a_batch_file_sets_each_value_as_it_is(windows, show):
    """Wine 8 knows no escapes under delayed expansion, so that is off here, as it is by default."""
    values = [*TEXTS, r'C:\a;"C:\Tom & Jerry (2)";C:\b']
    lines = [f"{SHELLS['cmd']('PLACE', value)}\nshow.exe" for value in values]
    script = "\n".join(["@echo off", *lines, ""])
    (show / "pack.bat").write_text(script, newline="\r\n")
    assert windows.run("cmd", "/c", "pack.bat", cwd=show).out.splitlines() == values


def test_a_command_at_the_prompt_gets_each_argument_as_it_is(windows, show):
    texts = [*TEXTS, 'say "a & b"', "numpy<2"]
    code = "import subprocess, sys; subprocess.run(sys.argv[1], shell=True)"
    assert windows.python(code, windows_command(["show.exe", *texts]), cwd=show).out.splitlines() == texts
