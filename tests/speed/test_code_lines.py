"""The lines that advice gives are ORT's real API: Python's are run, and C++'s are compiled against ORT's headers."""

import json
import subprocess
import sys

import pytest

from ortdoctor.providers.code_lines import fixed_size_lines, joined, provider_lines, session_lines, shrinking_lines
from ortdoctor.runtime.lookup import proven_pack
from ortdoctor.standalone.installed import CPU_PROVIDER, python_key
from scripts import bundling
from tests.support import real, tiers

ODD = 'C:\\my "models"\\é'
SESSION = {
    "intra_op_num_threads": 3,
    "inter_op_num_threads": 2,
    "execution_mode": "ORT_PARALLEL",
    "graph_optimization_level": "ORT_ENABLE_BASIC",
    "optimized_model_filepath": ODD,
    "enable_cpu_mem_arena": False,
    "enable_mem_pattern": False,
}
EVERY_OPTION = joined(session_lines(SESSION | {"session.intra_op.allow_spinning": False}), fixed_size_lines({"n": 4}))


def test_the_python_lines_set_what_they_say(cpu_home):
    program = f"""
import json, sys
sys.path[:0] = [{proven_pack("cpu", python_key()).site!r}]
import onnxruntime as ort
options = ort.SessionOptions()
{EVERY_OPTION.python}
values = {{name: getattr(options, name) for name in {list(SESSION)}}}
spinning = options.get_session_config_entry("session.intra_op.allow_spinning")
print(json.dumps([values, spinning], default=lambda member: member.name))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == [SESSION, "0"]


def test_a_provider_is_followed_by_the_cpu_and_a_switch_is_as_each_language_takes_it():
    lines, scope = provider_lines("TensorrtExecutionProvider", {"trt_engine_cache_enable": True, "path": ODD}), {}
    exec(lines.python, scope)
    assert scope["providers"] == [
        ("TensorrtExecutionProvider", {"trt_engine_cache_enable": True, "path": ODD}),
        CPU_PROVIDER,
    ]
    assert '["trt_engine_cache_enable"] = "1"' in lines.csharp
    assert [line.partition(":")[0] for line in lines.text().splitlines()] == ["Python", "C#", "C++"]
    assert provider_lines(CPU_PROVIDER, {}).text() == 'Python: providers = ["CPUExecutionProvider"]'


@pytest.mark.parametrize(
    ("provider", "cpp"),
    [
        ("CUDA", "_CUDA_V2(*cuda); /* Needs the headers of ONNX Runtime 1.23 or later. */"),
        ("Tensorrt", "_TensorRT_V2(*trt); /* Needs the headers of ONNX Runtime 1.23 or later. */"),
        ("Dml", '("DML", {});'),
        ("WebGpu", '("WebGPU", {});'),
        ("NvTensorRTRTX", '("NvTensorRtRtx", {});'),
        ("Acme", '("Acme", {});'),
        ("ROCM", ""),
    ],
)
def test_cpp_asks_for_each_provider_in_its_own_way(provider, cpp):
    assert provider_lines(f"{provider}ExecutionProvider", {}).cpp.partition("AppendExecutionProvider")[2] == cpp


@pytest.mark.slow
def test_the_cpp_lines_compile_against_the_real_headers(linux, tmp_path):
    tiers.not_quick("it needs a compiler")
    real.require_micromamba("ORT's headers")
    wanted = ["onnxruntime-cpp=1.24.2=*cpu"]
    package = real.made_once("ort-headers-1.24.2", lambda folder: bundling.conda_packages("linux-64", wanted, folder))
    providers = [f"{name}ExecutionProvider" for name in ("CUDA", "Tensorrt", "Dml", "OpenVINO", "MIGraphX")]
    lines = [EVERY_OPTION, shrinking_lines("gpu:0")]
    for options in ({}, {"one": ODD}, {"one": True, "two": 2}):
        lines += [
            provider_lines(provider, options, plugin=plugin) for provider in providers for plugin in (False, True)
        ]
    (tmp_path / "lines.cpp").write_text(
        "#include <onnxruntime_cxx_api.h>\n"
        "void f(Ort::Env& env, Ort::SessionOptions& options, Ort::RunOptions& run_options,"
        "       std::vector<Ort::ConstEpDevice>& devices) {\n" + "".join(f"{{ {one.cpp} }}\n" for one in lines) + "}\n"
    )
    headers = package / "include" / "onnxruntime" / "core" / "session"
    subprocess.run(["g++", "-std=c++17", "-fsyntax-only", f"-I{headers}", tmp_path / "lines.cpp"], check=True)
