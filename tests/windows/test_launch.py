"""`ortdoctor run` and `env` on Windows."""

import re
import shutil

from tests.support import wine

NATIVE = r"""
#include <stdio.h>
#include <windows.h>
int main(void) {
    struct { void *api; const char *(*version)(void); } *(*base)(void);
    HMODULE library = LoadLibraryW(L"onnxruntime.dll");
    if (!library) return 3;
    base = (void *)GetProcAddress(library, "OrtGetApiBase");
    return puts(base()->version()) < 0;
}
"""
WHERE = "import onnxruntime, sys; print(ascii(onnxruntime.__file__), ascii(sys.argv[1:]))"


def test_a_virtual_environments_python_gets_the_pack_and_its_arguments(windows_cpu, tmp_path):
    assert windows_cpu.run(windows_cpu.python_exe, "-m", "venv", "--without-pip", tmp_path / "my env").status == 0
    arguments = ["*", 'a "b" c', "%PATH%", "Юля"]
    scripts = {"WINEPATH": tmp_path / "my env" / "Scripts", "PYTHONPATH": windows_cpu.variables["PYTHONPATH"]}
    result = windows_cpu.ortdoctor("run", "--", "python", "-c", WHERE, *arguments, env=scripts)
    assert result.status == 0, result
    assert "cpu-cp312-" in result.out
    assert result.out.strip().endswith(ascii(arguments))


def test_a_crash_status_is_passed_on_whole(windows_cpu):
    code = """
        import subprocess, sys
        crash = [sys.executable, "-c", "import os; os.abort()"]
        print(subprocess.call([sys.executable, "-m", "ortdoctor", "run", "--", *crash]))
    """
    assert windows_cpu.answer(code) == 0xC0000409


def test_a_native_program_gets_the_packs_library(windows_cpu, home, tmp_path):
    program = wine.build_program(NATIVE, tmp_path / "viewer.exe")
    assert windows_cpu.ortdoctor("run", "--", program).status == 3
    version = windows_cpu.ortdoctor("run", "--native", "--", program).out.strip()
    assert list(home.glob(f"packs/*/site/onnxruntime-{version}.dist-info"))


def test_cmd_takes_the_settings(windows_cpu, home, tmp_path):
    settings = {"ORTDOCTOR_HOME": shutil.move(home, tmp_path / "Tom & Jerry (2)")}
    lines = windows_cpu.ortdoctor("env", "--shell", "cmd", env=settings).out
    python = windows_cpu.path(windows_cpu.python_exe)
    (tmp_path / "start.bat").write_text(f'@echo off\n{lines}"{python}" -c "{WHERE}"\n', newline="\r\n")
    assert r"Tom & Jerry (2)\\packs" in windows_cpu.run("cmd", "/c", tmp_path / "start.bat").out


def test_powershell_gets_any_name_through_any_code_page(windows_cpu, home, tmp_path):
    moved = shutil.move(home, tmp_path / "Zoë O'Юля’s 🙂")
    lines = windows_cpu.ortdoctor("env", env={"ORTDOCTOR_HOME": moved}).out
    assert lines.isascii()
    expression = re.search(r"^\$env:ORTDOCTOR_HOME = (.*)", lines, re.MULTILINE)[1]
    terms = re.findall(r"'((?:[^']|'')*)'|\[char\]0x(\w{4})", expression)
    units = "".join(chr(int(code, 16)) if code else text.replace("''", "'") for text, code in terms)
    assert units.encode("utf-16", "surrogatepass").decode("utf-16") == windows_cpu.path(moved)
