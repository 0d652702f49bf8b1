"""Makes what a release is given while it is recorded. The tests use the recorded copy, never this."""

import shutil

import tomli_w

from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import System, platform_of_system
from tests.fix import miniatures
from tests.models.builder import Graph
from tests.models.variations import HAZARDS
from tests.promises.scenes import PROVIDERS, STAND_INS
from tests.support import targets, toys
from tests.support.binaries import X86

LOG = """onnxruntime-gpu 1.20.1, CUDA 12.4, cuDNN 9.1.0, Python 3.11.7, numpy 2.1.0, TensorRT 10.4.0
| NVIDIA-SMI 550.54.14   Driver Version: 550.54.14   CUDA Version: 12.4 |
Failed to load library libonnxruntime_providers_cuda.so with error: libcudnn.so.9: cannot open shared object file
"""


def make(folder, abis):
    for name in ("catalogue", "wheels"):
        (folder / name).mkdir(parents=True)
    _toy_packs(folder, abis)
    _small_cuda_pack(folder)
    _broken_targets(folder)
    _models(folder)
    (folder / "error.log").write_text(LOG)
    targets.write_cuda(folder / "toolkit/lib64", 12, windows=False)
    for name in ("libcurand.so.10", "libnvrtc.so.12", "libnvJitLink.so.12"):
        targets.write(folder / "toolkit/lib64" / name)


def _stub(name):
    return f"import os\nexec(open(os.path.join(os.environ[{STAND_INS!r}], '{name}.py')).read())\n"


def _toy_packs(folder, abis):
    numpy = toys.write_zip(folder / "wheels/numpy-0.1-py3-none-any.whl", {"numpy/__init__.py": _stub("numpy")})
    for pack, provider in PROVIDERS.items():
        members = {
            "onnxruntime/__init__.py": _stub(pack),
            "onnxruntime/capi/onnxruntime_pybind11_state.so": toys.elf(folder.parent),
            "onnxruntime-1.27.0.dist-info/METADATA": "Name: onnxruntime\nVersion: 1.27.0\n",
        }
        wheel = toys.write_zip(folder / f"wheels/toy_{pack}-1.0-py3-none-any.whl", members)
        spec = {"format": 1, "id": pack, "title": pack, "provider": provider, "ort_version": "1.27.0", "rank": 1000}
        spec |= {"gpu": "nvidia", "cuda": 13} if pack == "nvidia" else {"gpu": "none"}
        spec["licences"] = [{"name": "A licence", "url": "https://example.invalid/"}] * (pack == "earlier")
        spec["archives"] = [toys.pin(wheel, pythons=abis), toys.pin(numpy, "numpy", pythons=abis)]
        (folder / f"catalogue/{pack}.toml").write_text(tomli_w.dumps(spec))


def _small_cuda_pack(folder):
    """The `cuda12` pack for Windows, with wheels of a few kilobytes."""
    pack, archives = Catalogue().get("cuda12"), []
    for archive in pack.archives_for(platform_of_system(System.WINDOWS), "cp311"):
        pinned = toys.pin(miniatures.wheel(folder / "wheels", archive.filename))
        sizes = {"size": pinned["size"], "sha256": pinned["sha256"], "unpacked": 2**22, "kept": 2**20}
        archives.append(archive.model_dump(mode="json", exclude_none=True) | sizes)
    spec = pack.model_dump(mode="json", exclude_none=True, exclude={"builds", "requires"}) | {"archives": archives}
    (folder / "catalogue/cuda12.toml").write_text(tomli_w.dumps(spec))


def _broken_targets(folder):
    """A Windows app with a 32-bit cuBLAS and no cuDNN, and an environment whose CUDA the loader does not find."""
    app = targets.windows_app(folder / "app")
    for path in app.glob("cudnn*.dll"):
        path.unlink()
    targets.write(app / "cublas64_12.dll", machine=X86)
    site = targets.venv(folder / "venv")
    (folder / "venv/pyvenv.cfg").write_text("home = /usr/bin\nversion = 3.11.7\n")
    parts = ("cublas-cu12==12.6.0", "cuda-runtime-cu12==12.6.0", "cufft-cu12==11.2.0", "curand-cu12==10.3.0")
    parts += ("cuda-nvrtc-cu12==12.6.0", "cudnn-cu12==9.5.0")
    miniatures.install(site, "onnxruntime-gpu==1.26.0", "numpy==2.4.6", *(f"nvidia-{part}" for part in parts))


def _models(folder):
    shutil.move(HAZARDS["empty_argmax"].build()[0].save(folder), folder / "hazard.onnx")
    plain = Graph("plain")
    plain.output("y", plain.op("Hardmax", plain.input("x", [1, 4]), name="no_gpu_kernel"), [1, 4])
    plain.save(folder)
