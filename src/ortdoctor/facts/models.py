"""A model's inputs and outputs, and what the model commands found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.engines import EngineFile, EngineRuntime
from ortdoctor.facts.model_faults import Float16Overflow, Float16Repair, NodeSearch
from ortdoctor.facts.speed import Timing
from ortdoctor.findings import Finding
from ortdoctor.standalone.installed import CPU_PROVIDER, InstalledPack

Dim = int | str | None
MODEL_RUN_TIMEOUT = 300.0
_LONGEST_AXIS_NAME = 60  # Beyond it, that is an exporter's formula, which can fill several lines.


@dataclass(frozen=True)
class Port:
    """An input or an output. A free axis has its name in `shape`, or None; so has a shape of unknown rank."""

    name: str
    dtype: str
    shape: tuple[Dim, ...] | None
    element: int = 0  # ONNX's number for its type, if a model declares it.


def shape_text(shape: Sequence[Dim] | None) -> str:
    if not shape:
        return "any shape" if shape is None else "a scalar"
    return "×".join("?" if dim is None or len(str(dim)) > _LONGEST_AXIS_NAME else str(dim) for dim in shape)


@dataclass(frozen=True)
class PackAnswer:
    """What a pack's ONNX Runtime said of a model. None stands for what it did not say."""

    pack: InstalledPack | None = None
    max_ir_version: int | None = None
    max_opset: int | None = None
    loads: bool | None = None


class LeftOutNode(NamedTuple):
    """One that a compiler has refused, or could not be asked about. `standalone/model_parts.py` names the stages."""

    name: str
    op_type: str
    title: str
    stage: str
    reason: str
    is_named: bool = False  # Whether the compiler's own message names it.


@dataclass(frozen=True)
class Compilation:
    """What a provider's own parser and builder made of a model."""

    title: str
    version: str
    capability: str  # That of the GPU for which it has built.
    builds: bool | None  # Of the nodes that the parser takes. None if it takes none, or did not finish.
    left_out: tuple[LeftOutNode, ...]

    def at(self, stage: str) -> list[LeftOutNode]:
        return [node for node in self.left_out if node.stage == stage]


@dataclass(frozen=True)
class ModelCheck:
    findings: tuple[Finding, ...]
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    ir_version: int | None = None  # None if the file could not be read.
    opsets: Mapping[str, int] = field(default_factory=dict)  # By domain. ONNX's own is "".
    answer: PackAnswer = PackAnswer()
    compilation: Compilation | None = None
    engine: EngineFile | None = None  # If the file is one, and no ONNX model.
    runtimes: tuple[EngineRuntime, ...] = ()  # Those that it was compared with.


class VerifiedCases(NamedTuple):
    with_detections: bool
    without_detections: bool


@dataclass(frozen=True)
class ModelRepair:
    findings: tuple[Finding, ...]
    output: Path | None = None  # None if nothing was written.
    repaired: tuple[str, ...] = ()  # The nodes that an empty tensor no longer reaches, or that are now float32.
    verified: VerifiedCases | None = None
    float16: Float16Repair | None = None


class PlacedNode(NamedTuple):
    name: str
    op_type: str
    provider: str


@dataclass(frozen=True)
class ModelRun:
    findings: tuple[Finding, ...]
    pack: InstalledPack | None = None
    made_up_inputs: bool | None = None
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    differences: Mapping[str, float | None] = field(default_factory=dict)  # Each output's largest from the CPU's.
    seconds: float | None = None
    cpu_seconds: float | None = None
    nodes: tuple[PlacedNode, ...] | None = None  # None unless it ran on a provider other than the CPU.
    timing: Timing | None = None
    search: NodeSearch | None = None
    float16: Float16Overflow | None = None

    @property
    def speedup(self) -> float | None:
        return self.cpu_seconds / self.seconds if self.nodes is not None and self.seconds and self.cpu_seconds else None

    @property
    def cpu_nodes(self) -> list[PlacedNode]:
        return [node for node in self.nodes or () if node.provider == CPU_PROVIDER]

    @property
    def on_gpu(self) -> bool:
        return bool(self.pack and not self.pack.software and self.nodes and len(self.cpu_nodes) < len(self.nodes))
