"""Has a release write the files by which later ones are tested.

    python -m tests.promises.record CHECKOUT

They go to the folder here that is named for the checkout's version. It needs Linux, micromamba and a C compiler.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import System, platform_of_system
from tests.promises import inputs, scenes, snapshots
from tests.support import environments, own_gpus, real
from tests.support.command import Result
from tests.support.server import Server

HERE = Path(__file__).parent
# A store holds a pack, and a fault, for one Python. These are all that can run the tests.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
CRASH = """
import sys, ortdoctor
try:
    ortdoctor.Session(sys.argv[1], fallback=False)
except ortdoctor.FindingError as failure:
    assert failure.finding.cause == "process-crash", failure
"""


class Recorder:
    def __init__(self, checkout, root):
        self.checkout, self.root = checkout, root
        self.pythons = {version: self._install(checkout, version) for version in PYTHONS}
        self.variables = own_gpus.hidden() | scenes.stand_ins(root / "stand-ins") | {"PIP_CONFIG_FILE": os.devnull}
        self.folder = HERE / self.python("-c", "import ortdoctor; print(ortdoctor.__version__)").out.strip()
        self.catalogue = ("--catalogue", root / "inputs/catalogue")
        self.said = {}

    def _install(self, checkout, version):
        folder = self.root / f"python{version}"
        environments.uv("venv", "--no-project", "--python", real.conda_python(version), folder)
        environments.uv_pip(folder, "install", "--require-hashes", "-r", checkout / "requirements/app.txt")
        environments.uv_pip(folder, "install", "--no-deps", checkout)
        return environments.python_of(folder)

    def python(self, *arguments, version=PYTHONS[0], statuses=(0,), **variables):
        command = [self.pythons[version], *arguments]
        environment = {"PATH": os.defpath, "HOME": str(self.root)} | self.variables | variables
        done = subprocess.run(command, env=environment, cwd=self.root, capture_output=True, text=True)
        assert done.returncode in statuses and "Traceback" not in done.stderr, done
        return Result(done.returncode, done.stdout, done.stderr)

    def run(self, *arguments, **options):
        return self.python("-m", "ortdoctor", *arguments, **options)

    def use_home(self, name):
        self.variables["ORTDOCTOR_HOME"] = str(self.root / name)

    def save(self, name):
        snapshots.save(self.root / name, self.folder / f"{name}.json")

    def surface(self):
        script = HERE / "surface.py"
        flags = sorted(set(re.findall(r"accepts (\S+)", self.python(script, "commands").out)))
        for part in ("commands", "library", "window"):
            (self.folder / f"{part}.txt").write_text(self.python(script, part, *flags).out)

    def store(self):
        """`fast` is active and has crashed on a model, `earlier` was active before it, and `broken` failed."""
        self.use_home("store")
        for version in PYTHONS:
            setup = ("setup", "--yes", *self.catalogue, "--pack")
            self.run(*setup, "broken", version=version, statuses=(1,), TOY_BROKEN_RUN="os.abort()")
            self.run(*setup, "earlier", version=version)
            self.run(*setup, "fast", version=version)
            self.python("-c", CRASH, self.root / "inputs/plain.onnx", version=version, TOY_FAST_CREATE="os.abort()")
        self.save("store")
        for version in PYTHONS:
            listed = self.run("packs", "list", *self.catalogue, "--json", version=version).json["packs"]
            self.said[f"packs for {version}"] = {pack["id"]: pack for pack in listed if pack["installed"]}
        site = str(environments.site_packages(self.root / f"python{PYTHONS[0]}"))
        for options in ((), ("--pack", "earlier", "--native")):
            printed = self.run("env", *scenes.SHELL, *options).out.replace(site, "<SITE>")
            self.said[" ".join(["env", *options])] = printed

    def gpu_store(self):
        """The user picked the second of two GPUs, which is the smaller."""
        self.use_home("gpu-store")
        simulated = real.simulator().environment(gpus=scenes.TWO_GPUS)
        for version in PYTHONS:
            self.run("setup", "--yes", "--pack", "nvidia", "--gpu", "1", *self.catalogue, version=version, **simulated)
        self.save("gpu-store")

    def bundles(self):
        self.use_home("exporter")
        (self.root / "bundles").mkdir()
        for version in PYTHONS:
            file = self.root / f"bundles/{version}.zip"
            self.run("packs", "export", "fast", file, "--yes", *self.catalogue, version=version)
        self.save("bundles")

    def fixes(self):
        self.use_home("mender")
        for name in ("app", "venv"):
            target = shutil.copytree(self.root / "inputs" / name, self.root / name, symlinks=True)
            self.said[f"{name} before its fix"] = snapshots.digests(target)
            driver = {"LD_LIBRARY_PATH": str(real.simulator().folder / "driver")}
            # The environment's Python cannot run, so the proof after its fix fails.
            fixed = self.run("fix", target, "--yes", *self.catalogue, "--json", statuses=(0, 1), **driver).json
            assert fixed["changed"], fixed
            self.said[f"steps for {name}"] = fixed["steps"]
            self.save(name)

    def keys(self, scene, pack=None, **variables):
        self.use_home(f"home-{scene.__name__}")
        if pack:
            pinned = Catalogue([self.checkout / "packs"])
            archives = [
                one
                for name in (pack, "cpu")
                for one in pinned.get(name).archives_for(platform_of_system(System.LINUX), "cp311")
            ]
            with Server(real.download(list(set(archives)))) as index:
                self.run("setup", "--yes", "--isolated", "--pack", pack, PIP_INDEX_URL=index.url, **variables)
        variables |= scenes.settings(self.root)
        facts = scenes.key_facts(scene, self.root, lambda *line: self.run(*line, statuses=(0, 1, 2), **variables))
        # The other settings that a report quotes are this script's own.
        kept = [fact for fact in facts if not re.search(r"\.settings\.(?!CUDA_HOME)", fact)]
        (self.folder / f"keys-{scene.__name__.replace('_', '-')}.txt").write_text("\n".join(kept) + "\n")

    def record(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        inputs.make(self.root / "inputs", [f"cp{version.replace('.', '')}" for version in PYTHONS])
        self.save("inputs")
        with Server((self.root / "inputs/wheels").iterdir()) as index:
            self.variables["PIP_INDEX_URL"] = index.url
            for step in (self.surface, self.store, self.gpu_store, self.bundles, self.fixes):
                step()
            self.keys(scenes.with_toy_packs)
            self.keys(scenes.with_a_broken_app)
            self.keys(scenes.with_the_cpu_pack, "cpu")
            self.keys(scenes.with_the_cuda_pack, "cuda13", **real.simulator().environment())
        said = json.dumps(self.said, indent=1).replace(str(self.root), snapshots.ROOT)
        (self.folder / "said.json").write_text(said + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.version_info[:2] != (3, 11):
        sys.exit(f"{__doc__}\nRun it with Python 3.11.")
    with tempfile.TemporaryDirectory() as scratch:
        Recorder(Path(sys.argv[1]).resolve(), Path(scratch).resolve()).record()
