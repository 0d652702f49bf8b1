"""Which packs NVIDIA's GPUs and driver can run."""

from __future__ import annotations

from ortdoctor.providers.pack_rules import PackRules


class NvidiaPackRules(PackRules):
    gpu_fields = ("nvidia",)
