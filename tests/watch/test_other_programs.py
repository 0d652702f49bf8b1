"""The verdict on real C++, .NET and Node programs, over the simulated NVIDIA stack. Each remedy is followed."""

import signal

import pytest

from tests.support import native_apps, real
from tests.support.reports import follow, watched

pytestmark = pytest.mark.slow


@pytest.fixture(params=native_apps.KINDS)
def program(request, tmp_path):
    return native_apps.install(request.param, tmp_path / "app")


def watch(command, settings):
    return watched("watch", "--", *command, env=settings)


def test_the_three_verdicts(program, tmp_path):
    on_gpu = watch(program.command("cuda"), native_apps.cuda())
    assert (on_gpu.report["on_gpu"], on_gpu.causes, on_gpu.report["sessions"]) == (True, [], [])
    assert on_gpu.report["processes"][0]["ort_version"] == native_apps.VERSION and "RTX 4090" in on_gpu.summary

    never_asked = watch(program.command("cpu"), native_apps.cuda())
    assert (never_asked.report["on_gpu"], never_asked.causes) == (False, ["gpu-not-used"])

    denied = watch(program.command("cuda", swallow=True), native_apps.cuda(tmp_path / "cuda", ["libcudnn.so.9"]))
    assert (denied.status, denied.report["on_gpu"], denied.causes) == (0, False, ["library-missing"])
    assert "libcudnn.so.9" in denied.summary and "libcudnn.so.9" in denied.report["missing_libraries"]


def test_a_driver_that_is_too_old_is_named_though_the_program_says_nothing(tmp_path):
    program = native_apps.install("node", tmp_path / "app")
    done = watch(program.command("cuda", swallow=True), native_apps.cuda(driver="535.183"))
    assert (done.status, done.report["on_gpu"], done.causes) == (0, False, ["driver-too-old"])


def test_a_crash_is_no_proof_of_the_gpu(tmp_path):
    done = watch(native_apps.install("c++", tmp_path / "app").command("cuda"), native_apps.cuda(fault="segfault"))
    assert (done.status, done.report["on_gpu"], done.causes) == (-signal.SIGSEGV, None, ["process-crash"])
    assert "SIGSEGV (an invalid memory access) in libgpusim.so" in done.summary


def test_run_says_that_the_pack_was_not_used_and_how_it_can_be(cuda, tmp_path):
    command = native_apps.install("c++", tmp_path / "app").command("cuda", swallow=True)
    done = watched("run", "--", *command)
    assert done.report["on_gpu"] is False and "The cuda13 pack was not used" in done.summary
    assert follow(done).report["on_gpu"] is True


def test_fix_mends_what_watch_has_found(simulate, serve, tmp_path):
    simulate()
    serve(real.wheels("cuda13"))
    command = native_apps.install("node", tmp_path / "app").command("cuda", swallow=True)
    done = watched("watch", "--", *command)
    assert (done.causes[0], done.finding["actions"][0]["command"]) == ("library-missing", "fix")
    assert follow(done).status == 0
    assert watched("watch", "--", *command).report["on_gpu"] is True
