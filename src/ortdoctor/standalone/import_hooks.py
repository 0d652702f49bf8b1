"""Has our code called around the import of a module, whichever finder supplies that."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import Any


class ImportHook:
    """Finds nothing itself. `done(module)` follows the import of each of `names`, but for parts that another imports.

    `begins()` comes before it, and `failed(failure)` where it raises. A later hook encloses an earlier one.
    """

    def __init__(self, names: Container[str], done: Any, begins: Any = None, failed: Any = None) -> None:
        self._names, self._done, self._begins, self._failed = names, done, begins, failed
        self._asking: set[str] = set()
        self._importing: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._names or name in self._asking or name.partition(".")[0] in self._importing:
            return None
        self._asking.add(name)  # Other hooks of this kind ask every finder too.
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._asking.discard(name)
        execute = getattr(getattr(spec, "loader", None), "exec_module", None)
        if execute and hasattr(spec.loader, "__dict__"):
            from functools import partial

            spec.loader.exec_module = partial(self._execute, name, execute)
        return spec

    def _execute(self, name: str, execute: Any, module: Any) -> None:
        if module.__name__ != name:  # A loader may serve several modules.
            execute(module)
            return
        getattr(module.__loader__, "__dict__", {}).pop("exec_module", None)
        if self._begins:
            self._begins()
        self._importing.add(name)
        try:
            execute(module)
        except Exception as failure:
            leave_no_trace(failure)
            if self._failed:
                self._failed(failure)
            raise
        finally:
            self._importing.discard(name)
        self._done(module)


def leave_no_trace(failure: BaseException) -> None:
    """Takes the frame that has caught it out of its traceback. Before Python 3.11, `raise` puts it back."""
    failure.with_traceback(failure.__traceback__ and failure.__traceback__.tb_next)
