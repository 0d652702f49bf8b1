"""The analysis and the rewrite, held against what the real ORT does."""

import random

import numpy as np
import onnx
import pytest

from ortdoctor.models.empty_tensors import hazards
from ortdoctor.models.flow.interpreter import follow
from ortdoctor.models.flow.tensors import Harm
from ortdoctor.models.functions import inlined
from ortdoctor.models.graphs import all_nodes, describe
from ortdoctor.models.reading import read_model
from ortdoctor.models.repair.builder import Refused
from ortdoctor.models.repair.rewrite import rewrite
from tests.models.builder import F32, Graph
from tests.models.oracle import run_in_ort
from tests.models.variations import HAZARDS, SAFE
from tests.models.zoo import by_compress, by_nms, by_nonzero, candidates

pytestmark = pytest.mark.usefixtures("cpu_home")
RANDOM_GRAPHS = 300


def repaired(path):
    model = inlined(read_model(path))
    rewrite(model, follow(model), describe)
    assert [describe(hazard.step.node) for hazard in hazards(follow(model))] == [], path.name
    return model.proto


def more_feeds(feeds):
    """The case's own two, then few and many detections, and scores exactly on the threshold."""
    rng, extra = np.random.RandomState(0), []
    for turn in range(20 if "scores" in feeds["some"] else 0):
        scores = (rng.rand(12) * rng.uniform(0.45, 1)).astype(np.float32)
        extra.append(feeds["some"] | {"scores": np.minimum(scores, 0.5) if turn % 5 == 0 else scores})
    return [feeds["some"], feeds["none"], *extra]


def same(results, references):
    pairs = zip(results, references, strict=True)
    return all(a.dtype == b.dtype and (np.array_equal(a, b, equal_nan=True) or a.size == b.size == 0) for a, b in pairs)


@pytest.mark.parametrize("opset", [11, 13, 18, 21])
def test_every_hazard_is_repaired_with_the_same_results(opset, tmp_path):
    jobs = []
    for case in HAZARDS.values():
        g, feeds = case.build(opset)
        original, copy = g.model(), repaired(g.save(tmp_path))
        onnx.checker.check_model(copy, full_check=True)
        assert (copy.graph.input, copy.graph.output) == (original.graph.input, original.graph.output)
        assert g.functions or {node.name for node in all_nodes(original)} <= {node.name for node in all_nodes(copy)}
        runs = ((original, False), (copy, False), (copy, True))
        jobs += [(model.SerializeToString(), more_feeds(feeds), optimize) for model, optimize in runs]
    results = iter(run_in_ort(jobs))
    for name, before, after, optimized in zip(HAZARDS, results, results, results, strict=True):
        assert not isinstance(before[0], str), (name, before[0])
        for old, new, fast in zip(before, after, optimized, strict=True):
            assert not isinstance(new, str) and not isinstance(fast, str), (name, new, fast)
            assert isinstance(old, str) or same(new, old), (name, new, old)
            assert all(np.allclose(a, b, atol=1e-4) for a, b in zip(fast, new, strict=True)), name
        if isinstance(before[1], str) and name not in ("count_is_an_output_too", "one_use_is_guarded_and_one_is_not"):
            assert not any(array.any() for array in after[1]), f"{name}: the dummy shows: {after[1]}"


def test_good_results_beside_a_failure_are_kept(tmp_path):
    jobs = []
    for name, scores in (("count_is_an_output_too", 0.1), ("best_of_each_selection_stacked", 0.6)):
        g, feeds = HAZARDS[name].build()
        feed = feeds["some"] | {"scores": np.full(12, scores, np.float32)}
        jobs.append((repaired(g.save(tmp_path)).SerializeToString(), [feed], False))
    [(rows, count, free, echo)], [(both,)] = run_in_ort(jobs)
    assert (rows.shape, count, free, echo[0]) == ((0, 4), [0], [8], np.float32(-0.1))
    assert not both[:4].any() and both[4:].any()


def test_no_tensor_inside_the_repaired_yolov8_seg_is_empty(tmp_path):
    g, feeds = HAZARDS["empty_yolov8_seg"].build()
    models = [g.model(), repaired(g.save(tmp_path))]
    for model in models:
        public = {value.name for value in model.graph.output}
        inner = [name for node in model.graph.node for name in node.output if name not in public]
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, inner))
    results = run_in_ort([(model.SerializeToString(), [feeds["none"]], False) for model in models])
    assert [sum(array.size == 0 for array in arrays) for (arrays,) in results] == [27, 0]


def test_the_look_alikes_really_run_with_no_detections():
    built = [case.build() for case in SAFE.values()]
    results = run_in_ort([(g.model().SerializeToString(), more_feeds(feeds), False) for g, feeds in built])
    assert {name: run for name, runs in zip(SAFE, results, strict=True) for run in runs if isinstance(run, str)} == {}


def random_step(g, rng, x, rank):
    """One operator with random settings, and the rank of its result."""
    axis = rng.randrange(rank)
    signed, keep = rng.choice([axis, axis - rank]), rng.choice([1, rank == 1 or 0]) * 1
    order, pads = rng.sample(range(rank), rank), [int(i % rank == axis and rng.random() < 0.7) for i in range(2 * rank)]
    choices = [
        lambda: (g.op("Transpose", x, perm=order), rank),
        lambda: (g.op("Unsqueeze", x, [axis]), rank + 1),
        lambda: (g.op("Flatten", x, axis=signed), 2),
        lambda: (g.op("Reshape", x, [-1]), 1),
        lambda: (g.op("Reshape", x, [0, -1]), 2),
        lambda: (g.op("Reshape", x, g.join(g.dim(x, axis), [-1])), 2),
        lambda: (g.op("Reshape", x, g.join([-1], g.dim(x, axis))), 2),
        lambda: (g.op("Reshape", x, g.join([1], g.op("Shape", x))), rank + 1),
        lambda: (g.op("Reshape", x, g.join(g.op("Shape", x), [1])), rank + 1),
        lambda: (
            g.op(rng.choice(["ReduceSum", "ReduceMax", "ReduceL2"]), x, axes=[axis], keepdims=keep),
            rank - 1 + keep,
        ),
        lambda: (g.op("Cast", g.op("ArgMin", x, axis=signed), to=F32), rank),
        lambda: (g.op("TopK", x, [1], axis=signed, results=2)[0], rank),
        lambda: (g.op("Gather", x, [rng.choice([0, -1])], axis=signed), rank),
        lambda: (g.cut(x, 0, rng.choice([1, 2, 99]), signed), rank),
        lambda: (g.op("Pad", x, pads, mode=rng.choice(["constant", "edge"])), rank),
        lambda: (g.join(x, g.op("Neg", x), axis=signed), rank),
        lambda: (g.op("Tile", x, [1 + (i == axis) for i in range(rank)]), rank),
        lambda: (g.op("Expand", x, [2] + [1] * rank), rank + 1),
        lambda: (g.op("Add", x, g.op("Cast", g.dim(x, axis), to=F32)), rank),
        lambda: (g.op("Mul", x, g.op("Cast", g.op("Div", [60], g.dim(x, axis)), to=F32)), rank),
        lambda: (g.op("CumSum", x, axis), rank),
        lambda: (g.op("Sigmoid", x), rank),
        lambda: (g.op("Compress", x, g.op("Greater", g.op("Reshape", x, [-1]), -1e3)), 1),
    ]
    return rng.choice(choices)()


def random_graph(seed):
    rng = random.Random(seed)
    g = Graph(f"random{seed}", opset=rng.randint(11, 21))
    feeds = candidates(g)
    selectors = [lambda: g.op("Gather", "boxes", by_nms(g)), lambda: g.op("Gather", "boxes", by_nonzero(g))]
    x, rank = rng.choice([*selectors, lambda: by_compress(g, "boxes")])(), 2
    for index in range(rng.randint(1, 5)):
        x, rank = random_step(g, rng, x, rank)
        if rng.random() < 0.2:
            g.output(f"tap{index}", x, [None] * rank)
    g.output("y", x, [None] * rank)
    return g, [feeds["some"], feeds["none"]]


def test_random_graphs_fail_in_ort_only_where_foretold_and_never_once_repaired(tmp_path):
    jobs, cases, refused = [], [], 0
    for seed in range(RANDOM_GRAPHS):
        g, feeds = random_graph(seed)
        path = g.save(tmp_path, check=False)
        found = hazards(follow(read_model(path)))
        try:
            copy = repaired(path)
        except Refused:
            refused += 1
            continue
        jobs += [(model.SerializeToString(), feeds, False) for model in (g.model(check=False), copy)]
        cases.append((seed, [hazard for hazard in found if hazard.worst.harm is not Harm.SUSPECT]))
    results, failures = iter(run_in_ort(jobs)), 0
    for (seed, foretold), (some, none), (new_some, new_none) in zip(cases, results, results, strict=True):
        if isinstance(some, str):
            continue
        assert same(new_some, some), seed
        assert not isinstance(new_none, str), (seed, new_none)
        # A 0 that copies the wrong axis need not fail: it can give a wrong shape instead.
        certain = [x for x in foretold if x.worst.harm is Harm.FAILS]
        if isinstance(none, str):
            failures += 1
            assert foretold, (seed, none)
        elif not any("copy that axis" in x.worst.reason for x in certain):
            assert same(new_none, none), (seed, new_none, none)
    assert failures > RANDOM_GRAPHS // 5 and refused < RANDOM_GRAPHS // 20
