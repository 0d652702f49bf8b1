"""Start scripts, shortcuts and the like lead to what they would start. A second Python with ORT is always at hand."""

import io
import json
import random
import subprocess
import zipfile
from contextlib import suppress

import pytest

from ortdoctor.errors import InputError
from ortdoctor.fix.locations import root_of
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.inspection.launchers import follow_launcher
from ortdoctor.present.checks import target_line
from tests.support.launchers import linux_python, prefix_for, put, shortcut, windows_python
from tests.support.targets import windows_app, write

SHELL_SCRIPTS = [
    'cd "$(dirname "$0")"\nsource env/bin/activate\npython app.py "$@"',
    'HERE="$( cd -- "$( dirname -- "${BASH_SOURCE[0]}" )" &> /dev/null && pwd )"\nexec "$HERE/env/bin/python" app.py',
    'cd "${0%/*}" || exit 1\n. ./env/bin/activate && nohup python -u app.py > log 2>&1 &\nwait',
    'PY="`dirname "$0"`/${NAME:-env}/bin/python"\n"$PY" -m pip install -r list\nenv A=1 "$PY" -m app',
    "if [ -d gone ]; then V=gone; elif [[ -x env/bin/python && ! -f x ]]; then V=env\nelse V=old; fi\n$V/bin/python a",
    'for one in gone env old; do\n  if test -d "$one"; then break; fi\ndone\n$one/bin/python app.py',
    'main() {\n  local where="$1"\n  "$where/bin/python" app.py\n}\nfunction unused { old/bin/python a; }\nmain env',
    "cat <<EOF\nold/bin/python isn't used\nEOF\n# old/bin/python app.py\nenv/bin/python \\\n  app.py",
    'case "$1" in\n  -o|--old) V=old ;;\n  *) V=env ;;\nesac\nexport PATH="$PWD/$V/bin:$PATH"\npython app.py',
    'old/bin/python -c "print()"\n(cd old; pwd)\nRUN=(env/bin/python app.py)\n"${RUN[@]}"',
    "source ./activate\npython app.py",
    'source ./settings.sh\nbash "tools/inner.sh" "$CHOSEN"',
    "bash -euo pipefail -c 'env/bin/python app.py'",
    'HOME="$PWD/env"\ncd old\ncd\nbin/python ../app.py',
]
BATCH_FILES = [
    ".\\env\\Scripts\\python.exe -s App\\main.py\npause",
    '@echo off\ncd /D "%~dp0"\ncall ENV\\scripts\\activate.bat\npython app.py %*',
    'set "ROOT=%~dp0"\nset ROOT=%ROOT:~0,-1%\nset PY="%root%\\env\\Scripts\\Python.exe"\n%PY% app.py >nul 2>&1',
    'if not defined V (set "V=%~dp0env")\nif exist "%V%" goto :go\nset V=old\n:go\n"%V%\\Scripts\\python" app.py',
    "setlocal EnableDelayedExpansion\nif exist gone (\n  set V=old\n) else (\n  set V=env\n)\n!V!\\Scripts\\python a",
    'call :choose env\nstart "My App" /min "%V%\\Scripts\\pythonw.exe" app.py\nexit /b\n:choose\nset V=%~1\ngoto :eof',
    "rem old\\Scripts\\python a\n:: old\\Scripts\\python a\nset PATH=%CD%\\env\\Scripts;%PATH%\npython ^\n app.py",
    'for %%F in ("%~dp0.") do set "HERE=%%~fF"\ncmd /k "env\\Scripts\\activate && python app.py"',
    "goto setup\n:run\n%V%\\Scripts\\python app.py\ngoto end\n:setup\nset V=env\ngoto run\n:end",
    'set "V=%~dp0%env"\nver\nif errorlevel 1 goto run\nset P=%V%\\Scripts\\\n:run\n"%P%python" app.py',
    "set V=env\ncall tools\\inner.bat",
    'powershell -ExecutionPolicy Bypass -File "%~dp0tools\\inner.ps1"',
]
POWERSHELL_SCRIPTS = [
    "Set-Location $PSScriptRoot\n& .\\env\\Scripts\\Activate.ps1\npython app.py @args",
    "$root = Split-Path -Parent $MyInvocation.MyCommand.Path\n$py = Join-Path $root env\\Scripts\\python.exe\n& $py a",
    "<# old\\Scripts\\python a #>\nif (-not (Test-Path 'env')) { $v = 'old' }\nelse {\n $v = 'env' # it's there\n}\n"
    '& "$PSScriptRoot\\$v\\Scripts\\python.exe" app.py',
    'param([string]$Name = "env", [switch]$Old)\nif ($Old) { $Name = "old" }\ntry { . ".\\$Name\\Scripts\\activate" }'
    " catch { exit 1 }\npython app.py",
    'Start-Process -FilePath "$PSScriptRoot/env/Scripts/python.exe" -ArgumentList "app.py", "--port", 1 -Wait',
    '$env:Path = "$(Get-Location)\\env\\Scripts;" + $env:Path\nfunction Go { python app.py }\nGo',
    "$v = if ($env:V) { $env:V } elseif (Test-Path gone) { exit } else { Write-Host old; Join-Path $PSScriptRoot env }"
    '\n$more = if ($env:V) { "old" }\n& "$v$more\\Scripts\\python.exe" app.py',
]


@pytest.fixture
def linux_app(app):
    for name in ("env", "old"):
        linux_python(app / name)
    put(app / "app.py")
    put(app / "activate", ". env/bin/activate")
    put(app / "settings.sh", "CHOSEN=env")
    put(app / "tools/inner.sh", 'cd "$(dirname "$(readlink -f "$0")")/.."\n"$1/bin/python" app.py')
    return app


@pytest.fixture
def portable(app):
    for name in ("env", "old"):
        windows_python(app / name, virtual=True)
    write(app / "env/Scripts/pythonw.exe")
    put(app / "tools/inner.bat", '"%~dp0..\\%V%\\Scripts\\python.exe" app.py')
    put(app / "tools/inner.ps1", "& $PSScriptRoot\\..\\env\\Scripts\\python.exe app.py")
    return app


def test_shell_scripts(linux_app):
    for text in SHELL_SCRIPTS:
        script = put(linux_app / "start.sh", f"#!/usr/bin/env bash\n{text}\n")
        assert prefix_for(script) == prefix_for(linux_app) == linux_app / "env", text


def test_a_link_to_a_script_stands_for_it(linux_app, tmp_path):
    (tmp_path / "link").symlink_to(put(linux_app / "start.sh", SHELL_SCRIPTS[0]))
    assert prefix_for(tmp_path / "link") == linux_app / "env"


def test_bash_itself_starts_the_python_that_was_read_from_each_script(app, linux):
    for name in ("env", "old"):
        put(app / name / "bin/python", f'#!/bin/sh\necho {name} > "{app}/started"').chmod(0o755)
        put(app / name / "bin/activate", f'PATH="{app / name}/bin:$PATH"')
    put(app / "settings.sh", "CHOSEN=env")
    put(app / "activate", ". env/bin/activate")
    put(app / "tools/inner.sh", '"$1/bin/python" app.py')
    for text in SHELL_SCRIPTS:
        script = put(app / "start.sh", text)
        (launch,) = follow_launcher(script, {}).final_launches()
        assert not (app / "started").exists()
        subprocess.run(["bash", script], cwd=app, check=True, capture_output=True)
        assert launch.python == app / (app / "started").read_text().strip() / "bin/python", text
        (app / "started").unlink()


@pytest.mark.parametrize(("name", "texts"), [("run.bat", BATCH_FILES), ("run.ps1", POWERSHELL_SCRIPTS)])
def test_scripts_for_windows(portable, name, texts):
    for text in texts:
        script = put(portable / name, text, newline="\r\n")
        assert inspect_target(script, {}).python.executable == portable / "env/Scripts/python.exe", text
        assert prefix_for(portable) == portable / "env", text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_script_reads_the_same_however_it_was_saved(portable, encoding):
    python = windows_python(portable / "Größe")
    for name in ("run.cmd", "run.ps1"):
        script = put(portable / name, ".\\Größe\\python.exe app.py\n", encoding=encoding, newline="\r\n")
        assert prefix_for(script) == python


def test_conda_by_path_and_by_name(app, tmp_path):
    base = linux_python(app / "installer_files/conda", conda=True)
    put(base / "etc/profile.d/conda.sh")
    beside, inside = (linux_python(path, conda=True) for path in (base.parent / "env", base / "envs/faces"))
    homes = linux_python(tmp_path / "home/miniforge3/envs/voices", conda=True)
    hook = "source installer_files/conda/etc/profile.d/conda.sh\n"
    for text, expected in {
        hook + 'conda activate "$(pwd)/installer_files/env"\npython app.py': beside,
        hook + "conda activate faces\npython app.py": inside,
        "source installer_files/conda/bin/activate faces\npython app.py": inside,
        "source installer_files/conda/bin/activate\npython app.py": base,
        'eval "$(conda shell.bash hook)"\nconda activate voices && python app.py': homes,
        "conda run --no-capture-output -n voices python app.py": homes,
        "micromamba run -p ./installer_files/env python app.py": beside,
    }.items():
        assert prefix_for(put(app / "start.sh", text), HOME=tmp_path / "home") == expected, text


def test_conda_on_windows(app):
    base = windows_python(app / "conda", conda=True)
    named = windows_python(base / "envs/faces", conda=True)
    for name in ("Scripts/activate.bat", "condabin/conda.bat"):
        put(base / name)
    for line in (
        "call conda\\Scripts\\activate.bat faces",
        'call "%~dp0conda\\condabin\\conda.bat" activate "%cd%\\conda\\envs\\faces" || ( echo. && goto end )',
    ):
        assert prefix_for(put(app / "run.bat", f"{line}\ncall python app.py\n:end")) == named


def test_pip_is_never_the_app(linux_app):
    for pip in ("-m pip", "-mpip", "-sm pip"):
        script = put(linux_app / "start.sh", f"env/bin/python app.py\nold/bin/python {pip} list")
        assert prefix_for(script) == linux_app / "env", pip


def test_uv_run(linux_app):
    put(linux_app / "server/pyproject.toml")
    put(linux_app / "server/uv.lock")
    usual = linux_python(linux_app / "server/.venv")
    for text, expected in {
        "uv sync\nuv run --project server --extra gpu app.py": usual,
        "cd server && uv run -m app": usual,
        "UV_PROJECT_ENVIRONMENT=../env uv --directory server run python app.py": linux_app / "env",
    }.items():
        assert prefix_for(put(linux_app / "start.sh", text)) == expected, text


def test_console_scripts_and_the_links_of_pipx(linux_app, tmp_path):
    env, code = linux_app / "env", "import sys\nfrom app import main\nsys.exit(main())\n"
    here = '"$(dirname -- "$(realpath -- "$0")")"'
    (tmp_path / "bin").mkdir()
    for number, start in enumerate((
        f"#!{env}/bin/python -E\n",
        f"#!/bin/sh\n'''exec' \"{env}/bin/python\" \"$0\" \"$@\"\n' '''\n",
        f"#!/bin/sh\n'''exec' {here}/'python' \"$0\" \"$@\"\n' '''\n",
    )):  # fmt: skip
        script, link = put(env / f"bin/tool{number}", start + code), tmp_path / f"bin/tool{number}"
        link.symlink_to(script)
        caller = put(tmp_path / "elsewhere/go.sh", f"tool{number} serve")
        assert prefix_for(script) == prefix_for(link) == prefix_for(caller, PATH=link.parent) == env


def test_a_console_script_for_windows(portable):
    def launcher(path, python):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("__main__.py", "import app")
        write(path)
        path.write_bytes(path.read_bytes() + f'#!"{python}"\r\n'.encode() + packed.getvalue())
        return path

    moved = launcher(portable / "env/Scripts/tool.exe", "D:\\a\\built\\python.exe")
    copied = launcher(portable / "bin/tool.exe", "Z:" + str(portable / "env/Scripts/python.exe").replace("/", "\\"))
    assert prefix_for(moved) == prefix_for(copied) == portable / "env"


def test_a_kernelspec(linux_app, tmp_path):
    spec = {"argv": [str(linux_app / "env/bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    file = put(tmp_path / "kernels/faces/kernel.json", json.dumps(spec))
    assert prefix_for(file) == prefix_for(file.parent) == linux_app / "env"
    spec["argv"][0] = "python"
    own = put(linux_app / "old/share/jupyter/kernels/python3/kernel.json", json.dumps(spec))
    assert prefix_for(own, PATH=linux_app / "env/bin") == linux_app / "old"


def test_a_desktop_file(linux_app, tmp_path):
    put(linux_app / "start.sh", SHELL_SCRIPTS[0])
    for lines in (
        f'Exec="{linux_app}/start.sh" %U',
        f"Exec=env A=1 env/bin/python app.py\nPath={linux_app}",
        f"Exec=gnome-terminal -- bash -c \"cd '{linux_app}' && source env/bin/activate && python app.py\"",
        f'Exec=konsole -e "env/bin/python app.py"\nPath={linux_app}',
        f"Type=Link\nURL={linux_app.as_uri()}",
    ):
        text = f"[Desktop Entry]\nName=App\n{lines}\n[Desktop Action other]\nExec=other"
        assert prefix_for(put(tmp_path / "Desktop/app.desktop", text)) == linux_app / "env", lines


def test_a_windows_shortcut(portable, tmp_path):
    put(portable / "run.bat", BATCH_FILES[1])
    there = f"..\\apps\\{portable.name}"
    for parts in (
        (f"{there}\\run.bat",),
        (there,),
        (f"{there}\\env\\Scripts\\pythonw.exe", there, "app.py"),
        ("%windir%\\System32\\cmd.exe", there, '/k "call env\\Scripts\\activate && python app.py"'),
    ):
        assert prefix_for(shortcut(tmp_path / "Desktop/App.lnk", *parts)) == portable / "env", parts


def test_a_launcher_of_a_native_program_stands_for_that_program(app, tmp_path):
    windows_app(app / "viewer")
    windows_app(app / "another")
    write(app / "tools/ffmpeg.exe")
    script = put(app / "run.bat", 'cd viewer\nstart "" viewer.exe\n..\\tools\\ffmpeg -i x')
    link = shortcut(tmp_path / "Desktop/App.lnk", f"..\\apps\\{app.name}\\run.bat")
    direct = inspect_target(app / "viewer/viewer.exe", {})
    for path in (script, link):
        target = inspect_target(path, {})
        assert (target.path, target.build, root_of(target)) == (path, direct.build, root_of(direct))


def test_node_and_dotnet_lead_to_their_projects(app):
    windows_app(app / "net", native="runtimes/win-x64/native")
    write(app / "net/viewer.dll")
    put(app / "web/package.json", "{}")
    put(app / "web/src/server.js")
    binding = app / "web/node_modules/onnxruntime-node/bin/napi-v6/linux/x64"
    write(binding / "libonnxruntime.so.1")
    assert inspect_target(put(app / "a.sh", "npm ci\nnode web/src/server.js"), {}).build.folder == binding
    assert inspect_target(put(app / "b.bat", "dotnet net\\viewer.dll"), {}).program.path == app / "net/viewer.exe"


def test_the_search_paths_that_a_script_sets_count(app, linux):
    linux_python(app / "env", ort=False)
    site = linux_python(app / "packages") / "lib/python3.11/site-packages"
    script = put(app / "start.sh", f"PYTHONPATH={site.relative_to(app)} env/bin/python app.py")
    target = inspect_target(script, {})
    assert (target.build.site, root_of(target)) == (site, app / "env")
    for flag in ("-E", "-uI"):
        put(script, f"PYTHONPATH={site.relative_to(app)} env/bin/python {flag} app.py")
        assert site not in inspect_target(script, {"PYTHONPATH": str(site)}).python.sites


def test_a_folder_gets_the_search_paths_on_which_its_scripts_agree(app, linux):
    linux_python(app / "env")
    (app / "cuda").mkdir()
    put(app / "start.sh", "LD_LIBRARY_PATH=cuda env/bin/python -s app.py")
    put(app / "start.bat", "python app.py")
    assert inspect_target(app, {}).start_variables == {"LD_LIBRARY_PATH": str(app / "cuda"), "PYTHONNOUSERSITE": "1"}
    assert target_line(inspect_target(app, {})).endswith("Linux, as start.sh starts it)")
    assert inspect_target(app / "env", {}).start_variables == {}
    put(app / "run.sh", "env/bin/python -s app.py")
    assert inspect_target(app, {}).start_variables == {"PYTHONNOUSERSITE": "1"}


def test_a_launcher_that_leads_nowhere_says_why(linux_app):
    for name, text, reason in (
        ("a.sh", "echo\nsource venv/bin/activate\npython app.py", "Line 2 of .* needs venv/bin/activate"),
        ("b.sh", "conda activate absent-name\npython app.py", "needs the conda environment absent-name"),
        ("c.sh", "docker run image", "runs docker"),
        ("d.sh", "if nvidia-smi; then V=env; else V=old; fi\n$V/bin/python app.py", "several Pythons"),
        ("e.sh", "#" * 250_001, "stopped short: .* is larger than"),
        ("f.sh", "f() { f; f; f; }\nf", "stopped short: it takes more than"),
        ("g.sh", "echo " + "$(" * 5000, "nested too deeply"),
        ("j.bat", "set A=xx\n" + "set A=%A%%A%\n" * 13 + "echo " + "%A%" * 50_000, "it takes more than"),
        ("kernel.json", "{\n[", "Line 2 .* is not valid JSON"),
        ("h.desktop", "[Desktop Entry]\nExec=/gone/app", "starts /gone/app, which is not there"),
        ("i.lnk", "L\0\0\0\x01\x14\x02\0", "is damaged"),
    ):
        with pytest.raises(InputError, match=reason):
            inspect_target(put(linux_app / name, text), {})


def test_no_damage_to_a_launcher_raises_anything_but_an_input_error(app):
    generator = random.Random(4)
    link = shortcut(app / "a.lnk", "a.bat", "C:\\", "/c x").read_bytes().decode("latin-1")
    samples = {"a.sh": SHELL_SCRIPTS, "a.bat": BATCH_FILES, "a.ps1": POWERSHELL_SCRIPTS, "a.lnk": [link]}
    for name, texts in samples.items():
        for _ in range(40):
            pieces = list(generator.choice(texts))
            for _ in range(generator.randint(1, 6)):
                place = generator.randrange(len(pieces))
                pieces[place : place + generator.randint(0, 5)] = generator.choice("\"'`(){}$%!\\^&|;=\n \0\xff")
            (app / name).write_bytes("".join(pieces).encode("latin-1"))
            with suppress(InputError):
                follow_launcher(app / name, {})
