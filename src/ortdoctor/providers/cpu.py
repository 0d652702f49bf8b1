"""The CPU, which every build has and which takes over when a GPU fails."""

from __future__ import annotations

from ortdoctor.providers.provider import Provider
from ortdoctor.standalone.installed import CPU_PROVIDER


class Cpu(Provider):
    name = CPU_PROVIDER
    title = "CPU"
    project = "onnxruntime"
    on_cpu = True
