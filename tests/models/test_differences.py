"""Telling a wrong result from rounding."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from ortdoctor.models.comparison import compare
from ortdoctor.models.differences import HALF, SINGLE, difference
from ortdoctor.models.feeds import made_up_feeds
from ortdoctor.models.reading import read_model
from tests.models.builder import Graph
from tests.models.oracle import run_in_ort
from tests.support.published import minilm

SEEDS = range(25)
ROUNDINGS = [SINGLE, HALF]


def passes(result, reference, rounding=SINGLE):
    return difference(result, reference, rounding).within(rounding.tolerance)


def tf32(values):
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x1000) & np.uint32(0xFFFFE000)).view(np.float32)


def product(rng, shape, size, rounding, alike=False):
    """A matrix product as the GPU and the CPU give it. Rows that are `alike` come from nearly the same input."""
    rows = rng.standard_normal((*shape[:-1], 64)) * (0.02 if alike else 1) + alike * rng.standard_normal(64)
    rows, weights = rows.astype(np.float32), (rng.standard_normal((64, shape[-1])) * size / 8).astype(np.float32)
    both = tf32(rows) @ tf32(weights), rows @ weights
    return [one.astype(np.float16) if rounding is HALF else one for one in both]


def sigmoid(values):
    return 1 / (1 + np.exp(-values.astype(np.float32)))


def detections(rng, rows, columns, rounding, bias=0):
    """Rows of a (b)ox, (s)cores, (c)lass numbers, a (m)ask's weights and (k)ey points, from the GPU and the CPU."""
    kinds, sides = np.array(list(columns)), []
    classes = rng.integers(0, 1000, (rows, len(columns)))
    for logits in product(rng, (rows, len(columns)), 1.5, rounding):
        pixels = 640 * sigmoid(logits)
        values = {"b": pixels, "k": pixels, "s": sigmoid(logits + bias), "c": classes, "m": logits}
        sides.append(np.select([kinds == kind for kind in values], list(values.values())).astype(logits.dtype))
    return sides


LAYOUTS = [
    (600, "bbbb" + "s" * 80),
    (600, "bbbbs"),
    (600, "bbbb" + "s" * 80 + "m" * 32),
    (600, "bbbbs" + "kks" * 17),
    (300, "bbbbsc" + "m" * 32),
    (1, "bbbb" + "s" * 81),
    (1, "s" * 10 + "bbbb"),
    (1, "bbbbscm"),
    (3, "bbbbsc" + "m" * 32),
    *((rows, columns) for rows in (1, 2, 5, 300) for columns in ("bbbbsc", "csbbbb", "cbbbbcs")),
]
FORMS = [lambda rows: rows, lambda rows: rows[None], lambda rows: rows.T[None]]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("rows", "columns"), LAYOUTS, ids=lambda value: str(value)[:8])
def test_one_wrong_score_or_class_is_found_beside_boxes_and_rounding_is_not(rows, columns, rounding):
    for seed in range(6):
        rng, form = np.random.default_rng(seed), FORMS[seed % 3]
        result, reference = detections(rng, rows, columns, rounding)
        assert passes(form(result), form(reference), rounding), seed
        for kind, step in (("s", 0.1), ("c", 1), ("c", 0.5), ("b", 100)):
            if kind in columns:
                wrong = result.copy()
                wrong[rng.integers(rows), columns.rindex(kind)] += step
                assert not passes(form(wrong), form(reference), rounding), (seed, kind)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_zeroed_scores_are_found_even_where_nothing_is_detected(rounding):
    result, reference = detections(np.random.default_rng(0), 8400, "bbbb" + "s" * 80, rounding, bias=-13)
    assert reference[:, 4:].max() < 0.02 and passes(result.T[None], reference.T[None], rounding)
    result[:, 4:] = 0
    assert not passes(result.T[None], reference.T[None], rounding)


def test_a_box_at_the_edge_of_the_picture_has_the_rounding_of_its_other_sides():
    reference = np.array([[0.4, 0, 630.5, 410.2, 0.9, 17]], np.float32)
    assert passes(reference + np.float32([0.3, 0.2, 0.3, 0.2, 0.001, 0]), reference)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("shape", [(2,), (1, 6), (3, 10), (1, 1000), (8, 1000), (1, 16, 384), (2, 3, 8, 8)])
def test_rounding_passes_on_logits_embeddings_and_features(shape, rounding):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        result, reference = product(rng, shape, 10.0 ** (seed % 5 - 2), rounding, alike=seed % 2)
        assert passes(result, reference, rounding), seed
        if reference.size > 8:
            assert passes(np.maximum(result, 0), np.maximum(reference, 0), rounding), seed
        result.flat[rng.integers(result.size)] += 0.2 * abs(reference).max()
        assert not passes(result, reference, rounding), seed


def test_what_is_left_when_large_terms_cancel_passes():
    rng = np.random.default_rng(0)
    result, reference = product(rng, (50, 12), 100, SINGLE)
    result[:, 5], reference[:, 5] = rng.normal(0, 0.05, 50), rng.normal(0, 1e-5, 50)
    assert passes(result, reference)
    assert passes(rng.normal(0, 1e-3, 50), rng.normal(0, 1e-7, 50))
    assert not passes(rng.normal(0, 0.5, 50), np.zeros(50))


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("others", [[], [3, 17, 20, 0], [1000] * 5000])
def test_a_class_number_must_be_equal(dtype, others):
    gap = difference(np.array([*others, 995], dtype), np.array([*others, 999], dtype))
    assert not gap.within(1) and f"995 in place of 999 at [{len(others)}]" in str(gap)


def test_integers_that_no_float_tells_apart_and_truth_values_must_be_equal():
    assert not difference(np.array(2**60 + 1), np.array(2**60)).within(1)
    assert "has True in place of False at [1]" in str(difference(np.array([True, True]), np.array([True, False])))


def test_large_float16_values_are_not_taken_for_class_numbers():
    assert passes(np.float16([1500, 2049, 1031]), np.float16([1501, 2047, 1030]), HALF)


def test_the_worst_place_is_not_that_of_the_largest_error():
    _, reference = detections(np.random.default_rng(0), 300, "bbbbsc", SINGLE)
    reference[7, 4] = 0.75
    result = reference.copy()
    result[7, 4], result[9, 0] = 0.25, result[9, 0] + 2
    gap = difference(result[None], reference[None])
    assert str(gap) == "has 0.25 in place of 0.75 at [0, 7, 4], among values of up to 1"
    assert gap.largest == pytest.approx(2, abs=1e-3)


def test_odd_values_and_shapes():
    odd = np.array([np.nan, np.inf, -np.inf, 1.5])
    assert difference(odd.copy(), odd).within(0) and passes(odd + 1e-3, odd)
    assert difference(-odd, odd).not_finite and "at [1]" in str(difference(-odd, odd))
    assert passes(np.zeros((0, 6)), np.zeros((0, 6))) and not passes(np.zeros((1, 6)), np.zeros((0, 6)))
    assert passes(np.array(1.501), np.array(1.5)) and not passes(np.array(1.6), np.array(1.5))
    assert not passes(np.array(["cat"]), np.array(["dog"])) and not passes(None, odd)


def test_only_a_decision_on_the_way_to_the_wrong_output_makes_it_a_warning(tmp_path):
    g = Graph("two")
    g.output("logits", g.op("Neg", g.input("x", [3])), [3])
    g.output("best", g.op("ArgMax", "logits"), [1], TensorProto.INT64)
    model, right = read_model(g.save(tmp_path)), {"logits": np.float32([0.1, 2.5, 2.5]), "best": np.array([1])}
    for wrong, severity in [({"best": np.array([2])}, "warning"), ({"logits": np.float32([0.9, 2.5, 2.5])}, "error")]:
        assert compare(model, right | wrong, right, "a pack").finding.severity == severity


def test_a_published_encoder_passes_with_its_weights_rounded(cpu_home):
    model = onnx.load(minilm())
    original = model.SerializeToString()
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT and len(weight.dims) == 2:
            weight.raw_data = tf32(numpy_helper.to_array(weight)).tobytes()
    made_up = next(made_up_feeds(read_model(minilm())))
    words = made_up | {"input_ids": np.random.default_rng(0).integers(1000, 30000, made_up["input_ids"].shape)}
    rounded, exact = run_in_ort([(one, [made_up, words], True) for one in (model.SerializeToString(), original)])
    for (result,), (reference,) in zip(rounded, exact, strict=True):
        for part in (np.s_[:], np.s_[:, 0], np.s_[0, :2, :6]):
            assert 0 < difference(result[part], reference[part]).relative < SINGLE.tolerance / 2
