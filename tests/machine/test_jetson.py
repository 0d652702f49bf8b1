"""A Jetson is recognised from whatever shows, and gets JetPack's advice in place of a desktop's."""

import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.download.wheel_sources import WheelSources
from ortdoctor.facts.machine import Container, Device, Driver, DriverState, Jetson, Survey, Vendor
from ortdoctor.findings import Severity
from ortdoctor.fix import planning
from ortdoctor.gui.worker.offers import advise
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import CLibrary
from ortdoctor.progress import Progress
from ortdoctor.providers import provider_named
from ortdoctor.providers.nvidia import jetson_survey, toolkits
from ortdoctor.providers.nvidia.driver_findings import driver_finding
from ortdoctor.providers.nvidia.toolkits import LibraryFolder
from ortdoctor.workflows import context, fix
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.plan import make_plan
from tests.support import arm as arm_support
from tests.support import mounts, targets
from tests.support.binaries import ARM64, write_elf
from tests.support.targets import install_ort, whole_text

ARM = replace(arm_support.PLATFORM, libc=CLibrary("glibc", (2, 35)))
RELEASE, KERNEL = "/etc/nv_tegra_release", "/proc/sys/kernel/osrelease"
R36 = "# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic, EABI: aarch64\n# KERNEL_VARIANT: oot\n"
INDEX, ZOO = "jetson-ai-lab.io/jp6/cu126", "Jetson_Zoo"
ORINS, SERVERS = "sm_87", "sm_70 sm_80 sm_90 compute_90@8.5"


def jetson(jetpack="6.2", cuda=(12, 6), capability=(8, 7), state=DriverState.WORKING, **more):
    gpu = Device("Orin", Vendor.NVIDIA, 1 << 33, capability, cuda_index=0 if state is DriverState.WORKING else None)
    return Survey(ARM, (gpu,), Driver(state, None, cuda), jetson=Jetson("Jetson", jetpack, (), capability), **more)


def assert_no_desktop_advice(findings):
    for text in map(whole_text, findings):
        assert not any(words in text for words in ("NVIDIA driver", "Additional Drivers", "datacenter", "Secure Boot"))


@pytest.mark.parametrize(
    ("files", "cuda", "model", "jetpack"),
    [
        ({RELEASE: R36, "/proc/device-tree/compatible": "nvidia,p3768\0nvidia,tegra234\0"}, None, "Jetson Orin", "6.2"),
        ({RELEASE: "\ufeff# R35 (release), REVISION: 4.1\r\n", "/proc/device-tree/model": "AGX\0"}, None, "AGX", "5.1"),
        ({RELEASE: "# R32 (release), REVISION: 7.1"}, None, "Jetson", "4.6"),
        ({RELEASE: "# R41 (release), REVISION: 1.0"}, None, "Jetson", "7"),
        ({"/sys/devices/soc0/family": "Tegra\n", "/sys/devices/soc0/soc_id": "25\n"}, None, "Jetson Xavier", "5"),
        ({KERNEL: "5.15.148-tegra\n", RELEASE: "# R35 (release), REVISION: 4.1"}, None, "Jetson", "6"),  # An old image.
        ({}, (12, 6), "Jetson Orin", "6"),  # Only CUDA answers.
        ({KERNEL: "5.15.136-tegra\n"}, (12, 2), "Jetson Orin", "6.0"),
    ],
)
def test_any_one_sign_is_enough(monkeypatch, files, cuda, model, jetpack):
    monkeypatch.setattr(jetson_survey, "text_of", lambda path: files.get(path, ""))
    bare = Survey(ARM, jetson().gpus if cuda else (), Driver(DriverState.ABSENT, cuda=cuda), container=Container())
    found = jetson_survey.with_jetson(bare)
    assert (found.jetson.model, found.jetson.jetpack) == (model, jetpack)
    assert [gpu.vendor for gpu in found.gpus] == [Vendor.NVIDIA]


def test_an_arm_server_is_no_jetson(monkeypatch):
    files = {
        KERNEL: "6.8.0-1013-nvidia",
        "/sys/devices/soc0/family": "jep106:036b",
        "/sys/devices/soc0/soc_id": "35",
    }
    monkeypatch.setattr(jetson_survey, "text_of", lambda path: files.get(path, ""))
    assert jetson_survey.with_jetson(replace(jetson(capability=(9, 0)), jetson=None)).jetson is None


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, len(R36)), st.text("R0369., :\n\0٣", max_size=8))
def test_a_damaged_release_file_gives_a_release_or_none(cut, noise):
    l4t = jetson_survey.l4t_in(R36[:cut] + noise)
    assert len(l4t) <= 3 and (cut < 7 or l4t[0] == 36)


@pytest.mark.parametrize("container", [None, Container()])
def test_no_fault_of_the_driver_gets_a_desktops_advice(container):
    faults = {state: driver_finding(jetson(state=state, container=container)) for state in DriverState}
    assert_no_desktop_advice(filter(None, faults.values()))
    cure = "--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all" if container else "nvidia-l4t-cuda"
    assert cure in faults[DriverState.ABSENT].remedy


@pytest.mark.parametrize(
    ("capability", "driver", "where"),
    [("8.7", "540.4", INDEX), ("8.7", "540.3.0", ZOO), ("7.2", None, ZOO), ("5.3", None, ZOO)],
)
def test_a_described_jetson_is_told_of_its_build_and_gets_no_cuda_pack(capability, driver, where):
    plan = make_plan(Options(), capability=capability, driver=driver)
    assert plan.pack.on_cpu and not any(fit.installable for fit in plan.fits if fit.pack.cuda)
    assert where in plan.findings[0].remedy
    assert_no_desktop_advice(plan.findings)


def test_an_orin_of_no_known_jetpack_gets_the_pack_and_hears_of_the_other_way():
    plan = make_plan(Options(), capability="8.7")
    assert plan.pack.cuda == 13 and INDEX in plan.findings[-1].remedy


def test_the_window_names_the_jetpack(monkeypatch):
    monkeypatch.setattr(context, "survey_machine", lambda progress: jetson())
    [finding] = advise(Progress(), {}).findings
    assert INDEX in finding.advice
    assert "JetPack 6.2" in provider_named("CUDAExecutionProvider").driver_link(jetson(), None)


@pytest.fixture
def for_arm(linux, monkeypatch):
    monkeypatch.setattr(targets, "write_elf", partial(write_elf, machine=ARM64))


def jetpacks_libraries(folder, code=ORINS):
    targets.write_cuda(folder, windows=False, code=code)
    targets.write_cudnn(folder, (9, 3, 0), windows=False, code=code)
    targets.write(folder / "libc.so.6")
    return str(folder)


def environment(folder, *builds):
    site = targets.venv(folder)
    for build in builds:
        install_ort(site, **build)
    for core in list(site.glob("onnxruntime/capi/*x86_64*")):
        core.rename(core.with_name(core.name.replace("x86_64", "aarch64")))
    for record in site.glob("*/RECORD"):
        record.write_text(record.read_text().replace("x86_64", "aarch64"))
    return folder


OWN = {"version": "1.23.0", "code": ORINS}


def test_the_build_for_its_jetpack_is_sound(for_arm, tmp_path):
    app, libraries = environment(tmp_path / "app", OWN), jetpacks_libraries(tmp_path / "jetpack")
    found = targets.findings(app, jetson(), LD_LIBRARY_PATH=libraries)
    assert [finding for finding in found if finding.severity is not Severity.INFO] == []


@pytest.mark.parametrize(
    ("builds", "summary"),
    [
        ([{"name": "onnxruntime"}], "CPU build"),
        ([OWN | {"cuda": 13}], "is not built for JetPack 6.2"),
        ([OWN | {"cuda": 11, "cudnn": 8}], "is not built for JetPack 6.2"),
        ([OWN | {"cudnn": 8}], "is not built for JetPack 6.2"),
        ([OWN | {"code": SERVERS}], "is not built for JetPack 6.2"),
        ([OWN, {"name": "onnxruntime"}], "onnxruntime"),
    ],
    ids=["cpu", "cuda-13", "jetpack-5", "jetpack-6.0", "server", "overwritten"],
)
def test_a_wrong_build_is_sent_to_the_right_one_and_never_to_a_fix(for_arm, tmp_path, builds, summary):
    app, libraries = environment(tmp_path / "app", *builds), jetpacks_libraries(tmp_path / "jetpack")
    found = targets.findings(app, jetson(), LD_LIBRARY_PATH=libraries)
    assert summary in found[0].summary and "pip install onnxruntime-gpu --index-url" in found[0].remedy
    assert INDEX in found[0].remedy and [finding.summary for finding in found if finding.actions] == []
    assert_no_desktop_advice(found)


@pytest.mark.parametrize(("container", "cure"), [(None, "apt install nvidia-jetpack"), (Container(), "l4t-jetpack")])
def test_its_libraries_come_from_jetpack(for_arm, tmp_path, container, cure):
    app, survey = environment(tmp_path / "app", OWN), jetson(container=container)
    for libraries in ("", jetpacks_libraries(tmp_path / "servers", SERVERS)):
        faults = targets.errors(app, survey, LD_LIBRARY_PATH=libraries)
        assert cure in next(fault for fault in faults if fault.component in ("cuda", "gpu")).remedy


@pytest.mark.parametrize("builds", [[OWN], [OWN, {"name": "onnxruntime"}]], ids=["no-libraries", "overwritten"])
def test_a_fix_puts_nothing_of_the_indexs_in_its_place(for_arm, tmp_path, monkeypatch, serve, builds):
    serve()
    app = environment(tmp_path / "app", *builds)
    monkeypatch.setattr(fix, "survey_machine", lambda progress: jetson())
    before = {path: path.read_bytes() for path in app.rglob("*") if path.is_file()}
    result = fix.fix(app, lambda plan: True)
    assert not result.plan.steps and not result.plan.archives
    assert {path: path.read_bytes() for path in app.rglob("*") if path.is_file()} == before


def test_a_fix_may_still_bring_jetpacks_libraries_within_reach(for_arm, tmp_path, monkeypatch, serve):
    serve()
    app = environment(tmp_path / "app", OWN)
    monkeypatch.setenv("CUDA_HOME", jetpacks_libraries(tmp_path / "jetpack"))
    with closing(WheelSources(Catalogue(), target := inspect_target(app), jetson(), None)) as sources:
        work = planning.make_plan(target, jetson(), sources).work
    assert {path.parent for path in work.libraries} == {tmp_path / "jetpack"} and not (work.wheels or work.removed)


def test_orin_borrows_jetpacks_libraries_ahead_of_a_servers(for_arm, tmp_path, monkeypatch):
    folders = []
    monkeypatch.setattr(toolkits, "find_library_folders", lambda *_: tuple(folders))
    orin = jetson("7.2", (13, 2))
    monkeypatch.setattr(context, "survey_machine", lambda progress: orin)
    plan = make_plan(Options())
    assert plan.pack.cuda == 13 and "apt install nvidia-jetpack" in plan.doubts[0].remedy

    for name, code in (("servers", SERVERS), ("jetpack", ORINS)):
        targets.write_cuda(folder := tmp_path / name, 13, windows=False, code=code)
        targets.write_cudnn(folder, (9, 29, 0), windows=False, cuda=13, code=code)
        for library in ("libcurand.so.10", "libnvrtc.so.13", "libnvrtc-builtins.so.13.2"):
            targets.write(folder / library)
        folders.append(LibraryFolder(folder, "a test", frozenset(path.name for path in folder.iterdir())))
    plan = make_plan(Options())
    assert [loan.folder for loan in plan.recipe.loans] == [str(tmp_path / "jetpack")] * 2 and not plan.doubts


@pytest.mark.parametrize(("fault", "advice"), [("no-kernel-image", "CUDA and cuDNN"), ("segfault", "renews JetPack")])
def test_a_failed_proof_leads_to_jetpack_and_not_to_a_driver(cuda_home, simulate, tmp_path, fault, advice):
    """On this computer's own processor, which only the kernel's name passes off as a Jetson's."""
    (tmp_path / "release").write_text("6.8.12-tegra\n")
    simulate(gpus=arm_support.ORIN, fault=fault)
    mount = f"mount --bind {tmp_path / 'release'} {KERNEL}"
    finding = mounts.python_after(mount, "-m", "ortdoctor", "validate", "--json").json["findings"][0]
    assert advice in finding["advice"] and "JetPack" in finding["advice"] and finding["page"] is None


@pytest.mark.slow
def test_the_real_cuda_13_wheel_on_an_emulated_jetpack_6_without_nvml(arm, tmp_path):
    arm.write(RELEASE, R36)
    arm.simulate(arm_support.ORIN, driver="540.4.0", driver_cuda="12.6")
    (arm.root / arm_support.LIBRARIES / "libnvidia-ml.so.1").unlink()
    app = arm.venv(tmp_path / "app", *arm_support.wheels("cuda13-latest"))
    found = arm.ortdoctor("check", "--static", "--json", app).json
    shutil.rmtree(app)
    assert found["machine"]["jetson"] == {"model": "Jetson Orin", "jetpack": "6.2", "l4t": "36.4.3"}
    assert found["findings"][0]["summary"].endswith("is not built for JetPack 6.2.")
    assert all(INDEX in finding["remedy"] for finding in found["findings"] if finding["severity"] == "error")
