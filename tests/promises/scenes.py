"""Command lines that fill every part of every command's JSON. A release runs them once, and the tests run them again.

Each scene takes the folder that holds the snapshots named with it, and yields command lines to be run in turn.
"""

import zipfile
from pathlib import Path

from tests.support.toys import Toys

# The recorded packs' onnxruntime and NumPy only run these files, which can therefore keep up with the proof.
STAND_INS = "PROMISES_STAND_INS"
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "earlier": "CPUExecutionProvider",
    "broken": "CPUExecutionProvider",
    "fast": "ToyExecutionProvider",
    "nvidia": "CUDAExecutionProvider",
}
_FOR_ACTIVATE = b"\nclass RunOptions: pass\n"
TWO_GPUS = "First:8.9:16384;Second:8.6:8192"
SHELL = ("--shell", "sh")


def stand_ins(folder):
    """The variable that the recorded packs need."""
    toys = Toys(folder)
    wheels = {pack: (toys.add(pack, provider=provider), "onnxruntime") for pack, provider in PROVIDERS.items()}
    for name, (path, package) in {**wheels, "numpy": (toys.numpy, "numpy")}.items():
        with zipfile.ZipFile(path) as wheel:
            Path(folder, f"{name}.py").write_bytes(wheel.read(f"{package}/__init__.py") + _FOR_ACTIVATE)
    return {STAND_INS: str(folder)}


def with_toy_packs(root):
    catalogue = ("--catalogue", root / "inputs/catalogue")
    yield "plan", "--pack", "cuda13", "--gpu-cc", "8.9", "--driver", "580.95", "--os", "windows"
    yield "setup", "--pack", "unknown"
    yield "setup", "--yes", "--pack", "fast", *catalogue
    yield "packs", "use", "cpu", *catalogue
    yield "packs", "rollback"
    yield "packs", "list", *catalogue
    yield "packs", "verify"
    yield "packs", "export", "earlier", root / "made.zip", "--yes", *catalogue
    yield "packs", "import", root / "made.zip", *catalogue
    yield "packs", "remove", "fast", *catalogue
    yield "explain", root / "inputs/error.log"


def with_a_broken_app(root):
    catalogue = ("--catalogue", root / "inputs/catalogue")
    yield "check", root / "inputs/app", "--static"
    yield "report", root / "inputs/app", "--static"
    yield "fix", root / "inputs/app", "--dry-run", *catalogue
    yield "fix", root / "inputs/app", "--yes", *catalogue
    yield "fix", root / "inputs/app", "--undo"
    yield "check", root / "inputs/venv", "--static"


def with_the_cpu_pack(root):
    yield "validate", "--model", root / "inputs/plain.onnx"
    yield ("check",)
    yield "model", "check", root / "inputs/hazard.onnx"
    yield "model", "repair", root / "inputs/hazard.onnx", "-o", root / "repaired.onnx"
    yield "model", "run", root / "inputs/plain.onnx"


def with_the_cuda_pack(root):
    yield "plan", "--pack", "cuda12"
    yield "setup", "--yes", "--model", root / "inputs/plain.onnx"
    yield "packs", "list"
    yield ("report",)
    yield "model", "run", root / "inputs/plain.onnx"


def settings(root):
    """Variables under which there is a CUDA folder to show and to borrow from, and a setting to report."""
    return {"CUDA_HOME": str(root / "inputs/toolkit")}


def key_facts(scene, root, run):
    """Each key of each answer, by its path, with the type of its value unless that is null."""
    facts = set()
    for arguments in scene(root):
        words = [word.name if isinstance(word, Path) else word for word in arguments]
        name = " ".join(words).removesuffix(" --catalogue catalogue")
        for key in _keys(run(*arguments, "--json").json, ""):
            # Which command has a finding, and how deep a library lies in the tree, is no promise.
            owner = "some command" if key.startswith(".findings[]") else name
            facts.add(f"{owner}: {key.replace('.needs[]', '')}")
    return sorted(facts)


def _keys(value, path):
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "a number", float: "a number"}
    if path:
        yield path if value is None else f"{path} is {kinds[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(item, f"{path}.{key}")
