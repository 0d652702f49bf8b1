"""Start scripts, workers and pipes: the program behaves as it does unwatched, and the summary is true."""

import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from tests.runtime.models import CUDA
from tests.support import environments
from tests.support.command import ortdoctor
from tests.support.reports import watched

pytestmark = pytest.mark.usefixtures("linux")

ONE_RUN = 'session = ort.InferenceSession("net.onnx")\nsession.run(None, X)\n'
# ORT asks for the names while the call is under way.
ENDS_IN_A_CALL = ONE_RUN + "class Names(list):\n    def __bool__(self): {}\nwork = lambda: session.run(Names(), X)\n"
BAD_CALL = 'session.run(None, {"x": numpy.ones(3, "f")})\n'


@pytest.fixture
def app(app):
    """With a Python that has an ONNX Runtime of its own."""
    return partial(app, python=environments.python_of(environments.environment("h-cpu-ok")))


def script(text, python=sys.executable):
    return "--", "sh", "-c", text, python


@pytest.mark.parametrize("line", ["export PYTHONPATH=/mine", "unset PYTHONPATH"])
def test_a_script_that_replaces_pythonpath(app, line):
    command = app(ONE_RUN + "print('/mine' in sys.path, os.environ['LATER'], sys.argv)")
    done = watched("watch", *script(f'{line}; LATER=kept "$0" app.py "" last', command[1]))
    assert (done.out, done.sessions("runs")) == (f"{'mine' in line} kept ['app.py', '', 'last']\n", [(1,)])


@pytest.mark.parametrize(("end", "words"), [("os.kill(os.getpid(), 9)", "SIGKILL"), ("os._exit(5)", "exit status 5")])
def test_an_end_without_a_word_that_a_pipe_hides(app, end, words):
    command = app(ENDS_IN_A_CALL.format(end) + "work()")
    done = watched("watch", *script('"$0" app.py 2>&1 | cat', command[1]))
    assert (done.status, done.causes[0], "memory limit" in done.summary) == (0, "process-crash", words == "SIGKILL")
    assert f"ended with {words}" in done.summary and "while running net.onnx" in done.summary


@pytest.mark.parametrize(("number", "status"), [(15, 2), (9, 0)])
def test_a_worker_that_the_program_ends_has_not_died(app, number, status):
    code = ENDS_IN_A_CALL.format(f"os.kill(os.getpid(), {number})")
    done = watched("watch", *app(code + f"os.wait() if os.fork() else work()\nsys.exit({status})"))
    assert (done.status, done.causes, "died" in done.summary) == (status, ["gpu-not-used"], False)


@pytest.mark.parametrize("number", [9, 11])
def test_a_death_is_not_put_down_to_an_error_that_was_outlived(app, number):
    code = f"{ONE_RUN}try: {BAD_CALL}except Exception as failure: print(failure, flush=True)\n"
    done = watched("watch", *app(code + f"os.kill(os.getpid(), {number})"))
    assert done.causes[:2] == ["process-crash", "shape-mismatch"]


def test_a_failure_in_a_package_keeps_its_traceback_and_names_the_programs_line(app, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "package.py").write_text(f"def work(session, numpy): {BAD_CALL}")
    command = app(ONE_RUN + "sys.path.append('site-packages'); import package; package.work(session, numpy)")
    done = watched("watch", *command)
    assert "package.py, line 1, from" in done.summary and "app.py, line 6" in done.summary
    assert "watching" not in done.err or sys.version_info < (3, 11)


def test_what_could_be_pickled_still_can(app):
    assert watched("watch", *app("import pickle; pickle.dumps([ort.InferenceSession.run, ort.__spec__])")).status == 0


def test_a_program_keeps_its_name_and_its_locale():
    command, settings = ["sh", "-c", 'echo "$0 [$LC_CTYPE]"'], {"LANG": "C", "LC_ALL": "", "LC_CTYPE": ""}
    assert ortdoctor("watch", "--", *command, env=settings).out == "sh []\n"


def test_a_reader_that_leaves_has_stopped_the_program():
    done = subprocess.run(script('"$0" -m ortdoctor watch -- yes | head -1')[1:], capture_output=True, text=True)
    assert done.stderr.endswith("It was stopped.\n")


def test_a_script_that_leaves_its_program_in_the_background(app, tmp_path):
    os.mkfifo(tmp_path / "begun")
    (tmp_path / "server.py").write_text("import os, time\nopen('begun', 'w').write(f'{os.getpid()}')\ntime.sleep(60)")
    done = watched("watch", *script('"$0" server.py >/dev/null 2>&1 & cat begun'))
    os.kill(int(done.out), 9)
    assert "went on in the background" in done.summary


def test_a_watch_inside_a_watch(app):
    done = watched("watch", "--", sys.executable, "-m", "ortdoctor", "watch", *app(ONE_RUN))
    assert (done.sessions("runs"), done.report["processes"]) == ([(1,)], [])


def test_neither_an_idle_session_nor_a_wrong_call_is_held_against_the_gpu(cuda, app):
    code = f'ort.InferenceSession("net.onnx")\nsession = ort.InferenceSession("net.onnx", providers=["{CUDA}"])\n'
    done = watched("run", *app(code + "session.run(None, X)\nsession.run(None, None)"))
    assert "ran on the GPU." in done.summary and "--fallback" not in done.summary


def test_bound_inputs_are_captured_under_fallback(cuda, app):
    code = """
        session = ort.InferenceSession("net.onnx", providers=[CUDA])
        binding = session.io_binding()
        binding.bind_cpu_input("x", numpy.ones(3, "f")), binding.bind_output(session.get_outputs()[0].name)
        session.run_with_iobinding(binding)
    """
    done = watched("run", "--fallback", "--capture", "kept", *app(code))
    assert ("with x: float32 [3]" in done.summary, len(done.report["captures"])) == (True, 1)


def test_an_error_that_was_outlived_is_not_why_the_program_failed(app):
    done = watched("watch", *app(f"try: ort.InferenceSession('optional.onnx')\nexcept Exception: pass\n{ONE_RUN}1 / 0"))
    assert (done.status, done.report["ok"], "model-corrupt" in done.causes) == (1, True, True)


def test_an_app_that_deletes_its_runtime_may_have_asked(app, tmp_path):
    own = environments.site_packages(environments.environment("h-cpu-ok")) / "onnxruntime"
    shutil.copytree(own, tmp_path / "unpacked" / "onnxruntime", copy_function=environments.link_or_copy)
    code = "import sys; sys.path.insert(0, 'unpacked'); import app"
    done = watched(
        "watch",
        *script(f'"$0" -E -c "{code}"; rm -r unpacked', app("ort.InferenceSession('net.onnx', providers=[CUDA])")[1]),
    )
    assert done.report["on_gpu"] is False and "it loaded no provider for a GPU" in done.summary


@pytest.mark.parametrize(
    ("bind", "captures"),
    [("ortvalue_input('x', value)", 1), ("input('x', 'cpu', 0, numpy.float32, [3], value.data_ptr())", 0)],
)
def test_inputs_that_are_bound_anew_are_described(app, bind, captures):
    code = f"""
        session, value = ort.InferenceSession("net.onnx"), ort.OrtValue.ortvalue_from_numpy(numpy.ones(3, "f"))
        binding = session.io_binding()
        binding.bind_cpu_input("x", X["x"]), binding.bind_output(session.get_outputs()[0].name), binding.bind_{bind}
        session.run_with_iobinding(binding)
    """
    done = watched("watch", "--capture", "kept", *app(code))
    assert ("with x: [3]" in done.summary, len(done.report["captures"])) == (True, captures)


def test_what_judges_a_program_is_imported_neither_before_its_start_nor_after_its_end(app):
    code = """if True:
        import sys, ortdoctor.cli.program_end, ortdoctor.cli.run
        from ortdoctor.workflows import run, run_watched
        print([name for name in sys.modules if name.startswith("ortdoctor.diagnosis")])
        run_watched._prepare_to_account()
        before = set(sys.modules)
        account = run_watched.run_watched(run.unchanged(sys.argv[1:]))
        print(account.uses[0].where.name, [name for name in sys.modules.keys() - before if "_rules" in name])
    """
    _, python, script = app("")
    done = subprocess.run([sys.executable, "-c", code, python, "-I", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[]", "CPU_BUILD []"], done.stderr
