"""`run --prefer-gpu`, with the real ORT over the simulated GPU, and with a real plugin on software Vulkan."""

import json
import os
import subprocess
import sys
import textwrap

import numpy
import pytest
from onnx import helper

from ortdoctor.children import STANDALONE
from ortdoctor.standalone.takeover import FALLBACK_SETTING, PREFER_GPU_SETTING
from ortdoctor.workflows import run as launch
from tests.runtime import models
from tests.runtime.models import CPU, CUDA
from tests.support import environments, real
from tests.support.command import ortdoctor as command

WEBGPU = "WebGpuExecutionProvider"
PROLOGUE = """
import json, os, sys, warnings, numpy
warnings.filterwarnings("error", ".*already been configured")
notes = []
sys._ortdoctor_listener = lambda kind, session, facts: notes.append([kind, facts])
import onnxruntime as ort
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
x = numpy.arange(6, dtype="float32").reshape(2, 3)
def right(y, x=x): numpy.testing.assert_allclose(y, x @ numpy.full((3, 3), 2), rtol=1e-2)
def right_cosine(session, **more):
    numpy.testing.assert_allclose(session.run(None, {"x": x}, **more)[0], numpy.cos(x), 1e-4)
def where(session): return session.get_providers()[0]
"""


@pytest.fixture
def program(tmp_path):
    """`program(code)` gives the `seen` that the code has set, and the notes. The simulated GPU has no cosine."""
    ends = {"x": models.tensor(["n", 3])}, {"y": models.FLOATS}
    weights = {"w": numpy.full((3, 3), 2, numpy.float32), "pairs": numpy.array([-1, 2])}
    product, cosine = helper.make_node("MatMul", ["x", "w"], ["y"]), helper.make_node("Cos", ["x"], ["y"])
    pairs = helper.make_node("Reshape", ["x", "pairs"], ["y"])
    for name, node in ("good", product), ("cosine", cosine), ("pairs", pairs):
        used = {key: value for key, value in weights.items() if key in node.input}
        (tmp_path / f"{name}.onnx").write_bytes(models.build([node], *ends, used))

    def run(code, prefer=True, python=sys.executable, before=None):
        """`before` is code that takes the place of the pack."""
        settings = {} if before else launch.settings() | {PREFER_GPU_SETTING: "1" if prefer else ""}
        code = f"{before or ''}\n{PROLOGUE}\n{textwrap.dedent(code)}\nprint(json.dumps([seen, notes]))"
        done = subprocess.run(
            [python, "-c", code], env=os.environ | settings, cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)  # So ORT has printed no banner.

    return run


def kinds(notes):
    return [kind for kind, _ in notes]


EVERY_WAY = """
    sessions = [ort.InferenceSession("good.onnx", providers=asked) for asked in (
        None, [], [CPU], [(CPU, {"arena_extend_strategy": "kSameAsRequested"})], ["AzureExecutionProvider", CPU],
    )]
    sessions.append(ort.InferenceSession(open("good.onnx", "rb").read(), None, [CPU], [{}]))
    sessions.append(ort.InferenceSession("good.onnx", providers=ort.get_available_providers()))
    sessions[-1].set_providers([CPU])
    for session in sessions:
        right(session.run(None, {"x": x})[0])
    seen = list(map(where, sessions))
"""


def test_every_way_of_asking_for_no_gpu_gets_it_but_only_with_the_flag(cuda, program):
    assert program(EVERY_WAY) == [[CUDA] * 7, [["moved", {"provider": CUDA}]] * 7]
    seen, notes = program(EVERY_WAY, prefer=False)
    assert CUDA not in seen
    assert notes == []


def test_the_cpu_pack_moves_nothing(cpu, program):
    assert program("seen = where(ort.InferenceSession('good.onnx'))") == [CPU, []]


def test_all_that_is_on_offer_can_be_asked_for_without_a_banner(cuda, program):
    code = "seen = ort.InferenceSession('good.onnx', providers=ort.get_available_providers()).get_providers()"
    assert program(code, prefer=False) == [[CUDA, CPU], []]


@pytest.mark.parametrize("fault", ["cudnn-init", "driver-not-loaded"])
def test_a_model_that_the_gpu_will_not_load_stays_on_the_cpu(cuda, simulate, program, fault):
    simulate(fault=fault)
    seen, notes = program("""
        sessions = [ort.InferenceSession("good.onnx", providers=asked) for asked in (None, [CUDA])]
        for session in sessions:
            right(session.run(None, {"x": x})[0])
        seen = list(map(where, sessions))
    """)
    assert (seen, kinds(notes)) == ([CPU, CPU], ["refused"] * 2)
    assert "CUD" in notes[0][1]["error"]


def test_a_model_that_fails_in_a_run_goes_back_alone_and_once(cuda, program):
    seen, notes = program("""
        from concurrent.futures import ThreadPoolExecutor
        good, bad = ort.InferenceSession("good.onnx"), ort.InferenceSession("cosine.onnx")
        os.chdir("/")
        list(ThreadPoolExecutor(4).map(lambda _: right_cosine(bad), range(12)))
        right(good.run(None, {"x": x})[0])
        seen = where(good), where(bad), bad.get_inputs()[0].name
    """)
    assert (seen, kinds(notes)) == ([CUDA, CPU, "x"], ["moved", "moved", "refused"])
    assert "Cos node" in notes[-1][1]["error"]


@pytest.mark.parametrize("fault", ["illegal-address", "oom-run"])
def test_a_gpu_that_fails_later_loses_no_call(cuda, simulate, program, fault):
    simulate(fault=fault, fault_run="3+")
    seen, notes = program("""
        session, seen = ort.InferenceSession("good.onnx"), []
        for rows in 1, 2, 400_000, 3:
            given = numpy.ones((rows, 3), "float32")
            right(session.run(["y"], {"x": given})[0], given)
            seen.append(where(session))
    """)
    assert (seen, kinds(notes)) == ([CUDA, CUDA, CPU, CPU], ["moved", "refused"])


def test_the_programs_own_mistakes_are_raised_and_cost_it_no_gpu(cuda, program):
    code = """
        def error(action, *arguments):
            try:
                action(*arguments)
            except Exception as failure:
                return type(failure).__name__
        session, stopped = ort.InferenceSession("pairs.onnx"), ort.RunOptions()
        stopped.terminate = True
        seen = [error(session.run, None, feed) for feed in ({}, {"x": x.T}, {"x": x[:1]}, None)]
        seen += error(session.run, None, {"x": x}, stopped), error(ort.InferenceSession, "absent.onnx")
        seen += error(ort.InferenceSession, b"junk"), error(ort.InferenceSession, 3), where(session)
    """
    (*errors, provider), notes = program(code)
    assert all(errors)
    assert errors == program(code, prefer=False)[0][:-1]
    assert (provider, kinds(notes)) == (CUDA, ["moved"])


def test_each_way_of_running_has_a_way_back(cuda, program):
    seen, notes = program("""
        import queue
        by_value, later, bound = sessions = [ort.InferenceSession("cosine.onnx") for _ in range(3)]
        value, answers = ort.OrtValue.ortvalue_from_numpy(x), queue.Queue()
        results = [by_value.run_with_ort_values(None, {"x": value})[0].numpy()]
        later.run_async(None, {"x": x}, lambda outputs, data, error: answers.put(outputs[0]), None)
        results.append(answers.get(timeout=60))
        binding = bound.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output(name="y")
        for _ in range(2):
            bound.run_with_iobinding(binding)
            results += binding.copy_outputs_to_cpu()
        numpy.testing.assert_allclose(results, [numpy.cos(x)] * 4, 1e-4)
        seen = list(map(where, sessions))
    """)
    assert (seen, kinds(notes).count("refused")) == ([CPU] * 3, 3)


def test_a_bound_array_may_change_between_runs_as_it_may_on_the_cpu(cuda, program):
    seen, _ = program("""
        session, y = ort.InferenceSession("good.onnx"), numpy.zeros_like(x)
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(x))
        binding.bind_output("y", "cpu", 0, numpy.float32, y.shape, y.ctypes.data)
        for _ in range(2):
            x += 1
            session.run_with_iobinding(binding)
            right(y)
        seen = where(session)
    """)
    assert seen == CUDA


def test_a_program_that_asked_for_the_gpu_has_a_way_back_unless_it_insists(cuda, program):
    seen, notes = program("""
        session, options = ort.InferenceSession("cosine.onnx", providers=[CUDA]), ort.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0;gpu:0")
        for _ in range(2):
            right_cosine(session, run_options=options)
        try:
            right_cosine(ort.InferenceSession("cosine.onnx", providers=[CUDA], enable_fallback=False))
        except Exception as failure:
            seen = where(session), "Cos node" in str(failure)
    """)
    assert (seen, kinds(notes)) == ([CPU, True], ["refused"])


def test_a_model_that_is_being_saved_is_not_made_for_the_gpu(cuda, program):
    seen, [(kind, facts)] = program("""
        options = ort.SessionOptions()
        options.optimized_model_filepath = "saved.onnx"
        seen = [where(ort.InferenceSession("good.onnx", options))]
        options.optimized_model_filepath, said = "", len(notes)
        seen.append(where(ort.InferenceSession("good.onnx", options)))
        del notes[said:]
    """)
    assert (seen, kind) == ([CPU, CUDA], "out-of-reach")
    assert "leave optimized_model_filepath unset" in facts["reason"]


def test_with_fallback_too_a_moved_session_survives_a_crash(cuda, simulate, monkeypatch, program):
    monkeypatch.setenv(FALLBACK_SETTING, "1")
    assert program(EVERY_WAY) == [[CUDA] * 7, [["moved", {"provider": CUDA}]] * 7]
    simulate(fault="segfault")
    seen, notes = program("""
        session = ort.InferenceSession("good.onnx")
        seen = [where(session)]
        right(session.run(None, {"x": x})[0])
        seen.append(where(session))
    """)
    assert (seen, kinds(notes)) == ([CUDA, CPU], ["moved", "fell-back"])


def test_a_plugin_is_given_without_spoiling_the_options(cpu_home, serve, software_vulkan, monkeypatch, program):
    serve(real.wheels("webgpu"))
    assert command("setup", "--pack", "webgpu", "--yes").status == 0
    code = """
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_free_dimension_override_by_name("n", 2)
        sessions = [ort.InferenceSession("good.onnx", options, asked) for asked in ([CUDA], [CPU], None, [CUDA])]
        sessions[-1].set_providers([CPU])
        for session in sessions:
            right(session.run(None, {"x": x})[0])
            assert session.get_inputs()[0].shape == [2, 3] and session.get_session_options().intra_op_num_threads == 1
        assert not options.has_providers()
        seen = list(map(where, sessions))
    """
    assert program(code)[0] == [WEBGPU] * 4
    assert program(code, prefer=False)[0] == [WEBGPU, CPU, CPU, CPU]
    monkeypatch.setenv(FALLBACK_SETTING, "1")
    assert program(code)[0] == [WEBGPU] * 4


def test_it_needs_no_store_and_works_on_python_3_8_with_an_old_ort(linux, monkeypatch, program, tmp_path):
    python = real.conda_python("3.8")
    folders = [environments.unpacked(pin, python="3.8") for pin in ("onnxruntime-gpu==1.19.2", "numpy==1.24.4")]
    simulator = real.simulator_for(folders[0] / "onnxruntime")
    for name, value in simulator.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{simulator.folder}/driver:{simulator.folder}/toolkit")
    spec = {"id": "own", "provider": CUDA, "ort_version": "1.19.2"}
    (tmp_path / "pack.json").write_text(json.dumps({"version": 1, "abi": "cp38", "libraries": [], "spec": spec}))
    before = (
        f"import sys; sys.path += {list(map(str, [*folders, STANDALONE.parent]))}\n"
        "import onnxruntime; from standalone import installed, steering\n"
        f"steering.steer(onnxruntime, installed.InstalledPack({str(tmp_path)!r}), True, print)"
    )
    code = """
        good, bad = ort.InferenceSession("good.onnx"), ort.InferenceSession("cosine.onnx")
        right(good.run(None, {"x": x})[0])
        right_cosine(bad)
        seen = where(good), where(bad)
    """
    assert program(code, python=python, before=before)[0] == [CUDA, CPU]
    monkeypatch.setenv("GPUSIM_FAULT", "cudnn-init")
    assert program(code, python=python, before=before)[0] == [CPU, CPU]
