"""The options that spare a provider from compiling a model at each start."""

from __future__ import annotations

from ortdoctor.providers import provider_named
from ortdoctor.providers.knobs import FOLDER


def cache_options(provider: str, folder: str) -> dict[str, str]:
    """Those that have it keep what it compiles in that folder. Empty if it has no such cache."""
    named = provider_named(provider)
    options = next((knob.options for knob in named.knobs if FOLDER in knob.options.values()), named.speed.cache)
    return {name: folder if value == FOLDER else value for name, value in options.items()}
