"""Imports go one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import ortdoctor

PACKAGE = Path(ortdoctor.__file__).parent
LAYERS = ["standalone", "base", "binaries", "host", "packs", "proof", "diagnosis", "mending", "models", "runtime"]
LAYERS += ["workflows", "gui", "cli"]
FILES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or not path.name.startswith("__"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(name):
    return name if (PACKAGE / name).is_dir() else "base"


def test_a_part_imports_only_the_parts_below_it():
    wrong = []
    for path in FILES:
        own = layer(path.relative_to(PACKAGE).parts[0])
        for top, *rest in imports(path):
            upward = top == "ortdoctor" and rest and LAYERS.index(layer(rest[0])) > LAYERS.index(own)
            foreign = own == "standalone" and top not in (*sys.stdlib_module_names, "numpy", "onnxruntime")
            misplaced = (top == "PySide6" and own != "gui") or (top == "onnxruntime" and own != "standalone")
            wrong += (
                [f"{path.relative_to(PACKAGE)}: {'.'.join([top, *rest])}"] if upward or foreign or misplaced else []
            )
    assert wrong == []


@pytest.mark.parametrize("name", ortdoctor.__all__)
def test_each_public_name_is_there(name):
    assert getattr(ortdoctor, name)


def test_importing_the_library_brings_nothing_heavy():
    program = "import sys, ortdoctor; ortdoctor.activate; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"pydantic", "httpx", "PySide6", "numpy", "click", "psutil"}
