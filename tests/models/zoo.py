"""Models with an empty-tensor hazard, their safe look-alikes, and two YOLO heads.

Each function fills a Graph. The first two kinds return inputs with `some` detections and with `none`.
"""

from dataclasses import dataclass

import numpy as np

from tests.models.builder import BOOL, CANDIDATES, F32, I64, THRESHOLD, Graph


@dataclass(frozen=True)
class Case:
    """`source` can select nothing, and `victim` cannot take that. Unless it `fails`, it is only suspected on a GPU."""

    fill: object
    source: str = ""
    victim: str = ""
    fails: bool = True
    since: int = 11

    def build(self, opset=16):
        g = Graph(self.fill.__name__, opset=max(opset, self.since))
        return g, self.fill(g)


HAZARDS, SAFE = {}, {}


def hazard(source, victim, **facts):
    return lambda fill: HAZARDS.setdefault(fill.__name__, Case(fill, source, victim, **facts)).fill


def safe(fill, **facts):
    return SAFE.setdefault(fill.__name__, Case(fill, **facts)).fill


def safe_since(opset):
    return lambda fill: safe(fill, since=opset)


# ---------------------------------------------------------------- shared pieces


def candidates(g):
    """Declare boxes and scores; return inputs where three candidates pass, and where none does."""
    g.input("boxes", [CANDIDATES, 4])
    g.input("scores", [CANDIDATES])
    corner = np.stack([np.arange(CANDIDATES) % 4, np.arange(CANDIDATES) // 4], 1) * 16.0
    boxes = np.hstack([corner, corner + g.rng.uniform(6, 14, (CANDIDATES, 2))]).astype(np.float32)
    low = g.rng.uniform(0.01, 0.3, CANDIDATES).astype(np.float32)
    high = low.copy()
    high[[2, 5, 9]] = 0.7, 0.9, 0.8
    return {"some": {"boxes": boxes, "scores": high}, "none": {"boxes": boxes, "scores": low}}


def extra_input(g, feeds, name, shape):
    value = g.rng.uniform(-1, 1, shape).astype(np.float32)
    for feed in feeds.values():
        feed[name] = value
    return g.input(name, shape)


def by_nms(g, boxes="boxes", scores="scores", name="select"):
    rows = g.op(
        "NonMaxSuppression",
        g.op("Unsqueeze", boxes, [0]),
        g.op("Unsqueeze", scores, [0, 1]),
        [8],
        [0.45],
        [THRESHOLD],
        name=name,
    )
    return g.op("Gather", rows, 2, axis=1)


def by_nonzero(g, mask=None, name="select"):
    mask = mask or g.op("Greater", "scores", THRESHOLD)
    return g.op("Squeeze", g.op("NonZero", mask, name=name), [0])


def by_compress(g, data, name="select"):
    return g.op("Compress", data, g.op("Greater", "scores", THRESHOLD), axis=0, name=name)


def crop(g, features, index, name):
    first_image = g.op("Mul", index, 0)
    return g.op(
        "RoiAlign",
        features,
        g.op("Gather", "boxes", index),
        first_image,
        name=name,
        output_height=2,
        output_width=2,
        sampling_ratio=2,
        spatial_scale=0.125,
    )


def yolo_head(g, image, batch, classes, size, coefficients=0):
    """[batch, 4 + classes + coefficients, cells] over strides 8, 16 and 32. Bright cells score high."""
    channels = 4 + classes + coefficients
    weight = g.rng.uniform(-1, 1, (channels, 3, 1, 1))
    bias = np.zeros(channels)
    weight[4 : 4 + classes] = g.rng.uniform(2.5, 3.0, (classes, 3, 1, 1))
    bias[4 : 4 + classes] = -5.0
    weight, bias = g.const(weight), g.const(bias)
    levels = []
    for stride in (8, 16, 32):
        cells = g.op("AveragePool", image, kernel_shape=[stride] * 2, strides=[stride] * 2)
        levels.append(g.op("Reshape", g.op("Conv", cells, weight, bias), g.join(batch, [channels, -1])))
    scale = np.ones((channels, 1))
    scale[:4, 0] = size, size, size / 4, size / 4
    return g.op("Mul", g.op("Sigmoid", g.join(*levels, axis=2)), scale)


# ---------------------------------------------------------------- hazards


@hazard("nms", "crop_protos", fails=False)
def empty_yolov8_seg(g):
    """YOLOv8-seg tail for DeepStream: NMS, RoiAlign, mask MatMul, then a scatter into fixed slots.
    Valid on no detections, yet the pattern behind TensorRT 8.6's shape-graph division by zero."""
    size, classes, protos_n, side, slots = 64, 2, 4, 16, 10
    width = 6 + side * side
    image = g.input("input", ["batch", 3, size, size])
    batch = g.dim(image, 0)
    cells = g.op("Transpose", yolo_head(g, image, batch, classes, size, protos_n), perm=[0, 2, 1])
    protos = g.op(
        "Conv",
        g.op("AveragePool", image, kernel_shape=[4, 4], strides=[4, 4]),
        g.rng.uniform(-1, 1, (protos_n, 3, 1, 1)),
    )
    centre, half = g.cut(cells, 0, 2, 2), g.op("Mul", g.cut(cells, 2, 4, 2), 0.5)
    boxes = g.join(g.op("Sub", centre, half), g.op("Add", centre, half), axis=2)
    per_class = g.cut(cells, 4, 4 + classes, 2)
    scores = g.op("ReduceMax", per_class, axes=[2])
    labels = g.op("Cast", g.op("ArgMax", per_class, axis=2), to=F32)
    coefficients = g.cut(cells, 4 + classes, 4 + classes + protos_n, 2)

    rows = g.op(
        "NonMaxSuppression", boxes, g.op("Transpose", scores, perm=[0, 2, 1]), [slots], [0.45], [0.25], name="nms"
    )
    count = g.dim(rows, 0)
    image_index = g.op("Gather", rows, 0, axis=1)
    flat_index = g.op("Add", g.op("Mul", image_index, g.dim(cells, 1)), g.op("Gather", rows, 2, axis=1))
    boxes, scores, labels, coefficients = (
        g.op("Gather", g.op("Flatten", x, axis=2), flat_index) for x in (boxes, scores, labels, coefficients)
    )

    crops = g.op(
        "RoiAlign",
        protos,
        boxes,
        image_index,
        name="crop_protos",
        output_height=side,
        output_width=side,
        spatial_scale=0.25,
    )
    crops = g.op("Reshape", crops, g.join(count, [protos_n, side * side]), name="flatten_crops")
    masks = g.op("MatMul", g.op("Unsqueeze", coefficients, [1]), crops, name="mix_masks")
    masks = g.op("Reshape", g.op("Sigmoid", masks), [-1, side * side], name="flatten_masks")

    table = g.op("Unsqueeze", g.join(boxes, scores, labels, masks, axis=1), [0])
    table = g.op("Tile", table, g.join(batch, [1, 1]), name="repeat_per_image")
    images = g.op("Unsqueeze", g.op("Range", 0, g.op("Squeeze", batch, [0]), 1), [1])
    own = g.op("Unsqueeze", g.op("Equal", image_index, images), [2])
    table = g.op("Where", own, table, [0.0], name="keep_own_image")

    grid = g.join(batch, count)
    used = g.op("Slice", np.arange(slots), [0], count, [0])
    places = g.join(*(g.op("Unsqueeze", g.op("Expand", x, grid), [2]) for x in (images, used)), axis=2)
    blank = g.op("ConstantOfShape", g.join(batch, [slots, width]))
    table = g.op("ScatterND", blank, places, table, name="fill_slots")
    g.output("boxes", g.cut(table, 0, 4, 2), ["batch", slots, 4])
    g.output("scores", g.cut(table, 4, 5, 2), ["batch", slots, 1])
    g.output("classes", g.cut(table, 5, 6, 2), ["batch", slots, 1])
    g.output(
        "masks",
        g.op("Reshape", g.cut(table, 6, width, 2), g.join(batch, [-1, side, side])),
        ["batch", slots, side, side],
    )

    black = np.zeros((1, 3, size, size), np.float32)
    lit = black.copy()
    lit[0, :, 8:16, 8:16] = np.reshape([1.0, 1.0, 0.1], (3, 1, 1))
    lit[0, :, 40:48, 24:32] = np.reshape([0.1, 1.0, 1.0], (3, 1, 1))
    lit[0, :, 16:24, 48:56] = np.reshape([1.0, 0.1, 1.0], (3, 1, 1))
    return {"some": {"input": lit}, "none": {"input": black}}


@hazard("select", "flatten_rows")
def empty_reshape_wildcard(g):
    """Reshape to [n, -1]: with n = 0 the wildcard has no single value."""
    feeds = candidates(g)
    kept = g.op("Gather", extra_input(g, feeds, "keypoints", [CANDIDATES, 3, 2]), by_nms(g))
    g.output("rows", g.op("Reshape", kept, g.join(g.dim(kept, 0), [-1]), name="flatten_rows"), ["n", 6])
    return feeds


@hazard("select", "add_batch_axis")
def empty_reshape_zero(g):
    """Reshape to [1, n, 4]: a computed 0 means 'copy that input dimension', here the wrong one.
    ORT's graph optimizer hides the failure."""
    feeds = candidates(g)
    kept = g.op("Gather", "boxes", by_nonzero(g))
    target = g.join([1], g.dim(kept, 0), [4])
    g.output("kept", g.op("Reshape", kept, target, name="add_batch_axis"), [1, "n", 4])
    return feeds


@hazard("select", "share_budget")
def empty_shape_div(g):
    """Integer Div by the number of selected rows."""
    feeds = candidates(g)
    kept = by_compress(g, "boxes")
    g.output("kept", kept, ["n", 4])
    g.output("points_each", g.op("Div", [96], g.dim(kept, 0), name="share_budget"), [1], I64)
    return feeds


@hazard("select", "largest_coordinate")
def empty_reduce_max(g):
    """Class-aware NMS after a score filter: ReduceMax over the surviving boxes. Selectors in series."""
    feeds = candidates(g)
    labels = (np.arange(CANDIDATES) % 2).reshape(-1, 1) * 1.0
    table = by_compress(g, g.join("boxes", g.op("Unsqueeze", "scores", [1]), labels, axis=1))
    boxes = g.cut(table, 0, 4, 1)
    span = g.op("ReduceMax", boxes, keepdims=0, name="largest_coordinate")
    apart = g.op("Add", boxes, g.op("Mul", g.cut(table, 5, 6, 1), g.op("Add", span, 1.0)))
    index = by_nms(g, apart, g.op("Gather", table, 4, axis=1), name="nms")
    g.output("detections", g.op("Gather", table, index), ["n", 6])
    return feeds


@hazard("select", "best_index")
def empty_argmax(g):
    """ArgMax along the selected axis."""
    feeds = candidates(g)
    index = by_nonzero(g)
    best = g.op("ArgMax", g.op("Gather", "scores", index), keepdims=0, name="best_index")
    g.output("best", g.op("Gather", g.op("Gather", "boxes", index), best, name="best_box"), [4])
    return feeds


@hazard("select", "top_score")
def empty_topk(g):
    """TopK with a constant k along the selected axis."""
    feeds = candidates(g)
    g.output("top", g.op("TopK", by_compress(g, "scores"), [1], results=2, name="top_score")[0], [1])
    return feeds


@hazard("select", "upscale_masks", fails=False)
def empty_resize(g):
    """Resize to explicit sizes, with the detections on the channel axis."""
    feeds = candidates(g)
    masks = g.op("Gather", extra_input(g, feeds, "masks", [1, CANDIDATES, 4, 4]), by_nms(g), axis=1)
    sizes = g.join([1], g.dim(masks, 1), [8, 8])
    g.output(
        "large",
        g.op("Resize", masks, *[np.zeros(0) if g.opset < 13 else ""] * 2, sizes, mode="linear", name="upscale_masks"),
        [1, "n", 8, 8],
    )
    return feeds


@hazard("select", "mask_head", fails=False)
def empty_roialign(g):
    """Mask R-CNN head: RoiAlign, then ConvTranspose on a batch of zero."""
    feeds = candidates(g)
    crops = crop(g, extra_input(g, feeds, "features", [1, 2, 8, 8]), by_nms(g), "crop")
    weight = g.rng.uniform(-1, 1, (2, 1, 2, 2))
    g.output("masks", g.op("ConvTranspose", crops, weight, strides=[2, 2], name="mask_head"), ["n", 1, 4, 4])
    return feeds


@hazard("select_weak", "crop_weak", fails=False)
def empty_two_branches(g):
    """Two selections joined by Concat, as in a feature pyramid. The weak branch is empty even in the
    `some` input, so a repair that blanks the output whenever a selector is empty loses detections."""
    feeds = candidates(g)
    features = extra_input(g, feeds, "features", [1, 2, 8, 8])
    strong = g.op("Greater", "scores", THRESHOLD)
    weak = g.op("And", g.op("Greater", "scores", 0.4), g.op("Not", strong))
    parts = [
        crop(g, features, by_nonzero(g, mask, f"select_{tag}"), f"crop_{tag}")
        for tag, mask in (("weak", weak), ("strong", strong))
    ]
    g.output("crops", g.join(*parts), ["n", 2, 2, 2])
    return feeds


@hazard("select", "then/flatten_rows")
def empty_in_if(g):
    """An If branch captures the selection from the outer graph; its condition is not about the count."""
    feeds = candidates(g)
    kept = g.op("Gather", "boxes", by_nms(g))
    yes, no = g.child("then"), g.child("else")
    flat = yes.op("Reshape", yes.op("Div", kept, 64.0), [0, -1], name="flatten_rows")
    yes.output("scaled", flat, ["n", 4])
    no.output("plain", kept, ["n", 4])
    flag = g.input("normalise", [], BOOL)
    g.output("kept", g.op("If", flag, then_branch=yes.graph(), else_branch=no.graph()), ["n", 4])
    return {key: {**feed, "normalise": np.array(True)} for key, feed in feeds.items()}


@hazard("body/select", "body/first_box")
def empty_in_loop(g):
    """A Loop over thresholds selects inside its body and takes row 0."""
    feeds = candidates(g)
    body = g.child("body")
    step, go = body.input("step", [], I64), body.input("go", [], BOOL)
    mask = body.op("Greater", "scores", body.op("Gather", [0.5, 0.75], step))
    kept = body.op("Gather", "boxes", by_nonzero(body, mask))
    body.output("again", go, [], BOOL)
    body.output("first", body.op("Gather", kept, 0, name="first_box"), [4])
    g.output("firsts", g.op("Loop", 2, True, body=body.graph()), [2, 4])
    return feeds


# ---------------------------------------------------------------- look-alikes that must pass


@safe
def safe_nms_gather(g):
    """The selection is only gathered and returned."""
    feeds = candidates(g)
    g.output("kept", g.op("Gather", "boxes", by_nms(g)), ["n", 4])
    return feeds


@safe
def safe_reshape(g):
    """Reshape to [-1, 2, 2] and to [0, 4]: the wildcard has one value, the 0 copies the right axis."""
    feeds = candidates(g)
    corners = g.op("Reshape", g.op("Gather", "boxes", by_nonzero(g)), [-1, 2, 2])
    g.output("kept", g.op("Reshape", corners, [0, 4]), ["n", 4])
    return feeds


@safe
def safe_reduce_other_axis(g):
    """ReduceMax and ArgMax along the class axis, which is never empty."""
    feeds = candidates(g)
    logits = by_compress(g, extra_input(g, feeds, "logits", [CANDIDATES, 3]))
    g.output("confidence", g.op("ReduceMax", logits, axes=[1], keepdims=0), ["n"])
    g.output("label", g.op("ArgMax", logits, axis=1, keepdims=0), ["n"], I64)
    return feeds


@safe
def safe_padded(g):
    """A constant row is appended before Reshape [0, -1] and ReduceMax."""
    feeds = candidates(g)
    padded = g.join(g.op("Gather", "boxes", by_nms(g)), np.zeros((1, 4)))
    g.output("extent", g.op("ReduceMax", g.op("Reshape", padded, [0, -1]), axes=[0], keepdims=0), [4])
    return feeds


@safe
def safe_if_guard(g):
    """ArgMax runs only in the branch taken when the count is above zero."""
    feeds = candidates(g)
    kept = by_compress(g, "scores")
    yes, no = g.child("then"), g.child("else")
    yes.output("found", yes.op("ArgMax", kept), [1], I64)
    no.output("missing", no.const([-1]), [1], I64)
    any_row = g.op("Greater", g.dim(kept, 0), [0])
    g.output("best", g.op("If", any_row, then_branch=yes.graph(), else_branch=no.graph()), [1], I64)
    return feeds


@safe_since(12)
def safe_clamped_div(g):
    """The divisor is Max(count, 1)."""
    feeds = candidates(g)
    count = g.dim(by_compress(g, "boxes"), 0)
    g.output("points_each", g.op("Div", [96], g.op("Max", count, [1])), [1], I64)
    return feeds


@safe
def safe_fixed_topk(g):
    """TopK always picks four rows: their values depend on the data, their number does not."""
    feeds = candidates(g)
    top, index = g.op("TopK", "scores", [4], results=2)
    crops = crop(g, extra_input(g, feeds, "features", [1, 2, 8, 8]), index, "crop")
    g.output("rows", g.op("Reshape", crops, [0, -1]), [4, 8])
    g.output("valid", g.op("Greater", top, THRESHOLD), [4], BOOL)
    return feeds


# ---------------------------------------------------------------- I/O contracts


def yolo_static_928(g):
    """Heads of 105966 and 141288 values; neither fits an application that assumes 84 x 8400."""
    image = g.input("images", [1, 3, 928, 928])
    for name, classes in (("output0", 2), ("output1", 4)):
        g.output(name, yolo_head(g, image, [1], classes, 928), [1, 4 + classes, 17661])


def yolo_dynamic(g):
    """84 x 8400 only at 640 x 640. Its Reshape [batch, 84, -1] is no hazard: the caller sets batch."""
    image = g.input("images", ["batch", 3, "height", "width"])
    g.output("output0", yolo_head(g, image, g.dim(image, 0), 80, 640), ["batch", 84, "cells"])
