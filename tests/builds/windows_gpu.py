"""A stand-in for CUDA under Wine, where the simulated NVIDIA stack does not run.

The driver only answers questions. NVIDIA's libraries are generated, and the GPU build of ONNX Runtime is the real CPU
build in disguise. So it shows that ortdoctor's steps join up on Windows, and nothing about CUDA there.
"""

import shutil
import zipfile
from pathlib import Path

import tomli_w

from ortdoctor.facts.pack import ArchivePart
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import System, platform_of_system
from tests.fix import miniatures
from tests.support import environments, toys, windows, wine

PACK = "cuda13"
_DRIVER = Path(__file__).parents[1] / "windows" / "driver.c"


def install_driver(machine):
    library = wine.build_program(_DRIVER.read_text(), machine.system32 / "nvcuda.dll", "-shared")
    shutil.copy(library, machine.system32 / "nvml.dll")


def replace_pack(build, folder):
    """Pins the stand-in's wheels in that unpacked build's own pack file. Returns them, made in `folder`."""
    folder.mkdir(parents=True)
    pack, archives = Catalogue().get(PACK), []
    for archive in pack.archives_for(platform_of_system(System.WINDOWS), windows.ABI):
        entry = archive.model_dump(mode="json", exclude_none=True)
        if archive.part is not ArchivePart.NUMPY:
            more = _disguised_runtime() if archive.part is ArchivePart.RUNTIME else {}
            path = miniatures.wheel(folder, archive.filename, more=more)
            with zipfile.ZipFile(path) as wheel:
                unpacked = sum(member.file_size for member in wheel.infolist())
            entry |= {name: toys.pin(path)[name] for name in ("size", "sha256")}
            entry |= {"unpacked": unpacked, "kept": unpacked}
        archives.append(entry)
    described = pack.model_dump(mode="json", exclude_none=True) | {"archives": archives}
    (file := build / "app/ortdoctor/data/packs" / f"{PACK}.toml").unlink()  # It may be a link.
    file.write_text(tomli_w.dumps(described))
    return sorted(folder.iterdir())


def _disguised_runtime():
    real = environments.unpacked(environments.CPU, "x86_64-pc-windows-msvc", "3.12")
    paths = [path for path in (real / "onnxruntime").rglob("*") if path.is_file()]
    members = {path.relative_to(real).as_posix(): path.read_bytes() for path in paths}
    members["onnxruntime/__init__.py"] += Path(__file__).with_name("disguise.py").read_bytes()
    info = "onnxruntime/capi/build_and_package_info.py"
    members[info] = members[info].replace(b"'onnxruntime'", b"'onnxruntime-gpu'")
    return members
