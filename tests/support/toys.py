"""Packs of a few kilobytes, with a stand-in for ONNX Runtime, for tests of the store that run set-up many times."""

import hashlib
import json
import random
import zipfile
from pathlib import Path

import tomli_w

from ortdoctor.facts.pack import Archive
from ortdoctor.proof.prover import probe_files
from ortdoctor.standalone.installed import python_abi
from tests.support.binaries import write_elf

RUNTIME = """
import os
__version__ = "1.27.0"
def disable_telemetry_events(): pass
def register_execution_provider_library(*_): pass
def on_attach(*_): pass
def get_ep_devices():
    return [type("Device", (), {"ep_name": name}) for name in os.environ.get(f"TOY_{NAME}_DEVICES", PROVIDER).split()]
exec(os.environ.get(f"TOY_{NAME}_IMPORT", ""))
def get_available_providers(): return [PROVIDER, "CPUExecutionProvider"]
class SessionOptions:
    def add_session_config_entry(self, *_): pass
    def add_provider_for_devices(self, *given): on_attach(*given)
class Output(list):
    def ravel(self): return self
    def tolist(self): return list(self)
class InferenceSession:
    def set_providers(self, *providers): raise NotImplementedError
    def __init__(self, *_, **more):
        exec(os.environ.get(f"TOY_{NAME}_CREATE", ""))
    def disable_fallback(self): pass
    def get_providers(self): return os.environ.get(f"TOY_{NAME}_PROVIDERS", PROVIDER).split()
    def run(self, _, feed):
        exec(os.environ.get(f"TOY_{NAME}_RUN", ""))
        return [Output(next(case["expected"] for case in CASES if case["input"] == feed["x"]))]
"""
NUMPY = """
float32 = None
class array(list):
    def __init__(self, values, _): super().__init__(values)
    def reshape(self, _): return self
"""


def write_zip(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name if isinstance(name, zipfile.ZipInfo) else zipfile.ZipInfo(name), content, compression)
    return Path(path)


def pin(path, part="runtime", **fields):
    """The archive's entry in a pack file."""
    data = Path(path).read_bytes()
    entry = {"part": part, "system": "linux", "filename": Path(path).name, "size": len(data), "unpacked": 2**26}
    entry |= {"sha256": hashlib.sha256(data).hexdigest(), "pythons": [python_abi()]}
    return entry | ({} if "url" in fields else {"project": Path(path).name.split("-")[0]}) | fields


def noise_wheel(folder, name="noise", size=100_000, seed=0):
    """A wheel of incompressible bytes: its path and its Archive."""
    content = {f"{name}/data.bin": random.Random(seed).randbytes(size)}
    path = write_zip(Path(folder, f"{name}-1.0-py3-none-any.whl"), content, zipfile.ZIP_STORED)
    return path, Archive.model_validate(pin(path))


def elf(folder, **options):
    write_elf(path := Path(folder, "scratch.so"), **options)
    return path.read_bytes()


class Toys:
    """A catalogue folder, and the wheels that it pins. TOY_<ID>_IMPORT, _CREATE and _RUN hold code for it to run."""

    def __init__(self, folder):
        self.catalogue, self.wheels = Path(folder, "catalogue"), Path(folder, "wheels")
        self.catalogue.mkdir(parents=True)
        self.wheels.mkdir()
        self.numpy = write_zip(self.wheels / "numpy-0.1-py3-none-any.whl", {"numpy/__init__.py": NUMPY})
        self.add("cpu", rank=1000)

    @property
    def files(self):
        return sorted(self.wheels.iterdir())

    def add(self, pack_id, *, members=(), archives=(), padding=0, **fields):
        spec = {"format": 1, "id": pack_id, "title": pack_id, "provider": "CPUExecutionProvider", "gpu": "none"}
        spec |= {"ort_version": "1.27.0"} | fields
        cases = json.loads(Path(probe_files()["cases"]).read_bytes())["cases"]
        header = f"NAME, PROVIDER, CASES = {pack_id.upper()!r}, {spec['provider']!r}, {cases!r}\n"
        module = f"onnxruntime/capi/onnxruntime_pybind11_state.cpython-{python_abi()[2:]}-x86_64-linux-gnu.so"
        content = {
            "onnxruntime/__init__.py": header + RUNTIME,
            module: elf(self.catalogue.parent),
            "onnxruntime/padding.bin": random.Random(pack_id).randbytes(padding),
            "onnxruntime-1.27.0.dist-info/METADATA": "Name: onnxruntime\nVersion: 1.27.0\n",
        } | dict(members)
        kept = {name: data for name, data in content.items() if data is not None}
        wheel = write_zip(self.wheels / f"toy_{pack_id}-1.0-py3-none-any.whl", kept)
        spec["archives"] = [pin(wheel), pin(self.numpy, "numpy"), *archives]
        (self.catalogue / f"{pack_id}.toml").write_text(tomli_w.dumps(spec))
        return wheel
