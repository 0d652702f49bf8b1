"""Sends an unmodified program's sessions to a pack's provider and device."""

from __future__ import annotations

import os
import sys
from functools import wraps
from typing import Any, Callable, Dict

from .. import loader, notes
from ..installed import CPU_PROVIDER, TUNED_SETTING, InstalledPack
from ..protection import option_calls
from ..providers import is_accelerator
from ..sessions import error_text
from . import way_back

Asked = Dict[str, Dict[str, Any]]  # Each provider, with its options.

PREFER_GPU = "--prefer-gpu"
_OPENING = "_ortdoctor_opening"  # Of a session: how to open its model again.
DESTINATION = "_ortdoctor_destination"  # Of the module `onnxruntime`, once it is steered: the pack.
TUNED = "_ortdoctor_tuned"  # Of a session that is being given its tuned GPU: whether it had asked for none.
_REFUSALS = ("Fail", "InvalidGraph", "InvalidArgument", "NotImplemented")  # ORT's exceptions for a model too new.
_SAVES_ITS_MODEL = (
    "A session that saves its optimised model was left on the CPU, since the file would otherwise suit only this GPU. "
    "To move it, leave optimized_model_filepath unset."
)


def steer(
    ort: Any,
    pack: InstalledPack,
    prefer: bool,
    explain_refusal: Callable[[], None],
    say: Callable[[str], None] = lambda text: None,
    guarded: bool = False,
) -> None:
    """A session that asks for any accelerator gets the pack's, and with `prefer` so does one that asks for none.

    `explain_refusal` is called as the program is about to learn that ORT will not take its model.
    `guarded` says that `ort.InferenceSession` takes a plugin by its name, and survives a provider's failures itself.
    """
    kind, steering = ort.InferenceSession, _Steering(ort, pack, prefer, say, guarded)

    @wraps(kind.__init__)
    def __init__(
        self: Any, path_or_bytes: Any, sess_options: Any = None, providers: Any = None, provider_options: Any = None,
        **more: Any,
    ) -> None:  # fmt: skip
        try:
            steering.create(self, _Opening(path_or_bytes, sess_options, more), providers, provider_options)
        except Exception as failure:
            if type(failure).__name__ in _REFUSALS:
                explain_refusal()
            raise

    @wraps(kind.set_providers)
    def set_providers(self: Any, providers: Any = None, provider_options: Any = None) -> None:
        steering.change(self, providers, provider_options)

    kind.__init__, kind.set_providers = __init__, set_providers
    setattr(ort, DESTINATION, pack)
    if is_accelerator(pack.provider):
        offer(ort, steering.offered)
    if not guarded and (steering.prefer or pack.plugin):
        option_calls.watch(ort)
    if not guarded and (steering.prefer or os.environ.get(TUNED_SETTING)):
        way_back.protect(ort)


def offer(ort: Any, providers: list[str]) -> None:
    """Have ORT list only these. Programs hand that function to other processes, so pickle must find it by name."""

    def get_available_providers() -> list[str]:
        return list(providers)

    get_available_providers.__module__, get_available_providers.__qualname__ = ort.__name__, "get_available_providers"
    ort.get_available_providers = get_available_providers


class _Opening:
    """What a program gave InferenceSession, but for the providers."""

    def __init__(self, model: Any, options: Any, more: dict[str, Any]) -> None:
        self.model, self.options, self.more = model, options, more

    def for_later(self) -> _Opening:
        """The program may change its folder meanwhile."""
        model = self.model if isinstance(self.model, bytes) else os.path.abspath(self.model)
        return _Opening(model, self.options, self.more)


class _Steering:
    def __init__(self, ort: Any, pack: InstalledPack, prefer: bool, say: Callable[[str], None], guarded: bool) -> None:
        self.ort, self.pack, self.provider, self.say, self.guarded = ort, pack, pack.provider, say, guarded
        self.prefer = prefer and is_accelerator(self.provider)
        self.attaches = bool(pack.plugin) and not guarded
        # The CUDA build lists TensorRT too, whose libraries are not there.
        self.offered = [self.provider, *(name for name in ort.get_available_providers() if not is_accelerator(name))]
        self._create, self._change = ort.InferenceSession.__init__, ort.InferenceSession.set_providers
        self._raising_kind: Any = None

    def create(self, session: Any, opening: _Opening, providers: Any, provider_options: Any) -> None:
        wanted, moves = self._wanted(paired(providers, provider_options), opening.options)
        is_tuned = TUNED in vars(session)
        moves = vars(session).pop(TUNED, moves)
        if wanted and self._gets_a_way_back(wanted, moves, opening, is_tuned):
            self._open_with_way_back(session, opening, wanted, moves, None)
        else:
            request = opening.options, providers, provider_options
            try:
                request = self._request(opening.options, wanted) if wanted else request
            except loader.NoDevice as failure:  # ORT, too, goes to the CPU when a provider's device has gone.
                if not opening.more.get("enable_fallback", True):
                    raise
                notes.note(notes.REFUSED, provider=self.provider, error=error_text(failure), output="")
                request, moves = (opening.options, [CPU_PROVIDER], None), False
            self._create(session, opening.model, *request, **opening.more)
            if moves:
                notes.note(notes.MOVED, provider=self.provider)
        if not self.guarded and (self.prefer or self.attaches or is_tuned):
            setattr(session, _OPENING, opening.for_later())
        device = self._device(opening.options, wanted)
        if device:
            notes.note(notes.DEVICE, device=device)

    def _device(self, options: Any, wanted: Asked | None) -> str | None:
        """What the session was told to compute on. Its providers do not show that, and nor does its request."""
        if not self.pack.plugin:
            return {**self.pack.options, **wanted[self.provider]}.get("device_type") if wanted else None
        if not self.pack.device_kinds:
            return None
        calls = option_calls.calls_on(options) or ()
        added = [offered for call, given in calls if call == "add_provider_for_devices" for offered in given[0]]
        own = [offered.device.type.name for offered in added if getattr(offered, "ep_name", "") == self.provider]
        if own:
            return ",".join(own)
        if wanted and not option_calls.has_providers(options):
            return ",".join(self.pack.device_kinds)
        has_policy = any(call.startswith("set_provider_selection_policy") for call, _ in calls)
        return ",".join([*self.pack.device_kinds, "CPU"]) if has_policy else None

    def change(self, session: Any, providers: Any, provider_options: Any) -> None:
        opening, asked = vars(session).get(_OPENING), paired(providers, provider_options)
        if type(sys.exc_info()[1]).__name__ == "EPFail":  # ORT itself is leaving a provider that has failed.
            asked = None
        wanted, moves = self._wanted(asked, opening and opening.options)
        if wanted and opening and self._gets_a_way_back(wanted, moves, opening):
            self._open_with_way_back(session, opening, wanted, moves, session)
            return
        if self.attaches and opening:  # A plugin's device is part of the options, which `set_providers` would keep.
            as_given = opening.options, providers, provider_options
            request = self._request(opening.options, wanted) if wanted else as_given
            way_back.adopt(session, self._open(opening, request))
        else:
            if wanted:
                _, providers, provider_options = self._request(None, wanted)
            self._change(session, providers, provider_options)
        way_back.forget(session)
        if moves:
            notes.note(notes.MOVED, session, provider=self.provider)

    def _wanted(self, asked: Asked | None, options: Any) -> tuple[Asked | None, bool]:
        """The providers that the session is to have, or None to leave it alone; and whether it asked for no GPU."""
        if asked is None or not is_accelerator(self.provider):
            return None, False
        if self.provider in asked:
            return asked, False
        other = next(filter(is_accelerator, asked), None)
        if other:
            self.say(f"the {self.pack.id} pack has no {other}, so this session uses {self.provider}.")
        elif not self.prefer or (not asked and option_calls.has_providers(options)):
            return None, False
        elif getattr(options, "optimized_model_filepath", ""):
            notes.note(notes.OUT_OF_REACH, package="onnxruntime", option=PREFER_GPU, reason=_SAVES_ITS_MODEL)
            return None, False
        return {self.provider: {}, **{name: asked[name] for name in asked if name in self.offered}}, not other

    def _gets_a_way_back(self, wanted: Asked, moves: bool, opening: _Opening, is_tuned: bool = False) -> bool:
        """Many programs ask for whatever is on offer, so one that asks for the provider gets a way back too.

        Not so one that lists further accelerators to fall back to, or that has turned ORT's own fallback off.
        """
        insists = not opening.more.get("enable_fallback", True) or sum(map(is_accelerator, wanted)) > 1
        return (self.prefer or is_tuned) and not self.guarded and (moves or not insists)

    def _request(self, options: Any, wanted: Asked) -> tuple[Any, Any, None]:
        """InferenceSession's options, providers and provider options."""
        if self.attaches:
            if not option_calls.has_providers(options):
                options = option_calls.copy(self.ort.SessionOptions, options)
                loader.attach_plugin(self.ort, self.pack, options, wanted[self.provider])
            return options, None, None  # Naming any provider would override the plugin's device.
        if not self.pack.plugin:
            wanted = {**wanted, self.provider: loader.built_in_options(self.pack, wanted[self.provider])}
        return options, list(wanted.items()), None

    def _open_with_way_back(self, session: Any, opening: _Opening, wanted: Asked, moves: bool, noted: Any) -> None:
        """Put it on the provider, or else on the CPU. `noted` is None while it is being created."""
        rest = [item for item in wanted.items() if item[0] != self.provider]
        on_the_cpu = opening.options, rest or [(CPU_PROVIDER, {})], None
        try:
            opened = self._open(opening, self._request(opening.options, wanted))
            error = "" if opened.get_providers()[0] == self.provider else f"{self.provider} could not be loaded."
        except Exception as failure:  # noqa: BLE001 - whatever is the model's or the program's fault is raised below
            opened, error = None, error_text(failure)
        way_back.adopt(session, opened or self._open(opening, on_the_cpu))
        session.disable_fallback()
        if error:
            way_back.forget(session)
            notes.note(notes.REFUSED, noted, provider=self.provider, error=error, output="")
            return
        later = opening.for_later()
        way_back.keep(session, lambda: self._open(later, on_the_cpu), expects_the_cpu=moves)
        if moves:
            notes.note(notes.MOVED, noted, provider=self.provider)

    def _open(self, opening: _Opening, request: Any) -> Any:
        """A session that raises where ORT would print its banner. Only newer releases have an argument for that."""
        if self._raising_kind is None:
            always_off = property(lambda _: False, lambda *_: None)
            self._raising_kind = type(
                "InferenceSession", (self.ort.InferenceSession,), {"_enable_fallback": always_off}
            )
        opened = object.__new__(self._raising_kind)
        self._create(opened, opening.model, *request, **opening.more)
        return opened


def paired(providers: Any, provider_options: Any) -> Asked | None:
    """Both ways of giving providers their options, as one. None for what is malformed, so that ORT complains of it."""
    try:
        pairs: list[Any] = [(entry, {}) if isinstance(entry, str) else entry for entry in providers or []]
        settings = provider_options or [options for _, options in pairs]
        return {str(name): dict(settings[index]) for index, (name, _) in enumerate(pairs)}
    except (TypeError, ValueError, LookupError):
        return None
