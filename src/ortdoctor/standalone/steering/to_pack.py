"""A pack's provider and device, as the place to which sessions are sent."""

from __future__ import annotations

from .. import loader
from . import Destination

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..installed import InstalledPack

_REFUSALS = ("Fail", "InvalidGraph", "InvalidArgument", "NotImplemented")  # ORT's exceptions for a model too new.


class PackDestination(Destination):
    def __init__(self, pack: InstalledPack, say: Callable[[str], None], explain_refusal: Callable[[], None]) -> None:
        super().__init__(pack.provider)
        self.pack, self.is_plugin = pack, bool(pack.plugin)
        self._say, self._explain_refusal = say, explain_refusal

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        return loader.built_in_options(self.pack, given)

    def attach(self, ort: Any, options: Any, given: dict[str, Any]) -> None:
        loader.attach_plugin(ort, self.pack, options, given)

    def replaces(self, provider: str) -> None:
        self._say(f"the {self.pack.id} pack has no {provider}, so this session uses {self.provider}.")

    def failed(self, failure: Exception) -> None:
        if type(failure).__name__ in _REFUSALS:
            self._explain_refusal()
