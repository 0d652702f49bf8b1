"""`model run`, over the simulated NVIDIA stack."""

import errno
import re

import numpy as np
import pytest
from onnx import TensorProto, helper

from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.models import Port, shape_text
from ortdoctor.findings import Cause
from ortdoctor.models.feeds import given_feed, made_up_feeds, made_up_shapes
from ortdoctor.models.reading import read_model
from ortdoctor.runtime.lookup import proven_pack
from tests.models.builder import Graph
from tests.models.reports import run_model, run_on_pack
from tests.models.zoo import HAZARDS
from tests.support.command import ortdoctor
from tests.support.published import minilm


def network(folder, tail=None):
    g = Graph("network")
    hidden = g.op("Relu", g.op("MatMul", g.input("x", ["batch", 32]), g.rng.uniform(-1, 1, (32, 32))))
    g.output("y", g.op(tail, hidden, name="tail") if tail else hidden, ["batch", 32])
    return g.save(folder)


def test_it_compares_numbers_speed_and_placement(cuda_home, tmp_path):
    result = ortdoctor("model", "run", network(tmp_path, "Hardmax"), "--json")
    report = result.json
    assert (result.status, report["provider"], report["made_up_inputs"]) == (0, "CUDAExecutionProvider", True)
    assert report["cpu_nodes"] == [{"name": "tail", "op_type": "Hardmax"}]
    assert report["speedup"] == report["cpu_seconds"] / report["seconds"]
    assert report["outputs"] == [{"name": "y", "dtype": "float32", "shape": [1, 32], "largest_difference": 0}]


def test_rounding_to_tf32_is_measured_and_allowed(cuda_home, tmp_path):
    np.savez(tmp_path / "x.npz", x=np.random.RandomState(0).rand(5, 32).astype(np.float32))
    result = ortdoctor("model", "run", network(tmp_path), "--inputs", tmp_path / "x.npz")
    assert result.status == 0 and "No node fell back" in result.out
    assert 1e-5 < float(result.out.partition("difference from the CPU: ")[2].partition(")")[0]) < 1e-2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("wrong-numbers", Cause.WRONG_RESULT),
        ("nan", Cause.WRONG_RESULT),
        ("illegal-address", Cause.ILLEGAL_MEMORY_ACCESS),
        ("oom-create", Cause.OUT_OF_MEMORY),
        ("segfault", Cause.PROCESS_CRASH),
    ],
)
def test_a_fault_is_named_and_demotes_no_pack(fault, cause, cuda_home, simulate, tmp_path):
    state = (cuda_home / "state.json").read_bytes()
    simulate(fault=fault)
    report = run_model(network(tmp_path))
    assert not report.ok and report.findings[0].cause is cause
    assert (cuda_home / "state.json").read_bytes() == state
    assert "belongs to no" in " ".join(report.findings[0].evidence)  # These strike every model.


def test_axes_that_are_all_named_by_a_question_mark_are_not_made_equally_long():
    ports = [Port("image", "float32", ("?", 3, "?", "?")), Port("scale", "float32", ("?", 2))]
    assert made_up_shapes(ports) == {"image": (1, 3, 256, 256), "scale": (1, 2)}


def test_sound_is_made_up_a_frame_long_and_at_a_usual_rate(tmp_path):
    g = Graph("voice")
    g.output("y", g.input("input", [None, None]), [None, None])
    g.input("state", [2, None, 128])
    g.input("sr", [], TensorProto.INT64)
    feed = next(made_up_feeds(read_model(g.save(tmp_path))))
    assert (feed["input"].shape, feed["state"].shape, feed["sr"]) == ((16, 512), (2, 16, 128), 16000)
    ports = [Port("x", "float32", ("batch", "samples")), Port("sample", "float32", (1, 4, "h", "w"))]
    assert made_up_shapes(ports) == {"x": (1, 512), "sample": (1, 4, 16, 16)}


def test_a_formula_for_an_axis_is_not_spelt_out():
    assert shape_text(("batch", "floor(height/2 - 1/2) + " * 4 + "1")) == "batch×?"


def test_texts_may_be_given_as_bytes_of_utf_8(tmp_path):
    g = Graph("texts")
    g.output("echo", g.input("x", [1], TensorProto.STRING), [1], TensorProto.STRING)
    model = read_model(g.save(tmp_path))
    for kind in (bytes, object):
        assert given_feed(model, {"x": np.array(["é".encode()], kind)})["x"].tolist() == ["é"]
    with pytest.raises(InputError, match="not UTF-8"):
        given_feed(model, {"x": [b"\xff"]})


def test_an_output_that_python_cannot_take_is_not_held_against_the_model(cpu_home, tmp_path):
    g = Graph("brain")
    g.output("y", g.op("Cast", g.input("x", [2]), to=TensorProto.BFLOAT16), [2], TensorProto.BFLOAT16)
    report = run_model(g.save(tmp_path))
    assert [finding.cause for finding in report.findings] == [Cause.NOT_CHECKED] and not report.details["search"]
    assert "cannot hand to Python" in report.findings[0].summary


@pytest.mark.slow
def test_nan_on_the_cpu_is_told(cpu_home, tmp_path):
    finding = run_model(network(tmp_path), inputs={"x": np.full((1, 32), np.nan, np.float32)}).findings[0]
    assert "NaN or infinity in 'y'" in finding.summary and "already, in 'x'" in finding.evidence[0]


def test_a_full_temporary_folder_is_named(cpu_home, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(FindingError) as raised:
        run_model(network(tmp_path))
    assert raised.value.finding.cause is Cause.DISK_FULL


def detector(folder, rows, scores):
    """Boxes in pixels, then scores. The simulator's wrong number, in the middle of the output, is a score."""
    g = Graph("detector")
    weights = np.hstack([g.rng.uniform(0, 40, (32, 4)), g.rng.uniform(0, 1 / 32, (32, scores))])
    g.output("y", g.op("MatMul", g.input("x", [1, rows, 32]), weights), [1, rows, 4 + scores])
    return g.save(folder)


def test_a_wrong_score_beside_boxes_is_an_error_that_says_where(cuda_home, simulate, tmp_path):
    path = detector(tmp_path, 51, 80)
    report = run_model(path)
    assert report.ok and report.details["outputs"][0]["largest_difference"] > 0.01
    simulate(fault="wrong-numbers")
    report = run_model(path)
    assert not report.ok and report.findings[0].cause is Cause.WRONG_RESULT
    assert re.match(r"'y' has \S+ in place of \S+ at \[0, 25, 42\]", report.findings[0].evidence[0])


def test_set_up_accepts_the_rounding_of_a_detector(cuda_home, tmp_path):
    result = ortdoctor("setup", "--yes", "--model", detector(tmp_path, 300, 1), "--json")
    assert result.status == 0 and result.json["model"]["outputs"][0]["largest_difference"] > 0.01


def test_a_hang_is_ended(cuda_home, simulate, tmp_path):
    simulate(fault="hang")
    assert run_model(network(tmp_path), timeout=3).findings[0].cause is Cause.HANG


def test_a_pack_is_tried_before_any_is_active(cuda_home, tmp_path):
    pack = proven_pack()
    (cuda_home / "state.json").unlink()
    report = run_on_pack(network(tmp_path), pack)
    assert report.ok and report.details["speedup"]


def test_a_published_model_runs_on_made_up_inputs(cpu_home):
    report = run_model(minilm())
    assert report.ok and report.details["outputs"][0]["shape"] == [1, 16, 384]
    assert report.details["speedup"] is None


def test_strings_and_sequences_come_back(cpu_home, tmp_path):
    g = Graph("mixed")
    g.output("echo", g.input("file", [2], TensorProto.STRING), [2], TensorProto.STRING)
    g.outputs.append(helper.make_tensor_sequence_value_info(g.op("SplitToSequence", g.input("names", [2, 3])), 1, None))
    outputs = run_model(g.save(tmp_path)).details["outputs"]
    assert [(each["dtype"], each["shape"]) for each in outputs] == [("string", [2]), *[("float32", [1, 3])] * 2]


def test_the_models_own_failure_is_named(cpu_home, tmp_path):
    g, feeds = HAZARDS["empty_reshape_wildcard"].build()
    assert run_model(g.save(tmp_path), inputs=feeds["none"]).findings[0].cause is Cause.EMPTY_TENSOR


def test_wrong_inputs_say_what_was_expected_and_what_was_given(cpu_home, tmp_path):
    path, good = network(tmp_path), np.zeros((1, 32), np.float32)
    (tmp_path / "text.npz").write_text("x = 1")
    np.savez(tmp_path / "objects.npz", x=np.array([{}]))
    for inputs, message in [
        ({"image": good}, r"takes 'x' \(float32, batch×32\); the inputs given are 'image'"),
        ({"x": good[0]}, "must be batch×32, not 32"),
        ({"x": good.astype(float)}, "must be float32, not float64"),
        (tmp_path / "absent.npz", "There is no file"),
        (tmp_path / "text.npz", "not a whole .npz file"),
        (tmp_path / "objects.npz", "plain arrays. It holds Python objects"),
    ]:
        with pytest.raises(InputError, match=message):
            run_model(path, inputs=inputs)


def test_with_nothing_set_up_it_says_so(tmp_path):
    assert run_model(network(tmp_path)).findings[0].cause is Cause.NOT_SET_UP
    assert "--pack cuda12" in run_model(network(tmp_path), pack="cuda12").findings[0].remedy
