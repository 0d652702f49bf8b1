"""The real catalogue in miniature: the same packs and wheel names, with generated libraries that real loaders accept.

Each wheel is a thousandth of its real size, so that plans cost what they really do in proportion. The stand-in for
ONNX Runtime opens its provider library as the real one does, and so works only if the loader finds what that imports.
"""

import json
import random
import tempfile
import zipfile
from pathlib import Path

import tomli_w

from ortdoctor.download.wheel_sources import project_of, version_of
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import System, platform_of_system
from ortdoctor.proof.prover import probe_files
from ortdoctor.versions import version_numbers
from tests.support import targets, toys
from tests.support.binaries import fatbin
from tests.support.targets import library_name, write

PACKS = ("cuda13", "cuda13-latest", "cuda12", "cuda12-wide", "cuda11", "cpu")
CODE = {11: targets.WIDE, 12: targets.WIDE, 13: "sm_75 sm_80 sm_86 sm_89 compute_89@9.0"}
OPEN_PROVIDER = """
import ctypes, sys
from . import capi
def get_available_providers(): return [PROVIDER, "CPUExecutionProvider"]
class InferenceSession(InferenceSession):
    def __init__(self, *_, **more):
        if PROVIDER != "CPUExecutionProvider":
            name = "onnxruntime_providers_cuda.dll" if os.name == "nt" else "libonnxruntime_providers_cuda.so"
            ctypes.CDLL(os.path.join(os.path.dirname(capi.__file__), name), winmode=8)
"""
# As the real one does, it opens a library whose RUNPATH leads to NVIDIA's wheels, or on Windows every DLL that it has.
TORCH = """
import ctypes, glob, os
lib = os.path.join(os.path.dirname(__file__), "lib")
if os.name == "nt":
    os.add_dll_directory(lib)
for path in glob.glob(os.path.join(glob.escape(lib), "*.dll" if os.name == "nt" else "libtorch_global_deps.so")):
    ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
"""


def cuda_of(project, version):
    if project == "onnxruntime-gpu":
        return 11 + sum(version_numbers(version) >= first for first in ((1, 19), (1, 27)))
    return int(project[-2:]) if "-cu1" in project else 13


def lay_out(site, project, version, *, windows=False, python="311"):
    """Write the files of a distribution, and return what it requires."""
    if project.startswith("onnxruntime"):
        _lay_out_runtime(site, project, version, windows, python)
        return ["numpy", *(["sympy"] if version_numbers(version) < (1, 24) else [])]
    if not project.startswith("nvidia-"):
        (site / project).mkdir(parents=True, exist_ok=True)
        (site / project / "__init__.py").write_text(f"{toys.NUMPY}\n__version__ = {version!r}\n")
        return []
    cuda, part = cuda_of(project, version), project.removeprefix("nvidia-").partition("-cu1")[0].replace("-", "_")
    folder = site / "nvidia" / (part if cuda < 13 or part == "cudnn" else "cu13") / ("bin" if windows else "lib")
    if part == "cudnn":
        release = version_numbers(version)[:3]
        code = CODE[13] if release >= (9, 11) else CODE[cuda]
        targets.write_cudnn(folder, release, windows=windows, cuda=cuda, code=code)
    elif part == "cublas":
        write(folder / library_name("cublasLt", cuda, windows))
        beside = {} if windows else {"runpath": "$ORIGIN"}
        blas, lt = (library_name(family, cuda, windows) for family in ("cublas", "cublasLt"))
        write(folder / blas, lt, gpu_code=fatbin(CODE[cuda]), **beside)
    else:
        family = {"cuda_runtime": "cudart", "cuda_nvrtc": "nvrtc"}.get(part, part)
        write(folder / library_name(family, {"cufft": cuda - 1, "curand": 10}.get(family, cuda), windows))
    (site / "nvidia" / "__init__.py").write_text("")
    return []


def _lay_out_runtime(site, project, version, windows, python):
    capi, cuda = site / "onnxruntime" / "capi", cuda_of(project, version)
    numpy = b"numpy._core._multiarray_umath" if version_numbers(version) >= (1, 19) else b"numpy.core.multiarray"
    suffix = "pyd" if windows else f"cpython-{python}-x86_64-linux-gnu.so"
    write(capi / f"onnxruntime_pybind11_state.{suffix}", text=numpy + project.encode() * 500)
    (capi / "__init__.py").write_text("")
    (capi / "build_and_package_info.py").write_text(f"package_name = {project!r}\n")
    provider = "CUDAExecutionProvider" if project == "onnxruntime-gpu" else "CPUExecutionProvider"
    cases = json.loads(Path(probe_files()["cases"]).read_bytes())["cases"]
    header = f"NAME, PROVIDER, CASES = 'MINIATURE', {provider!r}, {cases!r}\n"
    (capi.parent / "__init__.py").write_text(header + toys.RUNTIME.replace("1.27.0", version) + OPEN_PROVIDER)
    if project == "onnxruntime-gpu":
        needs = {"cublas": cuda, "cudnn": 9 if cuda > 11 else 8, "cufft": cuda - 1, "cudart": cuda}
        name = "onnxruntime_providers_{}.dll" if windows else "libonnxruntime_providers_{}.so"
        write(capi / name.format("shared"))
        imports = [library_name(family, major, windows) for family, major in needs.items()]
        write(capi / name.format("cuda"), *imports, gpu_code=fatbin(CODE[cuda]), exports={"GetProvider": b"\xc3"})


def install(site, *pins, requires=(), **options):
    """Installs each `name==version` over whatever is there, as pip does."""
    for pin in pins:
        project, version = pin.split("==")
        with tempfile.TemporaryDirectory() as scratch:
            needs = lay_out(Path(scratch), project, version, **options)
            places = {path: site / path.relative_to(scratch) for path in Path(scratch).rglob("*") if path.is_file()}
            for path, place in places.items():
                place.parent.mkdir(parents=True, exist_ok=True)
                place.unlink(missing_ok=True)
                place.write_bytes(path.read_bytes())
        targets.install(site, project, version, places.values(), [*needs, *requires])
    return site


def wheel(folder, filename, size=0, requires=(), requires_python="", more=()):
    name, version = filename.split("-")[:2]
    with tempfile.TemporaryDirectory() as scratch:
        needs = lay_out(Path(scratch), name.replace("_", "-"), version, windows="win_amd64" in filename)
        paths = (path for path in Path(scratch).rglob("*") if path.is_file())
        members = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}
    info, tag = f"{name}-{version}.dist-info", "-".join(filename.removesuffix(".whl").split("-")[2:])
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {text}" for text in (*needs, *requires)]
    members[f"{info}/METADATA"] = "\n".join(lines + [f"Requires-Python: {requires_python}"] * bool(requires_python))
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
    members[f"{info}/ballast"] = random.Random(0).randbytes(size)
    members.update(more)
    rows = [f"{member},,{len(content)}\n" for member, content in members.items()]
    members[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"])
    return toys.write_zip(folder / filename, members, zipfile.ZIP_DEFLATED)


class Miniatures:
    """`catalogue` is a folder of pack files that replace the real ones, and `wheels` holds what they pin."""

    def __init__(self, folder):
        self.catalogue, self.wheels = folder / "catalogue", folder / "wheels"
        self.catalogue.mkdir()
        self.wheels.mkdir()
        for pack in map(Catalogue().get, PACKS):
            archives = [
                self._shrunk(one)
                for each in map(platform_of_system, System)
                for one in pack.archives_for(each, "cp311")
            ]
            described = pack.model_dump(mode="json", exclude_none=True) | {"archives": archives}
            (self.catalogue / f"{pack.id}.toml").write_text(tomli_w.dumps(described))
        wheel(self.wheels, "sympy-1.0-py3-none-any.whl", requires=["mpmath<1.4"])
        wheel(self.wheels, "sympy-2.0-py3-none-any.whl", requires_python=">=3.99")
        for version in ("1.3", "1.4"):
            wheel(self.wheels, f"mpmath-{version}-py3-none-any.whl")
        wheel(self.wheels, "onnxruntime_gpu-1.22.0-cp311-cp311-manylinux_2_28_x86_64.whl", 283_000)

    def _shrunk(self, archive):
        path = self.wheels / archive.filename
        if not path.exists():
            wheel(self.wheels, archive.filename, archive.size // 1000)
        pinned = {name: toys.pin(path)[name] for name in ("size", "sha256")}
        sizes = {"unpacked": 2**22, "kept": 2**20}
        return archive.model_dump(mode="json", exclude_none=True) | pinned | sizes

    @property
    def files(self):
        return sorted(self.wheels.iterdir())


def titles(archives):
    return {f"{project_of(archive)}=={version_of(archive)}" for archive in archives}


def install_torch(site, cuda=12, cudnn=(9, 10, 2), *, windows=False):
    """A small generated stand-in for PyTorch."""
    targets.install_torch(site, cuda, cudnn, windows=windows)
    (site / "torch" / "__init__.py").write_text(TORCH)


def install_whole_torch(site):
    """One whose import loads every library that the miniature CUDA 12 provider needs."""
    install_torch(site)
    needs = ("libcublas.so.12", "libcufft.so.11", "libcudart.so.12", "libcudnn.so.9")
    places = "$ORIGIN/../../nvidia/cublas/lib:$ORIGIN/../../nvidia/cudnn/lib"
    write(site / "torch/lib/libtorch_global_deps.so", *needs, runpath=places)
