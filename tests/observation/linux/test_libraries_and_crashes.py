"""What is seen of generated programs and libraries, and that seeing it changes nothing."""

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from ortdoctor.facts.processes import Crash
from tests.support.watching import compiled

pytestmark = pytest.mark.slow

ORT = "libonnxruntime.so"
BESIDE = "-Wl,-rpath,$ORIGIN"
# Each argument is a step: open a library, call a function of the last one, change the folder, and so on.
STEPS = """
#include <pthread.h>
int main(int count, char **words) {
    void *last = 0;
    pthread_t thread;
    for (char **word = words + 1; *word; word++) {
        char *rest = *word + 1, name[99];
        switch (**word) {
        case '+': last = dlopen(rest, RTLD_NOW); break;
        case '?': dlopen(rest, RTLD_NOW | RTLD_NOLOAD); break;
        case '-': dlclose(last); break;
        case '!': ((void (*)())dlsym(last, rest))(); break;
        case '&': pthread_create(&thread, 0, dlsym(last, rest), 0); pthread_join(thread, 0); break;
        case '@': chdir(rest); break;
        case '*': for (int n = 0; n < 20000; n++) { sprintf(name, rest, n); dlopen(name, RTLD_NOW); } break;
        case 'f': if (fork()) { wait(0); return 0; } break;
        case 'd': closefrom(3); for (int n = 0; n < 900; n++) creat(rest, 0600); break;
        case 'a': abort();
        }
    }
}
"""
FAULTS = """
#include <assert.h>
#include <stdexcept>
extern "C" {
void fine() { char text[999]; snprintf(text, 999, "%f %s", 1.5, getenv("PATH")); free(strdup(text)); }
void segfault() { *(volatile int *)8 = 1; }
void bad_argument() { puts((char *)8); puts(""); }
void bad_call() { ((void (*)())8)(); puts(""); }
void give_up() { abort(); }
void assertion() { assert(!"so"); }
void exception() { throw std::runtime_error("so"); }
void double_free() { void *volatile block = malloc(9); free(block); free(block); puts(""); }
int overflow() { volatile char room[999]; room[0] = 1; return overflow() + room[0]; }
void missing_part() { if (!dlopen("libcudnn_ops.so.9", RTLD_NOW)) abort(); }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    compiled(folder / "steps", STEPS, "-Wno-implicit-function-declaration", BESIDE)
    for name in (ORT, "libgone.so.1", "libcudnn.so.8", "libplain.so"):
        compiled(folder / name, "", f"-Wl,-soname,{name}")
    compiled(folder / "libcublas.so.13", "", "-Wl,-soname,libcublas.so.13", folder / "libgone.so.1")
    compiled(folder / "libprovider.so", "", folder / "libplain.so", folder / "libcublas.so.13", BESIDE)
    compiled(folder / "needy", "int main() {}", folder / "libcublas.so.13", BESIDE)
    compiled(folder / "libengine.so", "void OrtGetApiBase() {}")
    compiled(folder / "libfaults.so", FAULTS)
    (folder / "libgone.so.1").unlink()
    return folder


@pytest.fixture
def steps(watcher, built):
    """The one process that was worth keeping."""

    def run(*words, before=(), env=None):
        [process] = watcher.run(*before, built / "steps", *words, env=env).processes
        return process

    return run


def own(process, built):
    return [os.path.relpath(path, built) for path in process.libraries if path.startswith(str(built))]


def test_a_library_whose_import_is_missing_is_not_loaded(steps, built):
    process = steps(f"+{ORT}", "+libprovider.so")
    [miss] = process.sought
    assert own(process, built) == [ORT]
    assert (miss.name, miss.wanted_by) == ("libgone.so.1", str(built / "libcublas.so.13"))
    assert miss.for_library == str(built / "libprovider.so")
    assert "/usr/lib" in miss.searched
    assert not [folder for folder in miss.searched if "hwcaps" in folder or folder.endswith("tls")]


def test_a_program_that_cannot_start_has_sought_its_import(watcher, built):
    seen = watcher.run(built / "needy")
    [process] = seen.processes
    assert (seen.status, process.libraries) == (127, ())
    assert [(miss.name, miss.for_library) for miss in process.sought] == [
        ("libgone.so.1", str(built / "libcublas.so.13"))
    ]


def test_paths_are_full_and_an_unloaded_library_stays(steps, built):
    process = steps(f"@{built}", f"+./{ORT}", "-", f"+../{built.name}/libplain.so", "+./libnone.so")
    assert own(process, built) == [ORT, "libplain.so"]
    assert [(miss.wanted_by, miss.searched) for miss in process.sought] == [(process.program, (str(built),))]
    assert own(steps(f"@{built}", f"+./{ORT}", "@/"), built) == [ORT]


@pytest.mark.parametrize(
    ("words", "in_vain"),
    [
        (["+onnxruntime.dll", f"+/nowhere/{ORT}", f"+{ORT}"], []),
        (["+libcudnn.so.9", "+libcudnn.so.8"], []),
        (["+libcudnn.so.8", "+libcudnn.so.9"], ["libcudnn.so.9"]),
        ([f"+{ORT}", "?libplain.so"], []),
        (["+libcuda.so.0", "+libcuda.so.0"], ["libcuda.so.0"]),
    ],
)
def test_what_is_found_after_all_was_not_sought_in_vain(steps, words, in_vain):
    assert [miss.name for miss in steps(*words).sought] == in_vain


def test_only_processes_that_matter_are_kept(watcher, built):
    starter = "import subprocess, sys; [subprocess.run([sys.argv[1], step]) for step in sys.argv[2:]]"
    seen = watcher.run(sys.executable, "-c", starter, built / "steps", "+libplain.so", "+libengine.so", "+libno.so")
    assert [own(process, built) for process in seen.processes] == [["libengine.so"]]


def test_a_fork_counts_only_for_what_it_does_itself(watcher, steps, built):
    steps(f"+{ORT}", "f", "+libplain.so")
    child, parent = watcher.run(built / "steps", f"+{ORT}", "f", "+libcudnn.so.8").processes
    assert (own(child, built), own(parent, built)) == ([ORT, "libcudnn.so.8"], [ORT])


def test_the_loader_never_writes_into_a_programs_file(watcher, steps, built, tmp_path):
    script = "import subprocess; subprocess.run(['bash', '-c', 'exec 3>script; echo mine >&3; exit'])"
    watcher.run(sys.executable, "-c", script)
    assert (tmp_path / "script").read_text() == "mine\n"

    process = steps("ddaemon", f"+{ORT}")
    assert (own(process, built), (tmp_path / "daemon").read_text()) == ([ORT], "")
    assert len(watcher.seen.blind_spots) == 1


@pytest.mark.parametrize("before", [["env", "-i"], ["env", "LD_DEBUG=libs"]])
def test_without_the_log_the_memory_maps_tell(watcher, steps, built, before):
    assert own(steps(f"+{ORT}", "+libprovider.so", before=before), built) == [ORT]
    assert "sought in vain" in watcher.seen.blind_spots[0]
    assert (b"calling init" in watcher.done.stderr) == ("LD_DEBUG=libs" in before)


def test_the_record_is_bounded(watcher, steps, built):
    process = steps("+libcuda.so.0", "*libnone%d.so", f"+{ORT}")
    assert (process.sought[0].name, own(process, built)) == ("libcuda.so.0", [ORT])
    assert len(process.sought) <= 200

    loop = f'for n in $(seq 130); do "$0" +{ORT}; [ $n = 65 ] && "$0" +libcudnn.so.8; done'
    kept = [own(process, built) for process in watcher.run("sh", "-c", loop, built / "steps").processes]
    assert (len(kept), kept.count(["libcudnn.so.8"])) == (100, 1)


def test_a_child_that_outlives_the_program_is_running(watcher, built):
    code = f"import ctypes, os; ctypes.CDLL({str(built / ORT)!r}); os.close(1); os.close(2); os.read(5, 1)"
    reading, writing = os.pipe()
    with open(reading) as pipe, open(writing):
        script = 'exec 5<&0; said=$("$@" &)'
        [process] = watcher.run("sh", "-c", script, "sh", sys.executable, "-c", code, stdin=pipe).processes
    assert (process.running, own(process, built)) == (True, [ORT])


@pytest.mark.parametrize(
    ("step", "number"),
    [
        *[(f"!{name}", signal.SIGSEGV) for name in ("segfault", "bad_argument", "bad_call", "overflow")],
        *[(f"!{name}", signal.SIGABRT) for name in ("give_up", "assertion", "exception", "double_free")],
        ("&segfault", signal.SIGSEGV),
    ],
)
def test_a_crash_behind_a_script_names_its_library(steps, built, step, number):
    process = steps("+libfaults.so", step, before=["sh", "-c", '"$@"; exit 0', "sh"])
    assert process.crash == Crash(-number, str(built / "libfaults.so"))


def test_a_library_whose_call_has_returned_is_not_blamed(steps, built):
    assert steps("+libfaults.so", "!fine", "a").crash == Crash(-signal.SIGABRT, str(built / "steps"))


def test_a_crash_names_what_was_being_sought(steps, built):
    crash = steps("+libfaults.so", "!missing_part").crash
    assert crash == Crash(-signal.SIGABRT, str(built / "libfaults.so"), "libcudnn_ops.so.9")
    assert steps("+libnone.so", "a").crash.seeking == "libnone.so"
    assert steps("+libfaults.so", "?libnone.so", "!segfault").crash.seeking is None


@pytest.mark.parametrize(("function", "number"), [("segfault", signal.SIGSEGV), ("give_up", signal.SIGABRT)])
def test_faulthandler_does_not_take_the_blame(watcher, built, function, number):
    code = f"import ctypes; ctypes.CDLL({str(built / 'libfaults.so')!r}).{function}()"
    seen = watcher.run(sys.executable, "-X", "faulthandler", "-c", code)
    assert b"Fatal Python error" in seen.output
    assert seen.processes[0].crash == Crash(-number, str(built / "libfaults.so"))


def test_a_fault_that_was_survived_is_not_blamed_for_a_later_crash(watcher, built, tmp_path):
    source = """#include <setjmp.h>
    sigjmp_buf back;
    void handle(int number) { siglongjmp(back, 1); }
    void give_up();
    int main() { signal(SIGSEGV, handle); if (!sigsetjmp(back, 1)) *(volatile int *)8 = 1; give_up(); }"""
    [process] = watcher.run(compiled(tmp_path / "survivor", source, built / "libfaults.so")).processes
    assert process.crash == Crash(-signal.SIGABRT, str(built / "libfaults.so"))


def test_a_debugger_in_the_tree_can_trace(watcher, built, tmp_path):
    source = """#include <sys/ptrace.h>
    int main() { int status; if (!fork()) return ptrace(PTRACE_TRACEME, 0, 0, 0); wait(&status); return !!status; }"""
    debugger = compiled(tmp_path / "debugger", source, "-Wno-implicit-function-declaration")
    seen = watcher.run("sh", "-c", '"$0"; exit $?', debugger)
    assert seen.status == 0
    assert "debugger may have to trace" in seen.blind_spots[0]


def test_the_leak_checker_still_finds_leaks(watcher, tmp_path):
    source = "void *volatile kept; int main() { for (int n = 0; n < 9; n++) kept = malloc(77); }"
    seen = watcher.run(compiled(tmp_path / "leaky", source, "-fsanitize=address"))
    assert b"detected memory leaks" in seen.output


def test_where_tracing_is_refused_libraries_are_still_seen(watcher, built, tmp_path):
    """A process can have only one tracer, so a watcher that is watched is refused."""
    (tmp_path / "inner").mkdir()
    inner = type(watcher)(tmp_path / "inner")
    code = f"import ctypes, time; ctypes.CDLL({str(built / ORT)!r}); time.sleep(2); ctypes.string_at(8)"
    watcher.run(*inner.command(sys.executable, "-c", code))
    [process] = inner.seen.processes
    assert (own(process, built), process.crash) == ([ORT], Crash(-signal.SIGSEGV))
    assert "does not let ortdoctor trace" in inner.seen.blind_spots[0]


def test_a_privileged_program_runs_untraced_with_all_that_it_was_given(watcher, tmp_path):
    """Only root can make a program that gains a group which it is not in. Others use one of the system's."""
    if os.getuid():
        assert "other privileges" in watcher.run("mount", "--version").blind_spots[0]
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        program = Path(shutil.copy("/usr/bin/env", folder))
        os.chown(program, 0, 4242)
        program.chmod(0o2755)
        seen = watcher.run(
            program, "sh", "-pc", "id -g; echo $GIVEN; grep TracerPid /proc/$$/status", env={"GIVEN": "x"}
        )
    assert seen.output == b"4242\nx\nTracerPid:\t0\n"
    assert "other privileges" in seen.blind_spots[0]
