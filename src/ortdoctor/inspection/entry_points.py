"""What starts an app that has no start script: its program, its project's command, or its main Python file."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ortdoctor.app_kinds import dotnet
from ortdoctor.facts.starting import StartCommand
from ortdoctor.facts.target import Distribution, Target, required_name
from ortdoctor.inspection.environments import is_environment
from ortdoctor.inspection.managers.settings import read_toml, setting
from ortdoctor.platforms import this_platform
from ortdoctor.platforms.loader.disk import Disk

# By a file's ending, the command that it is given to.
RUN_BY = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), ("node",)),
    ".jar": ("java", "-jar"),
    ".dll": ("dotnet",),
    **dict.fromkeys(dotnet.PROJECTS, ("dotnet", "run", "--project")),
}
_MAIN_FILES = ("launch|run|start", "app|main|webui|gui|__main__", "server|demo|cli")  # Each is a better sign.
_NEVER_MAIN = re.compile(r"setup|install|conftest|test|__init__|_", re.IGNORECASE)
_SCRIPTS_SECTION = re.compile(r"^\[(?:console|gui)_scripts\]([^\[]*(?:(?<!\n)\[[^\[]*)*)", re.MULTILINE)
_SCRIPT_TABLES = (("project", "gui-scripts"), ("project", "scripts"), ("tool", "poetry", "scripts"))
_TOOLS = re.compile(r"onnx.*|optimum.*|ortdoctor")


class Candidates(NamedTuple):
    """Ways to start that are equally likely."""

    ways: list[StartCommand]
    is_telling: bool = True  # One that is alone can be taken without asking.


def of_app(disk: Disk, folder: Path, target: Target | None) -> Iterator[Candidates]:
    """The better signs come first."""
    if target and target.app and target.program:
        yield Candidates([StartCommand.of_file(target.program.path)])
    if target and target.python:
        yield from _of_python(disk, folder, target)
        return
    yield Candidates(_of_node(disk, folder))
    homes = dict.fromkeys([folder, *([target.app.home] if target and target.app else [])])
    names = [home / name for home in homes for name in disk.names(home)]
    built = (str(file).removesuffix("runtimeconfig.json") for file in names if file.name.endswith("runtimeconfig.json"))
    yield Candidates([StartCommand((f"{stem}dll",)) for stem in built if os.path.isfile(f"{stem}dll")])
    yield Candidates([StartCommand.of_file(file) for file in names if file.suffix in (*dotnet.PROJECTS, ".jar")])
    yield from _python_files(disk, folder)


def _of_node(disk: Disk, folder: Path) -> list[StartCommand]:
    if (file := disk.find(folder, "package.json")) is None:
        return []
    main = ""
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        package = json.loads(disk.text(file))
        if "start" in package.get("scripts", ()):
            return [StartCommand(("npm", "start"), folder)]
        main = str(package.get("main", ""))
    files = (folder / name for name in (main, "index.js", "server.js", "app.js", "main.js"))
    return [StartCommand.of_file(file, folder) for file in files if os.path.isfile(file)][:1]


def _of_python(disk: Disk, folder: Path, target: Target) -> Iterator[Candidates]:
    files = [] if is_environment(folder) else list(_python_files(disk, folder))
    yield from (group for group in files if group.is_telling)
    yield Candidates(_installed(disk, target, _project_scripts(disk, folder), folder))
    users = [package for package in target.distributions if _uses_onnxruntime(package)]
    commands = [name for package in users for name in _scripts_of(disk, package)]
    # pipx and uv call a tool's environment by the tool's name.
    yield Candidates(_installed(disk, target, [name for name in commands if name == folder.name], Path.home()))
    yield from (group for group in files if not group.is_telling)
    yield Candidates(
        _installed(disk, target, commands, Path.home() if is_environment(folder) else folder), is_telling=False
    )


def _python_files(disk: Disk, folder: Path) -> Iterator[Candidates]:
    files = [folder / name for name in disk.names(folder) if name.lower().endswith((".py", ".pyw"))]
    for pattern in (*_MAIN_FILES[:2], re.escape(folder.name).replace(r"\-", "[-_]"), *_MAIN_FILES[2:]):
        yield Candidates(
            [StartCommand.of_file(file) for file in files if re.fullmatch(pattern, file.stem, re.IGNORECASE)]
        )
    others = [StartCommand.of_file(file) for file in files if not _NEVER_MAIN.match(file.name)]
    yield Candidates(others, is_telling=False)


def _project_scripts(disk: Disk, folder: Path) -> list[str]:
    document = read_toml(disk, folder / "pyproject.toml")
    tables = (setting(document, *keys) for keys in _SCRIPT_TABLES)
    return [name for table in tables if isinstance(table, dict) for name in table]


def _uses_onnxruntime(package: Distribution) -> bool:
    needs = map(required_name, package.requires)
    return not _TOOLS.fullmatch(package.name) and any(name.startswith("onnxruntime") for name in needs)


def _scripts_of(disk: Disk, package: Distribution) -> list[str]:
    sections = _SCRIPTS_SECTION.findall(disk.text(package.folder / "entry_points.txt"))
    return re.findall(r"^\s*([\w.-]+)\s*=", "\n".join(sections), re.MULTILINE)


def _installed(disk: Disk, target: Target, names: list[str], folder: Path) -> list[StartCommand]:
    assert target.python
    platform = this_platform()
    place, ending = target.python.prefix / platform.venv_scripts, platform.file_endings[0]
    files = (disk.find(place, f"{name}{ending}") for name in names)
    return [StartCommand.of_file(file, folder) for file in files if file]
