import pytest

from ortdoctor.facts.machine import Device, DriverState, Vendor
from ortdoctor.machine.survey import merge_gpus, survey
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.toolkits import find_library_folders
from ortdoctor.standalone.platforms.posix.hardware import pci_devices


def test_the_simulated_gpus_are_surveyed(simulate, monkeypatch):
    simulate(gpus="Old:6.1:8192;New:12.0:32768", driver="575.51.03")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    machine = survey()
    found = [(gpu.name, gpu.capability, gpu.memory, gpu.cuda_index) for gpu in machine.gpus if gpu.uuid]
    assert found == [("New", (12, 0), 2**35, 0), ("Old", (6, 1), 2**33, None)]
    assert (machine.driver.state, machine.driver.version, machine.driver.cuda) == ("working", "575.51.03", (12, 9))


@pytest.mark.parametrize(
    ("settings", "state"),
    [
        ({"fault": "driver-not-loaded"}, DriverState.NOT_LOADED),
        ({"fault": "driver-mismatch"}, DriverState.MISMATCH),
        ({"fault": "a value that ends the process"}, DriverState.FAILED),
    ],
)
def test_a_broken_driver_is_a_fact_and_other_adapters_are_still_found(simulate, software_vulkan, settings, state):
    simulate(**settings)
    machine = survey()
    assert (machine.driver.state, machine.cuda_gpus) == (state, ())
    assert [gpu.software for gpu in machine.gpus if "llvmpipe" in gpu.name] == [True]


def test_each_gpu_is_listed_once(tmp_path):
    devices = [("0x030000", "0x8086"), ("0x030200", "0x10de"), ("0x030000", "0x1002"), ("0x040300", "0x10de")]
    for number, (kind, vendor) in enumerate([*devices, ("0x030000", "0x1234")]):
        (folder := tmp_path / str(number)).mkdir()
        for name, text in {"class": kind, "vendor": vendor, "device": "0x0001"}.items():
            (folder / name).write_text(f"{text}\n")
    adapters = [{"name": "Iris Xe", "vendor": 0x8086}, {"name": "NVIDIA GeForce GT 710", "vendor": 0x10DE}]
    adapters = [adapter | {"model": 1, "software": False} for adapter in adapters]
    displays = [(maker, model) for maker, model, kind in pci_devices(tmp_path) if kind >> 8 == 3]
    gpus = merge_gpus([Device("GeForce GT 710", Vendor.NVIDIA, cuda_index=0)], adapters, displays)
    assert [(gpu.vendor, gpu.adapter) for gpu in gpus] == [(Vendor.NVIDIA, 1), (Vendor.INTEL, 0), (Vendor.AMD, None)]


def discovered(root, system, environment, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    found = find_library_folders(system, environment, root / "home", root)
    return [(folder.path.relative_to(root).as_posix(), folder.found_via) for folder in found]


def test_windows_folders(tmp_path):
    toolkits, cudnn = "Program Files/NVIDIA GPU Computing Toolkit/CUDA", "Program Files/NVIDIA/CUDNN"
    places = [
        ("home/libraries/cudnn-1/archive/bin/x64", "ortdoctor's own folder"),
        ("mine/bin", "CUDA_PATH_V11_8"),
        ("dnn/bin/12.8", "PATH"),
        (f"{toolkits}/v13.0/bin/x64", "a standard folder"),
        (f"{toolkits}/v9.2/bin", "a standard folder"),
        (f"{cudnn}/v9.20/bin/13.1/x64", "a standard folder"),
    ]
    environment = {"CUDA_PATH_V11_8": f'"{tmp_path / "mine"}"', "PATH": f";{tmp_path / 'dnn/bin'};{tmp_path / 'none'}"}
    files = [f"{folder}/cudnn64_9.dll" for folder, _ in places]
    assert discovered(tmp_path, System.WINDOWS, environment, *files, "mine/readme.dll") == places


def test_linux_folders(linux, tmp_path):
    places = [("a/lib", "CUDNN_PATH"), ("b/lib64", "CUDA_HOME"), ("c", "LD_LIBRARY_PATH"), ("d/lib64", "PATH")]
    places += [("usr/local/cuda-13.0/targets/x86_64-linux/lib", "a standard folder")]
    variables = {"CUDNN_PATH": "a", "CUDA_HOME": "b", "LD_LIBRARY_PATH": "c", "PATH": "d/bin"}
    environment = {name: str(tmp_path / folder) for name, folder in variables.items()}
    files = [f"{folder}/libcudart.so.13" for folder, _ in places]
    assert discovered(tmp_path, System.LINUX, environment, *files, "d/bin/nvcc") == places
