from unittest import mock

import pytest

from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.machine import Container, Device, Driver, DriverState, Survey, Vendor
from ortdoctor.facts.python import Python
from ortdoctor.findings import Cause
from ortdoctor.machine.hypothetical import describe
from ortdoctor.platforms import ARM64, X86_64, Platform, System, platform_of_system
from ortdoctor.present.setup import plan_report
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.planner import Planner
from tests.support.targets import linux_with

BARE = Survey(linux_with((2, 36)), (), Driver(DriverState.ABSENT))


def plan_for(survey, abi="cp312", torch=None, **options):
    python = Python(None, abi, {"torch_cuda": torch})
    with mock.patch("ortdoctor.workflows.context.ask_python", return_value=python):
        return Planner(Context(Options(**options)).for_machine(survey)).plan()


def nvidia(capability, driver, system="linux", **options):
    return plan_for(describe(BARE, capability, driver, System(system)), **options)


def causes(plan):
    return [finding.cause for finding in plan.findings]


@pytest.mark.parametrize(
    ("capability", "driver", "windows", "linux"),
    [
        ("3.5", "474.30", "directml", "cpu"),
        ("3.7", "474.30", "directml", "cpu"),
        ("5.0", "581.15", "directml", "cpu"),
        ("5.2", "581.15", "cuda12", "cuda12-wide"),
        ("6.0", "581.15", "cuda12-wide", "cuda12"),
        ("6.1", "581.15", "cuda12", "cuda12"),
        ("6.1", "472.12", "cuda11", "cuda11"),
        ("6.1", "441.87", "directml", "cpu"),
        ("7.0", "537.13", "cuda12-wide", "cuda12"),
        ("7.5", "581.15", "cuda13", "cuda13"),
        ("7.5", "576.02", "cuda12", "cuda12"),
        ("8.0", "581.15", "cuda13", "cuda13"),
        ("8.0", "552.22", "cuda12-wide", "cuda12"),
        ("8.6", "516.94", "cuda11", "cuda11"),
        ("8.6", "525.60.13", "cuda11", "cuda12"),
        ("8.9", "580", "cuda13", "cuda13"),
        ("9.0", "581.15", "cuda13", "cuda13"),
        ("9.0", "552.22", "cuda12-wide", "cuda12"),
        ("10.0", "581.15", "cuda13", "cuda13"),
        ("10.0", "572.16", "cuda12", "cuda12"),
        ("10.3", "581.15", "cuda12", "cuda12"),
        ("12.0", "581.15", "cuda13", "cuda13"),
        ("12.0", "572.16", "cuda12", "cuda12"),
        ("12.0", "552.22", "directml", "cpu"),
    ],
)
def test_the_best_pack_from_kepler_to_blackwell(capability, driver, windows, linux):
    assert [nvidia(capability, driver, system).pack.id for system in ("windows", "linux")] == [windows, linux]


@pytest.mark.parametrize("system", ["windows", "linux"])
def test_where_no_cuda_pack_serves_it_says_so_and_downloads_none(system):
    plan = nvidia("3.5", "474.30", system)
    assert causes(plan) == [Cause.GPU_UNSUPPORTED]
    assert plan_report(plan).ok
    assert not any("nvidia" in archive.filename for archive in plan.archives)
    assert not plan.licences


def test_a_newer_driver_is_advised_only_where_it_would_help():
    [advice] = nvidia("8.9", "535.183").findings
    assert advice.cause is Cause.DRIVER_TOO_OLD
    assert "cuda13" in advice.summary
    assert "580.65.06" in advice.remedy
    assert not nvidia("6.1", "535.183").findings
    assert not nvidia("8.9", "580.95").findings
    assert "525.60.13" in nvidia("6.1", "440.10").findings[0].remedy


def test_a_maker_with_no_pack_of_its_own():
    def choice(system, adapter):
        gpus = (Device("Their GPU", Vendor.AMD, adapter=adapter),)
        return plan_for(Survey(platform_of_system(system), gpus, Driver(DriverState.ABSENT)))

    assert (choice(System.WINDOWS, 0).pack.id, choice(System.LINUX, 0).pack.id) == ("directml", "webgpu")
    assert not choice(System.LINUX, 0).findings
    assert choice(System.LINUX, None).pack.id == "cpu"
    assert "Vulkan" in choice(System.LINUX, None).findings[0].summary


def test_a_software_adapter_is_no_gpu():
    gpus = (Device("llvmpipe", Vendor.OTHER, software=True, adapter=0),)
    assert plan_for(Survey(linux_with((2, 36)), gpus, Driver(DriverState.ABSENT))).pack.id == "cpu"


def test_pytorchs_cuda_major_is_matched():
    assert nvidia("8.9", "580.95", torch="12.4").pack.id == "cuda12"


def test_the_python_narrows_the_choice():
    assert nvidia("8.9", "580.95", abi="cp310").pack.id == "cuda12-wide"
    assert nvidia("8.9", "580.95", abi="cp39").pack.id == "cuda11"
    assert plan_for(BARE, abi="cp310").pack.ort_version == "1.23.2"
    plan = nvidia("5.2", "580.95", abi="cp314")
    assert (plan.pack.id, causes(plan)) == ("cpu", [Cause.PYTHON_ABI])


def test_the_download_has_numpy_once_and_the_cpu_pack():
    plan = nvidia("8.9", "580.95")
    projects = [archive.project for archive in plan.archives]
    assert (projects.count("numpy"), projects.count("onnxruntime"), projects.count("onnxruntime-gpu")) == (1, 1, 1)
    assert plan_report(plan).to_json()["download_bytes"] == sum(archive.size for archive in plan.archives)
    assert len(plan.licences) == 2


@pytest.mark.parametrize(
    ("survey", "options", "cause"),
    [
        (Survey(Platform("arm64"), (), Driver(DriverState.ABSENT)), {}, Cause.PLATFORM_UNSUPPORTED),
        (BARE, {"pack": "directml"}, Cause.PLATFORM_UNSUPPORTED),
        (BARE, {"abi": "cp312-32bit"}, Cause.PYTHON_ABI),
        (Survey(linux_with((2, 17)), (), Driver(DriverState.ABSENT)), {}, Cause.SYSTEM_RUNTIME),
    ],
)
def test_where_nothing_can_be_installed(survey, options, cause):
    with pytest.raises(FindingError) as raised:
        plan_for(survey, **options)
    assert raised.value.finding.cause is cause


@pytest.mark.parametrize(
    ("maker", "windows", "linux"),
    [("nvidia", "cuda13", "cuda13"), ("AMD", "directml", "webgpu"), ("intel", "openvino", "openvino")],
)
def test_a_gpu_is_described_by_its_maker(maker, windows, linux):
    own = describe(BARE, "8.6", None, None) if maker != "nvidia" else BARE
    for system, pack in ((System.WINDOWS, windows), (System.LINUX, linux)):
        plan = plan_for(describe(own, None, None, system, maker=maker))
        assert (plan.pack.id, causes(plan)) == (pack, [])


@pytest.mark.parametrize(
    ("maker", "capability", "driver", "said"),
    [("amd", "8.6", None, "cannot go with"), ("intel", None, "580", "cannot go with"), ("arm", None, None, "amd or")],
)
def test_a_maker_that_contradicts_the_rest_is_bad_input(maker, capability, driver, said):
    with pytest.raises(InputError, match=said):
        describe(BARE, capability, driver, None, maker=maker)


@pytest.mark.parametrize(("capability", "driver"), [("86", None), ("8,6", None), ("8.6", "new"), (None, "580")])
def test_a_bad_description_is_bad_input(capability, driver):
    with pytest.raises(InputError):
        describe(BARE, capability, driver, None)


def test_a_computer_of_another_kind_is_not_in_this_ones_container():
    here = Survey(platform_of_system(System.LINUX, X86_64), (), Driver(DriverState.ABSENT), container=Container())
    assert describe(here, None, None, None, ARM64).container is None
    assert describe(here, None, None, System.LINUX).container == here.container
