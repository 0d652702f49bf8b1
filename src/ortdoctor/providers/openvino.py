"""Intel's OpenVINO, for Intel's GPUs and NPUs. The pack holds its plugin; onnxruntime-openvino has it built in.

Both compute on the processor unless they are told not to, so every proof names its device.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.facts.machine import Device, DeviceKind, Survey, Vendor
from ortdoctor.findings import Cause, Component, Finding, error, info, warning
from ortdoctor.platforms import Platform, System, this_platform
from ortdoctor.platforms.loader.process import Load, Process
from ortdoctor.providers.build_rules import BuildRules, Explain, ForcedDevice, GroupVersion
from ortdoctor.providers.companion import Companion
from ortdoctor.providers.knobs import FOLDER, THREADS, Knob, optimising
from ortdoctor.providers.pack_rules import CHOOSE_A_PACK, PackRules
from ortdoctor.providers.pages import driver_page, pages_for
from ortdoctor.providers.provider import DriverLink, LibraryGroup, Provider
from ortdoctor.providers.wording import fix, searched, who_asks
from ortdoctor.versions import Version, version_numbers

if TYPE_CHECKING:  # `watch` and `Session` would pay for it.
    from ortdoctor.facts.target import OrtBuild, Target

_LIBRARIES = LibraryGroup("openvino", "OpenVINO", "Intel's libraries, which compile a model for the device and run it.")
_OWN_LIBRARY = re.compile(r"(?:lib)?(?:openvino|tbb)", re.IGNORECASE)
_CORE = re.compile(r"openvino\.dll|libopenvino\.so(?:\.(\d\d)(\d)(\d))?", re.IGNORECASE)  # .2541 is 2025.4.1.
_OPENCL_LOADERS = ("libopencl.so.1", "opencl.dll")
_DRIVER_NAMES = ("opencl", "igdrcl", "ze_loader", "ze_intel", "level_zero")

# The release of OpenVINO that each onnxruntime-openvino is built for, as its provider's library shows.
_BUILT_FOR: dict[Version, Version] = {
    (1, 16): (2023, 1),
    (1, 17): (2023, 3),
    (1, 18): (2024, 1),
    (1, 19): (2024, 3),
    (1, 20): (2024, 4),
    (1, 21): (2025, 0),
    (1, 22): (2025, 1),
    (1, 23): (2025, 3),
    (1, 24): (2025, 4),
}
_FIRST_WITH_PRECISION_OPTION = (1, 18)
_PRECISIONS = {DeviceKind.GPU: "FP32", DeviceKind.NPU: "FP16", None: "FP32"}
# Where onnxruntime-openvino does not hold OpenVINO, this file of the package `openvino` does.
_CORE_IN_OWN_PACKAGE = {System.WINDOWS: "openvino/libs/openvino.dll"}
_PUT_ON_PATH = "call onnxruntime.tools.add_openvino_win_libs.add_openvino_libs_to_path() before the first session."

_INTERFACES = {DeviceKind.GPU: "OpenCL", DeviceKind.NPU: "Level Zero"}
_GET_THE_DRIVER = {
    System.WINDOWS: {
        DeviceKind.GPU: "Install or update the Intel Graphics Driver, which holds the OpenCL driver.",
        DeviceKind.NPU: "Install or update the Intel NPU Driver, from Intel or by Windows Update.",
    },
    System.LINUX: {
        DeviceKind.GPU: "Install intel-opencl-icd and ocl-icd-libopencl1 (on Fedora, intel-opencl and ocl-icd). "
        "Where there is no such package, Intel's compute-runtime project has it, "
        "and intel-opencl-icd-legacy1 for processors before the 11th generation.",
        DeviceKind.NPU: "Install intel-level-zero-npu, intel-driver-compiler-npu, intel-fw-npu and level-zero, "
        "from Intel's linux-npu-driver project (on Fedora, intel-npu-driver, intel-npu-compiler and "
        "oneapi-level-zero).",
    },
}
_DEVICE_FILES = {System.LINUX: {DeviceKind.GPU: "/dev/dri", DeviceKind.NPU: "/dev/accel"}}
_OPENCL_DRIVERS: dict[System | None, str] = {System.LINUX: "/etc/OpenCL/vendors"}
_OTHER_DRIVERS = ("OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH")  # Variables that name drivers which are not listed there.


class OpenVino(Provider):
    name = "OpenVINOExecutionProvider"
    title = "OpenVINO"
    project = "onnxruntime-openvino"
    vendor = Vendor.INTEL
    compiles_whole_graphs = True
    library_groups = (_LIBRARIES,)
    knobs = (
        Knob("float16", {"load_config": '{"GPU": {"INFERENCE_PRECISION_HINT": "f16"}}'}, float32=True, on_cpu=False),
        Knob(THREADS, {"num_of_threads": THREADS}, on_cpu=True),
        optimising("its own optimiser", "ORT_DISABLE_ALL"),
        Knob("model cache", {"cache_dir": FOLDER}),
    )

    def component_of(self, library: str) -> str | None:
        if _OWN_LIBRARY.match(library):
            return _LIBRARIES.component
        return Component.DRIVER if any(part in library.lower() for part in _DRIVER_NAMES) else None

    def reaches_a_gpu(self, device: str | None) -> bool | None:
        """It takes the processor unless it is told otherwise, and AUTO may take anything."""
        return None if device == "AUTO" else bool(device) and super().reaches_a_gpu(device)

    def driver_link(self, survey: Survey, device: Device | None) -> DriverLink:
        kind = device.kind if device else DeviceKind.GPU
        return DriverLink(_INTERFACES[kind], (f"The {kind} is reached through Intel's {_INTERFACES[kind]} driver.",))

    def pack_versions(self, files: Sequence[str]) -> dict[str, str]:
        wheel = next((name for name in files if name.startswith("onnxruntime_ep_openvino-")), None)
        return {_LIBRARIES.component: f"Plugin {wheel.split('-')[1]}"} if wheel else {}

    def companions(self, version: str, platform: Platform) -> Sequence[Companion]:
        release, core = version_numbers(version)[:2], _CORE_IN_OWN_PACKAGE.get(platform.nearest_system)
        if core is None or release < min(_BUILT_FOR):
            return ()
        known = _BUILT_FOR.get(release)
        versions = f"=={words.dotted(known)}.*" if known else f">={words.dotted(max(_BUILT_FOR.values()))}"
        return [Companion("openvino", versions, (core,))]

    @property
    def packs(self) -> PackRules:
        return OpenVinoPackRules(self.name)

    @property
    def builds(self) -> BuildRules:
        return OpenVinoBuildRules(self.name, self.project)


class OpenVinoPackRules(PackRules):
    gpu_fields = ("intel",)
    notable_names = ("openvino", *_DRIVER_NAMES)

    def foreseen(self, survey: Survey, served: Sequence[Device]) -> Finding | None:
        return _no_opencl_driver(survey, served)

    def measured(self, finding: Finding, survey: Survey, loaded: Sequence[str]) -> Finding:
        """A message cannot tell a missing GPU from a missing driver, nor on which system it was written."""
        of_an_npu = survey.npus or finding.page in pages_for(Vendor.INTEL, DeviceKind.NPU)
        if finding.cause is not Cause.DRIVER_MISSING or of_an_npu:
            return finding
        better = _no_opencl_driver(survey, _intels_devices(survey))
        return better.with_evidence(*finding.evidence) if better else finding

    def offers_no_device(self, survey: Survey | None, device: Device | None, *evidence: str) -> Finding:
        """The plugin leaves out a device whose driver is missing, and says nothing."""
        present = _intels_devices(survey) if survey else []
        if survey and not present and not survey.wsl:
            summary = "OpenVINO needs an Intel GPU or NPU, and this computer has none."
            return error(Cause.GPU_UNSUPPORTED, summary, *evidence, action=CHOOSE_A_PACK)
        device = device or next(iter(present), None)
        kind = device.kind if device else DeviceKind.GPU
        name = device.name if device else "Intel's GPU"
        summary = f"OpenVINO cannot reach {name}: Intel's {_INTERFACES[kind]} driver is missing, or cannot open it."
        # While another of its devices serves, set-up has nothing to do.
        retry = Action(Command.VALIDATE) if len(present) > 1 else Action(Command.SETUP)
        # With no survey this is a program's failure on a proven pack, and the driver is all that it lacks.
        return _no_driver(kind, survey, summary, *evidence, action=retry if survey else None)

    def proof_depends_on(self, survey: Survey) -> list[object]:
        """The survey knows nothing of OpenCL, nor of who may open a device."""
        drivers = _files_in(_opencl_drivers(survey))
        folders = _DEVICE_FILES.get(survey.platform.nearest_system, {}).values()
        opened = [path for folder in folders for path in _files_in(folder) if _may_compute_on(path)]
        return [*super().proof_depends_on(survey), *(npu.key for npu in survey.npus), drivers, opened]


class OpenVinoBuildRules(BuildRules):
    driver_libraries = _OPENCL_LOADERS
    variables = ("OCL_ICD_VENDORS", *_OTHER_DRIVERS)

    def play_provider(self, process: Process, target: Target, build: OrtBuild) -> None:
        """OpenVINO opens its GPU plugin by path: beside itself, or in a folder there that is named for its release."""
        super().play_provider(process, target, build)
        core = _core(process.loads)
        if core is None or core.library is None:
            return
        disk, home = process.disk, core.library.path.parent
        name = target.platform.library_file("openvino_intel_gpu_plugin")
        folders = [home, *(home / entry for entry in disk.names(home) if entry.startswith("openvino-"))]
        copies = (disk.find(folder, name) for folder in folders)
        process.open(next(filter(None, copies), home / name), self.part)

    def hardware_findings(self, target: Target, survey: Survey) -> Iterator[Finding]:
        if target.foreign:
            return
        devices = _intels_devices(survey)
        loaders = [load for load in target.needed_loads if load.name.lower() in _OPENCL_LOADERS]
        no_loader = [load for load in loaders if load.failed]
        if not devices and not survey.wsl:
            summary = "This computer has no Intel GPU or NPU, so OpenVINO can compute only on the CPU."
            yield warning(Cause.GPU_UNSUPPORTED, summary, action=CHOOSE_A_PACK)
        elif no_loader and (survey.wsl or any(device.kind is DeviceKind.GPU for device in devices)):
            summary = f"OpenCL's loader, {no_loader[0].name}, cannot be loaded, so OpenVINO cannot reach the GPU."
            yield _no_driver(DeviceKind.GPU, survey, summary, *who_asks(no_loader))
        elif not survey.npus and any(_reads_the_usual_list(load, target) for load in loaders):
            yield from filter(None, [_no_opencl_driver(survey, devices)])

    def explain_absent(self, target: Target, loads: list[Load]) -> tuple[list[Finding], list[Load]]:
        own = [load for load in loads if self.is_own_library(load.name)]
        if not own:
            return [], loads
        product = f"OpenVINO {words.dotted(needed)}" if (needed := _needed_release(target)) else "OpenVINO"
        if target.python is None:
            remedy, action = f"Put all the libraries of {product} beside the provider's.", None
        elif _core(own) and target.platform.system in _CORE_IN_OWN_PACKAGE:
            remedy, action = "", fix(target, f"install {product} with pip, then {_PUT_ON_PATH}")
        else:
            remedy, action = f"Install the package that holds {product} again.", None
        names = words.listing(load.name for load in own)
        summary = f"This ONNX Runtime needs {product}, and {names} cannot be found."
        evidence = (*who_asks([load for load in own if load.asked_by]), searched(target))
        finding = error(
            Cause.LIBRARY_MISSING, summary, *evidence, remedy=remedy, action=action, component=_LIBRARIES.component
        )
        # Files that its own wheel has lost have their finding already.
        return [] if target.is_gutted else [finding], [load for load in loads if load not in own]

    def how_to_reach(self, target: Target, paths: list[Path]) -> str | None:
        return _PUT_ON_PATH if target.python and target.platform.system in _CORE_IN_OWN_PACKAGE else None

    def findings(self, target: Target, explain: Explain) -> Iterator[Finding]:
        needed, found = _needed_release(target), _found_release(target)
        if target.python and needed and found and found[:2] != needed:
            summary = f"This ONNX Runtime is built for OpenVINO {words.dotted(needed)}, and gets {words.dotted(found)}."
            evidence = "another release may lack functions that the provider imports"
            action = fix(target, f"install release {words.dotted(needed)} of the package openvino.")
            yield warning(Cause.LIBRARY_CONFLICT, summary, evidence, action=action, component=_LIBRARIES.component)
        summary = "OpenVINO computes on the CPU unless a program names a device, and does not say so."
        remedy = "Give the provider the option `device_type`, set to GPU or NPU, in capitals."
        yield info(Cause.HARMLESS, summary, remedy=remedy)

    def shows_library(self, name: str) -> bool:
        return self.is_own_library(name) or name.lower() in _OPENCL_LOADERS

    def group_versions(self, target: Target) -> dict[str, GroupVersion]:
        needed, found = _needed_release(target), _found_release(target)
        release = needed or found
        return {_LIBRARIES.component: GroupVersion(release[0], found)} if release else {}

    def forced_devices(self, target: Target, survey: Survey) -> list[ForcedDevice]:
        present = {device.kind for device in _intels_devices(survey)}
        kinds: list[DeviceKind | None] = [kind for kind in DeviceKind if kind in present]
        if not kinds:  # WSL shows no PCI bus, and may have a GPU all the same.
            kinds = [DeviceKind.GPU, None] if survey.wsl else [None]
        return [ForcedDevice(kind, _options_for(kind, _ort_release(target))) for kind in kinds]

    def is_own_library(self, name: str) -> bool:
        return bool(_OWN_LIBRARY.match(name))


def _intels_devices(survey: Survey) -> list[Device]:
    return [device for device in survey.devices if device.vendor is Vendor.INTEL]


def _files_in(folder: str | None) -> list[str]:
    try:
        return sorted(entry.path for entry in os.scandir(folder)) if folder else []
    except OSError:
        return []


def _may_compute_on(device_file: str) -> bool:
    return os.path.basename(device_file).startswith(("render", "accel")) and os.access(device_file, os.R_OK | os.W_OK)


def _opencl_drivers(survey: Survey) -> str | None:
    """The folder that lists them, on a system that has one."""
    return os.environ.get("OCL_ICD_VENDORS") or _OPENCL_DRIVERS.get(survey.platform.system)


def _no_opencl_driver(survey: Survey, devices: Sequence[Device]) -> Finding | None:
    folder = _opencl_drivers(survey)
    if not folder or not any(device.kind is DeviceKind.GPU for device in devices):
        return None
    names_one_driver = folder.endswith(".icd") or ".so" in os.path.basename(folder)
    if names_one_driver or _files_in(folder) or any(name in os.environ for name in _OTHER_DRIVERS):
        return None
    summary = "There is an Intel GPU, but Intel's driver for computing on it is not installed."
    return _no_driver(DeviceKind.GPU, survey, summary, f"{folder} lists no OpenCL driver")


def _reads_the_usual_list(loader: Load, target: Target) -> bool:
    """Conda's loader of OpenCL has its own list of drivers, and a start script may name another."""
    is_the_systems = loader.library is not None and str(loader.library.path).startswith(("/usr/lib", "/lib"))
    return is_the_systems and not any(name in target.start_variables for name in OpenVinoBuildRules.variables)


def _no_driver(
    kind: DeviceKind, survey: Survey | None, summary: str, *evidence: str, action: Action | None = None
) -> Finding:
    platform = survey.platform if survey else this_platform()
    remedy = _GET_THE_DRIVER[platform.nearest_system][kind]
    folder = _DEVICE_FILES.get(platform.nearest_system, {}).get(kind)
    if folder and survey and survey.container:
        remedy += f" Start the container with `--device {folder}`."
    elif folder:
        remedy += f" To open {folder}, your user must be in the group `render`."
    page = driver_page(Vendor.INTEL, platform.system, kind)  # Even WSL needs Intel's packages for Linux.
    return error(Cause.DRIVER_MISSING, summary, *evidence, remedy=remedy, action=action, page=page)


def _options_for(kind: DeviceKind | None, ort_release: Version) -> dict[str, str]:
    device, precision = str(kind or "CPU"), _PRECISIONS[kind]
    if ort_release and ort_release < _FIRST_WITH_PRECISION_OPTION:
        return {"device_type": f"{device}_{precision}"}
    return {"device_type": device, "precision": precision}


def _core(loads: Sequence[Load]) -> Load | None:
    return next((load for load in loads if _CORE.fullmatch(load.name)), None)


def _ort_release(target: Target) -> Version:
    return version_numbers((target.build and target.build.version) or "")[:2]


def _release_in_name(core: Load | None) -> Version | None:
    match = _CORE.fullmatch(core.name) if core else None
    return (2000 + int(match[1]), int(match[2]), int(match[3])) if match and match[1] else None


def _needed_release(target: Target) -> Version | None:
    """An app's ONNX Runtime may have been built for any."""
    if named := _release_in_name(_core(target.needed_loads)):
        return named[:2]
    return _BUILT_FOR.get(_ort_release(target)) if target.distribution("onnxruntime-openvino") else None


def _found_release(target: Target) -> Version | None:
    core = _core(target.needed_loads)
    if core is None or core.library is None:
        return None
    return core.library.file_version[:3] if core.library.file_version else _release_in_name(core)
