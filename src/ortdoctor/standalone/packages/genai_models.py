"""`--prefer-gpu` and `--fallback` for the models of onnxruntime-genai, which can be placed only as they load."""

from __future__ import annotations

from functools import wraps

from .. import notes
from ..providers import genai as builds
from ..providers import is_accelerator
from ..sessions import error_text
from . import genai_configs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .genai_configs import ModelOrigin
    from .offer import PackOffer

_ONLY_WHILE_LOADING = (
    "It survives a GPU that fails while a model loads, but not a later failure or a crash. "
    "To rule the GPU out, give the model no provider, in its genai_config.json and in the program."
)


def protect(package: Any, build: str, preferred: str | None, offer: PackOffer) -> None:
    """`preferred` is the provider for models that ask for no GPU, if they are to be moved."""
    genai_configs.follow(package)
    load = package.Model.__init__

    def load_on(model: Any, given: Any, origin: ModelOrigin, providers: list[str]) -> None:
        """The program's own Config is left as it was."""
        config, before = given if isinstance(given, package.Config) else package.Config(given), list(origin.providers)
        try:
            _set_providers(config, providers)
            load(model, config)
        finally:
            _set_providers(config, before)

    def move(model: Any, given: Any, origin: ModelOrigin, provider: str) -> None:
        providers = [builds.name_for(provider)]
        if origin.is_plain and {"append_tokens", "get_logits"} <= set(dir(package.Generator)):
            trial = package.Model.__new__(package.Model)  # One that is loaded cannot be loaded again on the CPU.
            load_on(trial, given, origin, providers)
            _read_one_token(package, trial)
            del trial
        load_on(model, given, origin, providers)

    @wraps(load)
    def __init__(self: Any, *arguments: Any, **named: Any) -> None:
        origin = genai_configs.origin_of(arguments[0]) if len(arguments) == 1 and not named else None
        asked = next(filter(is_accelerator, map(builds.provider_for, origin.providers)), None) if origin else None
        provider = asked or preferred
        if origin is None or provider is None:
            load(self, *arguments, **named)
            return
        try:
            if asked:
                load(self, *arguments)
            else:
                move(self, arguments[0], origin, provider)
                notes.note(notes.MOVED, provider=provider)
        except (RuntimeError, UnicodeDecodeError) as failure:
            error = error_text(failure)
        else:
            if offer.fallback:
                offer.cannot_reach(build, _ONLY_WHILE_LOADING, "--fallback")
            return
        load_on(self, arguments[0], origin, [])  # If the model itself is at fault, this raises.
        notes.note(notes.REFUSED, provider=provider, error=error, output="")

    package.Model.__init__ = __init__


def _set_providers(config: Any, providers: list[str]) -> None:
    config.clear_providers()
    for provider in providers:
        config.append_provider(provider)


def _read_one_token(package: Any, model: Any) -> None:
    """A model that fails once the program has begun to use it can no longer be taken back."""
    parameters = package.GeneratorParams(model)
    parameters.set_search_options(max_length=4)
    generator = package.Generator(model, parameters)
    generator.append_tokens([0])
    generator.get_logits()
