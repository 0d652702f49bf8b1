"""What Windows' debug events show of the libraries that a program loads, seeks and dies in."""

import shutil
import subprocess
import textwrap
from types import SimpleNamespace

import pytest

from tests.support import cudnn_apps, wine
from tests.support.binaries import X86, write_pe
from tests.support.cudnn_apps import PART, build_library
from tests.support.windows import shared
from tests.windows.observing import PRELUDE, name, observed, said

FAIL_FAST, VIOLATION, NOT_FOUND, DELAY_LOAD = 0xC0000409, 0xC0000005, 0xC0000135, 0xC06D007E
PROVIDER, FRONT = "onnxruntime_providers_cuda.dll", "cudnn64_8.dll"
FAILING = """
#include <stdlib.h>
#include <string.h>
#include <windows.h>
#define API __declspec(dllexport) void
void late(void);
void *volatile nowhere; volatile size_t size = 99;
API fault(void) { *(int *)nowhere = 1; }
API copy(void) { memcpy(nowhere, "", size); }
API jump(void) { ((void (*)(void))nowhere)(); }
API give_up(void) { abort(); }
API raise_error(void) { RaiseException(0xE06D7363, EXCEPTION_NONCONTINUABLE, 0, 0); }
API delay(void) { late(); }
"""
OPENER = """
#include <stdlib.h>
#include <windows.h>
__declspec(dllexport) void open_it(void) { if (!LoadLibraryA("kernel32.dll") || !LoadLibraryA("codec-2.dll")) abort(); }
__declspec(dllexport) void give_up(void) { SetLastError(0); abort(); }
"""


def make_cases(root, subject):
    """Each name with its command. A program looks in its own folder, so each case has a copy of it."""

    def folder(title):
        (root / title).mkdir()
        shutil.copy(subject, root / title)
        return root / title

    def steps(place, library, *more):
        return [place / "subject.exe", "load", place / library, *more]

    cases = {}
    for title, give_up in (("abort", "abort()"), ("exit", 'puts("Could not load"); ExitProcess(127)')):
        place = cudnn_apps.write_app(folder(title), give_up, needs="helper-1.dll")
        cases[title] = steps(place, PROVIDER, "call", "GetProvider")
        lacking = shutil.copytree(place, root / f"{title}-no-part")
        (lacking / PART).unlink()
        cases[f"{title}-no-part"] = steps(lacking, PROVIDER, "call", "GetProvider")
    cases["part-never-needed"] = steps(lacking, PROVIDER, "exit", "1")

    place = folder("chain")
    write_pe(place / "onnxruntime.dll")
    write_pe(place / PROVIDER, ["cublas64_12.dll", "KERNEL32.dll"])
    write_pe(place / "cublas64_12.dll", ["cublasLt64_12.dll"])
    cases["chain"] = steps(place, "onnxruntime.dll", "free", "load", place / PROVIDER, "exit", "3")
    write_pe(place / "plugin.dll", ["narrow.dll"])
    write_pe(place / "narrow.dll", machine=X86)
    cases["32-bit"] = steps(place, "plugin.dll", "exit", "1")
    write_pe(place / "other.dll")
    cases["went-on"] = steps(place, "onnxruntime.dll", "load", place / "plugin.dll", "load", place / "other.dll")
    cases["went-on"] += ["exit", "1"]
    write_pe(place / "apart" / "onnxruntime.dll", ["beside.dll"])
    write_pe(place / "apart" / "beside.dll")
    cases["unsearched"] = [place / "subject.exe", "load-plainly", place / "apart" / "onnxruntime.dll"]
    cases["found-later"] = [*cases["unsearched"], "load", place / "apart" / "onnxruntime.dll"]
    cases["unrelated"] = steps(place, "other.dll", "exit", "1")

    place = folder("start")
    runtime = build_library("__declspec(dllexport) void f(void) {}", place / "onnxruntime.dll")
    cases["start"] = [wine.build_program("void f(void); int main() { f(); }", place / "app.exe", "-xnone", runtime)]
    runtime.unlink()

    place = folder("failing")
    (place / "late.def").write_text("LIBRARY late.dll\nEXPORTS\nlate\n")
    subprocess.run(["x86_64-w64-mingw32-dlltool", "-d", "late.def", "-y", "late.a"], cwd=place, check=True)
    build_library(FAILING, place / "failing.dll", place / "late.a")
    for function in ("fault", "copy", "jump", "give_up", "raise_error", "delay"):
        cases[function] = steps(place, "failing.dll", "call", function)
    build_library(OPENER, place / "opener.dll")
    cases["by-name"] = steps(place, "opener.dll", "call", "open_it")
    cases["not-by-name"] = steps(place, "opener.dll", "call", "give_up")
    (place / "run.bat").write_text("@subject.exe load %~dp0failing.dll call fault\r\n@exit /b 0\r\n")
    cases["behind-a-script"] = [place / "run.bat"]
    return cases


@pytest.fixture(scope="module")
def seen(tmp_path_factory, subject):
    root = tmp_path_factory.mktemp("cases")
    cases = make_cases(root, subject)
    return dict(zip(cases, observed(shared(), *cases.values(), cwd=root / "failing"), strict=True))


def brief(outside):
    assert outside.blind_spots == []
    [process] = outside.processes
    crash = process.crash and (process.crash.status, name(process.crash.library), process.crash.seeking)
    sought = [(one.name, name(one.wanted_by), name(one.for_library)) for one in process.sought]
    return SimpleNamespace(crash=crash, sought=sought, libraries=list(map(name, process.libraries)))


@pytest.mark.parametrize(("case", "status"), [("abort", FAIL_FAST), ("exit", 127)])
def test_what_a_part_of_cudnn_lacks_is_named(seen, case, status):
    process = brief(seen[case])
    assert (seen[case].status, process.crash) == (status, (status, FRONT, "helper-1.dll"))
    assert process.sought == [("helper-1.dll", PART, PART)]
    assert {PROVIDER, FRONT, "cudnn_ops_infer64_8.dll"} <= set(process.libraries)
    assert PART not in process.libraries


@pytest.mark.parametrize(("case", "status"), [("abort-no-part", FAIL_FAST), ("exit-no-part", 127)])
def test_a_part_that_is_not_there_at_all_is_named(seen, case, status):
    assert (brief(seen[case]).crash, brief(seen[case]).sought) == ((status, FRONT, PART), [(PART, FRONT, None)])


def test_an_everyday_failure_is_not_put_down_to_a_part_that_was_never_needed(seen):
    assert (brief(seen["part-never-needed"]).crash, brief(seen["part-never-needed"]).sought) == (None, [])


def test_a_provider_that_does_not_load_is_traced_to_the_end_of_the_chain_and_is_no_crash(seen):
    process = brief(seen["chain"])
    assert (process.crash, process.sought) == (None, [("cublasLt64_12.dll", "cublas64_12.dll", PROVIDER)])
    assert {"onnxruntime.dll", PROVIDER, "cublas64_12.dll"} & set(process.libraries) == {"onnxruntime.dll"}
    assert any(folder.endswith("\\chain") for folder in seen["chain"].processes[0].sought[0].searched)


def test_a_32_bit_copy_does_not_count(seen):
    assert brief(seen["32-bit"]).crash == (1, None, "narrow.dll")
    assert "narrow.dll" not in brief(seen["32-bit"]).libraries


def test_a_failed_load_is_not_blamed_once_the_program_has_gone_on(seen):
    assert (brief(seen["went-on"]).crash, brief(seen["went-on"]).sought[0][0]) == (None, "narrow.dll")


def test_a_library_beside_its_importer_is_sought_in_vain_until_that_folder_is_searched(seen):
    assert brief(seen["unsearched"]).sought == [("beside.dll", "onnxruntime.dll", "onnxruntime.dll")]
    assert brief(seen["found-later"]).sought == []
    assert "onnxruntime.dll" in brief(seen["found-later"]).libraries


def test_a_process_with_no_runtime_and_no_crash_is_left_out(seen):
    assert (seen["unrelated"].status, seen["unrelated"].processes) == (1, [])


def test_a_program_that_cannot_start_names_its_import(seen):
    assert brief(seen["start"]).crash == (NOT_FOUND, "app.exe", "onnxruntime.dll")
    assert brief(seen["start"]).sought == [("onnxruntime.dll", "app.exe", None)]


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("fault", VIOLATION),
        ("copy", VIOLATION),
        ("jump", VIOLATION),
        ("give_up", FAIL_FAST),
        ("raise_error", 0xE06D7363),
    ],
)
def test_a_crash_is_placed_beyond_windows_and_the_c_runtime(seen, case, status):
    assert (seen[case].status, brief(seen[case]).crash) == (status, (status, "failing.dll", None))


def test_a_delay_load_names_its_library(seen):
    assert brief(seen["delay"]).crash == (DELAY_LOAD, "failing.dll", "late.dll")


def test_a_name_in_a_librarys_text_counts_only_after_a_failed_search(seen):
    assert brief(seen["by-name"]).crash == (FAIL_FAST, "opener.dll", "codec-2.dll")
    assert brief(seen["not-by-name"]).crash == (FAIL_FAST, "opener.dll", None)


def test_a_crash_behind_a_script_is_seen_though_the_script_succeeds(seen):
    outside = seen["behind-a-script"]
    assert (outside.status, brief(outside).crash) == (0, (VIOLATION, "failing.dll", None))


def test_windows_own_order_of_events_gives_the_same_answer(windows, tmp_path):
    """It stops at the first import that is absent, and unmaps all that it had mapped. Wine does neither."""
    imports = {"app.exe": [], PROVIDER: ["sound.dll", "middle.dll", "never-reached.dll"], "middle.dll": ["absent.dll"]}
    for file in (*imports, "sound.dll", "never-reached.dll", "earlier.dll", "absent.dll"):
        write_pe(tmp_path / ("later" if file == "absent.dll" else "") / file, imports.get(file, ()))
    code = """
        from ortdoctor.observation.platforms.windows.loading import Loading, Surroundings
        loading = Loading(Surroundings(os.path.abspath("app.exe"), {}, pathlib.Path.cwd()))
        for events in sys.argv[1:]:
            for event in events.split():
                if event[0] == "+":
                    loading.mapped(hash(event[1:]), os.path.abspath(event[1:]), examine=True)
                else:
                    loading.unmapped(hash(event[1:]))
            say([loading.libraries(), list(map(dataclasses.asdict, loading.sought()))])
    """
    attempt = f"+{PROVIDER} +sound.dll +middle.dll"
    failing = f"+app.exe +earlier.dll -earlier.dll {attempt} -middle.dll -sound.dll -{PROVIDER}"
    again = f"{attempt} +later/absent.dll +never-reached.dll"
    failed, mended = said(windows.python(PRELUDE + textwrap.dedent(code), failing, again, cwd=tmp_path))
    assert list(map(name, failed[0])) == ["earlier.dll"]
    sought = [(one.name, name(one.wanted_by), name(one.for_library)) for one in failed[1]]
    assert sought == [("absent.dll", "middle.dll", PROVIDER)]
    assert (len(mended[0]), mended[1]) == (6, [])
