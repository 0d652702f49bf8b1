"""What a build of ONNX Runtime for CUDA needs, and where to get it."""

from __future__ import annotations

from ortdoctor.providers.fix_rules import FixRules


class CudaFixRules(FixRules):
    pass
