"""The ROCm and MIGraphX builds, as generated files, on made-up computers."""

import os
import random
import shutil
from dataclasses import replace

import pytest

from ortdoctor.actions import Command
from ortdoctor.binaries.library import read_library
from ortdoctor.facts.machine import Container, ContainerEngine, Device, Vendor
from ortdoctor.findings import Cause, Severity
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.platforms import System
from ortdoctor.providers.amd import gpu_code, installations, kernel
from ortdoctor.providers.amd.report_rules import AmdReportRules
from ortdoctor.standalone.platforms import hardware
from tests.support import amd, targets
from tests.support.targets import errors, findings, warnings, whole_text, write

RADEON = replace(targets.NO_GPU, gpus=(Device("AMD Radeon RX 6700 XT", Vendor.AMD, 12 << 30, adapter=0),))
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
USUAL_CODE = ("gfx90a:xnack-", "gfx1030", "gfx1100")


@pytest.fixture
def closed():
    """What `device_access` says of the files that the user may not open."""
    return {}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch, closed):
    root = tmp_path / "root"

    def device_access(path):
        return closed.get(path, (True, "render", 992, True)) if os.path.exists(f"{root}{path}") else None

    monkeypatch.setitem(kernel._TOPOLOGIES, System.LINUX, root / amd.NODES)
    monkeypatch.setitem(installations._USUAL_ROOTS, System.LINUX, (f"{root}/opt/rocm*", f"{root}/opt/rocm/core*"))
    monkeypatch.setattr(hardware, "device_access", device_access)
    monkeypatch.setattr(hardware, "in_wsl", lambda: False)
    return root


def write_provider(folder, root, part="migraphx", code=()):
    imports = ["libmigraphx_c.so.3" if part == "migraphx" else "libhipblas.so.3", "libamdhip64.so.7"]
    write(folder / "libonnxruntime_providers_shared.so")
    write(
        folder / f"libonnxruntime_providers_{part}.so",
        *imports,
        runpath=f"{root}/opt/rocm-7.2.4/lib:{root}/opt/rocm/lib",
        exports={"GetProvider": b"\xc3"},
        gpu_code=amd.bundle(*code) if code else b"",
        gpu_section=".hip_fatbin",
    )


@pytest.fixture
def site(tmp_path):
    return targets.venv(tmp_path / "venv")


@pytest.fixture
def venv(tmp_path, site, root):
    targets.install_ort(site, "onnxruntime-migraphx", "1.27.1")
    write_provider(site / "onnxruntime/capi", root)
    return tmp_path / "venv"


def write_rocm(home, release="7.2.4", *, migraphx=True, code=USUAL_CODE):
    major, lib = min(int(release.split(".")[0]), 7), home / "lib"
    hip, rocblas = f"libamdhip64.so.{major}", f"librocblas.so.{major - 2}"
    write(lib / hip)
    write(lib / rocblas, hip, runpath="$ORIGIN")
    write(lib / f"libhipblas.so.{major - 4}", rocblas, runpath="$ORIGIN")
    if migraphx:
        write(lib / "libmigraphx_c.so.3", hip, runpath="$ORIGIN")
    amd.write_rocblas_kernels(lib, *(gfx.partition(":")[0] for gfx in code))
    (home / ".info").mkdir()
    (home / ".info/version").write_text(f"{release}-86\n")
    return lib


def commands(finding):
    return [action.command for action in finding.actions]


class TestLibraries:
    @pytest.fixture(autouse=True)
    def gpu(self, root):
        amd.write_kernel(root, "gfx1100")

    @pytest.mark.parametrize("release", ["7.2.4", "10.1.0"])
    def test_a_whole_rocm_leaves_nothing_to_say(self, venv, root, release):
        write_rocm(root / "opt/rocm", release)
        assert findings(venv, RADEON) == ()

    def test_with_none_it_names_the_release_and_offers_webgpu(self, venv):
        [finding] = findings(venv, RADEON)
        assert "needs ROCm 7, and libmigraphx_c.so.3 and libamdhip64.so.7 cannot" in finding.summary
        assert "Install ROCm 7.2, with AMD's packages migraphx and hip-runtime-amd" in finding.advice
        assert commands(finding) == [Command.FIX_GPU] and "through WebGPU" in finding.remedy

    def test_without_vulkan_no_move_is_offered(self, venv):
        [finding] = findings(venv, replace(RADEON, gpus=(replace(RADEON.gpus[0], adapter=None),)))
        assert not finding.actions and "mesa-vulkan-drivers" in finding.advice

    @pytest.mark.parametrize("folder", ["opt/rocm", "opt/rocm-6.4.1"])
    def test_another_release_is_not_taken_for_one_off_the_path(self, venv, root, folder):
        write_rocm(root / folder, "6.4.1")
        [finding] = findings(venv, RADEON)
        assert finding.summary == "This ONNX Runtime needs ROCm 7, and this computer has ROCm 6.4.1."
        assert commands(finding) == [Command.FIX_GPU]

    @pytest.mark.parametrize("folder", ["opt/rocm-7.2.0", "opt/rocm/core-7.14", "named"])
    def test_one_off_the_path_is_found_and_the_way_by_hand_works(self, venv, root, folder):
        lib = write_rocm(root / folder)
        [finding] = findings(venv, RADEON, ROCM_PATH=str(root / "named"))
        assert "not where the loader looks" in finding.summary and commands(finding) == [Command.FIX]
        assert f"add {lib} to LD_LIBRARY_PATH" in finding.remedy
        assert findings(venv, RADEON, LD_LIBRARY_PATH=str(lib)) == ()

    def test_an_older_release_that_comes_first_is_a_conflict(self, venv, root):
        write_rocm(root / "opt/rocm", "6.4.1")
        lib = write_rocm(root / "opt/rocm-7.2.0")
        [conflict] = (finding for finding in errors(venv, RADEON) if finding.cause is Cause.LIBRARY_CONFLICT)
        assert f"put {lib} first" in conflict.remedy
        assert findings(venv, RADEON, LD_LIBRARY_PATH=str(lib)) == ()

    def test_a_rocm_without_migraphx_needs_only_that(self, venv, root):
        write_rocm(root / "opt/rocm", migraphx=False)
        [finding] = findings(venv, RADEON)
        assert finding.summary == "ROCm 7.2.4 is installed without MIGraphX."
        assert finding.advice.startswith("Add migraphx to")

    def test_an_earlier_minor_release_is_in_doubt(self, venv, root):
        write_rocm(root / "opt/rocm", "7.0.2")
        [finding] = findings(venv, RADEON)
        assert finding.severity is Severity.WARNING and "ROCm 7.2, and gets ROCm 7.0.2" in finding.summary

    def test_amds_wheels_are_one_rocm(self, venv, site):
        write(site / "_rocm_sdk_core/lib/libamdhip64.so.7")
        write(site / "migraphx_libs/libmigraphx_c.so.3", "libamdhip64.so.7")
        [finding] = findings(venv, RADEON)
        assert commands(finding) == [Command.FIX] and "_rocm_sdk_core/lib" in finding.remedy

    @pytest.mark.parametrize("major", [6, 7])
    def test_pytorchs_copies(self, tmp_path, site, root, major):
        targets.install_ort(site, "onnxruntime-rocm", "1.22.2")
        write_provider(site / "onnxruntime/capi", root, "rocm")
        write(site / "torch/lib/libamdhip64.so", soname=f"libamdhip64.so.{major}")
        write(site / "torch/lib/libhipblas.so", "libamdhip64.so", soname=f"libhipblas.so.{major - 4}")
        (site / "torch/version.py").write_text(f"__version__ = '2.9.0+rocm{major}.2'\n")
        [fault], doubts = errors(tmp_path / "venv", RADEON), warnings(tmp_path / "venv", RADEON)
        assert ("import torch before" in fault.remedy) == (major == 7)
        assert [doubt.cause for doubt in doubts] == [Cause.LIBRARY_CONFLICT] * (major == 6)

    def test_a_build_with_both_providers_works_without_migraphx(self, tmp_path, site, root):
        targets.install_ort(site, "onnxruntime-rocm", "1.22.2")
        for part in ("rocm", "migraphx"):
            write_provider(site / "onnxruntime/capi", root, part)
        write_rocm(root / "opt/rocm", migraphx=False)
        [finding] = findings(tmp_path / "venv", RADEON)
        assert finding.severity is Severity.WARNING and "MIGraphX provider cannot be loaded" in finding.summary

    def test_an_app_is_offered_no_fix_that_would_do_nothing(self, tmp_path, root):
        app = tmp_path / "app"
        write(app / "viewer", "libonnxruntime.so.1", program=True, runpath="$ORIGIN")
        write(app / "libonnxruntime.so.1", text=b"1.27.1")
        write_provider(app, root)
        assert inspect_target(app, {}).build.provider == "MIGraphXExecutionProvider"
        [absent] = errors(app, RADEON)
        assert not absent.actions and "ship the WebGPU plugin" in absent.advice
        lib = write_rocm(root / "opt/rocm-7.2.0")
        [unseen] = errors(app, RADEON)
        assert not unseen.actions and f"add {lib} to LD_LIBRARY_PATH" in unseen.advice

    def test_on_windows_the_offer_is_directml(self, tmp_path):
        site = targets.embedded_python(tmp_path / "python")
        targets.install_ort(site, "onnxruntime-migraphx", "1.23.0", windows=True)
        write(site / "onnxruntime/capi/onnxruntime_providers_shared.dll")
        provider = site / "onnxruntime/capi/onnxruntime_providers_migraphx.dll"
        write(provider, "migraphx_c.dll", "amdhip64_7.dll", exports={"GetProvider": b"\xc3"})
        [finding] = errors(tmp_path / "python", RADEON)
        assert "migraphx_c.dll cannot be found" in finding.summary and "through DirectML" in finding.remedy

    def test_a_report_lists_each_rocm_once(self, root):
        lib = write_rocm(root / "opt/rocm-7.2.4")
        (root / "opt/rocm").symlink_to(lib.parent)
        rules = AmdReportRules()
        [(folder, names)] = rules.installations(RADEON).items()
        line = rules.installation_line(folder, names)[1]
        assert "ROCm 7.2.4" in line and "MIGraphX" in line and "gfx1100" in line


class TestTheGpu:
    @pytest.fixture(autouse=True)
    def rocm(self, root):
        write_rocm(root / "opt/rocm")

    def test_beside_an_nvidia_gpu_the_move_is_to_cuda(self, venv):
        [finding] = errors(venv, targets.machine())
        assert finding.cause is Cause.GPU_UNSUPPORTED and "through CUDA" in finding.remedy

    def test_wsl_is_left_to_the_proof(self, venv):
        assert findings(venv, replace(targets.NO_GPU, wsl=True)) == ()

    def test_without_the_kernels_driver(self, venv):
        [finding] = errors(venv, RADEON)
        assert "modprobe amdgpu" in finding.advice and "there is no /dev/kfd" in finding.evidence

    @pytest.mark.parametrize("lacks", [{"kfd": False}, {"render": False}])
    def test_a_container_without_the_device_files(self, venv, root, lacks):
        amd.write_kernel(root, "gfx1100", **lacks)
        [finding] = errors(venv, replace(RADEON, container=Container(ContainerEngine.DOCKER)))
        assert "docker run --device /dev/kfd --device /dev/dri" in finding.advice

    def test_a_check_with_no_target_warns_of_a_closed_device_file(self, root, closed):
        amd.write_kernel(root, "gfx1100")
        assert list(AmdReportRules().findings(RADEON)) == []
        closed["/dev/kfd"] = (False, "render", 992, False)
        [finding] = AmdReportRules().findings(RADEON)
        assert finding.severity == "warning" and "may not open /dev/kfd" in finding.summary

    def test_a_container_that_has_one_of_two_gpus_is_sound(self, venv, root):
        amd.write_kernel(root, "gfx1036", "gfx1100")
        (root / "dev/dri/renderD128").unlink()
        assert findings(venv, replace(RADEON, container=Container())) == ()

    @pytest.mark.parametrize(
        ("path", "access", "container", "said"),
        [
            ("/dev/kfd", ("render", 992, False), None, "sudo usermod -aG render $USER"),
            ("/dev/dri/renderD128", ("video", 44, False), None, "sudo usermod -aG video $USER"),
            ("/dev/kfd", ("render", 992, True), None, "Log out and in again"),
            ("/dev/kfd", (None, None, False), None, "/etc/udev/rules.d"),
            ("/dev/kfd", ("992", 992, False), Container(), "--group-add 992"),
            ("/dev/kfd", ("nogroup", 65534, False), Container(), 'MODE="0666"'),
            ("/dev/kfd", ("nogroup", 65534, False), Container(ContainerEngine.PODMAN), "--group-add keep-groups"),
        ],
    )
    def test_a_device_file_that_the_user_may_not_open(self, venv, root, closed, path, access, container, said):
        amd.write_kernel(root, "gfx1100")
        closed[path] = (False, *access)
        [finding] = errors(venv, replace(RADEON, container=container))
        assert path in finding.summary and said in finding.advice

    @pytest.mark.parametrize(
        ("gpus", "given", "cure"),
        [
            (["gfx1031"], {}, {OVERRIDE: "10.3.0"}),
            (["gfx1103"], {}, {OVERRIDE: "11.0.0"}),
            (["gfx1031"], {OVERRIDE: "11.0.0"}, {OVERRIDE: "10.3.0"}),
            (["gfx1031"], {OVERRIDE: "gfx1030"}, {OVERRIDE: "10.3.0"}),
            (["gfx1036", "gfx1100"], {}, {"HIP_VISIBLE_DEVICES": "1"}),
            (["gfx1100"], {OVERRIDE: "10.3.0"}, {}),
            (["gfx1100"], {"HIP_VISIBLE_DEVICES": "1"}, {}),
            (["gfx1100"], {"ROCR_VISIBLE_DEVICES": "-1"}, {}),
        ],
    )
    def test_the_variables_that_are_advised_cure_it(self, venv, root, gpus, given, cure):
        amd.write_kernel(root, *gpus)
        [finding] = errors(venv, RADEON, **given)
        advised = [f"{name}={value}" for name, value in cure.items()] or [f"Unset {name}" for name in given]
        assert advised[0] in finding.advice
        assert findings(venv, RADEON, **cure) == ()

    @pytest.mark.parametrize("gfx", ["gfx803", "gfx90c", "gfx1201"])
    def test_no_override_is_advised_that_has_no_code(self, venv, root, gfx):
        amd.write_kernel(root, gfx)
        [finding] = errors(venv, RADEON)
        assert f"in rocBLAS for this {gfx}" in finding.summary
        assert OVERRIDE not in whole_text(finding) and commands(finding) == [Command.FIX_GPU]

    @pytest.mark.parametrize(("code", "faults"), [(["gfx1030"], 1), (["gfx11-generic"], 0), (["amdgcnspirv"], 0)])
    def test_the_builds_own_code_counts(self, venv, site, root, code, faults):
        amd.write_kernel(root, "gfx1100")
        write_provider(site / "onnxruntime/capi", root, code=code)
        assert len(errors(venv, RADEON)) == faults

    def test_a_start_script_that_sets_the_override_is_believed(self, venv, root, tmp_path):
        amd.write_kernel(root, "gfx1031")
        app = tmp_path / "app"
        shutil.copytree(venv, app / "venv", symlinks=True)
        (app / "main.py").touch()
        (app / "run.sh").write_text(f"#!/bin/sh\nexport {OVERRIDE}=10.3.0\nvenv/bin/python main.py\n")
        assert errors(app, RADEON) == errors(app / "run.sh", RADEON) == []
        assert len(errors(app / "venv", RADEON)) == 1


def test_a_damaged_bundle_is_read_without_an_error(tmp_path):
    chance, sound = random.Random(15), amd.bundle(*USUAL_CODE)
    for damage in range(60):
        code = bytearray(sound[: chance.randrange(1, len(sound))] if damage % 2 else sound)
        for _ in range(damage % 7):
            code[chance.randrange(len(code))] = chance.randrange(256)
        found = gpu_code.targets_in(read_library(write(tmp_path / "a.so", gpu_code=code, gpu_section=".hip_fatbin")))
        assert len(found) <= 3 and (code != sound or found == {"gfx90a", "gfx1030", "gfx1100"})
