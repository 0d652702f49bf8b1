"""`run --fallback`: unmodified programs on the real cuda13 pack, over the simulated GPU."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from onnx import helper

from tests.runtime.models import CPU, CUDA, FLOATS, build, tensor
from tests.support import environments, real, real_apps
from tests.support.command import ortdoctor as command

pytestmark = pytest.mark.slow

START = f"""
import json, pickle, sys, numpy, onnxruntime as ort
sys.path.append({str(Path(__file__).parents[2])!r})
from tests.runtime.models import *
GPU, notes, watcher = [CUDA, CPU], [], getattr(sys, "_ortdoctor_listener", lambda *_: None)
sys._ortdoctor_listener = lambda *note: (notes.append(note), watcher(*note))
"""


def run(*program, fallback=True, options=(), **more):
    return command("run", *["--fallback"] * fallback, *options, "--", *program, **more)


def python(code, **options):
    result = run(sys.executable, "-c", START + textwrap.dedent(code), **options)
    assert result.status == 0, result.err
    return result.out.strip()


def test_a_crash_is_survived_noted_and_remembered(cuda, simulate, tmp_path):
    code = """
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        class Mine(InferenceSession):  # It pickles itself as insightface's does.
            def __getstate__(self):
                return [self._model_bytes]
            def __setstate__(self, state):
                self.__init__(*state)
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("batch", 1)
        session = Mine(network(), options, GPU, disabled_optimizers=["ConstantFolding"])
        session.disable_fallback()
        for seed in range(3):
            ask(session, seed)
            print(session.get_providers()[0], session.get_inputs()[0].shape[0])
        ((kind, about, facts),) = notes
        print(kind, about is session, about is None, facts["finding"]["cause"], "ortdoctor" in sys.modules)
        ask(pickle.loads(pickle.dumps(session)))
    """
    simulate(fault="segfault", fault_run=2)
    after = [f"{CPU} 1"] * 2
    assert python(code).splitlines() == [f"{CUDA} 1", *after, "fell-back True False process-crash False"]
    simulate()
    remembered = [f"{CPU} 1", *after, "fell-back False True process-crash False"]
    assert python(code).splitlines() == remembered

    (moved := tmp_path / "moved").mkdir()  # The faults stay behind when the packs move.
    (moved / "packs").symlink_to(cuda / "packs")
    (cuda / "location.json").write_text(json.dumps({"version": 1, "place": {"folder": str(moved), "mark": "packs"}}))
    assert python(code).splitlines() == remembered


def test_it_is_survived_when_ortdoctor_cannot_be_asked_why(cuda, simulate):
    simulate(fault="abort")
    code = """
        import os
        os.environ["ORTDOCTOR_PYTHON"] = "/bin/false"
        ask(session := ort.InferenceSession(network(), providers=GPU))
        print(session.get_providers(), notes[0][2]["finding"]["summary"])
    """
    assert python(code) == f"{[CPU]} The GPU failed, and ortdoctor could not be asked why."


def test_the_programs_own_alarm_reaches_it(cuda):
    code = """
        import os, signal
        def give_up(*_):
            raise TimeoutError
        session = ort.InferenceSession(endless(), providers=GPU)
        signal.signal(signal.SIGALRM, give_up)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            session.run(None, {"n": numpy.array(2**62)})
        except TimeoutError:
            print(session.run(None, {"n": numpy.array(3)})[0], session.get_providers()[0], len(workers(os.getpid())))
    """
    assert python(code) == f"2 {CUDA} 1"


SURFACE = """
import copy, inspect, os, warnings
warnings.simplefilter("ignore")
x, found = numpy.ones((1, 2, 5, 6), "f"), {}
session = ort.InferenceSession(network(), providers=GPU)
product = ort.InferenceSession(
    build([helper.make_node("MatMul", ["a", "b"], ["y"])], {"a": FLOATS, "b": FLOATS}, {"y": FLOATS}), providers=GPU
)
stop, value = ort.RunOptions(), ort.OrtValue.ortvalue_from_numpy
stop.terminate = True

def bound(bind, read=lambda binding: binding.copy_outputs_to_cpu()):
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    bind(binding)
    session.run_with_iobinding(binding)
    return read(binding)

def into(shape):
    y = numpy.zeros(shape, "f")
    return bound(lambda b: b.bind_output("y", "cpu", 0, numpy.float32, shape, y.ctypes.data), lambda _: y)

def values(given):
    return [(type(one).__module__, one.device_name(), one.numpy().tolist()) for one in given]

def moved(providers):
    session.set_providers(providers)
    return session.get_providers(), session._providers, session.run(None, {"x": x})[0].round(2)

for text in [
    "inspect.signature(ort.InferenceSession.run)",
    "session._model_path, len(session._model_bytes), [str(one) for one in session._inputs_meta]",
    "type(session.get_session_options()), session.get_modelmeta().graph_name, session.get_provider_options()",
    "session.run({'y'}, {'x': x.tolist()})", "session.run([], input_feed={'x': value(x)})",
    "copy.copy(session).run(None, {'x': x})", "pickle.dumps(session)", "session.nothing",
    "session.run(None, {})", "session.run(None, {'x': x, 'z': x})", "session.run(['z'], {'x': x})",
    "session.run('y', {'x': x})", "session.run(None, [x])", "session.run(None)", "session.run(None, {'x': x}, stop)",
    "session.run(None, {'x': x[0]})", "session.run(None, {'x': x.astype(float)})", "session.run(None, {'x': object()})",
    "session.run(None, {'x': tuple(x)})", "session.run(None, {'x': 1.0})", "session.run(None, {'x': x}, 'options')",
    "product.run(None, {'a': x, 'b': x})",
    "values(session.run_with_ort_values(['y'], {'x': value(x)}))",
    "bound(lambda b: b.bind_output('y', 'cuda'))", "bound(lambda b: None)", "bound(lambda b: b.bind_output('z'))",
    "bound(lambda b: b.bind_output('y'), lambda b: values(b.get_outputs()))",
    "bound(lambda b: b.bind_output('y', 'cuda'), lambda b: values(b.get_outputs()))",
    "bound(lambda b: b.bind_cpu_input('z', x))", "into((1, 4, 5, 3))", "into((2, 4, 5, 3))",
    "ort.InferenceSession('absent.onnx', providers=GPU)", "ort.InferenceSession(network()[:-40], providers=GPU)",
    "ort.InferenceSession(7, providers=GPU)", "ort.InferenceSession(network(), providers=CUDA).get_providers()",
    "ort.InferenceSession(network(), providers=[(CUDA, {'use_tf33': 0})]).get_providers()",
    "moved([CPU])", "moved(GPU)",
]:
    try:
        found[text] = str(eval(text))
    except Exception as failure:
        found[text] = str(type(failure))
ours = [facts for kind, _, facts in notes if kind in ("fell-back", "out-of-reach")]
print(json.dumps([found, len(workers(os.getpid())), ours]))
"""


def test_answers_and_mistakes_are_those_of_ort_itself(cuda):
    plain, guarded = (json.loads(python(SURFACE, fallback=on).splitlines()[-1]) for on in (False, True))
    differences = [f"{text}: {got}, not {plain[0][text]}" for text, got in guarded[0].items() if got != plain[0][text]]
    assert not differences, "\n".join(differences)
    assert (plain[1:], guarded[1:]) == ([0, []], [1, []])


def test_what_cannot_cross_goes_on_unprotected_and_the_cpu_needs_no_worker(cuda):
    code = """
        import os
        ask(ort.InferenceSession(network())), ask(ort.InferenceSession(network(), providers=[CPU]))
        print(workers(os.getpid()), "_ortdoctor.protection.guard" in sys.modules)

        options, zeros = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(numpy.zeros((6, 3), "f"))
        options.add_initializer("matrix", zeros)
        print(ort.InferenceSession(network(), options, GPU).get_providers()[0], workers(os.getpid()))

        session, x = ort.InferenceSession(network(), providers=GPU), numpy.ones((1, 2, 5, 6), "f")
        (expected,), earlier, binding = session.run(None, {"x": x}), session.io_binding(), session.io_binding()
        earlier.bind_cpu_input("x", x), earlier.bind_output("y"), binding.bind_output("y")
        on_gpu = ort.OrtValue.ortvalue_from_numpy(x, "cuda")
        binding.bind_input("x", "cuda", 0, numpy.float32, x.shape, on_gpu.data_ptr())
        for one in binding, earlier:
            session.run_with_iobinding(one)
            assert (one.copy_outputs_to_cpu()[0] == expected).all()
        print(session.get_providers()[0], workers(os.getpid()))
        for kind, _, facts in notes:
            print(kind, facts["option"], facts["reason"].partition(" cannot cross")[0])
    """
    assert python(code).splitlines() == [
        "[] False",
        *[f"{CUDA} []"] * 2,
        "out-of-reach --fallback SessionOptions.add_initializer",
        "out-of-reach --fallback A pointer to cuda memory",
    ]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("rapidocr", "segfault"),
        ("piper", "abort"),
        ("fastembed", "none"),
        ("rembg", "illegal-address"),
        ("kokoro", "segfault"),
    ],
)
def test_a_real_package_finishes_its_job(cuda, simulate, tmp_path, name, fault):
    simulate(fault=fault)
    result = run(*real_apps.command(name, cuda=True), options=["--report", tmp_path / "report.json"])
    assert result.status == 0, result.err
    outcome = real_apps.outcome(result.out)
    assert (outcome.result, "on the CPU [" in result.err) == (real_apps.RESULTS[name], True)
    assert outcome.providers == [[CPU]] * len(outcome.providers)
    watched = json.loads((tmp_path / "report.json").read_text())["sessions"]
    assert [session["provider"] for session in watched] == [CPU] * len(outcome.providers)


def test_on_python_3_8_with_an_old_ort(linux, home, tmp_path, monkeypatch):
    """The pack is put together by hand, since none has this release."""
    site, spare = (environments.unpacked(pin, python="3.8") for pin in ("onnxruntime-gpu==1.19.2", "numpy==1.24.4"))
    (folder := home / "packs" / "old").mkdir(parents=True)
    (folder / "site").symlink_to(site), (folder / "spare").symlink_to(spare)
    spec = {"id": "old", "provider": CUDA, "ort_version": "1.19.2"}
    (folder / "pack.json").write_text(json.dumps({"version": 1, "abi": "cp38", "libraries": [], "spec": spec}))
    state = {"active": "old", "proven": {"old": {"pack": "old", "folder": "old", "gpu": None, "software": False}}}
    (home / "state.json").write_text(json.dumps({"version": 1, "pythons": {"cp38": state}}))
    simulator = real.simulator_for(site / "onnxruntime")
    for name, value in simulator.environment(fault="segfault", fault_run=3).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{simulator.folder}/driver:{simulator.folder}/toolkit")
    (tmp_path / "net.onnx").write_bytes(
        build([helper.make_node("Sigmoid", ["x"], ["y"])], {"x": tensor(["batch", 60])}, {"y": FLOATS})
    )
    code = f"""
import numpy, onnxruntime as ort
session, x = ort.InferenceSession("net.onnx", providers=[{CUDA!r}]), numpy.ones((2000, 60), "f")
(first,), binding = session.run(None, dict(x=x)), session.io_binding()
try:
    session.run(None, dict(x=x[0]))
except ort.capi.onnxruntime_pybind11_state.InvalidArgument:
    binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(x)), binding.bind_output("y")
for _ in range(2):
    session.run_with_iobinding(binding)
    print(session.get_providers()[0], numpy.allclose(binding.get_outputs()[0].numpy(), first, atol=5e-3))
"""
    result = run(real.conda_python("3.8"), "-c", code, cwd=tmp_path)
    assert (result.out.split(), "ended with SIGSEGV" in result.err) == ([CUDA, "True", CPU, "True"], True), result.err
