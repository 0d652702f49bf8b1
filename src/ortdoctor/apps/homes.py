"""Which folder is an app's own, and what it is called, going by the names of the folders above its ONNX Runtime.

These are guesses, the best first. `identifying` keeps the first through which `check` reaches that very ORT.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from pathlib import Path

from ortdoctor.apps.places import shared_folders
from ortdoctor.inspection.apps import holds_a_program
from ortdoctor.inspection.environments import SITE_NAMES, is_environment
from ortdoctor.inspection.start_scripts import launches_of, start_scripts
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.platform import is_the_systems
from ortdoctor.platforms.python_layouts import executable_in, prefix_of


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Folders that are a part of an app, and never the app.
_ALWAYS_A_PART = _any_of(r"\.(?:v?env|conda|pixi).*", "python[-_]?embedd?ed", "installer_files")
_PYTHON_PART = _any_of(
    _ALWAYS_A_PART.pattern,
    r"(?:v|virtual|conda[-_]?|py)?env[-_.\d]*|(?:py|python)[-_.\d]*(?:embed.*|amd64)?|WPy\d+-\d+",
    "runtime|system|app|resources|backend|environment|default",
)
_NATIVE_PART = _any_of(
    "lib|lib64|libs|bin|native|runtimes|_internal|capi|onnxruntime|plugins|managed|resources|.*_Data",
    r"x64|x86|x86_64|amd64|arm64|release|debug|publish|net\d[\w.-]*|(?:win|linux|osx|android|ios)(?:\d*-[\w-]+)?",
)
_SAYS_NOTHING = _any_of(_PYTHON_PART.pattern, _NATIVE_PART.pattern, *SITE_NAMES, "dist|build|.*-unpacked")
_BUILT_OR_VENDORED = _any_of(
    r"bin|(?:cmake-)?build.*|out|target|artifacts|libs?|(?:third|3rd)[-_]?party|extern(?:al)?s?|deps|vendor",
    "onnxruntime.*|ort",
)
_PYTHON_PROJECT = _any_of(r".*\.(?:py|ipynb|sh|bat|cmd|ps1|exe|toml|lock)|requirements.*\.txt|pinokio\.js|\.git")
_NATIVE_PROJECT = _any_of(r"CMakeLists\.txt|.*\.(?:cs|fs|vb|vcx)proj|Cargo\.toml|pom\.xml|build\.gradle.*|go\.mod")
_TOOLS_SUFFIX = re.compile(r"\.git$|-[\w-]{8}-py3\.\d+$")  # Pinokio's, and Poetry's.
_MODULES = "node_modules"
_HIGHEST, _HIGHEST_SCRIPT = 10, 4


def site_of(sign: Path) -> Path | None:
    return next((folder for folder in sign.parents if folder.name in SITE_NAMES), None)


def environment_of(site: Path) -> Path | None:
    above = islice(site.parents, 1, 3)
    return next((folder for folder in above if is_environment(folder) or executable_in(folder)), None)


def name_of(path: Path) -> str:
    """That of the nearest folder whose name says something."""
    if not os.path.isdir(path):
        return path.name.removesuffix(".exe")
    if path.parent.name == "versions":  # As pyenv keeps them.
        return f"Python {path.name}"
    is_a_part = any(map(_ALWAYS_A_PART.fullmatch, path.parts[-2:])) or _has(path.parent, _PYTHON_PROJECT)
    telling = (folder for folder in _unshared(path) if not _SAYS_NOTHING.fullmatch(folder.name))
    named = path if executable_in(path) and not is_a_part else next(telling, path)
    name = _TOOLS_SUFFIX.sub("", named.name) or str(path)
    return name if named == path or not executable_in(path) else f"{name} ({path.name})"


def python_homes(environment: Path, holds_others: Callable[[Path], bool]) -> list[Path]:
    """The projects that it may belong to, the widest first, and then itself."""
    homes, inner = [environment], environment
    for folder in _unshared(environment.parent):
        is_plain_part = _PYTHON_PART.fullmatch(inner.name) or inner.parent.parent.name == ".pixi"
        if not (is_plain_part or inner == environment or folder.name == ".pixi"):
            break
        is_project = _has(folder, _PYTHON_PROJECT) and not executable_in(folder)
        signs = [bool(is_plain_part), is_project, not holds_others(folder)]
        if _ALWAYS_A_PART.fullmatch(inner.name) or (is_project and sum(signs) > 1):
            homes += [] if _ALWAYS_A_PART.fullmatch(folder.name) else [folder]
        inner = folder
    return homes[::-1] if len(homes) > 1 else [*_started_from(environment), environment]


def _started_from(environment: Path) -> Iterator[Path]:
    """The folders above it with a start script that names it, whatever those between are called."""
    for folder in islice(_unshared(environment.parent), _HIGHEST_SCRIPT):
        launches = launches_of(start_scripts(Disk(fold_case=True), folder, os.environ))
        if any(one.python and not one.ambient and prefix_of(one.python) == environment for one in launches):
            yield folder


def ownerless_homes(site: Path) -> Iterator[Path]:
    """For packages that lie in no Python's own folder, such as those of `pip install --user`."""
    version = re.fullmatch(r"python3\.?(\d+)", site.parent.name, re.IGNORECASE)
    for name in (f"python3.{version[1]}" if version else "", "python3", "python"):
        if python := name and shutil.which(name):
            yield Path(python)
    yield site


def native_homes(disk: Disk, sign: Path) -> list[Path]:
    """Empty for a copy that is there for any program: the system's, or ONNX Runtime's package as it was downloaded."""
    if modules := next((folder for folder in reversed(sign.parents) if folder.name == _MODULES), None):
        return [_node_home(modules, sign)]
    above = list(islice(_unshared(sign.parent), _HIGHEST))
    if not above or (is_the_systems(sign) and len(above) == 1 and not holds_a_program(disk, sign.parent)):
        return []
    nearest = next((folder for folder in above if not _NATIVE_PART.fullmatch(folder.name)), above[-1])
    own = [folder for folder in above[: above.index(nearest) + 1] if holds_a_program(disk, folder)]
    project = next((folder for folder in above if _has(folder, _NATIVE_PROJECT)), None)
    if project and (project == nearest or _BUILT_OR_VENDORED.fullmatch(sign.relative_to(project).parts[0])):
        return [project, *own[:1], nearest]
    if own:
        return [own[-1], own[0]]
    if owner := next((folder for folder in above[:5] if holds_a_program(disk, folder)), None):
        return [owner, nearest]
    return [] if disk.find(nearest, "include") else [nearest]


def _node_home(modules: Path, sign: Path) -> Path:
    owner = modules.parent
    if owner.parent.name == "resources":  # Electron's.
        return owner.parent.parent
    if os.path.exists(owner / "package.json") or owner.name not in ("lib", "npm"):
        return owner
    first, second, *_ = (*sign.relative_to(modules).parts, "")  # A package that is installed globally.
    return modules / first / second if first.startswith("@") else modules / first


def _unshared(folder: Path) -> Iterator[Path]:
    """It and the folders above it, as far as they may be one app's."""
    shared = shared_folders(os.path.expanduser("~"))
    return takewhile(lambda above: above not in shared and above.parent != above, (folder, *folder.parents))


def _has(folder: Path, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, Disk(fold_case=False).names(folder)))
