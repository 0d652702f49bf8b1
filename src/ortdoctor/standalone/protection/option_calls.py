"""Notes the calls made on ORT's options objects, which do not tell afterwards what was added to them."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable, Tuple

Call = Tuple[str, Tuple[Any, ...]]

_watched: set[type] = set()
_calls: weakref.WeakKeyDictionary[Any, list[Call]] = weakref.WeakKeyDictionary()


def watch(ort: Any) -> None:
    for kind in {ort.SessionOptions, ort.RunOptions} - _watched:
        _watched.add(kind)
        for name in dir(kind):
            if name.startswith(("add_", "register_", "set_", "clear_")):
                setattr(kind, name, _noting(name, getattr(kind, name)))


def _noting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def noted(self: Any, *arguments: Any, **named: Any) -> Any:
        result = method(self, *arguments, **named)
        _calls.setdefault(self, []).append((name, (*arguments, *named.values())))
        return result

    return noted


def calls_on(options: object) -> list[Call] | None:
    """None if its onnxruntime came through neither `activate()` nor `run --fallback`."""
    return list(_calls.get(options, ())) if isinstance(options, tuple(_watched)) else None
