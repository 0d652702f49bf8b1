"""Float16's range: found by `model run` on the CPU pack, and kept by `model repair`."""

import errno
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from ortdoctor.errors import InputError
from ortdoctor.findings import Cause, Severity
from ortdoctor.models.bench import bench_for
from ortdoctor.models.float16.divisions import restore_epsilons
from ortdoctor.models.float16.overflow import range_findings
from ortdoctor.models.float16.widening import computed_halves, widen
from ortdoctor.models.reading import read_model
from ortdoctor.models.runner import ModelRunner
from ortdoctor.models.tensor_types import tensor_types
from ortdoctor.runtime.lookup import proven_pack
from tests.models import planting
from tests.models.builder import BOOL, I64, Graph
from tests.models.reports import repair_model
from tests.support.command import ortdoctor
from tests.support.published import minilm

F16 = TensorProto.FLOAT16
SHAPE = [2, 64]
X = np.linspace(0.5, 2, 128, dtype=np.float16).reshape(SHAPE)
slow = pytest.mark.slow


def half(g, value):
    return g.const(value, np.float16)


def start(name):
    g = Graph(name)
    return g, g.input("x", SHAPE, F16)


def finish(g, rows, folder):
    g.output("y", rows, SHAPE, F16)
    return g.save(folder)


def sound(g, rows, nodes):
    for _ in range(nodes):
        rows = g.op("Tanh", rows) if g.rng.rand() < 0.7 else g.op("MatMul", rows, half(g, g.rng.rand(64, 64) / 32))
    return rows


def there_and_back(g, rows):
    """As large as 90,000 times the input, for two nodes."""
    large = g.op("Mul", g.op("Mul", rows, half(g, 30)), half(g, 3000), name="planted")
    return g.op("Div", g.op("Neg", large, name="middle"), half(g, -60000), name="back")


def judged(path, **inputs):
    """What `model run` adds to its report."""
    with bench_for(read_model(path)) as bench:
        inputs, cpu = bench.store(inputs or {"x": X}), ModelRunner(proven_pack(), 600)
        overflow, [finding] = range_findings(bench, inputs, cpu, None, made_up=False, inputs_file=None)
    return overflow, finding


def in_true_float16(path, tensor="y", **more):
    """ONNX's reference evaluator computes with NumPy's float16, which overflows as a GPU's does."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(onnx.load(path)).run([tensor], {"x": X, **more})[0]


@slow
def test_an_overflow_is_named_with_its_size_and_the_repair_that_is_advised_cures_it(cpu_home, tmp_path):
    g, rows = start("external")
    rows = g.op("Add", sound(g, rows, g.rng.randint(30)), half(g, 1))
    g.output("y", g.op("Add", there_and_back(g, rows), sound(g, rows, 20)), SHAPE, F16)
    path = tmp_path / "m.onnx"
    onnx.save(g.model(), path, save_as_external_data=True, location="m.data")
    np.savez(tmp_path / "x.npz", x=X)
    before = [each.read_bytes() for each in (path, tmp_path / "m.data")]
    assert np.isinf(in_true_float16(path)).all()

    result = ortdoctor("model", "run", path, "--inputs", tmp_path / "x.npz", "--json")
    overflow = result.json["float16"]
    assert (result.status, result.causes[0]) == (1, "float16-overflow")
    assert (overflow["tensor"], overflow["node"]["name"]) == ("planted_out0", "planted")
    true = in_true_float16(path, rows).max().item() * 90000
    assert overflow["size"] == pytest.approx(true, rel=0.01)

    repair = ortdoctor(*result.json["findings"][0]["actions"][0]["arguments"], "--json").json
    assert repair["ok"] and repair["float16"]["verified"]
    assert repair["repaired"] == ["Mul 'planted'", "Neg 'middle'", "Div 'back'"]
    cured = in_true_float16(repair["output"])
    assert cured.dtype == np.float16 and np.isfinite(cured).all()
    assert [each.read_bytes() for each in (path, tmp_path / "m.data")] == before
    assert sorted(os.listdir(tmp_path)) == ["m-repaired.onnx", "m.data", "m.onnx", "x.npz"]


@slow
def test_a_copy_that_cannot_be_written_is_blamed_on_its_own_folder(cpu_home, tmp_path, monkeypatch):
    def read_only(_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("ortdoctor.models.repair.staging.Staging._new_path", read_only)
    g, rows = start("unwritten")
    path = finish(g, there_and_back(g, rows), tmp_path)
    [finding] = repair_model(path, tmp_path / "out.onnx", inputs={"x": X}).findings
    assert finding.summary == f"{tmp_path} is read-only or not yours to change."


def masked(g, rows):
    """Two masks at float16's lowest number are added, which overflows on purpose, and a third is infinite."""
    hidden = np.arange(64) % 3 == 0
    scores = g.op("Sub", rows, half(g, 40))
    for lowest in (-65504, -65504, -np.inf):
        scores = g.op("Add", scores, half(g, np.where(hidden, lowest, 0)))
    return g.op("Softmax", scores)


@slow
def test_masks_and_a_clipped_overflow_are_no_alarm(cpu_home, tmp_path):
    g, rows = start("meant")
    clipped = g.op("Clip", g.op("Mul", rows, half(g, 60000), name="idle"), half(g, -1), half(g, 1))
    g.output("logits", g.op("Add", half(g, np.full(SHAPE, -65504)), g.op("Sub", rows, half(g, 40))), SHAPE, F16)
    overflow, finding = judged(finish(g, g.op("Add", masked(g, rows), clipped), tmp_path))
    assert (overflow, finding.cause) == (None, Cause.HARMLESS) and "'idle_out0' reaches 120000" in finding.evidence[1]


@slow
def test_the_first_overflow_that_does_harm_is_found_in_a_loop_in_a_branch(cpu_home, tmp_path):
    g, rows = start("nested")
    rows = g.op("Add", g.op("Tanh", g.op("Mul", masked(g, rows), half(g, 1))), rows)

    def looping(side):
        body = side.child("body")
        body.input("turn", [], I64)
        body.output("going_on", body.input("going", [], BOOL), [], BOOL)
        body.output("next", there_and_back(body, body.input("carried", SHAPE, F16)), SHAPE, F16)
        return side.op("Loop", 2, True, rows, body=body.graph())

    rows = g.branch(g.input("flag", [], BOOL), looping, lambda side: side.op("Neg", rows), SHAPE, F16)
    path, inputs = finish(g, rows, tmp_path), {"x": X, "flag": np.array(True)}
    report = repair_model(path, tmp_path / "out.onnx", inputs=inputs)
    overflow = report.details["float16"]
    assert (
        overflow["tensor"] == "if_then/body/planted_out0" and 265_000 < overflow["size"] < 290_000
    )  # The second turn.
    assert overflow["verified"] and not any("Softmax" in node for node in report.details["repaired"])
    assert np.isfinite(in_true_float16(tmp_path / "out.onnx", **inputs)).all()


@slow
def test_an_overflow_that_fusion_usually_spares_is_a_warning(cpu_home, tmp_path):
    g, rows = start("norm")
    rows = g.op("Mul", rows, half(g, 1000))
    centred = g.op("Sub", rows, g.op("ReduceMean", rows, axes=[-1]))
    variance = g.op("ReduceMean", g.op("Pow", centred, half(g, 2), name="square"), axes=[-1])
    normal = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, half(g, 1e-5))))
    overflow, finding = judged(finish(g, normal, tmp_path))
    assert (overflow.node.name, finding.cause, finding.severity) == ("square", Cause.FLOAT16_OVERFLOW, Severity.WARNING)


@slow
def test_an_output_that_float16_cannot_hold_becomes_float32_with_a_warning(cpu_home, tmp_path):
    g, rows = start("large")
    report = repair_model(
        finish(g, g.op("Mul", rows, half(g, -50000)), tmp_path), tmp_path / "out.onnx", inputs={"x": X}
    )
    assert report.ok and "'y' as float32" in report.findings[0].summary
    assert in_true_float16(tmp_path / "out.onnx").min() == pytest.approx(-100_000, rel=0.001)


@slow
def test_a_real_model_is_sound_until_an_overflow_is_planted_in_it(cpu_home, tmp_path):
    def planted(tensor, output):
        yield planting.constant("large", np.float16(60000))
        yield helper.make_node("Mul", [tensor, "large"], ["grown"], "planted")
        yield helper.make_node("Div", ["grown", "large"], [output])

    model, path = planting.in_float16(planting.first_layer(minilm())), tmp_path / "m.onnx"
    words = np.array([[101, 7592, 2088, 102, 0, 0]])
    inputs = {"input_ids": words, "attention_mask": np.sign(words), "token_type_ids": 0 * words}
    onnx.save(model, path)
    assert judged(path, **inputs)[1].cause is Cause.HARMLESS
    onnx.save(planting.after_random_node(model, 1, ["MatMul"], planted), path)
    assert judged(path, **inputs)[0].node.name == "planted"


@slow
def test_nan_that_float32_gives_too_is_not_called_sound(cpu_home, tmp_path):
    g, rows = start("spoilt")
    overflow, finding = judged(finish(g, g.op("Div", g.op("Sub", rows, rows), half(g, 0)), tmp_path))
    assert (overflow, finding.severity) == (None, Severity.WARNING) and "even in float32" in finding.summary


def by_its_length(g, rows):
    """As `torch.nn.functional.normalize` is exported. Its epsilon is 0 in float16."""
    length = g.op("Clip", g.op("ReduceL2", rows, axes=[-1]), half(g, 1e-12), name="guard")
    return g.op("Div", rows, length, name="planted")


def by_its_root(g, rows):
    """No epsilon is stored as 0 here: the squares and a cast one both vanish as it runs."""
    epsilon = g.op("Cast", g.const(1e-12, np.float32), to=F16)
    squares = g.op("Add", g.op("ReduceMean", g.op("Mul", rows, rows), axes=[-1]), epsilon)
    return g.op("Mul", rows, g.op("Pow", squares, half(g, -0.5), name="planted"))


@slow
@pytest.mark.parametrize(("normalised", "size"), [(by_its_length, 0), (by_its_root, 5e-5)])
def test_a_divisor_that_becomes_zero_is_named_and_cured(cpu_home, tmp_path, normalised, size):
    g, rows = start("vanishing")
    rows = g.op("Div", rows, g.op("Add", g.op("Abs", rows), half(g, 1)), name="innocent")
    path, x = finish(g, normalised(g, rows), tmp_path), X * np.array([[1], [size]], np.float16)
    assert not np.isfinite(in_true_float16(path, x=x)).all()

    underflow, finding = judged(path, x=x)
    assert (underflow.node.name, underflow.size, finding.severity) == ("planted", 0, Severity.ERROR)
    assert any("Clip 'guard' has a 0" in line for line in finding.evidence) == (normalised is by_its_length)

    assert repair_model(path, tmp_path / "out.onnx", inputs={"x": x}).details["float16"]["verified"]
    cured = in_true_float16(tmp_path / "out.onnx", x=x)
    assert cured.dtype == np.float16 and np.allclose(cured[0], in_true_float16(path)[0], rtol=0.01)
    assert np.allclose(cured[1], cured[0] * 0 if size == 0 else x[1] / np.sqrt(np.mean(x[1].astype(float) ** 2)), 0.01)


@pytest.mark.parametrize(("epsilon", "lost"), [(1e-6, []), (1e-12, ["floor", "guard"])])
def test_a_zero_beside_a_whole_epsilon_is_meant(epsilon, lost):
    g, rows = start("flax")
    variance = g.op("Add", g.op("Max", half(g, 0), rows, name="floor"), half(g, epsilon), name="guard")
    g.output("y", g.op("Reciprocal", g.op("Sqrt", variance)), SHAPE, F16)
    model = g.model()
    assert [node.name for node in restore_epsilons(model, tensor_types(model))[1].values()] == lost


@slow
def test_a_lost_epsilon_that_these_inputs_do_not_need_is_only_mentioned(cpu_home, tmp_path):
    g, rows = start("latent")
    underflow, finding = judged(finish(g, by_its_length(g, rows), tmp_path))
    assert (underflow, finding.cause) == (None, Cause.HARMLESS) and "Clip 'guard' is 0" in finding.evidence[-1]


@slow
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_a_weight_that_overflowed_in_the_conversion_is_named_and_no_copy_is_written(cpu_home, tmp_path, value):
    g, rows = start("converted")
    weights = np.eye(64)
    weights[3, 5] = value
    rows = g.op("MatMul", g.op("Add", masked(g, rows), rows), weight := half(g, weights), name="reader")
    overflow, finding = judged(path := finish(g, rows, tmp_path))
    assert (overflow.tensor, overflow.node.name, overflow.size) == (weight, "reader", None)
    assert (finding.cause, finding.severity, finding.actions) == (Cause.FLOAT16_OVERFLOW, Severity.ERROR, ())
    assert not repair_model(path, tmp_path / "out.onnx").ok and not (tmp_path / "out.onnx").exists()


@slow
def test_an_opset_that_is_too_old_to_measure_is_named(cpu_home, tmp_path):
    g, rows = start("old")
    model = onnx.load(path := finish(g, g.op("Tanh", rows), tmp_path))
    model.opset_import[0].version = 7
    onnx.save(model, path)
    assert "its opset is 7" in judged(path)[1].summary


@pytest.mark.parametrize("seed", range(6))
def test_any_set_of_tensors_can_be_widened_and_the_model_stays_valid_and_the_same(seed):
    g, rows = start(f"any{seed}")
    rows = g.op("Add", sound(g, rows, 3), g.op("ConstantOfShape", SHAPE, value=helper.make_tensor("", F16, [1], [1])))
    rows = g.op("ConcatFromSequence", g.op("SplitToSequence", rows), axis=0)
    rows = g.op("Cast", g.op("Cast", rows, to=TensorProto.FLOAT), to=F16)
    body = g.child("body")
    state, row = body.input("state", SHAPE, F16), body.input("row", [64], F16)
    body.output("next", body.op("Add", sound(body, state, 1), row), SHAPE, F16)
    scanned = g.op("Scan", rows, "x", body=body.graph(), num_scan_inputs=1)
    g.output("y", g.branch(g.const(True), lambda side: sound(side, scanned, 2), lambda _: rows, SHAPE, F16), SHAPE, F16)
    model = g.model()
    before, types = ReferenceEvaluator(model).run(None, {"x": X})[0], tensor_types(model)
    assert widen(model, types, [name for name in computed_halves(model, types) if g.rng.rand() < 0.4])
    onnx.checker.check_model(model, full_check=True)
    assert np.allclose(ReferenceEvaluator(model).run(None, {"x": X})[0], before, rtol=0.01)


def test_float16_is_followed_through_an_operator_that_onnx_does_not_know():
    g, rows = start("foreign")
    after = g.op("Relu", g.op("FastGelu", rows, domain="com.microsoft"))
    size = g.op("Shape", after)
    model = g.model(check=False)
    assert after in computed_halves(model, tensor_types(model)) and size not in computed_halves(
        model, tensor_types(model)
    )


def test_with_no_pack_the_range_is_said_to_be_unchecked_and_inputs_must_fit(tmp_path):
    g, rows = start("unset")
    path = finish(g, there_and_back(g, rows), tmp_path)
    with pytest.raises(InputError, match="must be float16, not float32"):
        repair_model(path, tmp_path / "out.onnx", inputs={"x": X.astype(np.float32)})
    assert "was not checked: no CPU pack" in repair_model(path, tmp_path / "out.onnx").findings[0].summary
