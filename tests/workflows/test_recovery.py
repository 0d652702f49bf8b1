"""Set-up after a fault has been cured, with toy packs on a described GPU. Each test follows the remedy."""

import errno
import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from ortdoctor import trace
from ortdoctor.facts import superseded
from ortdoctor.facts.pack import Archive
from ortdoctor.findings import Cause, error
from ortdoctor.progress import Progress, Step
from ortdoctor.runtime import faults
from ortdoctor.workflows import context, offline, packs, validate
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.plan import make_plan
from ortdoctor.workflows.readiness import readiness
from ortdoctor.workflows.setup import setup
from tests.support.command import ortdoctor
from tests.support.targets import machine
from tests.support.toys import Toys, pin, write_zip

GPU = {"provider": "CUDAExecutionProvider", "gpu": "nvidia", "cuda": 13}
OLD_CPP = 'raise ImportError("/lib/libstdc++.so.6: version `GLIBCXX_3.4.29\' not found (required by x.so)")'
PART = "libcudnn_engines_toy.so.9"


class World:
    def __init__(self, toys, server):
        self.toys, self.server, self.asked, self.steps = toys, server, [], []

    def options(self, **more):
        return Options(catalogues=(self.toys.catalogue,), **more)

    def setup(self, afresh=False, **more):
        """Agrees to the toy packs alone."""

        def consent(plan):
            self.asked.append(plan.pack.id)
            return (self.toys.catalogue / f"{plan.pack.id}.toml").exists()

        self.server.files = {path.name: path for path in self.toys.files}
        self.server.requests, self.asked, self.steps = [], [], []
        progress = Progress(lambda event: isinstance(event, Step) and self.steps.append(event.name))
        return setup(self.options(**more), consent, progress, afresh=afresh)


@pytest.fixture
def world(linux, tmp_path, serve, monkeypatch):
    monkeypatch.setattr(context, "survey_machine", lambda progress: machine(glibc=(2, 36)))
    toys = Toys(tmp_path / "toys")
    toys.add("gpu", **GPU)
    return World(toys, serve())


def outcome(report):
    return report.active_id, [finding.cause for finding in report.findings]


def test_a_fault_of_the_computer_costs_only_the_cpu_pack(world, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setenv("TOY_CPU_IMPORT", OLD_CPP)
        for named in ({}, {"pack": "gpu"}):
            assert outcome(world.setup(**named)) == (None, [Cause.SYSTEM_RUNTIME, Cause.NOT_CHECKED])
            assert not any("toy_gpu" in name for name in world.server.files_asked)
    assert outcome(world.setup()) == ("gpu", [])


def test_the_debug_log_tells_how_a_setup_failed(world, monkeypatch):
    monkeypatch.setenv("TOY_GPU_RUN", "raise RuntimeError('never seen before')")
    world.setup()
    told = "\n".join(trace.latest())
    for part in ("580.95.05", "planned gpu-", "directml cannot work", "libc.so", "never seen before", "active='cpu'"):
        assert part in told
    assert "WARNING the proof of gpu-" in told


def test_one_consent_covers_both_downloads(world):
    assert outcome(world.setup()) == ("gpu", [])
    assert world.asked == ["gpu"]
    assert [step for step in world.steps if step in ("download", "prove")] == ["download", "prove"] * 2


@pytest.mark.parametrize(
    ("place", "code", "cause"),
    [
        ("IMPORT", OLD_CPP, Cause.SYSTEM_RUNTIME),
        ("IMPORT", "raise ImportError('libcublas.so.13: cannot open shared object file')", Cause.LIBRARY_MISSING),
        ("IMPORT", "os.abort()", Cause.PROCESS_CRASH),
        ("IMPORT", "raise PermissionError(13, 'blocked')", Cause.PROVIDER_LOAD_FAILED),
        ("RUN", "raise RuntimeError('CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH')", Cause.LIBRARY_CONFLICT),
        ("RUN", "raise RuntimeError('never seen before')", Cause.RUN_FAILED),
        ("RUN", "[case['expected'].reverse() for case in CASES]", Cause.WRONG_RESULT),
    ],
)
def test_no_failure_outlives_its_cure(world, monkeypatch, place, code, cause):
    monkeypatch.setenv(f"TOY_GPU_{place}", code)
    assert outcome(world.setup()) == ("cpu", [cause])
    assert readiness(world.options()).retry_due
    monkeypatch.delenv(f"TOY_GPU_{place}")
    assert (outcome(world.setup()), world.server.requests) == (("gpu", []), [])


@pytest.mark.parametrize("cure", ["restart", "search path"])
def test_a_crash_on_the_gpu_is_not_repeated_until_something_changes(world, monkeypatch, cure):
    monkeypatch.setenv("TOY_GPU_RUN", "os.abort()")
    world.setup()
    monkeypatch.delenv("TOY_GPU_RUN")
    assert (outcome(world.setup()), "prove" in world.steps) == (("cpu", [Cause.PROCESS_CRASH]), False)
    if cure == "restart":
        failed = readiness(world.options()).failure.record.time
        monkeypatch.setattr(psutil, "boot_time", lambda: failed + 1)
    else:
        monkeypatch.setenv("LD_LIBRARY_PATH", "/another/place")
    assert outcome(world.setup()) == ("gpu", [])


def test_a_stored_pass_does_not_count_for_a_test_afresh(world, monkeypatch):
    world.setup()
    monkeypatch.setenv("TOY_GPU_RUN", "[case['expected'].reverse() for case in CASES]")
    assert outcome(world.setup()) == ("gpu", [])
    assert outcome(world.setup(afresh=True)) == ("cpu", [Cause.WRONG_RESULT])


def test_a_message_in_the_systems_code_page_keeps_its_cause(world, monkeypatch):
    text = 'LoadLibrary failed with error 126 "Modul ungültig" when trying to load "onnxruntime_providers_cuda.dll"'
    monkeypatch.setenv("TOY_GPU_CREATE", f"{text.encode('cp1252')!r}.decode()")
    assert outcome(world.setup()) == ("cpu", [Cause.LIBRARY_MISSING])


@pytest.mark.parametrize("first", ["setup", "verify", "validate"])
def test_a_damaged_compiled_file_is_named_and_mended(world, home, first):
    world.setup(pack="cpu")
    [compiled] = home.glob("packs/cpu-*/site/onnxruntime/__pycache__/*.pyc")
    os.truncate(compiled, 100)
    if first != "setup":
        [finding] = {"verify": packs.verify, "validate": validate.validate}[first](world.options()).findings
        assert (finding.cause, finding.remedy) == (Cause.PACK_INVALID, "Run: ortdoctor setup")
        assert compiled.name in finding.evidence[0]
    assert (outcome(world.setup(pack="cpu")), world.server.requests) == (("cpu", []), [])
    assert (packs.verify().findings, compiled.stat().st_size > 100) == ((), True)


def test_a_store_that_allows_no_libraries_is_named_before_any_download(world, home, tmp_path, monkeypatch):
    world.server.files = {path.name: path for path in world.toys.files}
    home.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o noexec none "$ORTDOCTOR_HOME" && exec "$@"', "sh"]
    command = ["-m", "ortdoctor", "setup", "--yes", "--json", "--pack", "cpu", "--catalogue", world.toys.catalogue]
    if shutil.which("unshare") and subprocess.run([*mounted, "true"], capture_output=True).returncode == 0:
        [finding] = json.loads(subprocess.run([*mounted, sys.executable, *command], capture_output=True).stdout)[
            "findings"
        ]
    else:  # This user may not mount, so the system's answer is stood in for.
        with monkeypatch.context() as noexec:
            noexec.setattr(os, "statvfs", lambda path: os.statvfs_result((0,) * 8 + (os.ST_NOEXEC, 255)))
            [finding] = [finding.to_json() for finding in world.setup().findings]
    assert (finding["cause"], "noexec" in finding["evidence"][0], world.server.requests) == ("file-access", True, [])
    monkeypatch.setenv("ORTDOCTOR_HOME", str(tmp_path / "elsewhere"))
    assert world.setup().ok


@pytest.mark.parametrize("closed", [".", "packs"])
def test_a_store_that_cannot_be_read_is_not_called_empty(world, home, closed):
    world.setup(pack="cpu")
    (home / closed).chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    try:
        for command in (["validate"], ["packs", "list"], ["packs", "verify"], ["packs", "use", "cpu"]):
            done = subprocess.run(
                [*as_a_user, sys.executable, "-m", "ortdoctor", *command, "--json"], capture_output=True
            )
            assert [finding["cause"] for finding in json.loads(done.stdout)["findings"]] == ["file-access"], command
    finally:
        (home / closed).chmod(0o700)


def test_a_file_system_with_no_locks_is_named(world, monkeypatch):
    import fcntl

    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    [finding] = world.setup().findings
    assert (finding.cause, "lock" in finding.summary, "ORTDOCTOR_HOME" in finding.remedy) == ("file-access", True, True)


def test_yes_with_no_terminal_says_what_it_accepted(world):
    world.toys.add("terms", licences=[{"name": "Toy Terms", "url": "https://example.org/terms"}])
    world.server.files = {path.name: path for path in world.toys.files}
    result = ortdoctor("setup", "--yes", "--pack", "terms", "--catalogue", world.toys.catalogue)
    assert (result.status, "you have accepted: Toy Terms." in result.err) == (0, True)
    assert "https://example.org/terms" in result.err


@pytest.fixture
def plugin(world):
    members = {"toy_plugin/__init__.py": "def get_library_path(): return ''"}
    fields = GPU | {"provider": "ToyExecutionProvider", "plugin": {"module": "toy_plugin"}, "rank": -1}
    world.toys.add("plugin", members=members, **fields)


@pytest.mark.parametrize("devices", ["", "CPUExecutionProvider", "ToyExecutionProvider.AUTO"])
def test_a_plugin_with_no_device_gives_way_to_another_pack(world, plugin, monkeypatch, devices):
    monkeypatch.setenv("TOY_PLUGIN_DEVICES", devices)
    [finding] = world.setup(pack="plugin").findings
    assert ("offers no device" in finding.summary, finding.actions[0].command) == (True, "setup")
    assert world.setup().active_id == "gpu"


def test_no_nvidia_plugin_is_offered_under_wsl(world, plugin, monkeypatch):
    assert world.setup().active_id == "plugin"
    monkeypatch.setattr(context, "survey_machine", lambda progress: machine(glibc=(2, 36), wsl=True))
    plan = make_plan(world.options())
    assert plan.pack.id == "gpu"
    assert {one.pack.id for one in plan.fits if one.obstacle and "WSL" in one.obstacle.summary} == {
        "plugin",
        "tensorrt-rtx",
    }


def record_a_fault(home, folder):
    finding = error(Cause.ILLEGAL_MEMORY_ACCESS, "The GPU read a bad address.").to_json()
    proof = faults._last_passes(home)[folder]
    data = {"model": "m.onnx", "pack": "gpu", "folder": folder, "time": proof, "proof": proof, "finding": finding}
    (home / "faults").mkdir(exist_ok=True)
    (home / "faults" / "1-a.json").write_text(json.dumps({"version": 1, "waited": None, "stage": "run"} | data))


@pytest.mark.parametrize("retry", ["afresh", "validate", "model", "validate another"])
def test_a_model_that_is_kept_off_the_gpu_is_told_until_a_retry_passes(world, home, tmp_path, monkeypatch, retry):
    world.setup()
    if retry == "validate another":
        world.toys.add("bad", members={"onnxruntime/__init__.py": None}, **GPU)
        world.setup(pack="bad")
    record_a_fault(home, readiness(world.options()).active.folder.name)
    assert Cause.ILLEGAL_MEMORY_ACCESS in outcome(world.setup())[1]
    (tmp_path / "m.onnx").touch()
    if retry.startswith("validate"):
        validate.validate(world.options())
    else:
        world.setup(**{"afresh": True} if retry == "afresh" else {"model": tmp_path / "m.onnx"})
    now = readiness(world.options())
    assert (now.on_gpu, Cause.ILLEGAL_MEMORY_ACCESS in [finding.cause for finding in now.findings]) == (True, False)


# A cuDNN that names a part, and a runtime that fails if that part is of another release.


def write_cudnn(folder, release, parts):
    folder.mkdir(parents=True)
    source = f'int release = {release}; const char *asks = "{PART}";'
    for name in ("libcudnn.so.9", *parts):
        build = ["cc", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{name}", "-o", folder / name]
        subprocess.run(build, input=source.encode(), check=True)
    return folder


CONVOLUTION = f"""
import ctypes
def release(name):
    try:
        return ctypes.c_int.in_dll(ctypes.CDLL(name), "release").value
    except OSError:
        return None
import builtins; builtins.ctypes = ctypes
if release({PART!r}) not in (None, release("libcudnn.so.9")):
    raise RuntimeError("CUDNN failure 1002: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH")
"""


@pytest.fixture
def cudnn(world, tmp_path, monkeypatch):
    """`pin(20)` gives the gpu pack a cuDNN that lacks a part, which is superseded, and `pin(26)` a whole one."""
    wheels = {}
    for release, parts in ((20, []), (26, [PART])):
        folder = write_cudnn(tmp_path / f"cudnn{release}", release, parts)
        content = {f"cudnn/lib/{path.name}": path.read_bytes() for path in folder.iterdir()}
        path = write_zip(world.toys.wheels / f"toy_cudnn-9.{release}-py3-none-any.whl", content)
        wheels[release] = pin(path, "cudnn", libraries=["libcudnn.so.9", *parts])
    for module in (superseded, offline):
        monkeypatch.setattr(module, "superseded", lambda: (Archive.model_validate(wheels[20]),))
    monkeypatch.setenv("TOY_GPU_RUN", CONVOLUTION)

    def pin_release(release):
        """The runtime's wheel stays the same."""
        world.toys.add("gpu", archives=[wheels[release]], **GPU)

    return pin_release


@pytest.fixture
def other_cudnn(tmp_path):
    folder = write_cudnn(tmp_path / "other", 29, [PART])
    (folder / "libcudnn.so.9").unlink()  # So that it cannot be borrowed, like one for another CUDA.
    return folder


def test_a_superseded_cudnn_stays_in_use_while_it_serves(world, cudnn, tmp_path, home):
    cudnn(20)
    world.setup(isolated=True)
    offline.export_pack(world.options(pack="gpu"), bundle := tmp_path / "old.zip", lambda export: True)
    cudnn(26)
    assert outcome(validate.validate(world.options())) == ("gpu", [])
    assert (outcome(world.setup()), world.asked) == (("gpu", []), [])
    shutil.rmtree(home)
    assert outcome(offline.import_files([bundle], world.options())) == ("gpu", [])
    assert (outcome(world.setup()), world.asked) == (("gpu", []), [])


def test_a_pack_that_lacks_an_addition_stays_in_use_until_it_is_named(world, tmp_path, home, monkeypatch):
    world.toys.add("gpu", **GPU)
    world.setup()
    offline.export_pack(world.options(pack="gpu"), bundle := tmp_path / "old.zip", lambda export: True)
    wheel = write_zip(world.toys.wheels / "toy_bindings-1.0-py3-none-any.whl", {"toy_bindings.py": b""})
    addition = pin(wheel, "runtime")
    monkeypatch.setitem(superseded._history(), "added", [addition["project"]])
    world.toys.add("gpu", archives=[addition], **GPU)
    assert (outcome(world.setup()), world.asked) == (("gpu", []), [])
    shutil.rmtree(home)
    assert outcome(offline.import_files([bundle], world.options())) == ("gpu", [])
    assert (outcome(world.setup(pack="gpu")), world.server.files_asked) == (("gpu", []), {wheel.name})
    assert (readiness(world.options()).active.site / "toy_bindings.py").exists()


@pytest.mark.parametrize("validated", [True, False])
def test_a_mixture_is_named_and_setup_fetches_only_cudnn(world, cudnn, other_cudnn, monkeypatch, validated):
    cudnn(20)
    world.setup(isolated=True)
    cudnn(26)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(other_cudnn))
    now = readiness(world.options())
    assert (now.on_gpu, str(other_cudnn / PART) in now.findings[0].evidence[0]) == (False, True)
    if validated:
        report = validate.validate(world.options())
        assert outcome(report) == ("cpu", [Cause.LIBRARY_CONFLICT])
        assert report.findings[0].evidence[0] == f"{other_cudnn / PART} was loaded"
        assert report.findings[0].remedy.endswith("leave the other one alone, run: ortdoctor setup --pack gpu")
    assert outcome(world.setup(isolated=True)) == ("gpu", [])
    assert world.server.files_asked == {"toy_cudnn-9.26-py3-none-any.whl"}
    if not validated:
        assert outcome(validate.rollback(world.options())) == ("gpu", [Cause.LIBRARY_CONFLICT])
        monkeypatch.delenv("LD_LIBRARY_PATH")
        assert outcome(validate.rollback(world.options())) == ("gpu", [])
        assert "9.20" in readiness(world.options()).active.recipe.archives[-1].filename


def test_a_cudnn_that_lacks_a_part_is_borrowed_only_while_no_other_copy_is_there(
    world, cudnn, other_cudnn, tmp_path, monkeypatch
):
    cudnn(26)
    monkeypatch.setattr(
        "ortdoctor.providers.nvidia.pack_libraries._fits", lambda copy, recipe, survey: tmp_path in copy.folder.parents
    )
    monkeypatch.setenv("CUDNN_PATH", str(tmp_path / "cudnn20"))
    assert outcome(world.setup()) == ("gpu", [])
    assert readiness(world.options()).active.recipe.loans[0].folder == str(tmp_path / "cudnn20")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(other_cudnn))
    assert not make_plan(world.options()).recipe.loans
    assert (outcome(world.setup()), world.server.files_asked) == (("gpu", []), {"toy_cudnn-9.26-py3-none-any.whl"})


def test_a_preloaded_part_is_named_with_the_way_to_remove_it(world, cudnn, other_cudnn, monkeypatch):
    cudnn(26)
    monkeypatch.setenv("LD_PRELOAD", str(other_cudnn / PART))
    [finding] = world.setup(isolated=True).findings
    assert (finding.cause, str(other_cudnn) in finding.remedy, "LD_PRELOAD" in finding.remedy) == (
        "library-conflict",
        True,
        True,
    )
    monkeypatch.delenv("LD_PRELOAD")
    assert outcome(world.setup(isolated=True)) == ("gpu", [])


def test_a_pack_that_failed_before_is_named_with_the_way_to_retry_it(world, monkeypatch):
    monkeypatch.setenv("TOY_GPU_RUN", "os.abort()")
    world.setup()
    monkeypatch.delenv("TOY_GPU_RUN")
    result = world.setup()
    assert (result.ok, result.active_id, result.failure.pack.id) == (True, "cpu", "gpu")
    assert [finding.severity for finding in result.failure_first if finding.cause is Cause.PROCESS_CRASH] == ["error"]
    [retry] = result.findings[0].actions
    assert retry.arguments == ["validate", "--pack", "gpu"]
    assert validate.validate(world.options(pack=retry.pack)).on_gpu


def test_a_settled_setup_looks_at_each_packs_files_once(world, monkeypatch):
    world.setup()
    looked, faults = [], context.Store.faults

    def counting(store, install, **options):
        looked.append(install.id)
        return faults(store, install, **options)

    monkeypatch.setattr(context.Store, "faults", counting)
    assert world.setup().on_gpu
    assert sorted(looked) == ["cpu", "gpu"]
