"""Runs the `ortdoctor` command as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def causes(self):
        return [finding["cause"] for finding in self.json["findings"]]


def ortdoctor(*arguments, env=None, **options):
    """`env` is added to this process's environment. No command may end in a traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "ortdoctor", *map(str, arguments)],
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        **options,
    )
    assert arguments[0] in ("run", "watch") or "Traceback (most recent" not in done.stderr, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)
