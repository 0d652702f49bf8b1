"""Records the models of onnxruntime-genai as sessions, and each step of their generators as a run."""

from __future__ import annotations

import os
import sys
import weakref
from functools import wraps
from time import perf_counter

from ..import_hooks import leave_no_trace
from ..packages import genai_configs
from ..platforms import linker
from ..providers.genai import provider_for
from ..releases import stated_version
from . import recorder
from .recorder import Recorder, Watched, guarded
from .sessions import watch_creation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each model and generator. They take no attributes.
_watched: weakref.WeakKeyDictionary[Any, Watched] = weakref.WeakKeyDictionary()


def watch(package: Any) -> None:
    genai_configs.follow(package)
    package.Model.__init__ = wraps(package.Model.__init__)(watch_creation(package.Model.__init__, _facts, _made))
    package.Generator.__init__ = _watch_step(package.Generator.__init__, begins=True)
    for name in {"append_tokens", "generate_next_token"} & set(dir(package.Generator)):
        setattr(package.Generator, name, _watch_step(getattr(package.Generator, name)))


def _facts(given: Any) -> dict[str, Any]:
    origin = genai_configs.origin_of(given)
    facts: dict[str, Any] = {"model": origin.folder[-400:] if origin else "a model of onnxruntime-genai"}
    facts["asked"] = [provider_for(name) for name in origin.providers] if origin else []
    for library in linker.loaded_libraries():
        folder, name = os.path.split(library)
        if name.startswith(("libonnxruntime.", "onnxruntime.")) and os.path.basename(folder) == "capi":
            package = os.path.dirname(folder)
            facts.update(ort_path=package, ort_version=stated_version(os.path.join(package, "__init__.py")))
    return facts


def _made(current: Recorder, model: Any, facts: dict[str, Any]) -> Watched:
    _watched[model] = current.made(None, facts, provider_for(model.device_type))
    return _watched[model]


def _watch_step(original: Any, begins: bool = False) -> Any:
    """The step that `begins` a generator is given the model, and counts as no run."""

    @wraps(original)
    def step(self: Any, *arguments: Any, **named: Any) -> Any:
        current, watched = recorder.current(), guarded(_watched.get, arguments[0] if begins and arguments else self)
        if not current or not watched or watched.record is not current.record:
            return original(self, *arguments, **named)
        counts, started = current.record.counts, perf_counter()
        place = guarded(current.begin_call, watched.row, sys._getframe(1), [])
        try:
            result = original(self, *arguments, **named)
        except Exception as failure:
            leave_no_trace(failure)
            guarded(current.failed, watched, failure, sys._getframe(1), [], place)
            raise
        finally:
            counts[watched.seconds] += perf_counter() - started
            current.end_call(place)
        if begins:
            _watched[self] = watched
        else:
            counts[watched.runs] += 1
        return result

    return step
