"""What every launcher runs: `start.py MODULE ARGUMENT...` calls that module's `main`."""

import importlib
import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
sys.path.append(folder)
if sys.platform == "win32":  # The launcher holds Python itself, and helpers need a plain interpreter.
    sys.executable = os.path.join(os.path.dirname(folder), "python", "python.exe")
importlib.import_module(sys.argv.pop(1)).main()
