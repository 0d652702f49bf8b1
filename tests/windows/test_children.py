"""Helper processes on Windows: crashes, hangs, and that none is left behind."""

import shutil
import textwrap

import pytest

from ortdoctor.children import STANDALONE

# A helper that does what it is told, among copies of the real ones.
OBEY = "def main(request, channel):\n    exec(request['code'], {'channel': channel})\n"
SUPERVISOR = """
import json, pathlib, sys, time
import psutil
from ortdoctor import children
from ortdoctor.standalone import helpers
helpers._MAIN = str(pathlib.Path(sys.argv[1], "__main__.py"))
def obey(code, timeout=60, **options):
    return children.run_helper("obey", {"code": code}, timeout=timeout, **options)
def gone(pid):
    try:
        psutil.Process(pid).wait(20)
    except psutil.NoSuchProcess:
        pass
    return True
START_ANOTHER = '''
import faulthandler, os, subprocess, sys, time
other = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], stdin=subprocess.DEVNULL)
channel.send("pids", pids=[os.getpid(), other.pid])
'''
"""


@pytest.fixture
def helpers(tmp_path):
    folder = shutil.copytree(STANDALONE, tmp_path / "standalone")
    (folder / "obey.py").write_text(OBEY)
    return folder


@pytest.fixture
def supervise(windows, helpers):
    return lambda code, *arguments: windows.answer(SUPERVISOR + textwrap.dedent(code), helpers, *arguments)


def test_a_crash_is_a_status_that_has_a_name(supervise):
    answers = supervise("""
        from ortdoctor.diagnosis.exits import describe_exit
        runs = [obey(code) for code in ("import faulthandler; faulthandler._read_null()", "import os; os.abort()")]
        print(json.dumps([(run.status, describe_exit(run.status)) for run in runs]))
    """)
    assert [status for status, _ in answers] == [0xC0000005, 0xC0000409]
    assert "invalid memory access" in answers[0][1]


def test_error_dialogs_are_off_for_a_helper_and_ours_are_untouched(supervise):
    # On Windows a child inherits the mode that its parent has as it starts it. Under Wine it has to set its own.
    code = """
        import ctypes
        kernel32, at_start = ctypes.windll.kernel32, []
        kernel32.SetErrorMode(0)
        sys.addaudithook(lambda event, _: event == "subprocess.Popen" and at_start.append(kernel32.GetErrorMode()))
        run = obey("import ctypes; channel.send('mode', mode=ctypes.windll.kernel32.GetErrorMode())")
        print([*at_start, run.last("mode")["mode"], kernel32.GetErrorMode()])
    """
    assert supervise(code) == [0x8003, 0x8003, 0]


@pytest.mark.parametrize(
    ("ending", "status"), [("time.sleep(300)", None), ("faulthandler._read_null()", 0xC0000005)], ids=["hang", "crash"]
)
def test_what_a_helper_started_ends_with_it(supervise, ending, status):
    code = """
        clock = time.monotonic
        def time_is_up(event):
            if event["event"] == "pids" and "sleep" in sys.argv[2]:
                time.monotonic = lambda: clock() + 1000
        run = obey(START_ANOTHER + sys.argv[2], on_event=time_is_up)
        print(json.dumps([run.status, [gone(pid) for pid in run.last("pids")["pids"]]]))
    """
    assert supervise(code, ending) == [status, [True, True]]


def test_helpers_end_when_their_parent_is_killed(supervise):
    parent = SUPERVISOR + "obey(START_ANOTHER + 'time.sleep(300)', on_event=lambda e: print(json.dumps(e), flush=True))"
    code = """
        import subprocess
        parent = subprocess.Popen([sys.executable, "-c", sys.argv[2], sys.argv[1]], stdout=subprocess.PIPE)
        pids = next(event["pids"] for event in map(json.loads, parent.stdout) if "pids" in event)
        alive = [psutil.pid_exists(pid) for pid in pids]
        parent.kill()
        print(json.dumps([alive, [gone(pid) for pid in pids]]))
    """
    assert supervise(code, parent) == [[True, True], [True, True]]


@pytest.mark.parametrize("python", ["python.exe", "pythonw.exe"])
def test_native_output_is_kept_apart_from_events_and_there_is_no_console_window(supervise, python):
    helper = """if True:
        import ctypes
        kernel32, text = ctypes.windll.kernel32, "native".encode("utf-16-le")
        kernel32.WriteFile(kernel32.GetStdHandle(-11), text, len(text), ctypes.byref(ctypes.c_ulong()), None)
        channel.send("window", handle=kernel32.GetConsoleWindow(), text="Юля\\n\\x1a")
    """
    code = """
        run = obey(sys.argv[3], python=pathlib.Path(sys.executable).with_name(sys.argv[2]))
        print(json.dumps([run.status, run.output, run.last("window")]))
    """
    assert supervise(code, python, helper) == [0, "native", {"event": "window", "handle": 0, "text": "Юля\n\x1a"}]


def test_qts_folder_does_not_reach_a_helper(supervise):
    ours, theirs = supervise("""
        import os, PySide6
        run = obey("import os; channel.send('path', text=os.environ['PATH'])")
        print(json.dumps([os.environ["PATH"], run.last("path")["text"]]))
    """)
    assert "PySide6" in ours
    assert theirs == ours.partition(";")[2]
