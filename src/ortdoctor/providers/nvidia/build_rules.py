"""Reading and judging a build of ONNX Runtime for CUDA."""

from __future__ import annotations

from ortdoctor.providers.build_rules import BuildRules


class CudaBuildRules(BuildRules):
    pass
