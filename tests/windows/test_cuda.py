"""The real Windows `cuda13` pack. With no driver, it gets as far as asking for a device."""

import json
import os
import shutil

import pytest

from tests.support import targets
from tests.support import windows as windows_support
from tests.support.binaries import write_pe

LOAD = """
    import ctypes, json, os, sys
    from ortdoctor.standalone import installed, loader
    from ortdoctor.standalone.platforms import linker
    pack = installed.InstalledPack(sys.argv[1])
    ort = loader.import_runtime(pack)
    ctypes.CDLL("cudnn64_9.dll").cudnnGetVersion()  # Ends the process if cuDNN cannot find its parts.
    try:
        loader.open_session(ort, sys.argv[2], pack.provider, pack)
    except Exception as failure:
        print(json.dumps([str(failure), pack.libraries, linker.loaded_libraries()]))
"""


@pytest.fixture
def cuda_pack(home):
    return next(windows_support.copy_of_home("cuda13", home).glob("packs/cuda13-*"))


def test_without_a_driver_the_cause_is_named_and_the_cpu_pack_is_active(cuda_pack):
    _, result = windows_support.set_up("cuda13")
    assert (result.status, result.causes[0]) == (1, "driver-missing")
    assert (result.json["pack"], result.json["provider"]) == ("cpu", "CPUExecutionProvider")


def test_every_library_comes_from_the_pack_whatever_else_is_on_the_machine(own_windows, cuda_pack, tmp_path):
    for folder in (own_windows.system32, tmp_path):
        for name in ("cublasLt64_13.dll", "cublas64_13.dll", "cudnn64_9.dll", "cudnn_graph64_9.dll", "onnxruntime.dll"):
            write_pe(folder / name)
    model = windows_support.bundling.ROOT / "assets" / "probe.onnx"
    failure, own, loaded = own_windows.answer(LOAD, cuda_pack, model, env={"WINEPATH": tmp_path}, cwd=tmp_path)
    assert "CUDA failure" in failure
    assert any(path.endswith("onnxruntime_providers_cuda.dll") for path in loaded)
    assert len(own) > 12
    assert {path for path in loaded if path.rpartition("\\")[2].lower().startswith(("cu", "nv"))} == set(own)


def link_all(libraries, folder):
    folder.mkdir(parents=True)
    for path in libraries:
        os.link(path, folder / path.name)
    return folder


def test_a_toolkit_and_the_right_one_of_two_cudnn_builds_are_borrowed(own_windows, cuda_pack, home, serve):
    programs = own_windows.prefix / "drive_c" / "Program Files"
    toolkit = link_all(
        cuda_pack.glob("lib/nvidia/cu13/**/*.dll"), programs / "NVIDIA GPU Computing Toolkit/CUDA/v13.0/bin/x64"
    )
    cudnn = link_all(cuda_pack.glob("lib/nvidia/cudnn/**/*.dll"), programs / "NVIDIA/CUDNN/v9.20/bin/13.0/x64")
    # A newer cuDNN is tried first. It has the same file names, but is for CUDA 12.
    targets.write_cudnn(programs / "NVIDIA/CUDNN/v9.21/bin/12.9", (9, 21, 0), windows=True, cuda=12)
    shutil.rmtree(cuda_pack)
    for manifest in home.glob("archives/*/manifest.json"):
        if json.loads(manifest.read_bytes())["filename"].startswith("nvidia"):
            shutil.rmtree(manifest.parent)
    server = serve()

    result = own_windows.ortdoctor("setup", "--yes", "--json", "--pack", "cuda13")

    assert (result.status, result.causes[0], result.json["pack"]) == (1, "driver-missing", "cpu")
    assert server.requests == []
    [description] = home.glob("packs/cuda13-*/pack.json")
    folders = {own_windows.path(toolkit), own_windows.path(cudnn)}
    assert {loan["folder"] for loan in json.loads(description.read_bytes())["loans"]} == folders
    loaded = json.loads((home / "proofs.json").read_bytes())["proofs"][-1]["libraries"]
    assert {path.rpartition("\\")[0] for path in loaded if "\\cu" in path[path.rfind("\\") :]} == folders
    assert any(path.endswith("onnxruntime_providers_cuda.dll") for path in loaded)
