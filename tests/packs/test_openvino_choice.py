"""When the openvino pack is chosen, and what it says of a device that is left out. The surveys are made up."""

import pytest

from ortdoctor.actions import Command
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.facts.machine import Container, Device, DeviceKind, Driver, DriverState, Survey, Vendor
from ortdoctor.findings import Cause
from ortdoctor.platforms import System, platform_of_system
from ortdoctor.providers import provider_named
from ortdoctor.workflows import context
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.plan import make_plan

IRIS = Device("Iris Xe", Vendor.INTEL, adapter=0, pci=(0x8086, 0x9A49))
ARC = Device("Arc A770", Vendor.INTEL, adapter=0, pci=(0x8086, 0x56A0))
NPU = Device("AI Boost", Vendor.INTEL, kind=DeviceKind.NPU, pci=(0x8086, 0x7D1D))
RADEON = Device("Radeon", Vendor.AMD, adapter=1, pci=(0x1002, 0x744C))
RYZEN_NPU = Device("Ryzen AI", Vendor.AMD, kind=DeviceKind.NPU, pci=(0x1022, 0x1502))
RTX = Device("RTX 4070", Vendor.NVIDIA, capability=(8, 9), cuda_index=0, adapter=1)


def machine(system, *devices, **more):
    gpus, npus = (tuple(device for device in devices if device.kind is kind) for kind in DeviceKind)
    driver = Driver(DriverState.WORKING, "580.95", (13, 0)) if RTX in devices else Driver(DriverState.ABSENT)
    return Survey(platform_of_system(system), gpus, driver, npus=npus, **more)


@pytest.mark.parametrize("system", [System.WINDOWS, System.LINUX])
@pytest.mark.parametrize(
    ("devices", "picked", "chosen"),
    [
        ([IRIS], None, "openvino"),
        ([NPU], None, "openvino"),
        ([ARC, RADEON], None, "openvino"),
        ([IRIS, RADEON], "Iris Xe", "openvino"),
        ([IRIS, RADEON, NPU], None, "any maker's"),
        ([RADEON, RYZEN_NPU], None, "any maker's"),
        ([ARC, RTX, NPU], None, "cuda13"),
        ([RYZEN_NPU], None, "cpu"),
        ([], None, "cpu"),
    ],
)
def test_the_pack_that_is_chosen(system, devices, picked, chosen, monkeypatch):
    monkeypatch.setattr(context, "survey_machine", lambda progress: machine(system, *devices))
    plan = make_plan(Options(gpu=picked, isolated=True))
    if chosen == "any maker's":
        chosen = {System.WINDOWS: "directml", System.LINUX: "webgpu"}[system]
    assert plan.pack.id == chosen
    offered = "openvino" in [pack.id for pack in (plan.pack, *plan.alternatives)]
    assert offered is any(device.vendor is Vendor.INTEL for device in devices)


@pytest.mark.parametrize(
    ("survey", "device", "words", "retry"),
    [
        (machine(System.WINDOWS, IRIS), IRIS, "Intel Graphics Driver", Command.SETUP),
        (machine(System.WINDOWS, NPU), None, "Intel NPU Driver", Command.SETUP),
        (machine(System.LINUX, IRIS, NPU), NPU, "intel-level-zero-npu", Command.VALIDATE),
        (machine(System.LINUX, IRIS, container=Container()), IRIS, "--device /dev/dri", Command.SETUP),
        (machine(System.LINUX, wsl=True), None, "intel-opencl-icd", Command.SETUP),
    ],
)
def test_a_device_that_is_left_out_has_its_own_driver_named(survey, device, words, retry):
    finding = provider_named("OpenVINOExecutionProvider").packs.offers_no_device(survey, device)
    assert (finding.cause, finding.actions[0].command) == (Cause.DRIVER_MISSING, retry)
    assert words in finding.advice


@pytest.mark.parametrize(
    ("asked", "devices", "drivers", "is_corrected"),
    [
        ("GPU", [ARC], "", True),
        ("GPU", [], "", False),
        ("GPU", [ARC], "intel.icd", False),
        ("NPU", [ARC], "", False),
    ],
)
def test_a_message_is_corrected_where_no_driver_is_listed(asked, devices, drivers, is_corrected, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", drivers or str(tmp_path))
    [said] = explain_text(f"[ERROR] [OpenVINO] Device {asked} is not available")
    found = provider_named("OpenVINOExecutionProvider").packs.measured(said, machine(System.LINUX, *devices), ())
    assert (found != said) is is_corrected
    assert ("Windows" not in found.advice) is is_corrected
    assert set(said.evidence) <= set(found.evidence)


def test_a_program_that_has_lost_the_driver_is_not_sent_to_set_up():
    assert not provider_named("OpenVINOExecutionProvider").packs.offers_no_device(None, None).actions
