"""Servers, containers and WSL: each state of the driver gets the advice that can help it."""

import shutil
from dataclasses import replace

import pytest

from ortdoctor.children import HelperRun
from ortdoctor.facts.machine import Container, Driver, DriverState
from ortdoctor.machine.survey import survey
from ortdoctor.providers import describe_driver
from ortdoctor.providers.nvidia.driver_findings import driver_finding, has_nvidia
from ortdoctor.providers.nvidia.surveying import read_driver
from ortdoctor.standalone.adapters import identities
from tests.support import mounts, real, targets


@pytest.mark.parametrize(
    ("fault", "cause", "advice"),
    [("no-fabric", "driver-mismatch", "nvidia-fabricmanager"), ("no-mig-instance", "driver-missing", "-mig 0")],
)
def test_a_server_is_not_told_to_reinstall_its_driver(simulate, fault, cause, advice):
    simulate(fault=fault, gpus="NVIDIA H100:9.0:81559")
    finding = driver_finding(survey())
    assert finding.cause == cause and advice in finding.remedy and "estart" not in finding.remedy


def test_nvml_without_the_cuda_library(no_driver, simulate, monkeypatch, tmp_path):
    shutil.copy(simulate().folder / "driver" / "libnvidia-ml.so.1", tmp_path)
    (tmp_path / "libcuda.so.1").touch()  # It cannot be loaded, and hides any real one.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    machine = replace(survey(), wsl=False)
    assert "libcuda1 on Debian" in driver_finding(replace(machine, container=None)).remedy
    assert "NVIDIA_DRIVER_CAPABILITIES=compute" in driver_finding(replace(machine, container=Container())).remedy


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([], DriverState.UNKNOWN),
        (["started"], DriverState.UNKNOWN),
        (["started", "asking-driver"], DriverState.FAILED),
        (["started", "asking-driver", "driver-returned"], DriverState.UNKNOWN),
    ],
)
def test_only_a_death_inside_the_driver_is_blamed_on_it(no_driver, events, state):
    driver = read_driver(HelperRun(tuple({"event": name} for name in events), "", 1), None)
    assert driver.state is state
    assert has_nvidia(replace(survey(), gpus=(), driver=driver)) is (state is DriverState.FAILED)


@pytest.mark.parametrize(
    ("state", "line"),
    [(DriverState.HIDDEN, "580.1, GPUs hidden"), (DriverState.NO_MIG_INSTANCE, "580.1, no MIG instance")],
)
def test_a_state_in_the_middle_of_a_line_keeps_its_abbreviations(state, line):
    assert describe_driver(replace(targets.NO_GPU, driver=Driver(state, "580.1"))).line == line


def test_a_system_without_proc_is_surveyed(simulate):
    simulate()
    program = "from ortdoctor.machine.survey import survey; print(survey().driver.state)"
    assert mounts.python_after(mounts.emptied("/proc"), "-c", program).out == "working\n"


@pytest.fixture(params=[("/usr/local", "nvidia/lib64"), ("/usr/lib", "wsl/lib")], ids=["kubernetes", "wsl"])
def mounted(request, cuda_home, simulate, monkeypatch, tmp_path):
    """The simulated driver, where the loader does not look: the command that mounts it, and its folder."""
    parent, inside = request.param
    shutil.copytree(simulate().folder / "driver", tmp_path / "extra" / inside)
    monkeypatch.delenv("LD_LIBRARY_PATH")
    return mounts.overlaid(parent, tmp_path / "extra"), f"{parent}/{inside}"


def test_a_mounted_driver_serves_the_proof_and_programs(mounted):
    mount, folder = mounted
    proven = mounts.python_after(mount, "-m", "ortdoctor", "validate", "--json").json
    assert proven["pack"] == "cuda13" and f"{folder}/libcuda.so.1" in proven["proof"]["libraries"]
    program = f"""
import ortdoctor
ortdoctor.activate()
import onnxruntime
print(onnxruntime.InferenceSession({str(real.PROBE)!r}, providers=["CUDAExecutionProvider"]).get_providers()[0])
"""
    assert mounts.python_after(mount, "-c", program).out == "CUDAExecutionProvider\n"


def test_check_names_the_folder_that_an_app_would_not_search(mounted, cuda_home):
    mount, folder = mounted
    site = next(cuda_home.glob("packs/cuda13-*/site"))

    def driver_remedies(**env):
        found = mounts.python_after(mount, "-m", "ortdoctor", "check", "--static", "--json", site, env=env).json
        return [finding["remedy"] for finding in found["findings"] if finding["cause"] == "driver-missing"]

    [remedy] = driver_remedies()
    assert remedy.startswith(f"Add {folder} to LD_LIBRARY_PATH before the program starts")
    assert driver_remedies(LD_LIBRARY_PATH=folder) == []


def test_an_adapter_keeps_its_identity_when_the_order_changes():
    built_in = {"vendor": 0x8086, "model": 0x46A6, "name": "Iris Xe"}
    discrete = {"vendor": 0x10DE, "model": 0x2860, "name": "RTX 4070 Laptop GPU"}
    assert identities([built_in, discrete]) == identities([discrete, built_in])[::-1]
    assert len(set(identities([discrete, built_in, discrete]))) == 3
