"""The advice that `model run` and `watch` share, with the lines to write, and the figures from which it is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ortdoctor.providers import provider_named
from ortdoctor.providers.code_lines import CodeLines, fixed_size_lines, provider_lines
from ortdoctor.providers.knobs import Search
from ortdoctor.providers.speed import cache_options

CACHE_FOLDER = "ort-cache"
SLOW_START = 2.0  # Seconds.
_SLOW_SHAPE, _SLOW_SHAPE_ON_CPU = 0.02, 0.25  # There, padding would cost more than a new shape's fresh memory does.


def percent(share: float) -> str:
    return f"{min(max(share, 0), 1):.0%}"


@dataclass(frozen=True)
class Placement:
    """How a model is run, which decides what can cure it and how that is written."""

    provider: str
    convolves: bool = False  # Whether the model is known to have convolutions.
    plugin: bool = False
    options: Mapping[str, str] = field(default_factory=dict)  # Those of the provider that a cure must keep.
    python_only: bool = False

    @property
    def title(self) -> str:
        return provider_named(self.provider).title

    @property
    def search(self) -> Search | None:
        return provider_named(self.provider).speed.search if self.convolves else None

    @property
    def least_shape_cost(self) -> float:
        """What a new shape must add to a run for a cure to be worth its trouble."""
        return _SLOW_SHAPE_ON_CPU if provider_named(self.provider).on_cpu else _SLOW_SHAPE

    def written(self, advice: str, lines: CodeLines) -> str:
        return "\n".join(filter(None, [advice, (lines.python_only() if self.python_only else lines).text()]))

    def with_options(self, advice: str, options: Mapping[str, str]) -> str:
        lines = provider_lines(self.provider, {**self.options, **options}, plugin=self.plugin)
        return self.written(f"{advice} Keep any other options that it has.", lines)

    def quick_search(self) -> str:
        assert self.search
        advice = f"Have {self.title} choose each convolution's method by its quick rule."
        return self.with_options(advice, {self.search.option: self.search.quick})

    def cache(self) -> str:
        advice = f"Have {self.title} keep what it compiles in a folder, so that only the first start pays for it."
        return self.with_options(advice, cache_options(self.provider, CACHE_FOLDER))

    def padding(self, *, every_change: bool, sizes: Mapping[str, int] | None = None) -> str:
        """`every_change` is for a provider that forgets earlier shapes. `sizes` are of the free dimensions, by name."""
        if every_change:
            advice = "Pad or resize the inputs to one size, or keep a session for each of a few sizes."
        else:
            advice = "Pad or resize the inputs to one size or a few, and run each once while the program starts."
        if not sizes:
            return advice
        return self.written(f"{advice} With one size, tell ONNX Runtime of it:", fixed_size_lines(sizes))
