"""`run --tuned`: gives each session of an unmodified program the set-up that `model tune` found for its model.

It wraps InferenceSession outside the steering, if there is any, and so works on a program's own ORT too.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import wraps
from typing import Any

from .. import notes, tunings
from ..errors import InputError
from ..installed import CPU_PROVIDER
from ..platforms import desktop
from ..protection import option_calls
from ..protection.model_source import ModelSource
from ..providers import is_accelerator
from ..sessions import configure
from ..tunings import NoTuning, StoredSetUp, StoredTuning
from ..wording import listing
from . import DESTINATION, TUNED, paired


def retune(ort: Any, home: str, computer: str, only_chosen: bool) -> None:
    """With `only_chosen`, a model whose result was not chosen in the window is left alone without a word."""
    tuner, create = _Tuner(ort, home, computer, only_chosen), ort.InferenceSession.__init__
    option_calls.watch(ort)

    @wraps(create)
    def __init__(
        self: Any, path_or_bytes: Any, sess_options: Any = None, providers: Any = None, provider_options: Any = None,
        **more: Any,
    ) -> None:  # fmt: skip
        asked = paired(providers, provider_options)
        # Our own Session has an argument for this, and what is malformed is for ORT to complain of.
        is_usual = asked is not None and (sess_options is None or isinstance(sess_options, ort.SessionOptions))
        tuned = is_usual and not _is_for_a_session() and tuner.request(self, path_or_bytes, sess_options, asked or {})
        create(self, path_or_bytes, *(tuned or (sess_options, providers, provider_options)), **more)

    ort.InferenceSession.__init__ = __init__


def _is_for_a_session() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").endswith("ortdoctor.standalone.loader"):
        frame = frame.f_back
    return frame is not None


class _Tuner:
    def __init__(self, ort: Any, home: str, computer: str, only_chosen: bool) -> None:
        self._ort, self._home, self._computer, self._only_chosen = ort, home, computer, only_chosen
        self._pack: Any = getattr(ort, DESTINATION, None)
        self._said: set[str] = set()

    def request(self, session: Any, given: Any, options: Any, asked: dict[str, Any]) -> tuple[Any, Any, None] | None:
        """InferenceSession's options, providers and provider options. None leaves them as the program gave them."""
        try:
            model = ModelSource(given, keep=False)
            tuning = tunings.find(self._home, model, lambda: self._computer)
        except InputError:
            return None  # ORT says what is wrong with it.
        except NoTuning as reason:
            if not self._only_chosen:
                command = desktop.command_line("ortdoctor", "model", "tune", model.path or "MODEL")
                self._say(f"{model.name} {reason}, so it runs as the program asks. To tune it, run: {command}")
            return None
        if self._only_chosen and not tuning.chosen:
            return None
        if option_calls.has_providers(options) or (options and options.optimized_model_filepath):
            self._say(f"{model.name} is left as it is: the program picks its device itself, or saves the model.")
            return None
        provider = self._provider_for(asked)
        set_up = tuning.best_for(provider, self._pack and self._pack.id)
        if set_up is None:
            self._say(f"{model.name} runs as the program asks, since {provider} has no result. {_winner(tuning)}")
            return None

        options, kept = self._options(options, set_up)
        own = asked.get(set_up.provider, {})
        kept += [name for name, value in set_up.provider_options.items() if str(own.get(name, value)) != value]
        self._say(self._account(model.name, tuning, set_up, kept))
        if set_up.provider == CPU_PROVIDER:
            if provider != CPU_PROVIDER:
                notes.note(notes.CPU_WON)
            return options, [CPU_PROVIDER], None
        if self._pack:
            setattr(session, TUNED, not any(map(is_accelerator, asked)))
        return options, [(set_up.provider, {**set_up.provider_options, **own}), (CPU_PROVIDER, {})], None

    def _provider_for(self, asked: dict[str, Any]) -> str:
        """Only steering can take a session back from a GPU that fails, so without it none is moved to one."""
        if self._pack:
            return str(self._pack.provider)
        return next((name for name in asked if name in self._ort.get_available_providers()), CPU_PROVIDER)

    def _options(self, given: Any, set_up: StoredSetUp) -> tuple[Any, list[str]]:
        """A copy with the set-up's session options, and the names of those that the program has set otherwise."""
        if not set_up.session_options:
            return given, []
        options, usual = option_calls.copy(self._ort.SessionOptions, given), self._ort.SessionOptions()
        own = {name: _value(options, name) for name in set_up.session_options}
        own = {name: value for name, value in own.items() if value != _value(usual, name)}
        ours = {name: value for name, value in set_up.session_options.items() if name not in own}
        kept = [name for name, value in own.items() if value != set_up.session_options[name]]
        return configure(options, tunings.as_settings(ours)), kept

    def _account(self, name: str, tuning: StoredTuning, set_up: StoredSetUp, kept: list[str]) -> str:
        sentences = [f"{name} is tuned: it gets {set_up.describe()}."]
        if kept:
            sentences.append(f"The program's own {listing(kept)} is kept, however.")
        if set_up != tuning.set_ups[0]:
            sentences.append(f"That is the best within this program's reach. {_winner(tuning)}")
        if set_up.ort_version != self._ort.__version__:
            sentences.append(f"It was raced on ONNX Runtime {set_up.ort_version}, and this is {self._ort.__version__}.")
        return " ".join(sentences)

    def _say(self, text: str) -> None:
        """Once, for a program that makes a session for each call."""
        if text not in self._said:
            self._said.add(text)
            notes.say(text)


def _winner(tuning: StoredTuning) -> str:
    pack = tuning.set_ups[0].pack
    return f"It was fastest on the {pack} pack, which a program gets with: ortdoctor run --tuned --pack {pack}"


def _value(options: Any, name: str) -> str | None:
    if "." not in name:
        value = getattr(options, name)
        return str(getattr(value, "name", value))
    with suppress(RuntimeError):  # ORT's way of saying that the entry is not set.
        return str(options.get_session_config_entry(name))
    return None
