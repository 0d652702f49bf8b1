"""Which Python a folder or an app.py belongs to."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ortdoctor.errors import InputError
from ortdoctor.inspection import projects
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.inspection.projects import pythons_below
from ortdoctor.platforms.loader.disk import Disk
from tests.support import environments
from tests.support.launchers import linux_python, prefix_for, put, windows_python
from tests.support.targets import write


def test_a_python_several_folders_down_is_preferred_to_condas_own(app):
    base = linux_python(app / "installer_files/conda", ort=False, conda=True)
    (base / "condabin").mkdir()
    write(base / "pkgs/onnxruntime-cpp/lib/libonnxruntime.so")
    env = linux_python(app / "installer_files/env", ort=False, conda=True)
    assert pythons_below(Disk(fold_case=False), app).pythons == [base / "bin/python", env / "bin/python"]
    assert prefix_for(app) == prefix_for(put(app / "app.py")) == env


def test_of_several_the_one_with_ort_is_taken_or_else_all_are_listed(app):
    linux_python(app / "docs-env", ort=False)
    env = linux_python(app / "system/python")
    assert prefix_for(app) == env
    other = linux_python(app / "venv")
    with pytest.raises(InputError, match="several Pythons") as raised:
        inspect_target(app, {})
    assert str(raised.value).split("\n  ")[1:] == [str(folder / "bin/python") for folder in (other, env)]


def test_the_script_outweighs_who_has_ort(app):
    linux_python(app / "old")
    env = linux_python(app / "venv", ort=False)
    script = put(app / "start.sh", "venv/bin/python app.py")
    assert prefix_for(app) == prefix_for(script) == env


def test_a_python_file_looks_upwards_but_never_at_a_neighbour(app):
    env = linux_python(app / ".venv")
    assert prefix_for(put(app / "src/tool/app.py", "#!/usr/bin/env python3")) == env
    put(app / "requirements.txt")
    for stray in (app.parent / "stray.py", app.parent / "other/app.py", app / "vendored/app.py"):
        put(stray)
        put(stray.parent / "requirements.txt")
        with pytest.raises(InputError, match="No Python environment was found"):
            inspect_target(stray, {})
    assert prefix_for(app.parent / "stray.py", PATH=env / "bin") == env


def test_the_code_of_a_portable_app_leads_to_the_python_beside_it(app):
    python = windows_python(app / "python_embeded")
    main = put(app / "Studio/main.py")
    put(app / "Studio/pyproject.toml")
    put(app / "run_nvidia_gpu.bat", ".\\python_embeded\\python.exe -s Studio\\main.py")
    assert prefix_for(main) == prefix_for(main.parent) == python


def test_a_named_conda_environment(app, tmp_path):
    home = tmp_path / "home"
    put(app / "environment.yml", "# ours\nname: '3.10'\ndependencies:\n  - pip\n", encoding="utf-8-sig")
    listed = linux_python(tmp_path / "somewhere/3.10", conda=True)
    put(home / ".conda/environments.txt", f"/gone/3.10\n{listed}\n")
    assert prefix_for(app, HOME=home) == listed
    configured = linux_python(home / "stores/3.10", conda=True)
    put(home / ".condarc", "envs_dirs:\n  - ~/stores\n")
    assert prefix_for(app, HOME=home) == configured


def test_a_conda_environment_of_the_apps_name_is_named_and_not_taken(tmp_path):
    python = linux_python(tmp_path / "miniconda3/envs/faceswap", conda=True) / "bin/python"
    for name, is_named in (("faceswap", True), ("FaceSwap-3.1.0", True), ("voices", False)):
        main = put(tmp_path / name / "main.py")
        for path in (main, main.parent):
            with pytest.raises(InputError) as raised:
                inspect_target(path, {"HOME": str(tmp_path)})
            assert str(raised.value).endswith(f"give this:\n  {python}") == is_named


def test_a_search_that_stops_short_says_so(app, monkeypatch):
    linux_python(app / "a/b/c/d/e/f/g/venv")
    with pytest.raises(InputError, match=r"search .*stopped"):
        inspect_target(app, {})
    monkeypatch.setattr(projects, "MOST_FOLDERS", 2)
    with pytest.raises(InputError, match=r"search .*stopped"):
        inspect_target(put(app / "a/b/c/d/app.py"), {})


@pytest.mark.slow
def test_the_environment_is_where_poetry_and_pipenv_really_make_it(app, tmp_path, linux):
    tools = environments.cached("project-tools", "install poetry==2.5.4 pipenv==2026.14.2")
    home = {"HOME": str(tmp_path), "PATH": os.defpath, "LANG": "C.UTF-8"}
    home |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "XDG_CONFIG_HOME": str(tmp_path / "config")}
    home |= {"VIRTUALENV_NO_SEED": "1"}

    def run(*command):
        command = [environments.python_of(tools), "-m", *command]
        return subprocess.run(command, cwd=app, env=home, check=True, capture_output=True, text=True).stdout.strip()

    project = put(app / "pyproject.toml", '[project]\nname = "My_App.x"\nversion = "1"\n[tool.poetry]\n')
    script = put(app / "start.sh", "poetry install\npoetry run python app.py")
    for settings in ("", '[virtualenvs]\npath = "{cache-dir}/elsewhere"'):
        put(tmp_path / "config/pypoetry/config.toml", settings)
        made = Path(run("poetry", "env", "use", os.path.realpath(sys.executable)).rpartition(": ")[2])
        assert prefix_for(app, **home) == prefix_for(script, **home) == made
        assert not made.is_relative_to(app) and ("elsewhere" in made.parts) == bool(settings)
    project.unlink()
    run("pipenv", "--python", os.path.realpath(sys.executable))
    script.write_text("pipenv run python app.py")
    assert prefix_for(app, **home) == prefix_for(script, **home) == Path(run("pipenv", "--venv"))
