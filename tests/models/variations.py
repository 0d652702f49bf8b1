"""More hazards and look-alikes of the zoo's kinds: other selectors, types, joins, guards, loops and functions."""

import numpy as np
from onnx import TensorProto, helper

from tests.models.builder import BOOL, CANDIDATES, F32, I64, THRESHOLD
from tests.models.zoo import (
    HAZARDS,
    SAFE,
    by_compress,
    by_nms,
    by_nonzero,
    candidates,
    crop,
    extra_input,
    hazard,
    safe,
    safe_since,
)

__all__ = ["HAZARDS", "SAFE"]


def best_row(g, rows, name="victim"):
    return g.op("Gather", rows, g.op("ArgMax", g.op("Gather", rows, 0, axis=1), keepdims=0, name=name))


def weak_and_strong(g):
    masks = {"weak": g.op("Greater", "scores", 0.75), "strong": g.op("Greater", "scores", THRESHOLD)}
    return [g.op("Compress", "boxes", mask, axis=0, name=name) for name, mask in masks.items()]


def loop(g, trips, starts, fill, name="loop"):
    """`starts` has (tensor, shape) pairs. `fill(body, step, carried)` returns (tensor, shape) for each output."""
    body = g.child("body")
    step, go = body.input("step", [], I64), body.input("go", [], BOOL)
    carried = [body.input(f"carried{index}", shape) for index, (_, shape) in enumerate(starts)]
    body.output("again", go, [], BOOL)
    results = fill(body, step, carried)
    for index, (tensor, shape) in enumerate(results):
        body.output(f"next{index}", tensor, shape)
    return g.op(
        "Loop", trips, True, *(start for start, _ in starts), body=body.graph(), name=name, results=len(results)
    )


@hazard("select", "victim")
def mod_by_count_as_int32(g):
    feeds = candidates(g)
    count = g.op("Cast", g.op("Size", by_compress(g, "scores")), to=TensorProto.INT32)
    g.output("rest", g.op("Mod", g.const(100, np.int32), count, name="victim"), [], TensorProto.INT32)
    return feeds


@hazard("select", "victim")
def div_by_count_that_went_through_floats(g):
    feeds = candidates(g)
    half = g.op("Ceil", g.op("Div", g.op("Cast", g.dim(by_nms(g), -1), to=F32), 2.0))
    g.output("each", g.op("Div", [64], g.op("Mul", g.op("Cast", half, to=I64), 3), name="victim"), [1], I64)
    return feeds


@hazard("select", "victim", since=15)
def count_from_a_partial_shape(g):
    feeds = candidates(g)
    kept = g.op("Transpose", by_compress(g, "boxes"))
    g.output("each", g.op("Div", [64], g.op("Shape", kept, start=1), name="victim"), [1], I64)
    return feeds


@hazard("select", "victim", since=14)
def reshape_with_allowzero_and_a_wildcard(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    g.output("rows", g.op("Reshape", kept, g.join(g.dim(kept, 0), [-1, 2]), allowzero=1, name="victim"), ["n", 2, 2])
    return feeds


@hazard("select", "victim")
def nonzero_of_a_float_map(g):
    feeds = candidates(g)
    heat = g.op("Relu", g.op("Sub", g.op("Reshape", "scores", [3, 4]), THRESHOLD))
    places = g.op("Transpose", g.op("NonZero", heat, name="select"))
    g.output("last", g.op("Gather", places, -1, name="victim"), [2], I64)
    g.output("peaks", g.op("GatherND", heat, places), ["n"])
    return feeds


@hazard("select", "victim")
def compress_without_an_axis_in_doubles(g):
    feeds = candidates(g)
    wide = g.op("Cast", "scores", to=TensorProto.DOUBLE)
    kept = g.op("Compress", wide, g.op("Less", 0.5, "scores"), name="select")
    g.output("top", g.op("TopK", kept, [1], results=2, name="victim")[0], [1], TensorProto.DOUBLE)
    return feeds


@hazard("select", "victim")
def outputs_of_awkward_types(g):
    feeds = candidates(g)
    row = best_row(g, by_compress(g, "boxes"))
    for dtype in (BOOL, TensorProto.UINT8, TensorProto.INT16, TensorProto.FLOAT16):
        g.output(f"as{dtype}", g.op("Cast", row, to=dtype), [4], dtype)
    return feeds


@hazard("select", "victim")
def count_is_an_output_too(g):
    feeds = candidates(g)
    kept = g.op("Gather", "boxes", by_nms(g))
    count = g.dim(kept, 0)
    g.output("rows", g.op("Reshape", kept, g.join(count, [-1]), name="victim"), ["n", 4])
    g.output("count", count, [1], I64)
    g.output("free", g.op("Sub", [8], count), [1], I64)
    g.output("echo", g.op("Neg", "scores"), [CANDIDATES])
    return feeds


@hazard("select", "victim")
def sum_and_product_keep_their_identities(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    g.output("sum", g.op("Add", g.op("ReduceSum", kept, axes=[0], keepdims=0, name="victim"), 1.0), [4])
    g.output("product", g.op("ReduceProd", kept, axes=[-2]), [1, 4])
    g.output("least", g.op("ReduceMin", kept, keepdims=0), [])
    g.output("mean", g.op("ReduceMean", kept, axes=[0]), [1, 4])
    return feeds


@hazard("select", "victim")
def rows_centred_on_their_mean(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    total = g.op("Add", g.op("ReduceSum", kept, axes=[0], name="victim"), 2.0)
    g.output("centred", g.op("Sub", kept, total), ["n", 4])
    g.output("total", total, [1, 4])
    return feeds


@hazard("select", "victim", fails=False)
def scatter_into_slots_of_minus_one(g):
    feeds = candidates(g)
    index = by_nonzero(g)
    slots = np.full((CANDIDATES, 4), -1.0)
    filled = g.op("ScatterND", slots, g.op("Unsqueeze", index, [1]), g.op("Gather", "boxes", index), name="victim")
    g.output("slots", filled, [CANDIDATES, 4])
    return feeds


@hazard("select", "victim", fails=False)
def padded_to_a_fixed_size_afterwards(g):
    feeds = candidates(g)
    rows = g.op("MatMul", g.op("Gather", "boxes", by_nms(g)), np.eye(4) * 2, name="victim")
    pads = g.join([0, 0], g.op("Sub", [8], g.dim(rows, 0)), [0])
    g.output("table", g.op("Pad", rows, pads, -1.0), [8, 4])
    return feeds


@hazard("select", "victim", fails=False)
def matmul_over_the_selected_axis(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    g.output("gram", g.op("MatMul", g.op("Transpose", kept), kept, name="victim"), [4, 4])
    g.output("pairs", g.op("MatMul", kept, g.op("Transpose", kept)), ["n", "n"])
    return feeds


@hazard("select", "victim", fails=False)
def tile_by_the_count(g):
    feeds = candidates(g)
    g.output("copies", g.op("Tile", np.ones((1, 3)), g.join(g.dim(by_nms(g), 0), [1]), name="victim"), ["n", 3])
    return feeds


@hazard("select", "victim")
def edge_padding(g):
    feeds = candidates(g)
    g.output("rows", g.op("Pad", by_compress(g, "boxes"), [1, 0, 0, 0], mode="edge", name="victim"), ["m", 4])
    return feeds


@hazard("select", "victim")
def squeeze_of_the_only_survivor(g):
    feeds = candidates(g)
    g.output("box", g.op("Squeeze", g.cut(by_compress(g, "boxes"), 0, 1, 0), [0], name="victim"), [4])
    return feeds


@hazard("weak", "victim")
def best_of_two_selections(g):
    feeds = candidates(g)
    both = g.join(*weak_and_strong(g))
    g.output("best", best_row(g, both), [4])
    g.output("all", both, ["n", 4])
    return feeds


@hazard("weak", "victim")
def each_selection_and_their_join(g):
    feeds = candidates(g)
    parts = weak_and_strong(g)
    flat = [g.op("Reshape", part, [0, -1], name=name) for part, name in zip(parts, ("victim", "other"), strict=True)]
    g.output("rows", g.op("Reshape", g.join(*flat), [0, -1], name="last"), ["n", 4])
    return feeds


@hazard("weak", "victim")
def best_of_each_selection_stacked(g):
    feeds = candidates(g)
    weak, strong = weak_and_strong(g)
    g.output("both", g.join(best_row(g, weak), best_row(g, strong, "other")), [8])
    return feeds


@hazard("weak", "victim")
def divided_by_the_sum_of_two_counts(g):
    feeds = candidates(g)
    weak, strong = weak_and_strong(g)
    total = g.op("Add", g.dim(weak, 0), g.dim(strong, 0))
    g.output("each", g.op("Div", [60], total, name="victim"), [1], I64)
    g.output("total", total, [1], I64)
    return feeds


@hazard("select", "victim")
def one_mask_selects_twice(g):
    feeds = candidates(g)
    table = g.join(by_compress(g, "boxes"), by_compress(g, g.op("Unsqueeze", "scores", [1]), "again"), axis=1)
    g.output("rows", g.op("Reshape", table, [0, -1], name="victim"), ["n", 5])
    return feeds


@hazard("nms", "victim")
def selectors_in_series(g):
    feeds = candidates(g)
    mask = g.op("Greater", "scores", 0.2)
    boxes, scores = (g.op("Compress", x, mask, axis=0, name=f"keep_{x}") for x in ("boxes", "scores"))
    kept = g.op("Gather", boxes, by_nms(g, boxes, scores, "nms"))
    g.output("best", best_row(g, kept), [4])
    g.output("kept", kept, ["n", 4])
    return feeds


@hazard("select", "victim")
def nms_without_a_threshold_after_a_filter(g):
    feeds = candidates(g)
    boxes, scores = by_compress(g, "boxes"), by_compress(g, "scores", "again")
    rows = g.op("NonMaxSuppression", g.op("Unsqueeze", boxes, [0]), g.op("Unsqueeze", scores, [0, 1]), [5], [0.5])
    g.output("first", g.op("Gather", rows, 0, name="victim"), [3], I64)
    return feeds


@hazard("select", "victim")
def threshold_and_limit_are_inputs(g):
    feeds = candidates(g)
    limits = g.input("limit", [1], I64), [0.5], g.input("threshold", [1])
    boxes, scores = g.op("Unsqueeze", "boxes", [0]), g.op("Unsqueeze", "scores", [0, 1])
    rows = g.op("NonMaxSuppression", boxes, scores, *limits, name="select")
    g.output("rows", g.op("Reshape", rows, [0, -1], name="victim"), ["n", 3], I64)
    more = {"limit": np.array([4]), "threshold": np.array([0.5], np.float32)}
    return {key: feed | more for key, feed in feeds.items()}


@hazard("count", "victim")
def top_k_by_the_number_that_pass(g):
    feeds = candidates(g)
    count = g.op("ReduceSum", g.op("Cast", g.op("Greater", "scores", THRESHOLD), to=I64), name="count")
    kept = g.op("Gather", "boxes", g.op("TopK", "scores", count, results=2)[1])
    g.output("rows", g.op("Reshape", kept, [0, -1], name="victim"), ["n", 4])
    g.output("passed", count, [1], I64)
    return feeds


@hazard("select", "victim")
def guard_on_the_wrong_selection(g):
    feeds = candidates(g)
    other, kept = g.op("Compress", "scores", g.op("Greater", "scores", 0.0)), by_compress(g, "boxes")
    guard = g.op("Greater", g.dim(other, 0), [0])
    g.output("best", g.branch(guard, lambda b: best_row(b, kept), lambda b: b.const(np.ones(4)), [4]), [4])
    return feeds


@hazard("select", "victim")
def guard_that_is_always_true(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    guard = g.op("Greater", g.dim(kept, 0), [-1])
    g.output("best", g.branch(guard, lambda b: best_row(b, kept), lambda b: b.const(np.ones(4)), [4]), [4])
    return feeds


@hazard("select", "victim")
def one_use_is_guarded_and_one_is_not(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    guard = g.op("Greater", g.dim(kept, 0), [0])
    g.output("best", g.branch(guard, lambda b: best_row(b, kept, "safe"), lambda b: b.const(np.ones(4)), [4]), [4])
    g.output("rows", g.op("Reshape", kept, [0, -1], name="victim"), ["n", 4])
    return feeds


@hazard("select", "victim")
def selection_leaves_a_branch(g):
    feeds = candidates(g)
    rows = g.branch(g.input("filter", [], BOOL), lambda b: by_compress(b, "boxes"), lambda _: "boxes", ["n", 4])
    g.output("rows", g.op("Reshape", rows, [0, -1], name="victim"), ["n", 4])
    return {key: feed | {"filter": np.array(True)} for key, feed in feeds.items()}


@hazard("weak", "victim")
def either_of_two_selections_joined_with_one_of_them(g):
    feeds, (weak, strong) = candidates(g), weak_and_strong(g)
    rows = g.branch(g.input("filter", [], BOOL), lambda _: weak, lambda _: strong, ["n", 4])
    g.output("largest", g.op("ReduceMax", g.join(rows, by_compress(g, "boxes")), axes=[0], name="victim"), [1, 4])
    return {key: feed | {"filter": np.array(True)} for key, feed in feeds.items()}


@hazard("select", "victim")
def two_branches_deep(g):
    feeds = candidates(g)
    kept, flag = by_compress(g, "boxes"), g.input("flag", [], BOOL)

    def inner(b):
        return b.branch(flag, lambda c: c.op("Reshape", kept, [0, -1], name="victim"), lambda _: kept, ["n", 4])

    g.output("rows", g.branch(flag, inner, lambda _: kept, ["n", 4]), ["n", 4])
    return {key: feed | {"flag": np.array(True)} for key, feed in feeds.items()}


@hazard("select", "victim")
def rows_gathered_by_a_loop(g):
    feeds = candidates(g)

    def fill(body, step, carried):
        mask = body.op("Greater", "scores", body.op("Gather", [0.5, 0.75], step))
        return [(body.join(carried[0], body.op("Compress", "boxes", mask, axis=0, name="select")), [None, 4])]

    rows = loop(g, 2, [(np.zeros((0, 4)), [None, 4])], fill)
    g.output("best", best_row(g, rows), [4])
    return feeds


@hazard("select", "victim")
def selection_carried_into_a_loop(g):
    feeds = candidates(g)

    def fill(body, _, carried):
        return [(body.op("Mul", body.op("Reshape", carried[0], [0, -1], name="victim"), 2.0), [None, 4])]

    g.output("rows", loop(g, 3, [(by_compress(g, "boxes"), [None, 4])], fill), ["n", 4])
    return feeds


@hazard("select", "victim")
def one_round_for_each_detection(g):
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    trips = g.op("Squeeze", g.dim(kept, 0), [0])
    rows = loop(g, trips, [], lambda body, step, _: [(body.op("Gather", kept, step), [4])])
    g.output("best", best_row(g, rows), [4])
    return feeds


@hazard("select", "victim")
def selection_in_a_scan(g):
    feeds = candidates(g)
    body = g.child("body")
    mask = body.op("Greater", "scores", body.input("threshold", []))
    body.output("row", best_row(body, body.op("Compress", "boxes", mask, axis=0, name="select")), [4])
    g.output("rows", g.op("Scan", [0.5, 0.75], body=body.graph(), num_scan_inputs=1), [2, 4])
    return feeds


@hazard("select", "victim")
def victim_in_a_function_within_a_function(g):
    feeds = candidates(g)
    imports = [helper.make_opsetid("", g.opset), helper.make_opsetid("local", 1)]
    pick = helper.make_node("ArgMax", ["x"], ["y"], "victim")
    pick.attribute.append(helper.make_attribute_ref("axis", 2))
    call = helper.make_node("Pick", ["x"], ["y"], "call", domain="local", axis=0)
    g.functions += [
        helper.make_function("local", "Pick", ["x"], ["y"], [pick], imports, ["axis"]),
        helper.make_function("local", "Head", ["x"], ["y"], [call], imports),
    ]
    g.output("best", g.op("Head", by_compress(g, "boxes"), domain="local"), [1, 4], I64)
    return feeds


@hazard("select", "victim")
def through_a_convolutional_head(g):
    feeds = candidates(g)
    crops = crop(g, extra_input(g, feeds, "features", [1, 2, 8, 8]), by_nms(g), "crop")
    hidden = g.op("GlobalAveragePool", g.op("Conv", crops, np.ones((3, 2, 1, 1))))
    hidden = g.op("BatchNormalization", hidden, *[np.ones(3)] * 4)
    g.output("rows", g.op("Reshape", hidden, g.join(g.dim(hidden, 0), [-1]), name="victim"), ["n", 3])
    return feeds


@hazard("select", "victim")
def after_an_operator_of_unknown_shape(g):
    feeds = candidates(g)
    boxes = g.op("Gelu", "boxes", domain="com.microsoft")
    kept = g.op("Mul", g.op("Gather", boxes, by_nonzero(g)), 2.0)
    g.output("rows", g.op("Reshape", kept, g.join(g.dim(kept, 0), [-1]), name="victim"), ["n", 4])
    return feeds


@hazard("select", "victim")
def scan_over_the_detections(g):
    feeds, body = candidates(g), g.child("body")
    total = body.op("Add", body.input("so_far", [4]), body.input("row", [4]))
    body.output("total", total, [4])
    body.output("running", total, [4])
    results = g.op(
        "Scan", np.zeros(4), by_compress(g, "boxes"), body=body.graph(), num_scan_inputs=1, results=2, name="victim"
    )
    g.output("sum", results[0], [4])
    g.output("sums", results[1], ["n", 4])
    return feeds


@hazard("select", "victim")
def detections_as_channels_of_a_pooling(g):
    feeds = candidates(g)
    maps = g.op("Gather", extra_input(g, feeds, "maps", [1, CANDIDATES, 4, 4]), by_nonzero(g), axis=1)
    g.output("small", g.op("MaxPool", maps, kernel_shape=[2, 2], name="victim"), [1, "n", 3, 3])
    return feeds


def guarded(g, guard, kept, flipped=False):
    sides = [lambda b: best_row(b, kept), lambda b: b.const(np.zeros(4))]
    g.output("best", g.branch(guard, *(sides[::-1] if flipped else sides), [4]), [4])


@safe
def guard_by_equal_zero(g):
    feeds, kept = candidates(g), by_compress(g, "boxes")
    guarded(g, g.op("Equal", g.op("Size", kept), 0), kept, flipped=True)
    return feeds


@safe
def guard_by_cast_and_a_flag(g):
    feeds, kept = candidates(g), g.op("Gather", "boxes", by_nms(g))
    some = g.op("Cast", g.op("ReduceProd", g.op("Shape", kept), keepdims=0), to=BOOL)
    guarded(g, g.op("And", some, g.op("Greater", g.op("Gather", "scores", 0), 0.0)), kept)
    return feeds


@safe
def guard_by_less_than_two(g):
    feeds, kept = candidates(g), by_compress(g, "boxes")
    guarded(g, g.op("Not", g.op("Less", g.dim(kept, 0), [2])), kept)
    return feeds


@safe
def guard_by_any_of_the_mask(g):
    feeds, kept = candidates(g), by_compress(g, "boxes")
    passed = g.op("ReduceSum", g.op("Cast", g.op("Greater", "scores", THRESHOLD), to=F32), keepdims=0)
    guarded(g, g.op("Greater", passed, 0.0), kept)
    return feeds


@safe
def guard_by_the_best_score(g):
    feeds = candidates(g)
    guard = g.op("Greater", g.op("ReduceMax", "scores", keepdims=0), THRESHOLD)
    best = g.branch(
        guard, lambda b: best_row(b, b.op("Gather", "boxes", by_nms(b))), lambda b: b.const(np.zeros(4)), [4]
    )
    g.output("best", best, [4])
    return feeds


@safe
def guard_on_a_join(g):
    feeds, kept = candidates(g), g.join(*weak_and_strong(g))
    guarded(g, g.op("Greater", g.dim(kept, 0), [0]), kept)
    return feeds


@safe
def branch_supplies_a_row(g):
    feeds, kept = candidates(g), by_compress(g, "boxes")
    rows = g.branch(g.op("Greater", g.dim(kept, 0), [0]), lambda _: kept, lambda b: b.const(np.zeros((1, 4))), ["n", 4])
    g.output("best", best_row(g, rows), [4])
    return feeds


@safe
def divisors_that_are_never_zero(g):
    feeds = candidates(g)
    count = g.dim(by_compress(g, "boxes"), 0)
    clipped = g.op("Cast", g.op("Clip", g.op("Cast", count, to=F32), 1.0), to=I64)
    divisors = [g.op("Add", count, 1), g.op("Where", g.op("Equal", count, 0), [1], count), clipped]
    g.output("each", g.join(*(g.op("Div", [96], divisor) for divisor in divisors), g.op("Div", count, 2)), [4], I64)
    g.output("ratio", g.op("Div", 1.0, g.op("Cast", count, to=F32)), [1])
    return feeds


@safe
def divided_by_the_other_axis(g):
    feeds = candidates(g)
    g.output("each", g.op("Div", [96], g.dim(by_compress(g, "boxes"), 1)), [1], I64)
    return feeds


@safe
def top_k_of_what_there_is(g):
    feeds, kept = candidates(g), by_compress(g, "scores")
    g.output("top", g.op("TopK", kept, g.op("ReduceMin", g.join([2], g.dim(kept, 0))), results=2)[0], ["k"])
    return feeds


@safe_since(14)
def reshapes_that_have_one_reading(g):
    feeds, kept = candidates(g), by_compress(g, "boxes")
    count = g.dim(kept, 0)
    g.output("a", g.op("Reshape", kept, g.join([1], count, [4]), allowzero=1), [1, "n", 4])
    g.output("b", g.op("Reshape", kept, g.join(count, [2, 2])), ["n", 2, 2])
    g.output("c", g.op("Reshape", kept, [1, -1, 4]), [1, "n", 4])
    g.output("d", g.op("Reshape", kept, g.join(g.op("Mul", count, 2), [2])), ["m", 2])
    return feeds


@safe
def constant_padding_before_a_reduction(g):
    feeds = candidates(g)
    g.output("best", best_row(g, g.op("Pad", by_compress(g, "boxes"), [0, 0, 1, 0])), [4])
    return feeds


@safe
def masks_that_always_have_a_true(g):
    feeds, peak = candidates(g), g.op("ReduceMax", "scores")
    passes = g.op("Greater", "scores", THRESHOLD)
    masks = [
        g.op("Or", passes, np.arange(CANDIDATES) == 0),
        g.op("Equal", "scores", peak),
        g.op("Or", g.op("Equal", peak, "scores"), passes),
        g.op("Not", g.op("Less", "scores", peak)),
        g.join([True], g.cut(passes, 1, CANDIDATES, 0)),
        g.const(np.arange(CANDIDATES) % 2 == 1),
        g.op("ConstantOfShape", g.op("Shape", "scores"), value=helper.make_tensor("", I64, [1], [1])),
    ]
    rows = [
        best_row(g, g.op("Gather", "boxes", by_nonzero(g, x, f"select{i}")), f"best{i}") for i, x in enumerate(masks)
    ]
    g.output("best", g.join(*rows), [4 * len(masks)])
    return feeds


@safe
def nms_that_always_keeps_a_box(g):
    feeds = candidates(g)
    boxes, scores = g.op("Unsqueeze", "boxes", [0]), g.op("Unsqueeze", "scores", [0, 1])
    with_dummy = g.join(boxes, np.zeros((1, 1, 4)), axis=1), g.join(scores, np.ones((1, 1, 1)), axis=2)
    selections = [
        g.op("NonMaxSuppression", boxes, scores, [8], [0.5]),
        g.op("NonMaxSuppression", boxes, scores, [8], [0.5], [-np.inf]),
        g.op("NonMaxSuppression", *with_dummy, [8], [0.5], [0.5]),
    ]
    g.output("firsts", g.join(*(g.op("Gather", rows, 0) for rows in selections)), [9], I64)
    return feeds


@safe
def unique_values_are_never_none(g):
    feeds = candidates(g)
    g.output("least", g.op("Gather", g.op("Unique", "scores"), 0), [])
    return feeds


@safe
def loop_over_the_detections(g):
    feeds, kept = candidates(g), by_compress(g, "boxes")

    def fill(body, step, carried):
        return [(body.op("Add", carried[0], body.op("Gather", kept, step)), [4])]

    g.output("total", loop(g, g.op("Squeeze", g.dim(kept, 0), [0]), [(np.zeros(4), [4])], fill), [4])
    return feeds


@safe
def loop_while_rows_remain(g):
    feeds, kept, body = candidates(g), by_compress(g, "scores"), g.child("body")
    body.input("step", [], I64), body.input("go", [], BOOL)
    rows = body.input("rows", [None])
    peak = body.op("ReduceMax", rows, keepdims=0)
    rest = body.op("Compress", rows, body.op("Less", rows, peak))
    body.output("again", body.op("Greater", body.op("Size", rest), 0), [], BOOL)
    body.output("rest", rest, [None])
    body.output("peak", peak, [])
    results = g.op("Loop", "", g.op("Greater", g.op("Size", kept), 0), kept, body=body.graph(), results=2)
    g.output("sorted", results[1], ["n"])
    return feeds


@safe
def loop_that_starts_with_a_row(g):
    feeds = candidates(g)

    def fill(body, _, carried):
        return [(body.join(carried[0], by_compress(body, "boxes")), [None, 4])]

    g.output("best", best_row(g, loop(g, 2, [(np.zeros((1, 4)), [None, 4])], fill)), [4])
    return feeds


@safe
def victim_beside_the_selection_not_after_it(g):
    feeds = candidates(g)
    g.output("kept", g.op("Softmax", by_compress(g, "boxes"), axis=1), ["n", 4])
    g.output("best", best_row(g, g.op("MatMul", "boxes", np.eye(4))), [4])
    return feeds


@safe
def scattered_back_to_full_size(g):
    feeds, index = candidates(g), by_nonzero(g)
    dense = g.op("ScatterElements", np.zeros(CANDIDATES), index, g.op("Gather", "scores", index))
    g.output("best", g.op("ArgMax", dense), [1], I64)
    return feeds
