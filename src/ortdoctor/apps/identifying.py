"""Turns signs of ONNX Runtime into targets, one for each app. It reads their files, and runs none."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortdoctor.apps import homes
from ortdoctor.apps.register import runtime_of
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.target import Target
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.inspection.managers import managed_pythons
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.python_layouts import executable_in


def runtime_at(path: str | Path) -> Path | None:
    target = readable_target(path)
    return runtime_of(target) if target else None


def at_home(target: Target) -> Target:
    """As a scan would find it, where the user has named one of its files or its environment."""
    given, python = target.path, target.python
    if python and given.is_relative_to(python.prefix):
        places = homes.python_homes(python.prefix, lambda _: True)
    elif os.path.isdir(given):
        return target
    else:
        places = [*([target.app.root] if target.app else []), given.parent]
    found = (target if place == given else readable_target(place) for place in places)
    return next((other for other in found if other and runtime_of(other) == runtime_of(target)), target)


class Identifier:
    """Give `identify` each of `clues` in their order. It remembers the apps that it has returned."""

    def __init__(self, signs: Iterable[Path], projects: Iterable[Path]) -> None:
        by_site = {homes.site_of(sign) or sign.parent: sign for sign in sorted(signs, reverse=True)}
        self._places, self._projects = sorted(map(str, by_site)), set(projects)
        self._disk = Disk(fold_case=False)
        self._found: dict[Path, Path] = {}  # Each app's path, by its runtime.
        # A project gives its environment a name, and a Python app may hold further copies of ORT.
        signs = sorted(by_site.values(), key=lambda sign: (homes.site_of(sign) is None, sign))
        self.clues = [*sorted(self._projects), *signs]

    def identify(self, clue: Path) -> Target | None:
        """None where it belongs to no app, or to one that is known."""
        matches: Iterator[Target]
        if clue in self._projects:
            matches = self._kept_elsewhere(clue)
        elif site := homes.site_of(clue):
            matches = self._with_site(site, clue)
        else:
            matches = self._native(clue)
        target = next(matches, None)
        runtime = runtime_of(target) if target else None
        if target is None or runtime is None or runtime in self._found:
            return None
        self._found[runtime] = target.path
        return target

    def _kept_elsewhere(self, project: Path) -> Iterator[Target]:
        pythons = (*managed_pythons(self._disk, project, os.environ), executable_in(project / ".venv"))
        place = _real(project)
        environments = (_real(python.parent.parent) for python in pythons if python)
        # One that lies in it, or in a workspace above, is found by its own signs.
        near = (place, *(folder for folder in place.parents if os.path.exists(folder / "pyproject.toml")))
        if any(not any(map(environment.is_relative_to, near)) for environment in environments):
            yield from (target for target in _reading([project]) if target.python)

    def _with_site(self, site: Path, sign: Path) -> Iterator[Target]:
        if _real(site) in self._found:
            return
        if environment := homes.environment_of(site):
            places: Iterable[Path] = homes.python_homes(environment, lambda top: self._others(top, environment))
        else:
            places = homes.ownerless_homes(site)
        has_python = environment is not None and executable_in(environment) is not None
        for target in _reading(places):
            runtime = runtime_of(target) if target.python or not has_python else None
            if runtime and runtime.is_relative_to(_real(site)):
                yield target
        if os.path.isfile(sign):  # A copy that no package owns up to.
            yield from _reading([sign.parent])

    def _native(self, sign: Path) -> Iterator[Target]:
        known = set(self._found.values())
        for place in homes.native_homes(self._disk, sign):
            if place in known:
                return
            for target in _reading([place]):
                if target.app and (target.program or known.isdisjoint(place.parents)):
                    yield target

    def _others(self, folder: Path, environment: Path) -> bool:
        inside = (place for place in self._places if place.startswith(f"{folder}{os.sep}"))
        return any(not place.startswith(f"{environment}{os.sep}") for place in inside)


def _reading(places: Iterable[Path]) -> Iterator[Target]:
    return filter(None, map(readable_target, places))


def readable_target(place: str | Path) -> Target | None:
    try:
        return inspect_target(place, gpu_code=False)
    except (InputError, FindingError, OSError):
        return None


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
