"""Which adapters DirectML is proven on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ortdoctor.providers.pack_rules import PackRules

if TYPE_CHECKING:
    from ortdoctor.facts.pack import PackSpec


class DirectMlPackRules(PackRules):
    notable_names = ("directml",)

    def is_steerable(self, pack: PackSpec) -> bool:
        """DXGI's order depends on the program, so each adapter is proven and stored by its name."""
        return True
