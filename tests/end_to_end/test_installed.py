"""Installed outside the checkout, it still does its main job."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import real

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = """
import sys, numpy, onnxruntime
[answer] = onnxruntime.InferenceSession(sys.argv[1]).run(None, {"x": numpy.ones((1, 3, 8, 8), "f")})
print(onnxruntime.__file__, answer.shape, sep="\\n")
"""


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_main_job(linux, serve, tmp_path, way):
    source = tmp_path / "source"
    for name in ("src", "packs", "assets"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if way == "git":
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
            run("git", *step, cwd=source)
        what = f"git+{source.as_uri()}"
    else:
        run(sys.executable, "-m", "hatchling", "build", "-d", tmp_path, cwd=source)
        what = next(tmp_path.glob("*.whl"))
    # The dependencies are lent by this environment. A folder named in a .pth file brings none of its own .pth files.
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env" / "bin" / "python"
    (next(tmp_path.glob("env/lib/*/site-packages")) / "lent.pth").write_text(site.getsitepackages()[0])
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", what, cwd=tmp_path)
    shutil.rmtree(source)

    serve(real.wheels("cpu"))
    assert run(python, "-c", "import ortdoctor; print(ortdoctor.__file__)", cwd=tmp_path).startswith(str(tmp_path))
    command = python.with_name("ortdoctor")
    assert json.loads(run(command, "setup", "--yes", "--json", cwd=tmp_path))["pack"] == "cpu"
    runtime, shape = run(command, "run", "--", python, "-c", PROGRAM, real.PROBE, cwd=tmp_path).splitlines()
    assert runtime.startswith(os.environ["ORTDOCTOR_HOME"]) and shape == "(1, 16)"
    (tmp_path / "log.txt").write_text("CUDA failure 2: out of memory")
    assert "out-of-memory" in run(command, "explain", "log.txt", cwd=tmp_path)
