"""What libraries use of InferenceSession besides `run`."""

import copy
import pickle
import queue
import sys

import numpy
import pytest

import ortdoctor
from ortdoctor import InputError
from tests.runtime import models
from tests.runtime.models import CPU, CUDA, FLOATS, ask, echo, network, run_program

X = numpy.arange(6, dtype="f").reshape(2, 3)


class Named(ortdoctor.Session):
    def __init__(self, path, **more):
        super().__init__(path, **more)
        self.name = path.name


class ByPath(Named):
    """Pickles itself as insightface's session does."""

    def __getstate__(self):
        return {"path": self._model_path}

    def __setstate__(self, state):
        ortdoctor.Session.__init__(self, state["path"])
        self.name = "again"


def test_copies_and_pickles_are_sessions_of_their_own(cpu, tmp_path):
    (path := tmp_path / "net.onnx").write_bytes(network())
    with Named(path, sess_options={"free_dimensions": {"batch": 1}}) as first, ByPath(path) as second:
        copies = [copy.copy(first), copy.deepcopy(first), *pickle.loads(pickle.dumps([first, second]))]
    assert [(type(one), one.name, one._model_path, one.get_inputs()[0].shape[0]) for one in copies] == [
        *[(Named, "net.onnx", str(path), 1)] * 3,
        (ByPath, "again", str(path), "batch"),
    ]
    for one in copies:
        with one:
            ask(one)
    with pytest.raises(InputError, match="closed"):
        copy.copy(first)


def test_io_binding_with_arrays_and_pointers(cpu, start):
    session, into = start(echo(a=FLOATS, b=FLOATS)), numpy.zeros_like(X)
    binding, x = session.io_binding(), X.copy()
    binding.bind_cpu_input("a", x)
    binding.bind_input("b", "cpu", 0, 1, x.shape, x.ctypes.data)
    binding.bind_output("b_out", "cpu", 0, numpy.float32, into.shape, into.ctypes.data)
    binding.bind_output("a_out", "cuda")
    with pytest.raises(InputError, match="no outputs before"):
        binding.get_outputs()
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        values = binding.get_outputs()
        for got in into, *binding.copy_outputs_to_cpu(), *(value.numpy() for value in values):
            numpy.testing.assert_array_equal(got, x, strict=True)
    (again,) = session.run_with_ort_values(["b_out"], dict(zip("ab", values, strict=True)))
    assert (again.shape(), again.data_type(), again.numpy().tolist()) == ([2, 3], "tensor(float)", x.tolist())

    with pytest.raises(InputError, match=r"pointer to cuda memory cannot cross.*isolate=False"):
        binding.bind_input("a", "cuda", 0, numpy.float32, x.shape, 4096)
    with pytest.raises(InputError, match=r"whose io_binding\(\) made it"):
        start(network()).run_with_iobinding(binding)
    binding.bind_cpu_input("b", X[:1])
    with pytest.raises(InputError, match=r"'b_out' is float32 \[1, 3\], and was bound to float32 \[2, 3\]"):
        session.run_with_iobinding(binding)
    binding.clear_binding_inputs()
    with pytest.raises(InputError, match="needs 'a' and 'b'"):
        session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    with pytest.raises(InputError, match="output must be bound"):
        session.run_with_iobinding(binding)


def test_run_async_tells_the_answer_or_the_error(cpu, start):
    session, told = start(echo(x=models.tensor([2, 3]))), queue.SimpleQueue()
    for x in X, X.T:
        session.run_async(None, {"x": x}, lambda *arguments: told.put(arguments), x.shape)
    answers = {shape: (len(outputs), error) for outputs, shape, error in (told.get(), told.get())}
    assert answers == {(2, 3): (1, ""), (3, 2): (0, "The input 'x' must have the shape [2, 3], and was given [3, 2].")}


def test_orts_further_arguments_and_methods(cpu, start, tmp_path):
    def nodes_left(**more):
        session = start(CHAIN, {"optimized_model_filepath": tmp_path / "out"}, **more)
        assert session.get_session_options().optimized_model_filepath == str(tmp_path / "out")
        return (tmp_path / "out").read_bytes().count(b"Identity")

    assert (nodes_left(), nodes_left(disabled_optimizers={"EliminateIdentity"})) == (0, 1)
    session = start(network(), enable_fallback=False)
    assert session.get_tuning_results() == []
    with pytest.raises(AttributeError, match="isolate=False"):
        session.get_input_memory_infos()


CHAIN = models.build(
    [models.helper.make_node("Identity", ["x"], ["a"]), models.helper.make_node("Relu", ["a"], ["y"])],
    {"x": FLOATS},
    {"y": FLOATS},
)


def test_set_providers_and_the_watchers_notes(cuda, simulate, start, monkeypatch):
    notes = []
    monkeypatch.setattr(sys, "_ortdoctor_listener", lambda *note: notes.append(note), raising=False)
    session = start(network(), retry_after=0)
    session.set_providers([CPU])
    ask(session)
    assert (session.get_providers(), session.fallback, len(models.workers())) == ([CPU], None, 1)
    with pytest.raises(InputError, match="use_tf33"):
        session.set_providers([CUDA], [{"use_tf33": 0}])
    ask(session)

    simulate(fault="oom-run")
    with pytest.raises(ortdoctor.FindingError, match="out of memory"):
        ask(start(network(), enable_fallback=False))
    session.set_providers([(CUDA, {"use_tf32": 0})])
    assert session.get_provider_options()[CUDA]["use_tf32"] == "0"
    ask(session)
    simulate()
    models.wait_until(lambda: ask(session) or session.provider == CUDA)
    assert notes == [("fell-back", session, {"finding": start.told[0].to_json()}), ("came-back", session, {})]


def test_beside_ort_itself_it_has_orts_own_objects(cuda):
    code = """
        import numpy, pickle, pytest, ortdoctor
        ortdoctor.activate()
        import onnxruntime as ort
        from tests.runtime.models import *
        options, x = ort.SessionOptions(), numpy.ones((1, 2, 5, 6), "f")
        options.intra_op_num_threads = 1
        session, here = ortdoctor.Session(network(), options), ortdoctor.Session(network(), isolate=False)
        assert isinstance(session, ort.InferenceSession) and isinstance(session, ortdoctor.Session)
        missing = [name for name in dir(ort.InferenceSession) if name[0] != "_" and not hasattr(here, name)]
        assert not missing, missing
        assert session.get_session_options() is options
        theirs = pickle.loads(pickle.dumps(session)).get_session_options()
        assert (type(theirs), theirs.intra_op_num_threads) == (ort.SessionOptions, 1)

        (expected,), on_gpu = session.run(None, {"x": x}), ort.OrtValue.ortvalue_from_numpy(x, "cuda")
        (value,) = session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(x)})
        assert type(value) is ort.OrtValue and (value.numpy() == expected).all()
        with pytest.raises(ortdoctor.InputError, match="OrtValue in cuda memory cannot cross"):
            session.io_binding().bind_ortvalue_input("x", on_gpu)
        for one, given in (session, ort.OrtValue.ortvalue_from_numpy(x)), (here, on_gpu):
            binding, into = one.io_binding(), ort.OrtValue.ortvalue_from_shape_and_type(expected.shape, numpy.float32)
            binding.bind_ortvalue_output("y", into)
            binding.bind_ortvalue_input("x", given)
            one.run_with_iobinding(binding)
            assert (into.numpy() == expected).all()
    """
    run_program(code)
