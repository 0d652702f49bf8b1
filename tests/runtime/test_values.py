"""What goes into a Session and comes out, on the real cpu pack."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy
import onnx
import pytest
from onnx import TensorProto, helper

import ortdoctor
from ortdoctor import InputError
from tests.runtime import models
from tests.runtime.models import CPU, FLOATS, ask, build, echo, network, run_program, tensor
from tests.support import published

pytestmark = pytest.mark.usefixtures("cpu")
NUMBERS = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
ONES = numpy.ones((1, 2, 5, 6), numpy.float32)


def same(got, expected):
    numpy.testing.assert_array_equal(got, expected, strict=True)


def test_every_type_in_every_layout(start):
    kinds = {name: tensor(None, helper.np_dtype_to_tensor_dtype(numpy.dtype(name))) for name in NUMBERS}
    session = start(echo(**kinds))
    whole = numpy.random.default_rng(0).integers(0, 100, (4, 6, 5))
    layouts = [
        lambda a: a,
        lambda a: a.T,
        lambda a: a[::-1, ::2, 1:3],
        lambda a: a[:0],
        lambda a: a[1, 2, 3, ...],
        lambda a: a[1, 2, 3],
        lambda a: numpy.broadcast_to(a[0, 0], (3, 5)),
        lambda a: a.astype(a.dtype.newbyteorder(">")),
        lambda a: a.tolist(),
    ]
    for layout in layouts:
        feed = {name: layout(whole.astype(name)) for name in NUMBERS}
        for name, got in zip(NUMBERS, session.run(None, feed), strict=True):
            same(got, numpy.asarray(feed[name], name))
            assert isinstance(got, numpy.ndarray)


def test_strings_sequences_optionals_and_maps(start):
    strings = tensor(None, TensorProto.STRING)
    kinds = {"text": strings, "row": helper.make_sequence_type_proto(FLOATS)}
    session = start(echo(**kinds, maybe=helper.make_optional_type_proto(FLOATS)))
    texts, row = [["", "héllo"], ["日本語 🙂", "x" * 2_000_000]], [ONES, ONES[:0], ONES.T]
    text, got, maybe = session.run(None, {"text": numpy.array(texts, object), "row": row, "maybe": ONES})
    same(text, numpy.array(texts, object))
    for pair in zip([*got, maybe], [*row, ONES], strict=True):
        same(*pair)
    for given, expected in [
        (numpy.array(["ab", "é"]), ["ab", "é"]),
        (numpy.array([b"ab", b"c"]), ["ab", "c"]),
        ("one", "one"),
        (numpy.empty((0, 2), object), []),
    ]:
        text, *rest = session.run(None, {"text": given, "row": [], "maybe": None})
        assert (text.tolist(), text.shape, rest) == (expected, numpy.shape(given), [[], None])

    def mapping(key):
        return helper.make_map_type_proto(key, tensor([]))

    nodes = [
        helper.make_node("DictVectorizer", ["x"], ["v"], domain="ai.onnx.ml", string_vocabulary=["a", "b"]),
        helper.make_node("ZipMap", ["v"], ["y"], domain="ai.onnx.ml", classlabels_int64s=[7, 8]),
    ]
    scores = helper.make_sequence_type_proto(mapping(TensorProto.INT64))
    session = start(build(nodes, {"x": mapping(TensorProto.STRING)}, {"y": scores}))
    assert session.run(None, {"x": {"b": numpy.float32(2)}}) == [[{7: 0.0, 8: 2.0}]]


def test_results_stay_valid_and_memory_follows_the_sizes(start):
    session = start(echo(x=FLOATS))
    sizes = [1, 300_000, 5, 12_000_000, 0, 300_000, 300_000, 300_000, 300_000]
    given = [numpy.arange(size, dtype=numpy.float32) + index for index, size in enumerate(sizes)]
    kept = [session.run(["x_out"], {"x": x})[0] for x in given]
    for _ in range(60):
        session.run(None, {"x": ONES})
    mapped = [region for region in models.workers()[0].memory_maps() if "memfd:ortdoctor" in region.path]
    assert 0 < sum(region.size for region in mapped) < 32 * 2**20
    session.close()
    for got, x in zip(kept, given, strict=True):
        same(got, x)
        got += 1


def test_threads_get_their_own_answers(start):
    session = start(network())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda seed: ask(session, seed, batch=1 + seed % 7), range(400)))


def test_a_published_model_gives_what_ort_itself_gives():
    out = run_program(
        """
        import sys, numpy, ortdoctor
        ortdoctor.activate()
        import onnxruntime
        plain, ours = onnxruntime.InferenceSession(sys.argv[1]), ortdoctor.Session(sys.argv[1])
        for method in ("get_inputs", "get_outputs"):
            theirs, mine = ([(a.name, a.type, a.shape) for a in getattr(s, method)()] for s in (plain, ours))
            assert theirs == mine
        for field, value in vars(ours.get_modelmeta()).items():
            assert getattr(plain.get_modelmeta(), field) == value
        assert ours.get_providers() == plain.get_providers()
        assert ours.get_provider_options() == plain.get_provider_options()
        for shape in ((1, 7), (3, 40), (1, 2)):
            ids = numpy.random.default_rng(0).integers(1000, 20000, shape)
            feed = {"input_ids": ids, "attention_mask": ids // ids, "token_type_ids": ids * 0}
            got = ours.run(None, feed)[0]
            numpy.testing.assert_array_equal(got, plain.run(None, feed)[0], strict=True)
        print(got.shape, got.std() > 0.1)
        """,
        published.minilm(),
    )
    assert out == "(1, 2, 384) True"


def test_mistakes_say_what_was_expected_and_what_was_given(start):
    session = start(network())
    (worker,) = models.workers()
    for names, feed, words in [
        (None, {"image": ONES}, "no input 'image'. It takes 'x'"),
        (None, {}, "needs 'x', and was given none"),
        (None, [ONES], "must be a dict"),
        (["z"], {"x": ONES}, "no output 'z'. It gives 'y'"),
        ("y", {"x": ONES}, "a list of names, not a str"),
        (None, {"x": ONES.astype(float)}, "must be float32 (tensor(float)), and was given float64"),
        (None, {"x": ONES[0]}, "shape [batch, 2, 5, 6], and was given [2, 5, 6]"),
        (None, {"x": ONES[..., :4]}, "shape [batch, 2, 5, 6], and was given [1, 2, 5, 4]"),
        (None, {"x": None}, "was given a NoneType"),
        (None, {"x": [[1], [1, 2]]}, "the list given is not"),
    ]:
        with pytest.raises(InputError, match=re.escape(words)):
            session.run(names, feed)
    ask(session)
    assert (session.fallback, start.told, models.workers()) == (None, [], [worker])
    session.close()
    with pytest.raises(InputError, match="closed"):
        ask(session)


def test_a_model_that_is_none_is_refused(tmp_path):
    (page := tmp_path / "page.onnx").write_text("<!DOCTYPE html><html>Not found</html>")
    (tmp_path / "empty.onnx").touch()
    for model, words in [
        (page, "Expected a whole ONNX model, and .*page.onnx has 37 bytes and begins with b'<!DOCTYPE"),
        (build([helper.make_node("Nonsense", ["x"], ["y"])], {"x": FLOATS}, {"y": FLOATS}), "Nonsense"),
        (tmp_path / "absent.onnx", "absent.onnx cannot be read: No such file"),
        (tmp_path / "empty.onnx", "is empty"),
        (tmp_path, "is not a file"),
        ("nul\0.onnx", "cannot be read"),
        (42, "not a int"),
    ]:
        with pytest.raises(InputError, match=words):
            ortdoctor.Session(model)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timeout": 0}, "timeout must be a positive number"),
        ({"timeout": float("nan")}, "timeout must be a positive number"),
        ({"retry_after": "soon"}, "retry_after must be"),
        ({"timeout": 1, "isolate": False}, "needs isolate=True"),
        ({"device": -1}, "device must be"),
        ({"pack": 12}, "pack must be"),
        ({"on_fallback": "print"}, "must be a function"),
        ({"providers": CPU}, "must be a list"),
        ({"providers": ["cuda"]}, "and got 'cuda'"),
        ({"providers": [CPU], "provider_options": [{}, {}]}, "one dict for each"),
        ({"provider_options": {"user_compute_stream": "1234"}}, "user_compute_stream cannot cross"),
        ({"sess_options": {"threads": 2}}, "'threads' is not an option"),
        ({"sess_options": {"intra_op_num_threads": "2"}}, "type int, and got '2'"),
        ({"sess_options": {"execution_mode": "fast"}}, "one of ORT_SEQUENTIAL, ORT_PARALLEL, not 'fast'"),
        ({"sess_options": [CPU]}, "got a list"),
    ],
)
def test_bad_arguments_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        ortdoctor.Session(network(), **options)


def test_options_in_a_dict_reach_the_worker(start, tmp_path):
    options = {
        "free_dimensions": {"batch": 3},
        "enable_profiling": True,
        "profile_file_prefix": tmp_path / "profile",
        "graph_optimization_level": "ORT_ENABLE_BASIC",
        "optimized_model_filepath": tmp_path / "small.model",
        "session.save_model_format": "ORT",
    }
    session = start(network(), options)
    assert session.get_inputs()[0].shape == [3, 2, 5, 6]
    assert (tmp_path / "small.model").read_bytes()[4:8] == b"ORTM"
    ask(session, batch=3)
    with open(session.end_profiling()) as profile:
        assert "model_run" in profile.read()


def test_orts_own_options_objects(tmp_path):
    run_program(
        """
        import os, sys, threading, numpy, pytest, ortdoctor
        from tests.runtime import models
        ortdoctor.activate()
        import onnxruntime as ort
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = sys.argv[1]
        options.add_session_config_entry("session.save_model_format", "ORT")
        options.add_free_dimension_override_by_name("batch", 3)
        assert ortdoctor.Session(models.network(), options).get_inputs()[0].shape[0] == 3
        assert open(sys.argv[1], "rb").read()[4:8] == b"ORTM"

        options = ort.SessionOptions()
        options.add_initializer("matrix", ort.OrtValue.ortvalue_from_numpy(numpy.zeros((6, 3), "f")))
        with pytest.raises(ortdoctor.InputError, match="add_initializer cannot cross"):
            ortdoctor.Session(models.network(), options)
        here = ortdoctor.Session(models.network(), options, isolate=False)
        assert (here.run(None, {"x": numpy.ones((1, 2, 5, 6), "f")})[0] == 0.5).all()

        for isolate in (True, False):
            session, stop = ortdoctor.Session(models.endless(), isolate=isolate), ort.RunOptions()
            assert session.run(None, {"n": 4}, stop) == [3]
            threading.Timer(0.1, setattr, (stop, "terminate", True)).start()
            with pytest.raises(ortdoctor.Cancelled):
                session.run(None, {"n": numpy.array(2**62)}, stop)
            assert session.run(None, {"n": 5}, {"logid": "again"}) == [4] and session.fallback is None
        """,
        tmp_path / "small.model",
    )


def test_a_model_is_loaded_again_after_its_file_has_gone(start, tmp_path, monkeypatch):
    path = tmp_path / "modèle 模型.onnx"
    onnx.save(onnx.load_from_string(network()), path, save_as_external_data=True, location="weights", size_threshold=0)
    monkeypatch.chdir(tmp_path)
    session = start(path.name)
    monkeypatch.chdir(os.sep)
    path.write_bytes(echo(x=FLOATS))
    models.workers()[0].kill()
    ask(session)
