"""Commands that choose an environment: `activate`, `conda activate`, `uv run`, `poetry run` and their like."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ortdoctor.inspection.environments import is_conda, is_venv
from ortdoctor.inspection.launchers.trail import Trail
from ortdoctor.inspection.launchers.values import DOUBT, UNKNOWN, has_folder, is_sure, plain
from ortdoctor.inspection.managers import MANAGERS, conda, managed_pythons, pipenv
from ortdoctor.platforms.python_layouts import executable_in, prefix_of

_CONDAS = ("conda", "_conda", "mamba", "micromamba")
_PROJECT_OPTIONS = ("-P", "--project", "--manifest-path")
# The options of these tools that are followed by a value.
_WITH_VALUE = re.compile(
    r"-[CPenprw]|--(?:directory|project|manifest-path|name|prefix|root-prefix|cwd|environment|python|package|env-file"
    r"|(?:no-|only-)?(?:extra|group)|with(?:-\w+)?|(?:default-|extra-)?index(?:-url|-strategy)?|cache-dir|link-mode)"
)


def active_folders(trail: Trail) -> Iterator[Path]:
    """Those that activation has put first on PATH."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if prefix := trail.path(trail.variables.get(name, "")):
            yield from (prefix / "bin", prefix / "Scripts", prefix)


def is_activation(trail: Trail, command: str) -> bool:
    """An app may have a script of its own by that name, which has to be read like any other."""
    if not re.search(r"(?:^|[\\/])activate(?:\.bat|\.ps1)?$", plain(command), re.IGNORECASE):
        return False
    file = trail.path(command) or trail.path(f"{command}.bat")
    return file is None or file.parent.name.lower() in ("bin", "scripts", "condabin")


def activate(trail: Trail, script: str, arguments: Sequence[str]) -> bool | None:
    """An `activate` script is not read: where it lies tells all. Conda's takes the environment as an argument."""
    place = trail.path(script.replace("\\", "/").rpartition("/")[0])
    prefix = place.parent if place else None
    if prefix and not is_conda(prefix):
        return _use(trail, "VIRTUAL_ENV", prefix, script) or None
    if prefix is None and has_folder(script) and not arguments:
        return _use(trail, "VIRTUAL_ENV", None, script) or None
    trail.conda_base = prefix or trail.conda_base
    return _use_conda(trail, arguments[0] if arguments else "base") or None


def activates(trail: Trail, name: str, command: str, arguments: Sequence[str]) -> bool | None:
    """Whether the activation would succeed. None for a command that is none."""
    options, operands = _split(arguments[1:])
    if name in _CONDAS and (program := trail.path(command)) and has_folder(command):
        trail.conda_base = next(filter(is_conda, program.parents[:3]), trail.conda_base)
    if name in _CONDAS and "activate" in arguments[:1]:
        return _use_conda(trail, _conda_name(trail, options) or (operands[0] if operands else "base"))
    if name == "deactivate" or (name in _CONDAS and "deactivate" in arguments[:1]):
        trail.variables.pop("VIRTUAL_ENV" if name == "deactivate" else "CONDA_PREFIX", None)
        return True
    if name == "workon" and arguments:
        places = (trail.path(arguments[0], home) for home in pipenv.homes(trail.environment()))
        return _use(trail, "VIRTUAL_ENV", next(filter(None, places), None), arguments[0])
    return None


def runs_in(trail: Trail, name: str, command: str, arguments: Sequence[str]) -> list[str] | None:
    """For one of these tools, the command that it runs, if any. Its environment has then been activated."""
    if name not in (*_CONDAS, *MANAGERS, "uvx"):
        return None
    before, rest = _split(arguments)
    if name == "uvx" or rest[:2] == ["tool", "run"]:
        trail.lacks("has uv make a passing environment. Install the app with `uv tool install`, and give its command")
    if rest[:1] != ["run"]:
        return []
    after, inner = _split(rest[1:])
    options = before | after
    if name in _CONDAS:
        trail.enter(options.get("--cwd", "."))
        return inner if _use_conda(trail, _conda_name(trail, options) or _active_conda(trail)) else ["python", *inner]
    trail.enter(options.get("--directory") or options.get("-C") or ".")
    if environment := options.get("--environment") or options.get("-e"):
        trail.assign("PIXI_ENVIRONMENT_NAME", environment, export=True)
    is_module = "-m" in options or "--module" in options
    inner = ["python", *["-m"] * is_module, *inner] if is_module or "".join(inner[:1]).endswith(".py") else inner
    if name == "uv" and any("# /// script" in trail.disk.text(trail.path(word)) for word in inner[:2]):
        trail.lacks("has uv make an environment for one script. `uv python find --script FILE` prints its Python")
        return []
    keeps_active = "--active" in options or name in ("poetry", "pipenv", "pdm")
    if not (keeps_active and any(active_folders(trail))):
        project = next((options[key] for key in _PROJECT_OPTIONS if key in options), ".")
        if not _use(trail, "VIRTUAL_ENV", _environment_of(trail, name, project), f"the environment of {command}"):
            return ["python", *inner]
    return inner


def told_by(trail: Trail, name: str, arguments: Sequence[str]) -> str | None:
    """The answer of a tool that is asked where its environment is. None for any other command."""
    question = " ".join((name, *arguments))
    if name in _CONDAS and question.endswith(" info --base"):
        return str(conda.environment_named(trail.disk, "base", trail.environment(), trail.conda_base) or UNKNOWN)
    if match := re.fullmatch("poetry env info (?:-p|--path|(-e|--executable))|pipenv (?:--venv|(--py))", question):
        prefix = _environment_of(trail, name, ".")
        return str((prefix and executable_in(prefix) if match.lastindex else prefix) or UNKNOWN)
    if question == "poetry env activate":
        return f"source '{_environment_of(trail, name, '.') or UNKNOWN}/bin/activate'"
    return None


def _split(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The options at the start, and the rest."""
    options, rest = {}, list(arguments)
    while rest and rest[0].startswith("-"):
        name, equals, value = rest.pop(0).partition("=")
        options[name] = rest.pop(0) if rest and not equals and _WITH_VALUE.fullmatch(name) else value
    return options, rest


def _conda_name(trail: Trail, options: dict[str, str]) -> str:
    trail.conda_base = trail.path(options.get("-r") or options.get("--root-prefix") or "") or trail.conda_base
    prefix = options.get("-p") or options.get("--prefix")
    return prefix + "/" if prefix else options.get("-n") or options.get("--name") or ""


def _active_conda(trail: Trail) -> str:
    return trail.variables.get("CONDA_PREFIX") or "base"


def _use_conda(trail: Trail, name: str) -> bool:
    if has_folder(name):
        return _use(trail, "CONDA_PREFIX", trail.path(name), name)
    prefix = conda.environment_named(trail.disk, plain(name), trail.environment(), trail.conda_base)
    return _use(trail, "CONDA_PREFIX", prefix, f"the conda environment {name}")


def _use(trail: Trail, variable: str, prefix: Path | None, title: str) -> bool:
    if prefix is None or executable_in(prefix) is None:
        trail.lacks(f"needs {title}, which was not found")
        return False
    trail.variables.pop("VIRTUAL_ENV", None)
    trail.assign(variable, str(prefix) + ("" if is_sure(title) else DOUBT), export=True)
    return True


def _environment_of(trail: Trail, tool: str, folder: str) -> Path | None:
    """Each tool looks for the project from the folder upwards."""
    start = trail.path(folder) or trail.folder
    for project in (start, *start.parents):
        pythons = managed_pythons(trail.disk, project, trail.environment(), tool)
        if pythons:
            return prefix_of(pythons[0]) if len(pythons) == 1 else None
        if is_venv(project / ".venv"):
            return project / ".venv"
        if os.path.isfile(project / "pyproject.toml"):
            break
    return None
