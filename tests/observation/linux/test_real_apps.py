"""What is seen of real C++, .NET and Node programs, over the simulated NVIDIA stack."""

import os
import signal

import pytest

from ortdoctor.observation.platforms.linux import procfs
from tests.support import native_apps
from tests.support.native_apps import PROVIDER

pytestmark = pytest.mark.slow


@pytest.fixture(params=native_apps.KINDS)
def app(request, tmp_path):
    return native_apps.install(request.param, tmp_path / "app")


def behind_script(command):
    return ["sh", "-c", '"$@"; exit $?', "sh", *command]


def test_on_the_cpu_it_loads_ort_and_no_provider(app, watcher):
    seen = watcher.run(*app.command("cpu"), env=native_apps.cuda())
    [process] = seen.processes
    assert (seen.status, seen.blind_spots, process.crash, process.gpus) == (0, (), None, None)
    assert b"result" in seen.output
    assert process.program == os.path.realpath(app.start[0])
    assert str(app.runtime) in process.libraries
    assert PROVIDER not in map(os.path.basename, process.libraries)
    assert not [miss for miss in process.sought if "onnxruntime" in miss.name]


def test_on_cuda_it_holds_the_gpu_that_it_sees(app, watcher):
    settings = native_apps.cuda(gpus="First:8.9:8000;Second:8.9:8000") | {"CUDA_VISIBLE_DEVICES": "1"}
    seen = watcher.run(*behind_script(app.command("cuda")), env=settings)
    [process] = seen.processes
    assert (seen.status, seen.blind_spots, process.gpus) == (0, (), ("Second",))
    assert str(app.runtime.with_name(PROVIDER)) in process.libraries


def test_a_swallowed_failure_shows_as_the_library_that_was_missing(app, watcher, tmp_path):
    settings = native_apps.cuda(tmp_path / "cuda", without=["libcudnn.so.9"])
    seen = watcher.run(*app.command("cuda", swallow=True), env=settings)
    [process] = seen.processes
    [miss] = [miss for miss in process.sought if miss.for_library]
    provider = str(app.runtime.with_name(PROVIDER))
    assert seen.status == 0
    assert (miss.name, miss.wanted_by, miss.for_library) == ("libcudnn.so.9", provider, provider)
    assert str(tmp_path / "cuda") in miss.searched
    assert provider not in process.libraries
    assert not process.gpus


def test_a_crash_in_the_gpus_library_is_named_through_the_runtimes_own_handler(app, watcher):
    seen = watcher.run(*behind_script(app.command("cuda")), env=native_apps.cuda(fault="segfault"))
    [process] = seen.processes
    assert seen.status == 128 - process.crash.status
    assert process.crash.status in (-signal.SIGSEGV, -signal.SIGABRT)
    assert os.path.basename(process.crash.library) == "libgpusim.so"


def test_an_app_without_the_provider_seeks_it_in_vain(watcher, tmp_path):
    app = native_apps.install("node", tmp_path / "app", with_provider=False)
    [process] = watcher.run(*app.command("cuda", swallow=True), env=native_apps.cuda()).processes
    [miss] = [miss for miss in process.sought if "onnxruntime_providers" in miss.name]
    assert (miss.wanted_by, miss.searched) == (str(app.runtime), (str(app.runtime.parent),))


def test_loading_the_provider_is_not_holding_the_gpu(watcher, tmp_path):
    app = native_apps.install("c++", tmp_path / "app")
    seen = watcher.run(*app.command("cuda"), env=native_apps.cuda(fault="device-busy"))
    [process] = seen.processes
    assert str(app.runtime.with_name(PROVIDER)) in process.libraries
    assert process.gpus == (() if procfs.pids_are_the_hosts() else None)
    assert (process.crash.status, process.crash.library) == (-signal.SIGABRT, app.start[0])
