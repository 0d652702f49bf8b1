"""Reading and judging a build of ONNX Runtime for DirectML."""

from __future__ import annotations

from ortdoctor.providers.build_rules import AdapterBuildRules

_LIBRARY = "directml.dll"


class DirectMlBuildRules(AdapterBuildRules):
    def is_own_library(self, name: str) -> bool:
        return name.lower() == _LIBRARY
