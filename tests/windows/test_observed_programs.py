"""A watched program behaves on Windows as it does unwatched."""

import json
import shutil
import textwrap

import pytest

from tests.support import dotnet
from tests.support.binaries import write_pe
from tests.support.cudnn_apps import build_library
from tests.windows.observing import PRELUDE, name, observed, said, texts

BOTH_WAYS = """
    for command in json.loads(sys.argv[1]):
        plain = subprocess.run(command, capture_output=True)
        seen = see(command, log=pathlib.Path("log"))
        seen["output"] = pathlib.Path("log").read_bytes().decode("latin-1")
        say([[plain.returncode, (plain.stdout + plain.stderr).decode("latin-1")], [seen["status"], seen["output"]]])
"""
THROWING = """
class App {
    [System.Runtime.InteropServices.DllImport("native")] static extern void fault();
    static void Main(string[] words) {
        try { System.Console.WriteLine(words.Length > 5 ? "" : ((string)null).Trim()); }
        catch (System.NullReferenceException) { System.Console.WriteLine("caught"); }
        if (words[0] == "fault") fault();
        if (words[0] == "throw") throw new System.InvalidOperationException("unhandled");
    }
}
"""


def run(windows, code, *arguments, **options):
    return windows.python(PRELUDE + textwrap.dedent(code), *arguments, **options)


def both_ways(windows, commands, **options):
    pairs = said(run(windows, BOTH_WAYS, json.dumps([texts(windows, command) for command in commands]), **options))
    assert [watched for _, watched in pairs] == [plain for plain, _ in pairs]
    return [plain for plain, _ in pairs]


def test_being_debugged_changes_no_status_and_no_output(windows, subject, tmp_path):
    steps = {
        "break-if-debugged name-thread close-nothing say done": 0,
        "exit 0xFFFFFFFF": 0xFFFFFFFF,
        "break say never": 0x80000003,
        "raise 0xE0001234 say never": 0xE0001234,
        "filter raise 0xE0001234 say never": 42,
        "filter call nothing": 42,
    }
    commands = [[subject, *line.split()] for line in steps]
    ends = both_ways(windows, commands, cwd=tmp_path)
    assert [status for status, _ in ends] == list(steps.values())


def test_python_prints_the_traceback_of_a_crash_once(windows):
    crash = [windows.python_exe, "-Xfaulthandler", "-c", "import faulthandler; faulthandler._read_null()"]
    [seen] = observed(windows, crash)
    assert seen.output.count("access violation") == 1


def test_dotnet_ends_as_it_would_have(windows, tmp_path):
    app = dotnet.build_app(tmp_path, THROWING)
    build_library(
        "__declspec(dllexport) void fault(void) { *(volatile int *)0x7654321000 = 1; }", tmp_path / "native.dll"
    )
    command, settings = [dotnet.windows_host(), app], dotnet.under_wine(windows)
    [(status, printed)] = both_ways(windows, [[*command, "throw"]], cwd=tmp_path, env=settings)
    assert (status, printed.split()[:3]) == (0xE0434352, ["caught", "Unhandled", "exception."])
    [seen] = observed(windows, [*command, "fault"], env=settings)
    assert (seen.status, seen.output.count("Fatal error")) == (0xC0000005, 1)
    assert name(seen.processes[0].crash.library) == "native.dll"


def test_pipes_pass_both_ways_and_are_kept_with_the_debuggers_text(windows, subject):
    steps = ["echo", "warn", "to stderr", "tell-debugger", "to the debugger", "exit", "7"]
    result = run(windows, "say(see(sys.argv[1:]))", subject, *steps, input=b"typed\n")
    [seen] = said(result)
    assert (seen.status, result.out.splitlines()[0], result.err) == (7, "typed", "to stderr\n")
    assert seen.output.split() == ["typed", "to", "stderr", "to", "the", "debugger"]


def test_one_pipe_or_file_for_both_streams_keeps_their_order(windows, subject, tmp_path):
    code = """
        inner = [sys.executable, "-c", sys.argv[1] + "say(see(sys.argv[1:]))", *sys.argv[2:]]
        sys.stdout.buffer.write(subprocess.run(inner, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout)
        with open("log", "w") as log:
            print("earlier", file=log, flush=True)
            subprocess.run(inner, stdout=log, stderr=subprocess.STDOUT)
        sys.stdout.buffer.write(open("log", "rb").read())
    """
    steps = [word for number in range(40) for word in (("say", "warn")[number % 2], str(number))]
    result = run(windows, code, PRELUDE, subject, *steps, cwd=tmp_path)
    assert [seen.output.split() for seen in said(result)] == [steps[1::2]] * 2
    assert [line for line in result.out.splitlines() if line.isdigit()] == steps[1::2] * 2


def test_a_program_notices_that_its_reader_has_gone(windows, subject):
    code = """
        inner = [sys.executable, "-c", sys.argv[1] + "os._exit(see(sys.argv[1:])['status'])", *sys.argv[2:]]
        watcher = subprocess.Popen(inner, stdout=subprocess.PIPE)
        watcher.stdout.readline()
        watcher.stdout.close()
        say(watcher.wait())
    """
    assert said(run(windows, code, PRELUDE, subject, "flood")) == [32]


def test_a_console_stays_one_is_read_afterwards_and_its_keys_reach_the_program(windows, subject, tmp_path):
    inner = """
        print(*range(600), sep="\\n", flush=True)  # So that the screen scrolls.
        steps = [["console", "warn", "x" * 200], ["press", "0"]]  # Wine cannot send Ctrl+Break.
        pathlib.Path("seen").write_text(json.dumps([see([sys.argv[1], *more]) for more in steps]))
    """
    code = "subprocess.run([sys.executable, '-c', *sys.argv[1:]], creationflags=subprocess.CREATE_NO_WINDOW)"
    run(windows, code, PRELUDE + textwrap.dedent(inner), subject, cwd=tmp_path)
    seen = [
        (one["status"], one["output"].split(), one["stopped"]) for one in json.loads((tmp_path / "seen").read_text())
    ]
    assert seen == [(0, ["console", "1", "x" * 200], False), (5, ["key", "0"], True)]


def test_a_script_gets_its_arguments_as_text(windows, subject, tmp_path):
    (folder := tmp_path / "Tom & Jerry (2)").mkdir()
    (folder / "run.cmd").write_text(f'@"{windows.path(subject)}" arguments %*\r\n@exit /b 6\r\n')
    arguments = ["a b", "x&y", "", "a|b>c", "C:\\dir with space\\", 'say "hi"', "^"]
    [seen] = observed(windows, [folder / "run.cmd", *arguments])
    assert (seen.status, seen.output.splitlines()) == (6, [f"[{text}]" for text in arguments])


def test_a_child_that_outlives_the_program_is_let_go_and_can_still_print(windows, subject, tmp_path):
    runtime = write_pe(tmp_path / "onnxruntime.dll")
    shutil.copy(subject, tmp_path)
    lines = [f"start /b subject load {windows.path(runtime)} touch loaded await go debugged", "subject await loaded"]
    (tmp_path / "run.bat").write_text("".join(f"@{line}\r\n" for line in lines))
    with windows.start_python(PRELUDE + "say(see(sys.argv[1:]))", tmp_path / "run.bat", cwd=tmp_path) as watcher:
        try:
            watcher.wait(100)
        finally:
            (tmp_path / "go").touch()
        lines = watcher.stdout.read().decode().splitlines()
    [process] = json.loads(lines[-2].partition(" ")[2])["processes"]
    assert (name(process["program"]), process["running"], lines[-1]) == ("subject.exe", True, "debugged 0")


def test_looking_stops_the_tree_and_a_fault_of_ours_does_not(windows, subject, tmp_path):
    write_pe(tmp_path / "onnxruntime.dll")
    shutil.copy(subject, tmp_path)
    (tmp_path / "run.bat").write_text("@subject load %~dp0onnxruntime.dll say waiting touch loaded await never\r\n")
    code = """
        from ortdoctor.observation.platforms.windows.loading import Loading
        say(see([os.path.abspath("run.bat")], lambda: os.path.exists("loaded"), log=pathlib.Path("log")))
        try:
            see([sys.argv[1], "await", "go", "touch", "lived"], lambda: 1 / 0, log=pathlib.Path("log"))
        except ZeroDivisionError:
            open("go", "w").close()
        while not os.path.exists("lived"):
            time.sleep(0.02)
        Loading.mapped = lambda *_, **__: 1 / 0
        say(see([sys.argv[1], "debugged", "exit", "4"]))
    """
    stopped, faulty = said(run(windows, code, subject, cwd=tmp_path, timeout=100))
    assert (stopped.stopped, stopped.output.strip()) == (True, "waiting")
    assert [(one.crash, one.running) for one in stopped.processes] == [(None, False)]
    assert faulty.status == 4
    assert "ZeroDivisionError" in faulty.blind_spots[0]


@pytest.mark.parametrize("why", ["ORTDOCTOR_NO_DEBUGGER", "protected"])
def test_a_program_that_takes_no_debugger_is_asked_instead(windows, subject, tmp_path, why):
    program = tmp_path / "app.exe"
    content = subject.read_bytes()
    program.write_bytes(content.replace(b".tls\0\0\0\0", b".themida") if why == "protected" else content)
    runtime = write_pe(tmp_path / "onnxruntime.dll")
    code = """
        from ortdoctor.observation.gpu_users import GpuUsers
        GpuUsers.loaded = lambda *_: open("noticed", "w").close()
        say(see(sys.argv[1:]))
    """
    steps = ["load", runtime, "await", "noticed", "debugged"]
    [seen] = said(run(windows, code, program, *steps, cwd=tmp_path, env={why: "1"}, timeout=100))
    assert (seen.output.strip(), why in seen.blind_spots[0]) == ("debugged 0", True)
    assert windows.path(runtime) in seen.processes[0].libraries


def test_a_program_that_cannot_start_raises(windows, tmp_path):
    (tmp_path / "text.exe").write_text("no program")
    code = """
        for command in [sys.argv[1]], ["absent.exe"], ["run.bat", "two\\nlines"]:
            try:
                see(command)
            except OSError as failure:
                say(bool(failure.strerror))
    """
    assert said(run(windows, code, tmp_path / "text.exe")) == [True] * 3


def test_a_program_that_needs_elevation_is_left_to_cmd(windows, subject):
    """Wine never asks for elevation, so the refusal is played here."""
    code = """
        import _winapi, ctypes
        create = _winapi.CreateProcess
        def refuse(name, line, *more):
            if "cmd.exe" not in line:
                raise ctypes.WinError(740)
            return create(name, line, *more)
        _winapi.CreateProcess = refuse
        say(see(sys.argv[1:]))
    """
    [seen] = said(run(windows, code, subject, "say", "a & b", "exit", "6"))
    assert (seen.status, seen.output.strip(), "administrator" in seen.blind_spots[0]) == (6, "a & b", True)
