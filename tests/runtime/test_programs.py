"""`run` and `env`: a program's own newer ONNX Runtime, another user's store, and awkward paths."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from ortdoctor import words
from ortdoctor.facts.observation import Arrangement
from ortdoctor.workflows import run as launch
from tests.runtime.models import CUDA, network, run_program
from tests.support.command import ortdoctor as command

LOAD = f"import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1], providers=[{CUDA!r}])"


@pytest.fixture
def project(tmp_path):
    """`project(version)` is a folder whose programs would import that release, with a model of opset 27."""

    def make(version):
        (tmp_path / "onnxruntime").mkdir(exist_ok=True)
        (tmp_path / "onnxruntime" / "__init__.py").write_text(f'__version__ = "{version}"\n')
        model = onnx.load_from_string(network())
        onnx.save(model, tmp_path / "old.onnx")
        model.opset_import[0].version = 27
        onnx.save(model, tmp_path / "new.onnx")
        return tmp_path

    return make


def our_lines(folder, model="new.onnx", activate=False):
    if activate:
        program = [sys.executable, "-c", f"import ortdoctor; ortdoctor.activate(); {LOAD}", model]
        err = subprocess.run(program, cwd=folder, capture_output=True, text=True).stderr
    else:
        err = command("run", "--quiet", "--", sys.executable, "-c", LOAD, model, cwd=folder).err
    return [line for line in err.splitlines() if line.startswith("ortdoctor:")]


@pytest.mark.parametrize("activate", [False, True])
def test_a_refused_model_names_a_pack_as_new_as_the_programs_own_runtime(cuda, project, activate):
    (line,) = our_lines(project("1.32.0"), activate=activate)
    assert "1.27.0 refused a model, and is older than this environment's own 1.32.0" in line
    assert line.endswith(words.command("ortdoctor", "setup", "--pack", "cuda13-latest", "--python", sys.executable))


def test_no_pack_is_named_that_would_not_serve(cuda, simulate, project):
    assert our_lines(project("1.27.1")) == our_lines(project("1.32.0"), "old.onnx") == []
    assert our_lines(project("1.99.0"))[0].endswith("Without ortdoctor, the program uses that one.")
    simulate(gpus="GTX 1080:6.1:8000")
    assert our_lines(project("1.32.0"))[0].endswith("Without ortdoctor, the program uses that one.")


LINKED = """
#include <stdio.h>
#include <stdlib.h>
#include <dlfcn.h>
struct base { void *api; const char *(*version)(void); };
struct base *OrtGetApiBase(void);
int main(void) {
#ifdef OPENS
    struct base *(*OrtGetApiBase)(void) = dlsym(dlopen("libonnxruntime.so.1", RTLD_NOW), "OrtGetApiBase");
#endif
    printf("%s %d\\n", OrtGetApiBase()->version(), dlopen("libcudnn.so.9", RTLD_LAZY) != 0);
}
"""


def gcc(source, output, *options):
    output.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-o", output, "-xc", "-", "-xnone", *options], input=source, text=True, check=True)
    return output


def runtime(folder, version):
    folder.mkdir(parents=True)
    (script := folder / "versions").write_text(f"VERS_{version} {{ global: OrtGetApiBase; local: *; }};")
    source = (
        f'const char *v(void) {{ return "{version}"; }} void *b[] = {{0, v}}; void *OrtGetApiBase() {{ return b; }}'
    )
    options = ("-shared", "-fPIC", f"-Wl,-soname,libonnxruntime.so.1,--version-script={script}")
    return gcc(source, folder / "libonnxruntime.so.1", *options)


RUNPATH = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib"


@pytest.mark.parametrize(
    ("own", "linked", "gets"),
    [("1.31.1", True, "1.31.1"), ("1.20.1", True, "1.20.1"), ("1.31.1", False, "1.31.1"), ("1.20.1", False, "1.27.0")],
)
def test_a_native_program_keeps_a_runtime_that_the_packs_cannot_replace(cuda, tmp_path, own, linked, gets):
    library = runtime(tmp_path / "lib", own)
    program = gcc(LINKED, tmp_path / "bin" / "app", RUNPATH, library if linked else "-DOPENS")
    result = command("run", "--native", "--", program)
    assert (result.out, f"keeps its own ONNX Runtime {own}" in result.err) == (f"{gets} 1\n", gets == own)


def test_through_a_start_script_too_but_not_for_a_neighbour(cuda, tmp_path):
    gcc(LINKED, tmp_path / "bin" / "app", RUNPATH, runtime(tmp_path / "lib", "1.31.1"))
    (script := tmp_path / "start.sh").write_text('#!/bin/sh\nexec "$(dirname "$0")/bin/app"\n')
    script.chmod(0o755)
    assert command("run", "--native", "--", script).out == "1.31.1 1\n"
    neighbour = gcc(LINKED, tmp_path / "bin" / "other", "-DOPENS")
    assert command("run", "--native", "--", neighbour, cwd=tmp_path).out == "1.27.0 1\n"


@pytest.mark.parametrize("parent", ["", "@maker/models/node_modules", ".pnpm/onnxruntime-node@1.31.1/node_modules"])
def test_the_runtime_of_a_node_project_is_found(cpu, tmp_path, parent):
    folder = tmp_path / "node_modules" / parent / "onnxruntime-node/bin/napi-v6/linux/x64"
    addon = gcc(LINKED, tmp_path / "addon", "-shared", "-fPIC", runtime(folder, "1.31.1"))
    addon.rename(folder / "onnxruntime_binding.node")
    node = shutil.copy("/bin/true", tmp_path / "node")
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "app.js").touch()
    ready = launch.prepare([str(node), str(tmp_path / "src" / "app.js")], Arrangement(native=True))
    assert "onnxruntime_binding.node keeps its own ONNX Runtime 1.31.1" in ready.note
    assert "capi" not in ready.environment.get("LD_LIBRARY_PATH", "")


def as_an_ordinary_user():
    """Takes from root the two capabilities with which it reads every file."""
    for capability in (1, 2):
        ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)


@pytest.mark.parametrize("closed", [".", "state.json", "packs"])
def test_another_users_store_is_neither_absent_nor_damaged(cpu_home, closed):
    code = """
        import ortdoctor
        for start in (ortdoctor.activate, lambda: ortdoctor.Session(b"model")):
            try:
                start()
            except ortdoctor.FindingError as failure:
                print(failure.finding.cause, failure)
    """
    (cpu_home / closed).chmod(0)
    try:
        said = run_program(code, preexec_fn=as_an_ordinary_user).splitlines()
        assert [line.split()[0] for line in said] == ["file-access"] * 2
        for arguments in (["env"], ["run", "--", "true"]):
            result = command(*arguments, preexec_fn=as_an_ordinary_user)
            said.append(" ".join((result.out + result.err).split()))
    finally:
        (cpu_home / closed).chmod(0o700)
    assert all("may be another user's" in text and "ORTDOCTOR_HOME" in text for text in said), said


def test_sh_gets_any_path_as_it_is(cpu, tmp_path):
    home = Path(shutil.move(cpu, tmp_path / os.fsdecode(b"$HOME `id` 'a' \"b\" !x \\ %PATH% \x1b[0m \xff\n&")))
    script = 'eval "$("$0" -m ortdoctor env)"; printf %s "$ORTDOCTOR_HOME"'
    got = subprocess.check_output(["sh", "-c", script, sys.executable], env=os.environ | {"ORTDOCTOR_HOME": str(home)})
    assert got == os.fsencode(home)


@pytest.mark.parametrize("native", [False, True])
def test_the_drivers_folder_is_passed_on_only_where_it_is_needed(cpu, monkeypatch, native):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/mine")
    monkeypatch.setattr(launch, "child_environment", lambda: dict(os.environ))
    assert ("LD_LIBRARY_PATH" in launch.settings(native=native)) == native
    monkeypatch.setattr(launch, "child_environment", lambda: os.environ | {"LD_LIBRARY_PATH": "/mine:/driver"})
    for variables in (launch.settings(native=native), launch.prepare(["true"], Arrangement(native=native)).environment):
        assert variables["LD_LIBRARY_PATH"].endswith("/mine:/driver")


@pytest.mark.usefixtures("linux")
def test_a_scripts_python_is_sought_on_the_path_that_the_script_will_have(cpu, tmp_path):
    (tmp_path / "python3.99").symlink_to(sys.executable)
    (script := tmp_path / "app").write_text("#!/usr/bin/env python3.99\n")
    script.chmod(0o755)
    assert launch.prepare([str(script)], Arrangement(), {"PATH": str(tmp_path)}).arrangement.pack.id == "cpu"
