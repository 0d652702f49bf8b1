"""Reading and judging a build of ONNX Runtime for DirectML."""

from __future__ import annotations

from ortdoctor.providers.build_rules import BuildRules


class DirectMlBuildRules(BuildRules):
    pass
