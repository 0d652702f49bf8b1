"""Set-up and the store, with toy packs: what is active after each kind of trouble."""

import json
import os
import resource
import shutil
import stat
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.findings import Cause
from ortdoctor.present.packs import verify_report
from ortdoctor.present.setup import setup_report
from ortdoctor.progress import Progress, Step
from ortdoctor.standalone.installed import find_active, python_abi
from ortdoctor.workflows import offline, packs, validate
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.setup import setup
from tests.support.command import ortdoctor
from tests.support.server import closed_address
from tests.support.toys import elf, pin, write_zip


@pytest.fixture
def world(toys, serve, home):
    class World:
        server = serve()

        def options(self, pack=None, **more):
            return Options(pack=pack, catalogues=(toys.catalogue,), **more)

        def setup(self, pack=None, progress=None, **more):
            self.server.files = {path.name: path for path in toys.files}
            return setup(self.options(pack, **more), lambda plan: True, progress)

        @property
        def active(self):
            pack = find_active(str(home), python_abi())
            return pack and pack.id

        def file(self, pack, name="onnxruntime/padding.bin"):
            return next((home / "packs").glob(f"{pack}-*")) / "site" / name

    toys.add("a", padding=5000)
    toys.add("b", padding=5000)
    return World()


def causes(report):
    return [finding.cause for finding in report.findings]


def snapshot(folder):
    stored = (path for path in folder.rglob("*") if path.is_file() and path.parent.name not in ("logs", "__pycache__"))
    return {path: path.read_bytes() for path in stored}


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"TOY_B_PROVIDERS": "OtherExecutionProvider"}, Cause.PROVIDER_LOAD_FAILED),
        ({"TOY_B_CREATE": "raise RuntimeError('never seen before')"}, Cause.SESSION_FAILED),
        ({"TOY_B_RUN": "raise RuntimeError('never seen before')"}, Cause.RUN_FAILED),
        ({"TOY_B_RUN": "os._exit(0)"}, Cause.PROCESS_CRASH),
    ],
)
def test_a_failed_pack_leaves_the_previous_one_active(world, monkeypatch, variables, cause):
    world.setup("a")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    report = world.setup("b")
    assert (report.ok, causes(report), report.active_id, world.active) == (False, [cause], "a", "a")
    assert report.findings[0].evidence
    assert report.findings[0].remedy
    for name in variables:
        monkeypatch.delenv(name)
    assert validate.validate(world.options()).ok
    assert world.active == "b"


def test_the_checks_before_the_proof(world, toys, tmp_path):
    capi = "onnxruntime/capi/"
    own_module = f"{capi}onnxruntime_pybind11_state.cpython-{python_abi()[2:]}-x86_64-linux-gnu.so"
    cudnn8 = write_zip(toys.wheels / "cudnn-8-py3-none-any.whl", {"lib/libcudnn.so.8": elf(tmp_path)})
    provider = {f"{capi}libonnxruntime_providers_toy.so": elf(tmp_path, imports=["libcudnn.so.9"])}
    toys.add("empty", members={"onnxruntime/__init__.py": None})
    toys.add("version", ort_version="1.28.0")
    toys.add("junk", members={own_module: b"<html>"})
    toys.add("abi", members={own_module: None, f"{capi}onnxruntime_pybind11_state.cpython-39-x.so": elf(tmp_path)})
    toys.add("major", provider="ToyExecutionProvider", members=provider, archives=[pin(cudnn8, "cudnn")])
    reports = [world.setup(pack) for pack in ("empty", "version", "junk", "abi", "major")]
    expected = [*[Cause.PACK_INVALID] * 3, Cause.PYTHON_ABI, Cause.LIBRARY_MISSING]
    assert [causes(report) for report in reports] == [[cause] for cause in expected]
    assert "libcudnn.so.9" in reports[-1].findings[0].summary
    assert "found major version 8" in reports[-1].findings[0].evidence[1]
    assert world.active == "cpu"


def test_a_tar_given_by_address_is_installed_and_loaded(world, toys, tmp_path):
    (lib := tmp_path / "cudnn-archive" / "lib").mkdir(parents=True)
    build = ["cc", "-shared", "-xc", "/dev/null", "-Wl,-soname,libcudnn.so.9", "-o", lib / "libcudnn.so.9.1.0"]
    subprocess.run(build, check=True)
    (lib / "libcudnn.so.9").symlink_to("libcudnn.so.9.1.0")
    with tarfile.open(path := toys.wheels / "cudnn-archive.tar.xz", "w:xz") as archive:
        archive.add(lib.parent, "cudnn-archive")
    toys.add("own", archives=[pin(path, "cudnn", url=world.server.address_of(path.name))])
    loaded = world.setup("own").proof.record.libraries
    assert [path.rpartition("/lib/cudnn-archive/")[2] for path in loaded if "cudnn.so" in path] == ["lib/libcudnn.so.9"]


def test_a_cuda_runtime_inside_a_providers_wheel_is_loaded(world, toys, tmp_path):
    subprocess.run(
        ["cc", "-shared", "-xc", "/dev/null", "-Wl,-soname,libcudart.so.13", "-o", tmp_path / "x"], check=True
    )
    toys.add("plugin", members={"provider/libcudart.so.13.4.36": (tmp_path / "x").read_bytes()})
    loaded = world.setup("plugin").proof.record.libraries
    assert [path.rpartition("/site/")[2] for path in loaded if "cudart" in path] == ["provider/libcudart.so.13.4.36"]


def test_a_failed_download_changes_nothing(world, toys, home):
    world.setup("a")
    before = snapshot(home)
    wheel = toys.wheels / "toy_b-1.0-py3-none-any.whl"
    wheel.write_bytes(wheel.read_bytes()[:-9] + bytes(range(9)))
    for options in ({}, {"index_url": closed_address()}):
        report = world.setup("b", **options)
        assert (causes(report), report.active_id) == ([Cause.DOWNLOAD_FAILED], "a")
        assert {path: data for path, data in snapshot(home).items() if path.suffix != ".part"} == before


def test_a_second_setup_writes_nothing_and_asks_nobody(world, home):
    first = world.setup()
    before, world.server.requests = snapshot(home), []
    assert setup_report(setup(world.options(), consent=None)) == setup_report(first)
    assert (snapshot(home), world.server.requests) == (before, [])


def test_use_rollback_and_remove(world, home):
    for pack in ("cpu", "a", "b"):
        world.setup(pack)
    world.server.files = {}
    assert validate.use(world.options("a")).active_id == "a"
    assert [validate.rollback(world.options()).active_id for _ in range(2)] == ["b", "cpu"]
    assert causes(validate.rollback(world.options())) == [Cause.NOT_SET_UP]
    validate.use(world.options("b"))
    with pytest.raises(InputError, match="fall back"):
        packs.remove("cpu", world.options())
    assert packs.remove("b", world.options()).freed_bytes > 5000
    assert (world.active, len(list((home / "archives").iterdir()))) == ("cpu", 3)
    assert verify_report(packs.verify()).ok
    packs.remove("a", world.options())
    packs.remove("cpu", world.options())
    assert (world.active, list((home / "archives").iterdir())) == (None, [])


def test_an_upgrade_fetches_what_changed_and_can_be_rolled_back(world, toys):
    world.setup("a")
    toys.add("a", padding=7)
    world.server.requests = []
    world.setup("a")
    assert world.server.files_asked == {"toy_a-1.0-py3-none-any.whl"}

    def padding():
        return os.path.getsize(
            find_active(os.environ["ORTDOCTOR_HOME"], python_abi()).site + "/onnxruntime/padding.bin"
        )

    assert padding() == 7
    assert validate.rollback(world.options()).ok
    assert padding() == 5000


def test_a_damaged_earlier_version_is_cleared_away(world, toys):
    world.setup("a")
    old = world.file("a")
    toys.add("a", padding=7)
    world.setup("a")
    old.unlink()
    assert not verify_report(packs.verify()).ok
    assert world.setup("a").ok
    assert (packs.verify().findings, old.parent.exists(), world.active) == ((), False, "a")


def test_a_pack_in_use_is_not_removed(world):
    world.setup("a")
    command = [sys.executable, "-m", "ortdoctor", "run", "--", sys.executable, "-uc", "print(); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        with pytest.raises(FindingError) as raised:
            packs.remove("a", world.options())
        program.communicate(b"\n")
    assert (raised.value.finding.cause, world.active) == (Cause.IN_USE, "a")
    assert packs.remove("a", world.options()).active_id != "a" and world.active != "a"


def test_two_setups_at_once_take_turns(world):
    waiting = threading.Event()
    world.server.interfere = lambda handler: not waiting.wait(60)
    progress = Progress(lambda event: isinstance(event, Step) and event.name == "wait" and waiting.set())
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: world.setup("a", progress), range(2)))
    assert [report.active_id for report in reports] == ["a", "a"]
    assert sum(request.is_file for request in world.server.requests) == 3


def overwrite_unnoticed(path):
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


DAMAGE = {
    "deleted": lambda world, home: world.file("a").unlink(),
    "changed": lambda world, home: world.file("a").write_bytes(bytes(5000)),
    "changed-unnoticed": lambda world, home: overwrite_unnoticed(world.file("a")),
    "folder": lambda world, home: shutil.rmtree(world.file("a", "..").resolve()),
    "description": lambda world, home: world.file("a", "../pack.json").write_text("{"),
    "manifest": lambda world, home: [path.write_text("[]") for path in home.glob("archives/*/manifest.json")],
    "state": lambda world, home: (home / "state.json").write_bytes(b"\0" * 99),
    "state-shape": lambda world, home: (home / "state.json").write_text('{"version": 1, "pythons": 3}'),
    "proofs": lambda world, home: (home / "proofs.json").write_text(""),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_verify_finds_damage_and_setup_mends_it(world, home, kind):
    world.setup("a")
    original = world.file("a").read_bytes()
    DAMAGE[kind](world, home)
    assert not verify_report(packs.verify()).ok
    world.server.requests = []
    assert world.setup("a").ok
    assert (packs.verify().findings, world.active, world.file("a").read_bytes()) == ((), "a", original)
    assert bool(world.server.requests) == (kind in ("changed", "changed-unnoticed", "manifest"))


@pytest.mark.parametrize("pattern", ["state.json", "proofs.json", "packs/a-*/pack.json", "archives/*/manifest.json"])
def test_a_newer_releases_file_is_refused_and_untouched(world, toys, home, pattern):
    world.setup("a")
    for path in home.glob(pattern):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    before = snapshot(home)
    for command in (["setup", "--yes", "--pack", "a"], ["validate"], ["packs", "remove", "a"]):
        result = ortdoctor(*command, "--catalogue", toys.catalogue, "--json")
        assert (result.status, result.causes) == (1, ["store-too-new"])
    assert snapshot(home) == before


def test_a_disk_that_fills_midway(world, toys):
    world.setup("a")
    wheel = toys.add("big", padding=300_000)
    world.server.files[wheel.name] = wheel
    command = ("setup", "--yes", "--pack", "big", "--catalogue", toys.catalogue, "--json")
    result = ortdoctor(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert (result.status, result.causes, world.active) == (1, ["disk-full"], "a")
    assert ortdoctor(*command).json["pack"] == "big"


def test_too_little_space_is_said_before_any_download(world, toys, home):
    toys.add("huge", archives=[pin(toys.numpy, "cuda", sha256="0" * 64, unpacked=10**16)])
    assert causes(world.setup("huge")) == [Cause.DISK_FULL]
    assert (world.server.requests, home.exists()) == ([], False)


def test_a_home_that_cannot_be_written(world, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ORTDOCTOR_HOME", str(tmp_path / "file" / "home"))
    assert causes(world.setup()) == [Cause.FILE_ACCESS]


def test_a_read_only_store_is_used_but_not_changed(world, toys, home):
    world.setup("a")
    for folder in (home, *filter(os.path.isdir, home.iterdir())):
        folder.chmod(0o500)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*as_a_user, sys.executable, "-m", "ortdoctor", "setup", "--yes", "--json", "--catalogue", toys.catalogue]
    settled, refused = (
        json.loads(subprocess.run([*command, "--pack", pack], capture_output=True).stdout) for pack in "ab"
    )
    assert (settled["ok"], refused["findings"][0]["cause"], world.active) == (True, "file-access", "a")


def test_only_the_user_can_write_whatever_the_umask(world, home):
    old = os.umask(0)
    try:
        home.mkdir()
        world.setup("a")
    finally:
        os.umask(old)
    assert [path for path in [home, *home.rglob("*")] if path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)] == []


def test_a_long_path_with_any_letters(world, tmp_path, monkeypatch):
    monkeypatch.setenv("ORTDOCTOR_HOME", str(tmp_path.joinpath(*["Zoë 山田 [x] $y"] * 20)))
    assert world.setup("a").active_id == "a"


def test_export_and_import_with_no_network(world, toys, home, tmp_path):
    world.setup("a")
    offline.export_pack(world.options("a"), bundle := tmp_path / "a.zip", lambda export: True)
    assert not list((home / "downloads").iterdir())
    shutil.rmtree(home)
    world.server.requests = []
    report = offline.import_files([bundle], world.options())
    assert (report.findings, world.active, world.server.requests) == ((), "a", [])
    assert find_active(str(home), python_abi(), "cpu")

    data = bundle.read_bytes()
    middle = data.index(b"padding.bin") + 2000
    for damaged, cause in [
        (data[:middle] + b"??" + data[middle + 2 :], "download-failed"),
        (data[:-99], "pack-invalid"),
    ]:
        shutil.rmtree(home)
        bundle.write_bytes(damaged)
        assert (causes(offline.import_files([bundle], world.options())), world.active) == ([cause], None)


def test_export_to_the_stores_disk_needs_room_for_the_downloads_too(world, tmp_path, monkeypatch):
    sizes, usage = [], shutil.disk_usage(tmp_path)
    with pytest.raises(Cancelled):
        offline.export_pack(world.options("a"), tmp_path / "a.zip", lambda export: sizes.append(export.download_bytes))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=2 * sizes[0] - 1))
    with pytest.raises(FindingError, match="not enough free space"):
        offline.export_pack(world.options("a"), tmp_path / "a.zip", lambda export: True)
    assert not world.server.requests


def test_export_overwrites_no_other_file(world, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an exported pack"):
        offline.export_pack(world.options("a"), tmp_path / "notes.txt", lambda export: True)


def test_loose_wheels_are_imported_in_any_order_under_any_name(world, toys, tmp_path):
    renamed = shutil.copy(toys.wheels / "toy_b-1.0-py3-none-any.whl", tmp_path / "toy_b (1).whl")
    report = offline.import_files([renamed], world.options())
    assert (causes(report), report.findings[0].evidence) == ([Cause.NOT_SET_UP], (toys.numpy.name,))
    assert offline.import_files([toys.numpy], world.options()).active_id == "b"
    assert not world.server.requests


@pytest.mark.parametrize(
    "members", [{"../../x": b"x"}, {"lib/libcudnn.so.9": bytes(2**27)}, {"notes.txt": b"x"}], ids=len
)
def test_a_hostile_or_foreign_archive_is_not_imported(world, home, tmp_path, members):
    report = offline.import_files([write_zip(tmp_path / "cudnn.zip", members)], world.options())
    assert causes(report) == [Cause.PACK_INVALID]
    assert [path.name for path in snapshot(home)] in ([], ["lock"])
