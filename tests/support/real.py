"""Real wheels, the simulated NVIDIA stack built for them, and stores made from them. All are kept between runs."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from ortdoctor import folders
from ortdoctor.download.fetch import fetched
from ortdoctor.facts.pack import ArchivePart
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import System, platform_of_system, this_platform
from ortdoctor.progress import Progress
from ortdoctor.standalone.installed import python_abi
from tests.simulator import build
from tests.support import own_gpus, tiers
from tests.support.command import ortdoctor
from tests.support.server import Server

CACHE = Path.home() / ".cache" / "ortdoctor-tests"
PROBE = folders.shipped("assets") / "probe.onnx"
NO_VULKAN = own_gpus.NO_VULKAN
# Taken before any test points it at a loopback server.
_REAL_INDEX = os.environ.get("PIP_INDEX_URL")
_CLEAN = {"LD_PRELOAD": "", "LD_LIBRARY_PATH": "", "GPUSIM_FAULT": "", "GPUSIM_GPUS": "", "GPUSIM_DRIVER": ""}


@contextmanager
def locked(name):
    (CACHE / name).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        yield CACHE / name


def made_once(name, make):
    """A kept folder, which `make(folder)` creates. One that was left unfinished is made again."""
    with locked(name) as folder:
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / "ready").touch()
    return folder


def require_micromamba(wanted):
    if not shutil.which("micromamba"):
        pytest.skip(f"needs micromamba, to install {wanted}")


def conda_create(prefix, requirement):
    require_micromamba(requirement)
    create = ["micromamba", "create", "-yq", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, requirement], check=True)


def archives(*pack_ids, system=None, abi=None):
    catalogue, platform = Catalogue(), platform_of_system(System(system or this_platform().system))
    found = (catalogue.get(pack).archives_for(platform, abi or python_abi()) for pack in pack_ids)
    return list({archive.filename: archive for group in found for archive in group}.values())


def download(wanted):
    """The paths of these archives, fetched from the real index if the cache lacks them."""
    if not {archive.filename for archive in wanted} <= {archive.filename for archive in archives("cpu")}:
        tiers.not_quick("it needs real wheels beyond the CPU pack's")
    with locked("wheels") as folder:
        folder.mkdir(exist_ok=True)
        if missing := [archive for archive in wanted if not (folder / archive.filename).exists()]:
            pointed = os.environ.pop("PIP_INDEX_URL", None)
            try:
                with fetched(missing, folder, _REAL_INDEX, Progress()) as sources:
                    for name, source in sources.items():
                        with source.open() as reader, (folder / "incoming").open("wb") as file:
                            shutil.copyfileobj(reader, file, 2**20)
                        (folder / "incoming").replace(folder / name)
            finally:
                os.environ.update({"PIP_INDEX_URL": pointed} if pointed else {})
    return [folder / archive.filename for archive in wanted]


def wheels(*pack_ids, system=None, abi=None):
    return download(archives(*pack_ids, system=system, abi=abi))


def unpinned_wheel(requirement, abi):
    """One for Linux that no pack has."""
    tiers.not_quick("it needs a real wheel")

    def fetch(folder):
        wanted = ["--no-deps", "--python-version", abi[2:], "--platform", "manylinux_2_28_x86_64", requirement]
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--dest", folder, *wanted], check=True)

    return next(made_once(f"unpinned/{requirement}-{abi}", fetch).glob("*.whl"))


@dataclass(frozen=True)
class Simulator:
    """See tests/simulator/README.md."""

    folder: Path

    def environment(self, **settings):
        """Over the real NVIDIA libraries. `fault="hang"` sets GPUSIM_FAULT, and so on."""
        base = {"LD_PRELOAD": str(self.folder / "libgpusim.so"), "LD_LIBRARY_PATH": str(self.folder / "driver")}
        return base | {f"GPUSIM_{name.upper()}": str(value) for name, value in settings.items()}


def simulator_for(package):
    """The simulator for the `onnxruntime` folder of an installed onnxruntime-gpu."""
    provider = Path(package) / "capi" / "libonnxruntime_providers_cuda.so"
    return built_simulator(str(provider.stat().st_size), lambda scratch: Path(package))


def _runtime_archive(pack_id, **platform):
    return next(archive for archive in archives(pack_id, **platform) if archive.part is ArchivePart.RUNTIME)


def unpack_runtime(pack_id, folder, **platform):
    """An `onnxruntime` in that folder, with only the `capi` of the pack's wheel. `platform` is as for `archives`."""
    return unpack_capi(_runtime_archive(pack_id, **platform), folder)


def unpack_capi(archive, folder):
    with zipfile.ZipFile(download([archive])[0]) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if "/capi/" in name])
    return folder / "onnxruntime"


def simulator(pack_id="cuda13"):
    return built_simulator(_runtime_archive(pack_id).sha256[:8], lambda scratch: unpack_runtime(pack_id, scratch))


def built_simulator(key, package, compiler=None):
    tiers.not_quick("it needs the simulator")
    sources = b"".join(path.read_bytes() for path in [Path(build.__file__), *sorted(build.SOURCES.iterdir())])
    with locked(f"simulators/{key}-{hashlib.sha256(sources).hexdigest()[:8]}") as folder:
        if not (folder / "built").exists():
            with tempfile.TemporaryDirectory() as scratch:
                build.build(package(Path(scratch)), folder, compiler)
            (folder / "built").touch()
    return Simulator(folder)


_refreshed = set()


def copy_of_home(pack_id, target):
    """Fill `target` with a store in which the pack is active. A CUDA pack is proven on the default simulated GPU."""
    cuda = Catalogue().get(pack_id).cuda
    pins = hashlib.sha256("".join(archive.sha256 for archive in archives(pack_id)).encode()).hexdigest()[:8]
    with locked(f"homes/{pack_id}-{python_abi()}-{pins}") as home:
        if pack_id == "cuda13-latest" and not home.exists():  # Most of its files are the same, and are then shared.
            copy_of_home("cuda13", home)
        if pack_id not in _refreshed:  # Set-up itself brings a store from an earlier run up to date.
            with Server(wheels(pack_id, "cpu")) as server:
                settings = _CLEAN | own_gpus.hidden() | (simulator(pack_id).environment() if cuda else {})
                settings |= {"ORTDOCTOR_HOME": str(home), "PIP_INDEX_URL": server.url}
                result = ortdoctor("setup", "--yes", "--isolated", "--pack", pack_id, env=settings)
            assert result.status == 0, result
            _refreshed.add(pack_id)
        shutil.copytree(home, target, copy_function=link, dirs_exist_ok=True)
    return Path(target)


_WRITTEN_IN_PLACE = ("lock", "pack.json", "state.json", "proofs.json", "manifest.json", "debug.log", "debug.lock")


def link(source, target):
    """Replace a linked file, never write into it. The store's own small files are copies."""
    try:
        if os.path.basename(source) in _WRITTEN_IN_PLACE:
            shutil.copy2(source, target)
        else:
            os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def conda_python(version):
    """An interpreter of another version than the one that runs the tests."""
    tiers.not_quick("it needs another Python")
    with locked(f"python{version}") as folder:
        if not (folder / "bin" / "python").exists():
            conda_create(folder, f"python={version}")
    return folder / "bin" / "python"
