"""What the window can ask of the engine: `tasks.apps.forget` stands for that function of `worker/apps.py`.

Only the worker imports the module. A type checker and a freezer see the real ones.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple


class _Task(NamedTuple):
    module: str
    name: str

    def __call__(self, *arguments: object) -> object:
        module = __import__(f"ortdoctor.gui.worker.{self.module}", fromlist=[self.name])
        return getattr(module, self.name)(*arguments)


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, task: str) -> _Task:
        return _Task(self._name, task)


if TYPE_CHECKING:
    from ortdoctor.gui.worker import app_rows as app_rows
    from ortdoctor.gui.worker import apps as apps
    from ortdoctor.gui.worker import fixes as fixes
    from ortdoctor.gui.worker import joint as joint
    from ortdoctor.gui.worker import logs as logs
    from ortdoctor.gui.worker import models as models
    from ortdoctor.gui.worker import offers as offers
    from ortdoctor.gui.worker import outcomes as outcomes
    from ortdoctor.gui.worker import overview as overview
    from ortdoctor.gui.worker import panel as panel
    from ortdoctor.gui.worker import programs as programs
    from ortdoctor.gui.worker import races as races
    from ortdoctor.gui.worker import settings as settings
    from ortdoctor.gui.worker import store as store
else:

    def __getattr__(name: str) -> _Module:
        if name.startswith("_"):  # Python's own tools ask a module for such names.
            raise AttributeError(name)
        return _Module(name)
