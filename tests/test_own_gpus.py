"""A computer's own driver and display controllers can be hidden from ortdoctor."""

import subprocess
import sys

from tests.support import own_gpus, real
from tests.support.command import ortdoctor


def test_a_driver_on_the_loaders_path_is_hidden(linux):
    folder = str(real.simulator().folder / "driver")
    assert ortdoctor("plan", "--json", env={"LD_LIBRARY_PATH": folder}).json["gpus"]
    hidden = ortdoctor("plan", "--json", env=own_gpus.without_driver(folder))
    assert (hidden.json["gpus"], hidden.json["pack"], hidden.causes) == ([], "cpu", ["driver-missing"])


def test_a_folder_of_devices_is_hidden_here_and_in_children(tmp_path, monkeypatch):
    (tmp_path / "0000:01:00.0").mkdir()
    program = "import pathlib, sys; print(len(list(pathlib.Path(sys.argv[1]).glob('*'))))"

    def counts():
        child = subprocess.check_output([sys.executable, "-c", program, tmp_path])
        return len(list(tmp_path.glob("*"))), int(child)

    assert counts() == (1, 1)
    for name, value in own_gpus.without_listing(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert counts() == (0, 0)
