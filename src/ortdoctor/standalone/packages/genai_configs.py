"""Tells which folder and providers an onnxruntime-genai model is made from. Its Config objects do not say."""

from __future__ import annotations

import json
import os
import weakref
from functools import wraps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MARK = "_ortdoctor_is_followed"


class ModelOrigin:
    """`providers` are as that package names them. A model `is_plain` if it is a decoder of text and nothing more."""

    def __init__(self, folder: Any) -> None:
        self.folder = os.fsdecode(folder)
        try:
            with open(os.path.join(self.folder, "genai_config.json"), "rb") as file:
                settings = json.load(file)
            parts = [name for name, part in settings["model"].items() if isinstance(part, dict)]
        except (OSError, ValueError, LookupError, TypeError, AttributeError):  # The package will say what is wrong.
            settings, parts = {}, []
        self.providers, self.is_plain = _providers_in(settings), parts == ["decoder"]

    def add(self, *providers: str) -> None:
        self.providers = list(dict.fromkeys([*self.providers, *providers]))


_origins: weakref.WeakKeyDictionary[Any, ModelOrigin] = weakref.WeakKeyDictionary()


def _providers_in(settings: Any) -> list[str]:
    try:
        return [name for one in settings["model"]["decoder"]["session_options"]["provider_options"] for name in one]
    except (LookupError, TypeError):
        return []


def origin_of(given: Any) -> ModelOrigin | None:
    """`given` is what Model was called with."""
    if isinstance(given, (str, bytes)):
        return ModelOrigin(given)
    return _origins.get(given) if hasattr(given, _MARK) else None


_EFFECTS: dict[str, Any] = {
    "__init__": lambda config, folder: _origins.setdefault(config, ModelOrigin(folder)),
    "append_provider": lambda config, name: _origins[config].add(name),
    "set_provider_option": lambda config, name, *_: _origins[config].add(name),
    "clear_providers": lambda config: _origins[config].providers.clear(),
    "overlay": lambda config, text: _origins[config].add(*_providers_in(json.loads(text))),
}


def follow(package: Any) -> None:
    kind = getattr(package, "Config", None)
    if kind and not hasattr(kind, _MARK):
        setattr(kind, _MARK, True)
        for name in _EFFECTS.keys() & vars(kind).keys():
            setattr(kind, name, _followed(getattr(kind, name), _EFFECTS[name]))


def _followed(method: Any, effect: Any) -> Any:
    @wraps(method)
    def call(config: Any, *arguments: Any, **named: Any) -> None:
        method(config, *arguments, **named)
        try:
            effect(config, *arguments)
        except (LookupError, TypeError, ValueError):  # It was made or called in a way that is not known here.
            _origins.pop(config, None)

    return call
