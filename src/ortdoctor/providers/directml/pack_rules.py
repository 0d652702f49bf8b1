"""Which adapters DirectML is proven on."""

from __future__ import annotations

from ortdoctor.providers.pack_rules import PackRules


class DirectMlPackRules(PackRules):
    pass
