"""Installs the same cuda13 wheels from the same loopback server with ortdoctor, uv and pip: cold, and in turns.

    python scripts/benchmarks/install.py [--rounds 3] [--rate 10] [--tools ortdoctor uv pip setup]

`ortdoctor` is everything up to an installed pack: start-up, survey, plan, download, SHA-256, unpacking, flushing to
disk and linking. `setup` is the whole command over the simulated GPU, which adds the cpu pack and both proofs. uv and
pip get no hashes to check, and flush nothing. Linux only.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.support import real
from tests.support.server import Server

INSTALL = """
from ortdoctor.workflows.planner import Planner
from ortdoctor.workflows.setup import fetcher_for
from ortdoctor.workflows.context import Options, Context

context = Context(Options(pack="cuda13", isolated=True))
recipe = Planner(context).plan().recipe
with context.changing() as locked:
    fetcher_for(locked).into_store(recipe.archives)
    locked.assemble(recipe)
"""


def command(tool: str, folder: Path) -> list[str]:
    pins = [f"{archive.project}=={archive.filename.split('-')[1]}" for archive in real.archives("cuda13")]
    target = ["--no-deps", "--quiet", "--target", str(folder / "target"), *pins]
    return {
        "ortdoctor": [sys.executable, "-c", INSTALL],
        "setup": [sys.executable, "-m", "ortdoctor", "setup", "--yes", "--isolated", "--require-gpu"],
        "uv": [str(Path(sys.executable).with_name("uv")), "pip", "install", "--python", sys.executable, *target],
        "pip": [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-compile", *target],
    }[tool]


def disk_use(folder: Path) -> int:
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(os.path.join(parent, name))
                blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def measure(tool: str, url: str, watch_disk: bool = False) -> dict[str, float]:
    folder = Path(tempfile.mkdtemp(prefix="ortdoctor-benchmark-"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    environment |= {"PIP_INDEX_URL": url, "UV_INDEX_URL": url, "PIP_CONFIG_FILE": os.devnull, "TMPDIR": str(folder)}
    environment |= {"ORTDOCTOR_HOME": str(folder / "home"), "UV_CACHE_DIR": str(folder / "cache")}
    environment |= real.simulator().environment() if tool == "setup" else {}
    os.sync()
    try:
        with tempfile.TemporaryFile() as output:
            began, peak = time.monotonic(), 0
            process = subprocess.Popen(command(tool, folder), env=environment, stdout=output, stderr=output, cwd=folder)
            while not (ended := os.wait4(process.pid, os.WNOHANG if watch_disk else 0))[0]:
                peak = max(peak, disk_use(folder))
            wall, (_, status, usage) = time.monotonic() - began, ended
            if status:
                output.seek(0)
                raise SystemExit(f"{tool} failed:\n{output.read().decode()}")
        cpu, final = usage.ru_utime + usage.ru_stime, disk_use(folder)
        return {"wall": wall, "cpu": cpu, "memory": usage.ru_maxrss * 1024, "disk": final, "peak": peak / final}
    finally:
        shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rate", type=float, help="MB/s for each connection; default: no limit")
    parser.add_argument("--no-ranges", action="store_true", help="a server that ignores Range")
    parser.add_argument("--tools", nargs="+", default=["ortdoctor", "uv", "pip", "setup"])
    parser.add_argument("--disk", action="store_true", help="add one untimed run that watches ortdoctor's disk use")
    arguments = parser.parse_args()
    rate = arguments.rate and arguments.rate * 1e6
    runs: dict[str, list[dict[str, float]]] = {tool: [] for tool in arguments.tools}
    with Server(real.wheels("cuda13", "cpu"), rate=rate, ranges=not arguments.no_ranges) as server:
        for number in range(arguments.rounds):
            for tool in arguments.tools[:: -1 if number % 2 else 1]:
                runs[tool].append(measure(tool, server.url))
        peak = measure("ortdoctor", server.url, watch_disk=True)["peak"] if arguments.disk else None
    medians = {tool: {key: statistics.median(r[key] for r in rows) for key in rows[0]} for tool, rows in runs.items()}
    for tool, median in medians.items():
        share = f", {median['wall'] / medians['uv']['wall']:.2f} of uv" if "uv" in medians else ""
        walls = " ".join(f"{run['wall']:.1f}" for run in runs[tool])
        print(
            f"{tool:10} wall {median['wall']:5.1f} s ({walls}){share}; CPU {median['cpu']:.1f} s; "
            f"memory {median['memory'] / 1e6:.0f} MB; disk {median['disk'] / 1e9:.2f} GB"
        )
    if peak:
        print(f"ortdoctor's peak disk use is {peak:.2f} times its final size")


if __name__ == "__main__":
    main()
