"""Starts a helper under any Python: `python __main__.py NAME` calls `main(request, channel)` in the module NAME."""

from __future__ import annotations

import importlib
import os
import sys
import types


def start(name: str) -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    # Our modules must not hide those of the environment under test.
    sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != os.path.normcase(folder)]
    package = types.ModuleType("_ortdoctor")
    package.__path__ = [folder]
    sys.modules[package.__name__] = package
    importlib.import_module("_ortdoctor.channel").serve(name)


if __name__ == "__main__":
    start(sys.argv[1])
