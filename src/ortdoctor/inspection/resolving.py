"""Works out which Python or app a folder, a program or a launcher stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ortdoctor.errors import InputError
from ortdoctor.facts.target import StartScript
from ortdoctor.inspection import start_scripts as scripts
from ortdoctor.inspection.apps import App, find_app
from ortdoctor.inspection.builds import C_LIBRARY
from ortdoctor.inspection.environments import SITE_NAMES, USUAL_NAMES, is_conda, is_environment
from ortdoctor.inspection.managers import MANAGERS, managed_pythons
from ortdoctor.inspection.managers.settings import home_folder
from ortdoctor.inspection.projects import DEPTH, MOST_FOLDERS, PROJECT_FILES, pythons_below
from ortdoctor.inspection.pyenv import behind_shim
from ortdoctor.inspection.python_choice import (
    distinct_pythons,
    has_ort,
    is_conda_itself,
    likeliest,
    listed,
    namesake_note,
    the_one,
)
from ortdoctor.platforms import platform_of_name
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.python_layouts import executable_in, prefix_of

if TYPE_CHECKING:
    from ortdoctor.inspection.launchers.trail import Invocation, Trail

_USUAL_NAME = re.compile("|".join([*map(re.escape, USUAL_NAMES), r"\.env|python.*|runtime"]), re.IGNORECASE)
_LEVELS_UP = 3
_GIVE_ITS_PYTHON = "If the app is set up, give the Python or the program that it really runs."


class Resolved(NamedTuple):
    found: Path | App  # A Python's executable, or an app that has none.
    subject: Path  # The folder or the program that it was found by.
    start: StartScript | None = None


class TargetFinder:
    def __init__(self, given: Path, environment: Mapping[str, str]) -> None:
        self._given, self._environment = given, environment
        self.disk = Disk(fold_case=True)
        self._scripts: dict[Path, list[Trail]] = {}
        self.limit_note = ""  # A sentence, after a space, if a search for Pythons has stopped at its limit.

    # A folder or a program.

    def in_folder(self, folder: Path) -> Resolved | None:
        """Raises InputError if it has several Pythons and nothing tells them apart."""
        trails = self._scripts_in(folder)
        launches = scripts.launches_of(trails)
        python = _python_for(folder) or self._started_python(launches, only_with_ort=True)
        found = python or self._held_by(folder, self._started_python(launches))
        if found is None:
            for trail in trails:
                with suppress(InputError):
                    return self.behind(trail)
            return None
        return Resolved(found, folder, self._start_of(trails, found))

    def of_program(self, program: Path) -> Resolved | None:
        app = find_app(self.disk, _app_root(program.parent), program)
        return app and Resolved(_owner_of(app) or app, program)

    def _held_by(self, folder: Path, started: Path | None = None) -> Path | App | None:
        """`started` is the Python of its start script, which has no ORT."""
        app = find_app(self.disk, _app_root(folder))
        pythons = self._pythons_of(folder)
        if app and not _lies_in_a_python(app, pythons):
            if not (app.unreachable and any(map(has_ort, pythons))):
                return _owner_of(app) or app
        elif not pythons and any(name.endswith(".py") for name in self.disk.names(folder)):
            pythons = self._pythons_above(folder)
        return started or the_one(likeliest(pythons), self._given)

    def _pythons_of(self, folder: Path, *, other_projects: bool = True) -> list[Path]:
        """A tool that keeps the project's lock file decides. An environment.yml is often only a suggestion."""
        for tool in (tool for tool in MANAGERS if tool != "conda"):
            if kept := list(filter(has_ort, managed_pythons(self.disk, folder, self._environment, tool))):
                return kept
        search = pythons_below(self.disk, folder, other_projects=other_projects)
        if search.stopped_short:
            self.limit_note = f" The search in {folder} stopped at {DEPTH} levels or {MOST_FOLDERS:,} folders."
        return [*managed_pythons(self.disk, folder, self._environment), *search.pythons]

    def _pythons_above(self, folder: Path) -> list[Path]:
        """Past the top of the project, only a start script that leads back here counts."""
        in_project = True
        for below, parent in zip((folder, *folder.parents), folder.parents[:_LEVELS_UP], strict=False):
            if self._is_shared(parent):
                break
            launches = scripts.launches_of(self._scripts_in(parent))
            ours = [launch for launch in launches if launch.entry and launch.entry.is_relative_to(folder)]
            if python := self._started_python(ours):
                return [python]
            in_project = in_project and not any(self.disk.find(below, name) for name in PROJECT_FILES)
            usual = (parent / name for name in self.disk.names(parent) if _USUAL_NAME.fullmatch(name))
            pythons = [*managed_pythons(self.disk, parent, self._environment), *filter(None, map(executable_in, usual))]
            if pythons and in_project:
                return pythons
        return []

    def _is_shared(self, folder: Path) -> bool:
        return home_folder(self._environment).is_relative_to(folder)

    # A launcher.

    def behind(self, trail: Trail) -> Resolved:
        """Raises InputError, with the reason, if it leads to nothing that can be checked."""
        final = trail.final_launches()
        folders = [launch.app for launch in final if launch.app and os.path.isdir(launch.app)]
        if folders and not trail.files and (whole := self.in_folder(folders[0])):  # A shortcut to the app's folder.
            return whole
        others = [launch for launch in trail.launches if not launch.chore]
        found = self._with_ort(final) or self._with_ort(others) or self._by_default(trail, final)
        python = found.found if isinstance(found.found, Path) else None
        own = [launch for launch in (*final, *reversed(others)) if scripts.starts(launch, python)]
        settings = scripts.cpu_settings_of(trail, python)
        beside = self._scripts_in(settings[0].file.parent) if settings else []
        twin = scripts.gpu_twin(trail, _able_to_start(found.found, beside))
        variables = scripts.search_variables(own[0], self._environment) if own else {}
        start = StartScript(trail.file, settings, twin, variables, scripts.site_flag_of(trail, python))
        return found._replace(start=found.start or start)

    def _with_ort(self, launches: Sequence[Invocation]) -> Resolved | None:
        if python := self._started_python(launches, only_with_ort=True):
            return Resolved(python, _folder_of(next(one for one in launches if one.python == python)))
        for app in dict.fromkeys(launch.app for launch in reversed(launches) if launch.app):
            if os.path.isfile(app) and (found := self.of_program(app)):
                return found
            is_project = os.path.isdir(app) and (not self._is_shared(app) or self.disk.find(app, "package.json"))
            if is_project and (held := self._held_by(app)):
                return Resolved(held, app)
        return None

    def _started_python(self, launches: Sequence[Invocation], *, only_with_ort: bool = False) -> Path | None:
        """The Python that the launchers name, if they leave no doubt."""
        named = [launch for launch in launches if launch.python and not launch.ambient]
        with_ort = [one.python for one in named if one.python and has_ort(one.python, self._variables_of(one))]
        rivals = [python for launch in named for python in self._rivals_of(launch)]
        if with_ort or only_with_ort:
            return the_one(distinct_pythons([*with_ort, *rivals]), self._given) if with_ort else None
        pythons = distinct_pythons(launch.python for launch in named if launch.python and not launch.rivals)
        # Conda's own Python, or the system's, often only sets up the app's.
        own = [python for python in pythons if not (is_conda_itself(python) or python.is_relative_to("/usr"))]
        return own[0] if len(own) == len(pythons) == 1 else None

    def _rivals_of(self, launch: Invocation) -> list[Path]:
        """Other Pythons with ORT that the launcher speaks of, and may choose instead."""
        if not (launch.python and launch.rivals):
            return []
        beside = pythons_below(self.disk, prefix_of(launch.python).parent, depth=1).pythons
        return [python for python in beside if prefix_of(python).name in launch.rivals and has_ort(python)]

    def _by_default(self, trail: Trail, launches: Sequence[Invocation]) -> Resolved:
        """The launcher names no Python with ORT and no app, so what lies around it has to tell."""
        folders = [*map(_folder_of, launches), *(file.parent for file in trail.files)]
        if python := self._started_python(launches):
            return Resolved(python, folders[0])
        guessed = [launch.python for launch in trail.launches if launch.python and not launch.ambient]
        nearby = next(filter(None, (self._around(folder, launches) for folder in dict.fromkeys(folders))), [])
        candidates = likeliest([*nearby, *guessed])
        if trail.obstacle:
            instead = _GIVE_ITS_PYTHON + (f" These lie near it:{listed(candidates)}" if candidates else "")
            raise InputError(f"{trail.obstacle} {instead}")
        on_path = list(self._on_path(launches))
        choices = (list(filter(has_ort, candidates)), on_path, candidates)
        if python := the_one(next(filter(None, choices), []), self._given):
            folder = next(iter(folders), trail.file.parent)
            # A script that starts nothing, such as one of settings, is read by another.
            return Resolved(python, folder, None if launches else self._start_of(self._scripts_in(folder), python))
        for folder in dict.fromkeys(folders):
            if not launches and not self._is_shared(folder) and (app := find_app(self.disk, folder, trail.file)):
                return Resolved(_owner_of(app) or app, folder)
        namesake = namesake_note(folders[0], self._environment) if folders else ""
        raise InputError(_why_nothing(trail, launches) + self.limit_note + namesake)

    def _around(self, folder: Path, launches: Sequence[Invocation]) -> list[Path]:
        """The Pythons that code in this folder may be meant for, and none of a neighbour's."""
        inside = (place for place in (folder, *folder.parents) if is_environment(place))
        if python := next(filter(None, map(executable_in, inside)), None):
            return [python]
        if self._is_shared(folder):
            return []
        started, entries = scripts.launches_of(self._scripts_in(folder)), {launch.entry for launch in launches}
        if python := self._started_python([launch for launch in started if launch.entry in entries] or started):
            return [python]
        return self._pythons_of(folder, other_projects=False) or self._pythons_above(folder)

    def _on_path(self, launches: Sequence[Invocation]) -> Iterator[Path]:
        for launch in launches:
            if launch.python and launch.ambient:
                variables = self._variables_of(launch)
                python = behind_shim(launch.python, variables | {"PYENV_DIR": launch.variables["PWD"]}) or launch.python
                if self.disk.sound_library(python) and has_ort(python, variables):
                    yield python
                    return

    def _variables_of(self, launch: Invocation) -> dict[str, str]:
        return {**self._environment, **scripts.search_variables(launch, self._environment)}

    # The start scripts in a folder.

    def _scripts_in(self, folder: Path) -> list[Trail]:
        if folder not in self._scripts:
            self._scripts[folder] = scripts.start_scripts(self.disk, folder, self._environment)
        return self._scripts[folder]

    def _start_of(self, trails: Sequence[Trail], found: Path | App) -> StartScript | None:
        python = found if isinstance(found, Path) else None
        trails = _able_to_start(found, trails)
        own = [one for one in trails if any(scripts.starts(launch, python) for launch in one.final_launches())]
        own = [trail for trail in own if not trail.obstacle]
        on_cpu = [trail for trail in own if scripts.cpu_settings_of(trail, python)]
        without_twin = [trail for trail in on_cpu if not scripts.gpu_twin(trail, trails)]
        usual = without_twin or [trail for trail in own if trail not in on_cpu]
        if not usual:
            return None
        launches = [launch for trail in usual for launch in trail.final_launches() if scripts.starts(launch, python)]
        variables = scripts.provider_variables(launches) | scripts.shared_variables(launches, self._environment)
        settings, flag = scripts.cpu_settings_of(usual[0], python), scripts.site_flag_of(usual[0], python)
        return StartScript(usual[0].file, settings, variables=variables, hook_flag=flag)


def _able_to_start(found: Path | App, trails: Sequence[Trail]) -> Sequence[Trail]:
    """Many apps come with scripts for every system, and only those for its own start this copy."""
    platform = platform_of_name(found.name) if isinstance(found, Path) else found.platform
    return [trail for trail in trails if trail.file.suffix.lower() in platform.launcher_endings] or trails


def _why_nothing(trail: Trail, launches: Sequence[Invocation]) -> str:
    if program := next((launch.app for launch in launches if launch.app), None):
        return f"{trail.file} starts {program}, and there is no ONNX Runtime with that."
    if trail.gaps:
        return trail.gaps[-1]
    what_to_give = "Give the app's folder, or the Python that it runs on."
    if not launches:
        return f"{trail.file} starts no Python or other app that reading it can show. {what_to_give}"
    on_path = next((f", and {launch.python} has no ONNX Runtime" for launch in launches if launch.python), "")
    return f"No Python environment was found for {trail.file}{on_path}. {what_to_give}"


def _folder_of(launch: Invocation) -> Path:
    return launch.entry.parent if launch.entry else Path(launch.variables["PWD"])


def _python_for(folder: Path) -> Path | None:
    """An app may have a Python beside it that has nothing to do with its ORT."""
    if any(C_LIBRARY.fullmatch(name) for name in os.listdir(folder)) and not is_conda(folder):
        return None
    return executable_in(folder) or (executable_in(folder.parent) if folder.name in ("bin", "Scripts") else None)


def _lies_in_a_python(app: App, pythons: Sequence[Path]) -> bool:
    """As the libraries of a package do, and conda's own."""
    place = app.unreachable.file if app.unreachable else app.ort_folder
    prefixes = map(prefix_of, pythons)
    return place is not None and any(place.is_relative_to(prefix) and prefix != app.home for prefix in prefixes)


def _owner_of(app: App) -> Path | None:
    """The Python in whose site-packages the app's ORT lies."""
    site = app.ort_folder.parent.parent if app.frozen and app.ort_folder else None
    if site is None or site.name.lower() not in SITE_NAMES:
        return None
    return next(filter(None, map(executable_in, site.parents[1:3])), None)


def _app_root(folder: Path) -> Path:
    inside_nuget = folder.name == "native" and folder.parent.parent.name == "runtimes"
    return folder.parents[2] if inside_nuget else folder
