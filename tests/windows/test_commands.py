"""The commands, on the real Windows wheels, for users whose names and folders are not short and ASCII."""

import shutil

from tests.support.screen import wait_for
from tests.support.targets import windows_app
from tests.support.windows import wheels

LOG = (
    "[E:onnxruntime:Default, provider_bridge_ort.cc:2251 onnxruntime::TryGetProviderInfo_CUDA] Error loading "
    '"C:\\Users\\Юля\\onnxruntime_providers_cuda.dll" which depends on "cublasLt64_13.dll" which is missing. (Error 126'
)


def test_setup_for_a_user_named_in_three_scripts_and_import_into_a_very_deep_folder(windows, serve, tmp_path):
    user = tmp_path / "Zoë Юля 山田 (work)"
    (user / "Temp").mkdir(parents=True)
    code = """
        import os, runpy, sys
        user = sys.argv.pop(1)  # Wine sets these itself when it starts a program.
        os.environ.update(LOCALAPPDATA=user, TEMP=user + r"\\Temp", TMP=user + r"\\Temp")
        runpy.run_module("ortdoctor", run_name="__main__")
    """

    def ortdoctor(*arguments):
        result = windows.python(code, user, *arguments, env={"ORTDOCTOR_HOME": None}, encoding="cp1252")
        assert result.status == 0, result
        return result

    server = serve(wheels("cpu"))
    result = ortdoctor("setup", "--yes", "--json")
    assert (result.json["pack"], result.causes) == ("cpu", ["driver-missing"])
    assert result.json["proof"]["libraries"][0].startswith(windows.path(user / "ortdoctor" / "packs"))
    assert "Zoë \\u042e" in ortdoctor("packs", "export", "cpu", user / "cpu.zip", "--yes").out

    server.requests.clear()
    deep = tmp_path.joinpath(*["a folder with a rather long name, as synchronised ones have"] * 5)
    result = windows.ortdoctor("packs", "import", user / "cpu.zip", "--json", env={"ORTDOCTOR_HOME": deep})
    assert (result.status, result.json["pack"]) == (0, "cpu"), result
    assert (deep / "state.json").exists()
    assert max(map(len, result.json["proof"]["libraries"])) < 260
    assert server.requests == []


def test_a_killed_setup_resumes_and_directml_without_a_device_falls_back(windows_cpu, serve):
    [wheel] = [path for path in wheels("directml") if "directml" in path.name]
    server = serve([wheel], rate=2e6)
    setup = ("setup", "--yes", "--json", "--pack", "directml")
    with windows_cpu.start(windows_cpu.python_exe, "-m", "ortdoctor", *setup) as first:
        wait_for(lambda: server.bytes_sent > 8e6, "part of the download")
        first.kill()
    again = serve([wheel])
    result = windows_cpu.ortdoctor(*setup)
    assert (result.status, result.causes[0], result.json["pack"]) == (1, "driver-missing", "cpu")
    assert 0 < again.bytes_sent < wheel.stat().st_size


def test_where_there_are_no_short_names_a_path_that_is_too_long_is_named(windows_cpu, home, tmp_path):
    # Wine does not hold programs to the limit, so the failures are given.
    code = """
        import json, pathlib, sys
        from ortdoctor import files
        from ortdoctor.platforms import this_platform
        from ortdoctor.platforms.start_faults import start_fault
        from ortdoctor.packs.store import Store
        store = Store(pathlib.Path(sys.argv[1]))
        fault = start_fault(this_platform(), store.installs()[0].folder, sys.executable)
        not_found = OSError(0, "The system cannot find the path specified", str(store.packs / ("x" * 50)), 3)
        findings = fault, files.file_finding(not_found, store.home)
        print(json.dumps([bool(finding and "too long" in finding.summary) for finding in findings]))
    """
    assert windows_cpu.answer(code, home) == [False, False]
    deep = shutil.move(home, tmp_path / ("x" * (200 - len(str(tmp_path)))))
    assert windows_cpu.answer(code, deep) == [True, True]


def test_check_follows_this_windows_search_path(windows, tmp_path):
    app = windows_app(tmp_path / "Программа")
    (elsewhere := tmp_path / "Библиотеки").mkdir()
    for path in app.glob("cudnn*"):
        shutil.move(path, elsewhere)
    check = ("check", "--static", "--json", app)
    assert "library-missing" in windows.ortdoctor(*check).causes
    assert windows.ortdoctor(*check, env={"WINEPATH": elsewhere}).causes == ["driver-missing"]


def test_check_proves_a_virtual_environment(windows_cpu, home, tmp_path):
    assert windows_cpu.run(windows_cpu.python_exe, "-m", "venv", "--without-pip", tmp_path / "env").status == 0
    for part in (*home.glob("packs/*/site"), *home.glob("packs/*/spare")):
        shutil.copytree(part, tmp_path / "env" / "Lib" / "site-packages", dirs_exist_ok=True)
    result = windows_cpu.ortdoctor("check", tmp_path / "env")
    assert result.status == 0, result
    assert "ran the probe on CPUExecutionProvider" in result.out


def test_explain_reads_utf16_from_a_pipe_and_answers_in_cp1252(windows):
    result = windows.ortdoctor("explain", "-", input=f"{LOG}\r\n\x1a".encode("utf-16"), encoding="cp1252")
    assert result.status == 0
    assert "[library-missing]" in result.out
    assert "cublasLt64_13.dll" in result.out
