"""`apps list` and `apps remove`, which read no app's files beyond their sizes and times."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ortdoctor.apps.freshness import as_it_stands
from ortdoctor.apps.register import Register, changing_register, if_possible
from ortdoctor.apps.starts import choose_start
from ortdoctor.errors import InputError
from ortdoctor.facts.apps import KnownApp
from ortdoctor.findings import Finding
from ortdoctor.inspection.environments import is_venv


@dataclass(frozen=True)
class AppsResult:
    apps: tuple[KnownApp, ...]  # By name.
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, apps: Iterable[KnownApp], *findings: Finding | None) -> AppsResult:
        by_name = sorted(apps, key=lambda app: (app.name.casefold(), app.path))
        return cls(tuple(by_name), tuple(filter(None, findings)))


def list_apps() -> AppsResult:
    """Raises FindingError if the list is from a newer release, or may not be read."""
    register = Register()
    return AppsResult.of(map(as_it_stands, register.apps), register.damage)


def remove_app(given: str) -> AppsResult:
    """Forgets the app, and touches none of its files. Raises InputError if it is not remembered."""
    known = Register()
    if (named := app_named(given, known)) is None:
        namesakes = (f"The one of that name is at {app.path}." for app in known.apps if app.name == given)
        hint = next(namesakes, "`ortdoctor apps list` shows those that are.")
        raise InputError(f"No app at {given} is remembered. {hint}")
    path = named.path
    with changing_register() as register:
        removed = [app for app in register.apps if app.path == path]
        register.apps = [app for app in register.apps if app.path != path]
    with if_possible():
        choose_start(path, None)
    return AppsResult.of(map(as_it_stands, removed), register.damage)


def app_named(given: str, register: Register) -> KnownApp | None:
    """An app may be named by its path, by a link to that, or by anything else that `check` takes for it."""
    if given and "\0" not in given:
        place = _place(Path(given if os.path.lexists(given) else os.path.expanduser(given)))
        if named := next((app for app in register.apps if _place(app.path) == place), None):
            return named
    from ortdoctor.apps.identifying import runtime_at  # It takes longer to import than all the rest.

    return register.with_runtime(runtime_at(given))


def _place(path: Path) -> Path:
    """With links followed, except a virtual environment's Python, which leads to another app's."""
    is_venvs = is_venv(path.parent.parent) and not os.path.isdir(path)
    return Path(os.path.realpath(path.parent), path.name) if is_venvs else Path(os.path.realpath(path))
