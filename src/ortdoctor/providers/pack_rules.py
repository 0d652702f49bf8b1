"""What set-up asks of a provider. These answers suit one that needs only its device's driver."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import InputError
from ortdoctor.facts.machine import Device, DeviceKind, Driver, DriverState, Survey, Vendor
from ortdoctor.facts.strength import best_first, outclasses
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.platforms import System
from ortdoctor.providers.hosts import graphics_advice
from ortdoctor.providers.pages import page_of_device
from ortdoctor.standalone.installed import pci_identity

if TYPE_CHECKING:  # Packs take pydantic, and the survey of a static check does without.
    from ortdoctor.binaries.library import Library
    from ortdoctor.children import HelperRun
    from ortdoctor.facts.pack import ArchivePart, PackSpec
    from ortdoctor.facts.python import Python
    from ortdoctor.facts.recipe import Install, Recipe

CHOOSE_A_PACK = Action(Command.SETUP, purpose="To have a pack chosen")


def use_instead(survey: Survey, device: Device) -> Action:
    return Action(Command.SETUP, gpu=str(survey.devices.index(device)), purpose=f"To use {device.name} instead")


@dataclass(frozen=True)
class Fit:
    """`gpus` are the devices that the pack can serve. With an `obstacle` it cannot work here."""

    pack: PackSpec
    gpus: tuple[Device, ...] = ()
    obstacle: Finding | None = None

    @property
    def installable(self) -> bool:
        return not self.obstacle or self.obstacle.cause not in (Cause.PLATFORM_UNSUPPORTED, Cause.PYTHON_ABI)


class DeviceChoice(NamedTuple):
    """A device to prove, and how a helper is told of it. With neither a number nor a name, the provider chooses."""

    device: Device | None = None  # None if it is not known which the provider will take.
    device_id: int | None = None  # ONNX Runtime's number for it.
    name: str | None = None  # What the helper looks it up by, as a session will.


@dataclass(frozen=True)
class PackRules:
    provider: str
    gpu_fields: ClassVar[tuple[str, ...]] = ("any", "amd", "intel")  # The packs that these rules are for.
    notable_names: ClassVar[tuple[str, ...]] = ("onnxruntime", "msvcp140", "vulkan")
    crashes: ClassVar[tuple[Cause, ...]] = (Cause.PROCESS_CRASH,)  # How its libraries fail without telling why.

    def surveyed(self, survey: Survey, run: HelperRun) -> Survey:
        """The survey with what the maker's own driver told its helper."""
        return survey

    def described(self, survey: Survey, capability: str | None, driver: str | None) -> Survey:
        """The survey with a GPU and a driver that the user described. Raises InputError."""
        return survey

    def architecture_with(self, capability: str, system: System | None, named: str | None) -> str | None:
        """That of a described machine with this GPU, where the user has `named` one or none. Raises InputError."""
        return named

    def described_by_maker(self, survey: Survey, maker: Vendor, capability: str | None, driver: str | None) -> Survey:
        """The survey with one GPU of that maker. Its graphics driver comes with Windows and with desktop Linux."""
        if (capability, driver) != (None, None):
            raise InputError(
                f"--gpu-cc and --driver describe an NVIDIA GPU, so they cannot go with --gpu-vendor {maker}. "
                "Leave out one or the other."
            )
        gpu = Device(f"the described {maker.label} GPU", maker, adapter=0)
        return Survey(survey.platform, (gpu,), Driver(DriverState.ABSENT))

    def problems(self, pack: PackSpec) -> list[str]:
        """What is wrong with the fields of a pack file that only this provider reads."""
        return []

    def has_hardware(self, pack: PackSpec, survey: Survey) -> bool:
        """Whether the pack is worth a mention on this computer, even if it cannot work."""
        return pack.gpu == "any" or any(self.serves(pack, device) for device in survey.devices)

    def serves(self, pack: PackSpec, device: Device) -> bool:
        """A pack for every maker's GPUs reaches them through the graphics API. One for a single maker needs none."""
        if device.kind not in pack.device_kinds:
            return False
        if pack.gpu == "any":
            return device.adapter is not None or device.kind is DeviceKind.NPU
        return device.vendor == pack.gpu

    def rules_out(self, survey: Survey) -> Finding | None:
        """Why none of its packs is for this kind of computer, whatever its Python and its driver are."""
        return None

    def fit(self, pack: PackSpec, survey: Survey, wanted: Sequence[Device]) -> Fit:
        """`wanted` has every device, or only the one that the user picked."""
        if served := tuple(device for device in wanted if self.serves(pack, device)):
            return Fit(pack, served)
        return Fit(pack, obstacle=_no_adapter(pack, survey) if pack.gpu == "any" else _not_its_maker(pack, wanted))

    def suits_python(self, pack: PackSpec, python: Python) -> bool:
        """Whether the pack goes ahead of better ones, for the sake of what else that Python has."""
        return False

    def foreseen(self, survey: Survey, served: Sequence[Device]) -> Finding | None:
        """A fault that a proof on these devices will most likely meet, where the system's files show it already."""
        return None

    def speaks_for(self, device: Device) -> bool:
        """Whether its `reasons` say all that there is to say of this GPU."""
        return False

    def reasons(self, survey: Survey, fits: Sequence[Fit], choice: PackSpec, others: Sequence[Device]) -> list[Finding]:
        """Why none of `fits` is a better `choice`, and what would make one so. No rules speak for the `others`."""
        if not (choice.on_cpu and others):
            return []
        relevant = (fit for fit in fits if fit.installable and self.has_hardware(fit.pack, survey))
        return [fit.obstacle for fit in relevant if fit.obstacle][:1]

    def could_cure(self, pack: PackSpec, failures: Sequence[tuple[PackSpec, Cause]]) -> bool:
        """Whether the pack is worth its download after those failures. It reaches the device by another road."""
        return True

    def is_steerable(self, pack: PackSpec) -> bool:
        """Whether a session can be told which of several devices to use."""
        return bool(pack.plugin and pack.plugin.device_kinds)

    def in_order_of_use(self, pack: PackSpec, devices: Iterable[Device]) -> list[Device]:
        """The best first. A pack for both GPUs and NPUs lists those in the order that it prefers."""
        kinds = pack.device_kinds
        return sorted(best_first(devices), key=lambda one: kinds.index(one.kind) if one.kind in kinds else len(kinds))

    def to_prove(self, fit: Fit, survey: Survey, wanted: Sequence[Device]) -> list[DeviceChoice]:
        """At least one, the best first. Where the provider picks its own device, among several none is named."""
        if fit.gpus and self.is_steerable(fit.pack):
            return [DeviceChoice(gpu, name=self.name_of(gpu)) for gpu in self.in_order_of_use(fit.pack, fit.gpus)]
        served = [device for device in survey.devices if fit.gpus and self.serves(fit.pack, device)]
        return [DeviceChoice(served[0] if len(served) == 1 else None)]

    def name_of(self, device: Device) -> str | None:
        """What state.json calls the device."""
        return device.adapter_identity or (pci_identity(*device.pci) if device.pci else None)

    def software_adapters(self, pack: PackSpec, survey: Survey) -> list[Device]:
        """Those on which a proof of the pack runs, where it has nothing better."""
        return survey.sole_software_adapters if pack.gpu == "any" else []

    def offers_no_device(self, survey: Survey | None, device: Device | None, *evidence: str) -> Finding:
        """`device` is the one that was asked for, if that is known."""
        summary = f"{self.provider} was loaded and registered, but offers no device on this computer."
        action = Action(Command.SETUP, purpose="To be offered another pack, if one fits this GPU")
        return error(Cause.PROVIDER_LOAD_FAILED, summary, *evidence, action=action)

    def measured(self, finding: Finding, survey: Survey, loaded: Sequence[str]) -> Finding:
        """What a failed helper's message said, corrected by the survey and by the libraries that it had `loaded`."""
        return finding

    def proof_depends_on(self, survey: Survey) -> list[object]:
        """A proof holds while these stay. Change their form, and every stored proof is made again."""
        return survey.gpus_and_drivers

    def is_notable(self, library: str) -> bool:
        """Whether a proof records where a library of this file name was loaded from, and depends on it."""
        return any(part in library.lower() for part in self.notable_names)

    def load_order(self, carried: Sequence[Path], in_runtime: Sequence[Path]) -> list[Path]:
        """What to load before ONNX Runtime, of what any pack carries or borrows, and of its wheels' libraries."""
        return []

    def folder_for_import(self, names: Collection[str]) -> str | None:
        """Where in the store to keep an archive of these files that no pack pins, if a pack could borrow from it."""
        return None

    def libraries(self, survey: Survey | None) -> PackLibraries:
        """It looks at the disk once, so keep it for the length of a command."""
        return PackLibraries(survey)


@dataclass
class PackLibraries:
    """A pack's libraries among the copies that this computer has. A plain provider has no use for those."""

    survey: Survey | None  # Without one, no other copies are looked for.

    @property
    def prefers_loans(self) -> bool:
        """Whether this computer's own copies are better than the pinned ones, even once those are downloaded."""
        return False

    def borrow(self, pinned: Recipe, absent: Collection[ArchivePart]) -> Recipe:
        """The recipe with as many of the `absent` parts borrowed as can be."""
        return pinned

    def foreign_parts(self, install: Install) -> tuple[str, ...]:
        """Files of other releases that the pack's libraries may load in place of parts that they lack."""
        return ()

    def open_to_mixture(self, install: Install) -> list[Finding]:
        """A warning of its `foreign_parts`."""
        return []

    def lost(self, install: Install, name: str, why: str) -> Finding | None:
        """For a missing file, if it is a library that has a name of its own."""
        return None

    def unmet_imports(self, install: Install, binaries: Sequence[Library]) -> list[Finding]:
        return []

    def with_strays(
        self, install: Install, findings: Sequence[Finding], loaded: Sequence[str], *, passed: bool
    ) -> list[Finding]:
        """A proof's findings, with the libraries from elsewhere that were `loaded` beside the pack's own."""
        return list(findings)


def _no_adapter(pack: PackSpec, survey: Survey) -> Finding:
    api = survey.platform.graphics_api
    seen = [f"{gpu.name} is {'only software' if gpu.software else f'not offered by {api}'}" for gpu in survey.gpus]
    summary = f"No GPU has a {api} driver, which {pack.title} needs."
    page = page_of_device(survey, next(iter(best_first(survey.real_gpus)), None))
    if advice := graphics_advice(survey):
        return error(Cause.DRIVER_MISSING, summary, *seen, remedy=advice)
    return error(Cause.DRIVER_MISSING, summary, *seen, remedy=_get_graphics_driver(survey), page=page)


def _get_graphics_driver(survey: Survey) -> str:
    platform = survey.platform
    if platform.drivers_bring_graphics_api:
        return "Install the GPU's driver, then restart the computer."
    return f"Install your distribution's {platform.graphics_api} driver for the GPU, such as mesa-vulkan-drivers."


def driverless(survey: Survey, wanted: Sequence[Device], served: Sequence[Device]) -> Finding | None:
    """For the best GPU, if only the PCI bus knows of it, while set-up would go on with it or with a weaker one."""
    best = next(iter(best_first(wanted)), None)
    if not (best and served and best.kind is DeviceKind.GPU and best.adapter is None and best.cuda_index is None):
        return None
    if best in served:
        lacks_driver = survey.platform.drivers_bring_graphics_api
    else:
        lacks_driver = all(outclasses(best, device) for device in served)
    if not lacks_driver:
        return None
    summary = f"There is an {best.vendor.label} GPU, but its driver is not installed."
    evidence = f"{best.name} is not offered by {survey.platform.graphics_api}"
    if advice := graphics_advice(survey):
        return error(Cause.DRIVER_MISSING, f"The {best.vendor.label} GPU is out of reach.", evidence, remedy=advice)
    remedy, page = _get_graphics_driver(survey), page_of_device(survey, best)
    return error(Cause.DRIVER_MISSING, summary, evidence, remedy=remedy, page=page)


def _not_its_maker(pack: PackSpec, wanted: Sequence[Device]) -> Finding:
    summary = f"The {pack.id} pack needs an {Vendor(pack.gpu).label} {words.listing(pack.device_kinds, 'or')}."
    seen = [f"it cannot serve {device.name}" for device in wanted] or ["no GPU of any maker was found"]
    return error(Cause.GPU_UNSUPPORTED, summary, *seen, action=CHOOSE_A_PACK)
