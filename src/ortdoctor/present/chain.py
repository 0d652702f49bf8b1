"""The chain from the device to a run, with the link that a finding blames. A link is good only on evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ortdoctor import words
from ortdoctor.facts.machine import Device, DeviceKind, Survey
from ortdoctor.facts.proof import Proof, ProofStage
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Component, Finding, Severity, errors_among
from ortdoctor.present.chain_libraries import MISSING, libraries_of_pack, libraries_of_target
from ortdoctor.present.devices import device_line
from ortdoctor.present.links import ChainLink, LibraryRow, Tone
from ortdoctor.providers import CPU, PROVIDERS, Provider, provider_named, provider_of, rules_of

if TYPE_CHECKING:  # It takes pydantic, which a static check has no time for.
    from ortdoctor.facts.recipe import Recipe

_MEANINGS: dict[str, str] = {
    DeviceKind.GPU: "The graphics card, which does the arithmetic.",
    DeviceKind.NPU: "A processor for neural networks, which does the arithmetic.",
    Component.DRIVER: "The software from the device's maker, through which everything else reaches it.",
    Component.RUNTIME: "The engine that reads a model and hands its work to the GPU or the CPU.",
    Component.SESSION: "A test model, loaded with no way to slip back to the CPU unnoticed.",
    Component.RUN: "The test model is run, and its answers are compared with the right ones.",
}
_FAULT_WORDS = {
    Cause.DRIVER_TOO_OLD: "Too old",
    Cause.PACKAGE_CONFLICT: "Wrong build",
    Cause.LIBRARY_CONFLICT: "Wrong copy",
    Cause.GPU_NOT_USED: "Not used",
    Cause.NOT_CHECKED: "Untested",
    Cause.GPU_UNSUPPORTED: "Unsupported",
    Cause.OUT_OF_MEMORY: "Full",
    Cause.DEVICE_BUSY: "Busy",
    Cause.WRONG_RESULT: "Wrong",
    Cause.PROCESS_CRASH: "Crashed",
    Cause.HANG: "No answer",
}
_UNUSED = Tone.IDLE, "Not used"
NO_VALUE, NO_DEVICE = "–", "None"


class AnyProof(Protocol):
    """What a proof just made and a stored one have in common."""

    @property
    def stage(self) -> ProofStage: ...
    @property
    def passed(self) -> bool: ...
    @property
    def deviation(self) -> float | None: ...
    @property
    def libraries(self) -> tuple[str, ...]: ...


def chain_of_pack(
    survey: Survey,
    recipe: Recipe | None = None,
    libraries: Sequence[Path] = (),
    proof: AnyProof | None = None,
    faults: Sequence[Finding] = (),
    *,
    gpu: str | None = None,
    other_copies: Iterable[tuple[Path, bool]] = (),
) -> tuple[ChainLink, ...]:
    """`recipe` and `libraries` are an install's, and without them it is the computer's chain alone.

    `proof` is one that still holds, and `gpu` the name of its device. Each of the `faults` turns its link red, whatever
    its severity. `other_copies` are library files elsewhere on this computer, each with whether it is usable.
    """
    if recipe is None:
        return _Chain(survey, faults=faults).links()
    provider = provider_of(recipe.spec)
    served = (device.name for device in survey.devices if provider.packs.serves(recipe.spec, device))
    files = [*(archive.filename for archive in recipe.archives), *(library.name for library in libraries)]
    versions = {**provider.pack_versions(files), Component.RUNTIME: recipe.spec.ort_version}
    rows = libraries_of_pack(libraries, proof.libraries if proof else (), other_copies)
    return _Chain(survey, provider, gpu or next(served, None), versions, rows, proof, faults).links()


def chain_of_target(
    survey: Survey,
    target: Target,
    proof: Proof | None,
    findings: Sequence[Finding],
    kind: DeviceKind | None = DeviceKind.GPU,
) -> tuple[ChainLink, ...]:
    """Each error among the `findings` turns its link red. `kind` is the proof's device, and None for the processor."""
    faults = errors_among(findings)
    if target.build is None:
        return _Chain(survey, faults=faults).links()
    provider = provider_named(proof.provider if proof else target.build.provider)
    versions: dict[str, str] = {Component.RUNTIME: target.build.version or NO_VALUE}
    rows = libraries_of_target(target, proof.libraries if proof else ())
    for component, group in rules_of(target).group_versions(target).items():
        version = words.dotted(group.found) if group.found else str(group.needed)
        versions[component] = f"Needs {version}" if _lacking(rows[component]) and not group.found else version
    reached = (device for device in survey.devices if provider.vendor in (None, device.vendor))
    name = next((device.name for device in reached if device.kind is kind), None)
    return _Chain(survey, provider, name, versions, rows, proof, faults, on_processor=kind is None).links()


def blamed_component(finding: Finding, proof: AnyProof | None) -> str | None:
    """A crash or a hang names none, and belongs where the proof stopped."""
    has_started = proof is not None and proof.stage in (ProofStage.PROVIDER, ProofStage.SESSION)
    if finding.cause is Cause.PROVIDER_LOAD_FAILED and has_started:  # Nothing shows that ORT itself is at fault.
        return Component.SESSION if finding.component == Component.RUNTIME else finding.component
    if finding.component or proof is None or proof.passed or finding.severity is Severity.INFO:
        return finding.component
    return proof.stage.component


@dataclass(frozen=True)
class _Chain:
    survey: Survey
    provider: Provider | None = None
    device_name: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)  # By component, as the libraries are.
    libraries: Mapping[str, Sequence[LibraryRow]] = field(default_factory=dict)
    proof: AnyProof | None = None
    faults: Sequence[Finding] = ()
    on_processor: bool = False

    def links(self) -> tuple[ChainLink, ...]:
        blamed = defaultdict(list)
        for fault in self.faults:
            blamed[blamed_component(fault, self.proof)].append(fault)
        sound = {
            Component.GPU: self._device_link(),
            Component.DRIVER: self._driver_link(),
            **dict(self._group_links(blamed)),
            **dict(self._proof_links()),
        }
        links = (
            link._replace(component=component, libraries=tuple(self.libraries.get(component, ())))
            for component, link in sound.items()
        )
        return tuple(_with_faults(link, blamed[link.component]) for link in links)

    @property
    def _passed(self) -> bool:
        return self.proof is not None and self.proof.passed

    def _past(self, stage: ProofStage, word: str) -> tuple[Tone, str]:
        if self.proof is None:
            return Tone.WAITING, "Untested"
        order = list(ProofStage)
        if self._passed or order.index(self.proof.stage) > order.index(stage):
            return Tone.GOOD, word
        return Tone.WAITING, "Blocked"

    @property
    def _device(self) -> Device | None:
        devices = self.survey.devices
        return next((device for device in devices if device.name == self.device_name), next(iter(devices), None))

    @property
    def _uses_device(self) -> bool:
        return self._device is not None and not (self.provider or CPU).on_cpu and not self.on_processor

    def _device_link(self) -> ChainLink:
        name = words.short_device(self.device_name or (self._device.name if self._device else NO_DEVICE))
        state = (Tone.GOOD, "Proven" if self._passed else "Found") if self._uses_device else _UNUSED
        lines = tuple(map(device_line, (*self.survey.gpus, *self.survey.npus))) or ("No GPU of any maker was found.",)
        kind = self._device.kind if self._device else DeviceKind.GPU
        return ChainLink(kind.value, name, *state, _MEANINGS[kind], lines)

    def _driver_link(self) -> ChainLink:
        meaning = _MEANINGS[Component.DRIVER]
        driver = (self.provider or CPU).driver_link(self.survey, self._device)
        if driver.working is None and not self._uses_device:
            drivers = (provider.driver_link(self.survey, self._device) for provider in PROVIDERS)
            idle = next((driver for driver in drivers if driver.present), None)
            return ChainLink("Driver", idle.value if idle else NO_DEVICE, *_UNUSED, meaning, idle.lines if idle else ())
        if driver.working is None:
            state = self._past(ProofStage.RUN, "Working")
        else:
            state = (Tone.GOOD, "Working") if driver.working else (Tone.WARNING, "Not working")
        return ChainLink("Driver", driver.value, *state, meaning, driver.lines)

    def _group_links(self, blamed: Mapping[str | None, object]) -> Iterator[tuple[str, ChainLink]]:
        """The provider's own, and another's if that is why the other is not in use."""
        at_fault = (group for provider in PROVIDERS for group in provider.library_groups if group.component in blamed)
        for group in (*(self.provider or CPU).library_groups, *at_fault):
            libraries = self.libraries.get(group.component, ())
            state = self._past(ProofStage.RUN, "Loaded")
            if (lacking := _lacking(libraries)) and not self._passed:
                state = Tone.WARNING, lacking.result
            elif libraries and all(library.loaded for library in libraries):
                state = Tone.GOOD, "Loaded"
            version = self.versions.get(group.component, NO_VALUE)
            yield group.component, ChainLink(group.title, version, *state, group.meaning)

    def _proof_links(self) -> Iterator[tuple[str, ChainLink]]:
        version = self.versions.get(Component.RUNTIME, NO_VALUE)
        title, named = (self.provider.title, (f"provider: {self.provider.name}",)) if self.provider else (NO_VALUE, ())
        deviation = self.proof.deviation if self.proof else None
        measured = () if deviation is None else (f"The largest error was {deviation:.1e} of the largest value.",)
        for component, name, value, state, lines in (
            (Component.RUNTIME, "ONNX Runtime", version, self._past(ProofStage.IMPORT, "Started"), ()),
            (Component.SESSION, "Session", title, self._past(ProofStage.SESSION, "Created"), named),
            (Component.RUN, "Run", "Test model", self._past(ProofStage.COMPARE, "Correct"), measured),
        ):
            yield component, ChainLink(name, value, *state, _MEANINGS[component], lines)


def _lacking(libraries: Sequence[LibraryRow]) -> LibraryRow | None:
    return next((library for library in libraries if library.state is Tone.BAD), None)


def _with_faults(link: ChainLink, faults: Sequence[Finding]) -> ChainLink:
    if not faults:
        return link
    lines = (*(line for fault in faults for line in (fault.summary, *fault.evidence)), *link.evidence)
    return link._replace(state=Tone.BAD, status=_fault_word(link, faults[0]), evidence=tuple(dict.fromkeys(lines)))


def _fault_word(link: ChainLink, fault: Finding) -> str:
    """A missing library may be only one of a link's, or one that it needs. What was seen is never "Not found"."""
    if fault.cause is not Cause.LIBRARY_MISSING:
        return _FAULT_WORDS.get(fault.cause, "Broken")
    lacking = _lacking(link.libraries)
    if lacking and lacking.result != MISSING:
        return lacking.result
    has_a_version = link.component == Component.RUNTIME and link.value != NO_VALUE
    partly_there = any(library.state is Tone.GOOD for library in link.libraries)
    return "Incomplete" if link.state is Tone.GOOD or has_a_version or partly_there else "Not found"
