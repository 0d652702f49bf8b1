"""Times `ortdoctor setup` on a machine where it has run before, with an index that cannot be reached. Linux only."""

from __future__ import annotations

import compileall
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.support import real
from tests.support.command import ortdoctor
from tests.support.server import closed_address

RUNS = 11

compileall.compile_dir(Path(__file__).resolve().parents[2] / "src", quiet=1)
for pack, machine in (("cpu", {}), ("cuda13", real.simulator().environment())):
    with tempfile.TemporaryDirectory() as home:
        real.copy_of_home(pack, home)
        settings, seconds = machine | {"ORTDOCTOR_HOME": home, "PIP_INDEX_URL": closed_address()}, []
        for _ in range(RUNS):
            began = time.perf_counter()
            result = ortdoctor("setup", "--json", env=settings)
            seconds.append(time.perf_counter() - began)
            assert (result.status, result.json["pack"]) == (0, pack), result
        print(f"{pack:7} median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
