"""Fuzzes each parser with coverage guidance. Any exception but the parser's own refusal is a find.

    pip install atheris
    python scripts/fuzz.py [--seconds 60] [TARGET ...]

A target writes valid sample files. Each input picks one of them by its first byte and replaces it with the rest.
Inputs that fail are left in build/fuzz; make each a test. Linux only.
"""

from __future__ import annotations

import argparse
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

with atheris.instrument_imports(include=["ortdoctor", "zipfile", "tarfile"] if "--child" in sys.argv else ["none"]):
    from ortdoctor import folders
    from ortdoctor.download import index
    from ortdoctor.download.members import BadArchive
    from ortdoctor.download.network import Location
    from ortdoctor.download.pip_settings import read_pip_settings
    from ortdoctor.download.sources import Source
    from ortdoctor.download.unpack import unpack
    from ortdoctor.errors import OrtdoctorError
    from ortdoctor.fix.rpath import search_own_folder
    from ortdoctor.packs.bundle import NewerBundle, Note, read_bundle, write_bundle
    from ortdoctor.packs.catalogue import read_pack
    from ortdoctor.platforms.loader.glibc import read_cache
    from ortdoctor.providers.nvidia.fatbin import read_gpu_code
    from ortdoctor.redact import redact
    from ortdoctor.standalone.installed import UnreadableStore, find_active, python_abi
    from ortdoctor.workflows import packs
    from ortdoctor.workflows.context import Options
    from ortdoctor.workflows.explain import explain_file
    from ortdoctor.workflows.model_check import check_model
    from ortdoctor.workflows.setup import setup
    from tests.models.variations import HAZARDS
    from tests.support import binaries, targets
    from tests.support.server import Server
    from tests.support.toys import Toys, write_zip

ROOT = Path(__file__).resolve().parent.parent
REFUSALS = (OrtdoctorError, BadArchive, NewerBundle, UnreadableStore)
# The sample files, and what reads the one that was changed.
Target = tuple[list[Path], Callable[[Path], object]]


def written(folder: Path, **contents: bytes) -> list[Path]:
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in contents]


def libraries(folder: Path) -> Target:
    options = {"gpu_code": binaries.fatbin(targets.WIDE, "sm_90a"), "exports": {"f": b"1"}}
    elf = binaries.write_elf(folder / "a.so", ["b.so"], soname="a", needs_versions=[("b.so", "V_1")], **options)
    pe = binaries.write_pe(folder / "a.dll", ["b.dll"], delay_imports=["c.dll"], version=(1, 2, 3, 4), **options)
    return [elf, pe], lambda path: (read_gpu_code(path).to_text(), path == elf and search_own_folder(path))


def archives(folder: Path) -> Target:
    samples = [write_zip(folder / "a.whl", {"a/b.py": b"text" * 30, "a-1.data/purelib/c": b"c"})]
    with tarfile.open(folder / "a.tar", "w") as archive:
        plain, link = tarfile.TarInfo("d/" + "n" * 120), tarfile.TarInfo("d/l")
        plain.size, link.type, link.linkname = 3, tarfile.SYMTYPE, "n" * 120
        archive.addfile(plain, io.BytesIO(b"abc"))
        archive.addfile(link)
    note = Note(pack="cpu", system="linux", abi="cp311")
    write_bundle(folder / "b.zip", note, {"a.whl": Source.of_file(samples[0], bool)})

    def read(path: Path) -> None:
        shutil.rmtree(folder / "out", ignore_errors=True)
        if not read_bundle(path, bool):
            unpack(Source.of_file(path, bool), path.name, 2**20, folder / "out")

    return [*samples, folder / "a.tar", folder / "b.zip"], read


def settings(folder: Path) -> Target:
    pack = "\n[[archives]]".join((folders.shipped("packs") / "cuda13.toml").read_text().split("\n[[archives]]")[:2])
    pip = b"[global]\nindex-url = https://a:b@c/simple\ntimeout = 3\n[install]\nextra-index-url = file:///x"
    html = b'<html><base href="/b/"><a href="../a-1-py3-none-any.whl#sha256=00" data-yanked>a-1-py3-none-any.whl</a>'
    json = b'{"meta":{"api-version":"1.0"},"name":"a","files":[{"filename":"a-1.tar.gz","url":"//h/a","hashes":{}}]}'
    cache = Path("/etc/ld.so.cache").read_bytes()[:4000]
    origin = Location.parse("http://127.0.0.1/simple/a/")

    def read(path: Path) -> object:
        if path.name == "pip":
            found = read_pip_settings({"PIP_CONFIG_FILE": str(path)})
            return [Location.parse(url).local_path for url in (found.index_url or "", *found.extra_index_urls)]
        if path.name in ("html", "json"):
            return [link.location for link in index._parse("a", path.read_bytes(), path.name, str(origin.url), origin)]
        return (read_pack if path.name == "pack" else read_cache)(path)

    return written(folder, pack=pack.encode(), pip=pip, html=html, json=json, cache=cache), read


def store(folder: Path) -> Target:
    toys = Toys(folder)
    with Server(toys.files) as server:
        options = Options(catalogues=(toys.catalogue,), index_url=server.url)
        setup(options, lambda plan: True)
    home = folders.home()

    def read(path: Path) -> None:
        with suppress(*REFUSALS):
            find_active(str(home), python_abi())
        packs.verify(options)

    return sorted(home.rglob("*.json")), read


def environments(folder: Path) -> Target:
    for name, site in (("venv", targets.venv(folder / "venv")), ("embed", targets.embedded_python(folder / "embed"))):
        targets.install_ort(site, windows=name == "embed")
        targets.install_torch(site, windows=name == "embed")
        targets.install(site, "app", "1", requires=["onnxruntime>=1; extra == 'x'"])
        written(site, **{"a.pth": b"../x\nimport os\n"})
    samples = [path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink()]
    return samples, lambda path: targets.findings(folder / path.relative_to(folder).parts[0])


def logs(folder: Path) -> Target:
    text = (
        "\x1b[1;31m[E:onnxruntime:Default] CUDA failure 700: an illegal memory access ; hostname=a\r\n"
        "Error loading C:\\Users\\ann\\a.dll which depends on cudnn64_9.dll which is missing. (Error 126)\n"
        "cannot reshape array of size 141288 into shape (8400)\nexit code -1073741819 https://a:b@c/d?token=e\n"
    )
    samples = written(folder, narrow=text.encode(), wide=text.encode("utf-16"))
    return samples, lambda path: (redact(path.read_text(errors="replace")), explain_file(path))


def models(folder: Path) -> Target:
    samples = [hazard.build()[0].save(folder) for hazard in HAZARDS.values()]
    return [path for path in samples if path.stat().st_size < 8000], lambda path: check_model(path, expect=["y=1x8x21"])


TARGETS = {one.__name__: one for one in (libraries, archives, settings, store, environments, logs, models)}


def fuzz(name: str, seconds: int, scratch: Path) -> None:
    os.environ["ORTDOCTOR_HOME"] = str(scratch / "home")
    (scratch / "files").mkdir()
    (corpus := scratch / "corpus").mkdir()
    samples, read = TARGETS[name](scratch / "files")
    originals = [path.read_bytes() for path in samples]
    for number, content in enumerate(originals):
        (corpus / str(number)).write_bytes(bytes([number]) + content)

    def attempt(data: bytes) -> None:
        number = data[0] % len(samples) if data else 0
        samples[number].write_bytes(data[1:])
        with suppress(*REFUSALS):
            read(samples[number])
        samples[number].write_bytes(originals[number])

    (finds := ROOT / "build" / "fuzz").mkdir(parents=True, exist_ok=True)
    flags = [f"-max_total_time={seconds}", "-timeout=20", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *flags, f"-artifact_prefix={finds}/{name}-"], attempt)
    atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)  # The fuzzer ends the process that runs it.
    arguments = parser.parse_args()
    if arguments.child:
        fuzz(arguments.targets[0], arguments.seconds, arguments.child)
    failed = []
    for name in arguments.targets or TARGETS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, __file__, name, "--seconds", str(arguments.seconds), "--child", scratch]
            failed += [name] if subprocess.call(command) else []
    print(f"Finds in: {', '.join(failed)}" if failed else "No finds.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
