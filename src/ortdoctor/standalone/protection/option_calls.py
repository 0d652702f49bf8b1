"""Notes the calls made on ORT's options objects, which can neither copy themselves nor tell what was added to them."""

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


def has_providers(options: Any) -> bool:
    """Whether a plugin's device has been added to them, which older releases cannot do."""
    return hasattr(options, "has_providers") and bool(options.has_providers())


def copy(kind: Any, options: Any, without: str = "") -> Any:
    """A new `kind` that is set up as `options` is, if any, but for the entry `without`."""
    new = kind()
    if options is None:
        return new
    for name, member in vars(kind).items():
        if isinstance(member, property) and member.fset and getattr(new, name) != getattr(options, name):
            setattr(new, name, getattr(options, name))
    for method, arguments in _calls.get(options, ()):
        if arguments[:1] != (without,):
            getattr(new, method)(*arguments)
    return new
