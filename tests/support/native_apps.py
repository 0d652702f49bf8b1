"""Real C++, .NET and Node programs for Linux, on the real ORT of the `cuda13` pack's release.

    app = native_apps.install("node", tmp_path / "app")             # One of KINDS.
    subprocess.run(app.command("cuda", swallow=True), env=os.environ | native_apps.cuda(gpus="none"))

Each prints "session ready", and then "result" and a number. Asked for "cuda", it fails if that provider cannot be
added, unless it is to `swallow` the failure: it then runs on the CPU in silence. ORT's own files are hard links, which
may be deleted or replaced, but not written to.
"""

import hashlib
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ortdoctor.packs.catalogue import Catalogue
from tests.support import dotnet, real, tiers

KINDS = ("c++", "dotnet", "node")
VERSION = Catalogue().get("cuda13").ort_version
PROVIDER = "libonnxruntime_providers_cuda.so"
_SHARED = "libonnxruntime_providers_shared.so"
_HERE = Path(__file__).parent
_NODE = "nodejs=22"
_NODE_LIBRARIES = "node_modules/onnxruntime-node/bin/napi-v6/linux/x64"


@dataclass(frozen=True)
class App:
    start: tuple[str, ...]
    runtime: Path  # ORT's library, under the name by which the app loads it. The providers lie beside it.

    def command(self, provider="cpu", swallow=False):
        return [*self.start, str(real.PROBE), provider, *["swallow"] * swallow]


def install(kind, folder, with_provider=True):
    """Without the CUDA provider's library, it is as NuGet's CPU package or npm without scripts leaves it."""
    folder.mkdir(parents=True, exist_ok=True)
    app = {"c++": _cpp, "dotnet": _dotnet, "node": _node}[kind](folder)
    for name in (_SHARED, PROVIDER) if with_provider else ():
        (app.runtime.parent / name).unlink(missing_ok=True)
        real.link(_ort() / name, app.runtime.parent / name)
    return app


def cuda(folder=None, without=(), **settings):
    """Settings for a simulated GPU, with empty libraries as its toolkit. Others are as for the `simulate` fixture.

    `without` names those to leave out, as in ["libcudnn.so.9"], and needs a new `folder` for the rest.
    """
    simulator = real.simulator()
    places = [simulator.folder / "driver", simulator.folder / "toolkit"]
    if without:
        folder.mkdir(parents=True)
        for library in (library for place in places for library in place.iterdir() if library.name not in without):
            (folder / library.name).symlink_to(library)
        places = [folder, simulator.folder]
    return simulator.environment(**settings) | {"LD_PRELOAD": "", "LD_LIBRARY_PATH": ":".join(map(str, places))}


def _made_once(name, make):
    tiers.not_quick("it needs a real app")
    return real.made_once(f"native-apps/{name}", make)


def _ort():
    return _made_once(f"ort-{VERSION}", lambda folder: real.unpack_runtime("cuda13", folder)) / "onnxruntime" / "capi"


def _cpp(folder):
    source, runtime = _HERE / "cpp_app.cpp", folder / "libonnxruntime.so.1"
    real.link(_ort() / f"libonnxruntime.so.{VERSION}", runtime)

    def build(built):
        built.mkdir()
        subprocess.run(["g++", "-O1", "-o", built / "app", source, runtime, "-Wl,-rpath,$ORIGIN"], check=True)

    built = _made_once(f"cpp-{hashlib.sha256(source.read_bytes()).hexdigest()[:8]}", build)
    return App((str(shutil.copy(built / "app", folder)),), runtime)


def _dotnet(folder):
    real.link(_ort() / f"libonnxruntime.so.{VERSION}", runtime := folder / "libonnxruntime.so")
    return App((str(dotnet.linux_host()), str(dotnet.build_app(folder))), runtime)


def _node(folder):
    def fetch(prefix):
        real.conda_create(prefix, _NODE)
        npm = [prefix / "bin" / "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]
        settings = os.environ | {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
        subprocess.run([*npm, prefix / "app", f"onnxruntime-node@{VERSION}"], env=settings, check=True)

    prefix = _made_once(f"node-{VERSION}", fetch)
    shutil.copytree(prefix / "app", folder, copy_function=real.link, symlinks=True, dirs_exist_ok=True)
    script = shutil.copy(_HERE / "node_app.js", folder / "app.js")
    return App((str(prefix / "bin" / "node"), str(script)), folder / _NODE_LIBRARIES / "libonnxruntime.so.1")
