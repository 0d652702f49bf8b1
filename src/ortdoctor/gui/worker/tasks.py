"""Everything that the window can ask of the engine. Only the worker imports the module that a task names."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ortdoctor.gui.worker.apps import check_app, fix_app, undo_fix
    from ortdoctor.gui.worker.logs import explain_log, explain_text
    from ortdoctor.gui.worker.models import check_model, repair_model, try_model
    from ortdoctor.gui.worker.offers import advise
    from ortdoctor.gui.worker.outcomes import import_files, prove_again, set_up
    from ortdoctor.gui.worker.overview import overview, write_report
    from ortdoctor.gui.worker.programs import run_program
    from ortdoctor.gui.worker.store import export, import_packs, remove, retry, roll_back, use, verify

    __all__ = [
        "advise", "check_app", "check_model", "explain_log", "explain_text", "export", "fix_app", "import_files",
        "import_packs", "overview", "prove_again", "remove", "repair_model", "retry", "roll_back", "run_program",
        "set_up", "try_model", "undo_fix", "use", "verify", "write_report",
    ]  # fmt: skip

_MODULES = {
    "apps": ("check_app", "fix_app", "undo_fix"),
    "logs": ("explain_log", "explain_text"),
    "models": ("check_model", "repair_model", "try_model"),
    "offers": ("advise",),
    "outcomes": ("import_files", "prove_again", "set_up"),
    "overview": ("overview", "write_report"),
    "programs": ("run_program",),
    "store": ("export", "import_packs", "remove", "retry", "roll_back", "use", "verify"),
}


class _Task(NamedTuple):
    module: str
    name: str

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        module = __import__(f"ortdoctor.gui.worker.{self.module}", fromlist=[self.name])
        return getattr(module, self.name)(*arguments, **keywords)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]:
        for module, names in _MODULES.items():
            if name in names:
                return _Task(module, name)
        raise AttributeError(f"There is no task {name!r}")
