import sys
import textwrap

import pytest

from tests.runtime import models
from tests.runtime.conftest import _stores, cpu, cuda  # noqa: F401 - fixtures

PRELUDE = """\
import os, sys, numpy, onnxruntime as ort
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
X = {"x": numpy.full((3, 2, 5, 6), 0.1234567, "float32")}
"""


@pytest.fixture
def app(tmp_path, monkeypatch):
    """`app(code)` writes a program beside `net.onnx`, and gives its command. Its own code starts at line 4."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.onnx").write_bytes(models.network())

    def write(code, python=sys.executable):
        (tmp_path / "app.py").write_text(PRELUDE + textwrap.dedent(code).lstrip("\n"))
        return ["--", str(python), "app.py"]

    return write
