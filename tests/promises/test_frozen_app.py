"""An app that was built with the PyInstaller line of the first release's manual can still be built with it."""

import subprocess
from pathlib import Path

from tests.support import environments, real

ROOT = Path(__file__).resolve().parents[2]
LINE = "--collect-submodules ortdoctor.standalone --collect-data ortdoctor --exclude-module onnxruntime app.py"
APP = """
import ortdoctor

ortdoctor.freeze_support()

import sys, numpy

assert ortdoctor.setup("cpu", index_url=sys.argv[2]).details["pack"] == "cpu"
with ortdoctor.Session(sys.argv[1], fallback=False) as session:
    print(session.run(None, {"x": numpy.ones((1, 3, 8, 8), "f")})[0].shape)
print(ortdoctor.explain("CUDA failure 2: out of memory").findings[0].cause)
print(ortdoctor.check().details["proof"]["passed"])
"""


def test_a_frozen_app_sets_up_and_runs_a_model(linux, serve, tmp_path):
    tools = environments.cached("pyinstaller", "install pyinstaller==6.22.3")
    folder = environments.clone(tools, tmp_path / "env")
    environments.uv_pip(folder, "install", "--require-hashes", "-r", ROOT / "requirements/app.txt")
    environments.uv_pip(folder, "install", "--no-deps", "--no-cache", ROOT)
    (tmp_path / "app.py").write_text(APP)
    build = [environments.python_of(folder), "-m", "PyInstaller", "--log-level=ERROR", *LINE.split()]
    subprocess.run(build, cwd=tmp_path, check=True)

    index = serve(real.wheels("cpu", abi="cp311"))
    printed = subprocess.check_output([tmp_path / "dist/app/app", real.PROBE, index.url], text=True)
    assert printed.splitlines() == ["(1, 16)", "out-of-memory", "True"]
