import cProfile
import pstats

import numpy as np
import pytest
from onnx import helper

from ortdoctor.findings import Cause, Severity
from tests.models.builder import I64, Graph
from tests.models.reports import check_model
from tests.models.variations import HAZARDS, SAFE
from tests.models.zoo import by_compress, candidates

OPSETS = (11, 13, 18, 21)


def empties(path):
    return [finding for finding in check_model(path).findings if finding.cause is Cause.EMPTY_TENSOR]


@pytest.mark.parametrize("name", HAZARDS)
def test_a_hazard_is_found_with_its_source_and_its_victim(name, tmp_path):
    case = HAZARDS[name]
    for opset in OPSETS:
        found = empties(case.build(opset)[0].save(tmp_path))
        mine = [x for x in found if f"{case.source}'" in x.summary and f"{case.victim}'" in x.evidence[0]]
        assert mine, (opset, found)
        assert mine[0].severity is (Severity.ERROR if case.fails else Severity.WARNING)
        assert "model repair" in mine[0].remedy


@pytest.mark.parametrize("name", SAFE)
def test_a_look_alike_is_not_flagged(name, tmp_path):
    for opset in OPSETS:
        report = check_model(SAFE[name].build(opset)[0].save(tmp_path))
        assert [finding for finding in report.findings if finding.severity is not Severity.INFO] == [], opset


def test_the_path_leads_from_the_source_into_the_branch(tmp_path):
    (finding,) = empties(HAZARDS["empty_in_if"].build()[0].save(tmp_path))
    assert finding.evidence[1] == (
        "path: NonMaxSuppression 'select' -> Gather 'Gather_3' -> Gather 'Gather_4' -> Div 'then/Div_0'"
        " -> Reshape 'then/flatten_rows'"
    )


def test_a_node_in_a_function_is_named_as_in_the_file(tmp_path):
    (finding,) = empties(HAZARDS["victim_in_a_function_within_a_function"].build()[0].save(tmp_path))
    assert "ArgMax 'victim' in the function Pick" in finding.summary


def test_unnamed_nodes_in_any_order_are_named_by_their_outputs(tmp_path):
    g, _ = HAZARDS["empty_topk"].build()
    for node in g.nodes:
        node.name = ""
    g.nodes.reverse()
    (finding,) = empties(g.save(tmp_path, check=False))
    assert "the unnamed TopK that makes 'top_score_out0'" in finding.summary


def test_a_chain_far_longer_than_the_recursion_limit(tmp_path):
    g = Graph("long")
    candidates(g)
    rows = by_compress(g, "scores")
    for _ in range(5000):
        rows = g.op("Neg", rows)
    g.output("best", g.op("ArgMax", rows, name="victim"), [1], I64)
    (finding,) = empties(g.save(tmp_path, check=False))
    assert "(4990 more nodes)" in finding.evidence[1]


def test_the_work_grows_with_the_graph_and_no_faster(tmp_path):
    def calls(blocks):
        g = Graph("linear")
        candidates(g)
        rows = "scores"
        for index in range(blocks):
            kept = g.op("Compress", rows, g.op("Greater", rows, 0.5))
            some = g.op("Greater", g.op("Size", kept), 0)
            rows = g.branch(some, lambda b, x=kept: b.op("Neg", x), lambda _, x=rows: x, [None], name=f"if{index}")
        g.output("best", g.op("ArgMax", kept), [1], I64)
        path = g.save(tmp_path, check=False)
        with cProfile.Profile() as profile:
            assert empties(path)
        return pstats.Stats(profile).total_calls

    assert calls(400) <= 10.2 * calls(40)


def test_many_selections_give_a_report_of_bounded_length(tmp_path):
    g = Graph("many")
    candidates(g)
    masks = [g.op("Greater", "scores", float(threshold)) for threshold in np.linspace(0, 1, 200)]
    picks = [g.op("ArgMax", g.op("Compress", "scores", mask)) for mask in masks]
    g.output("best", g.join(*picks), [200], I64)
    found = empties(g.save(tmp_path))
    assert len(found) == 41
    assert "160 more nodes" in found[-1].summary


def test_it_says_where_it_lost_the_trail(tmp_path):
    g = Graph("plugin")
    candidates(g)
    g.output("best", g.op("ArgMax", g.op("Sort", by_compress(g, "scores"), domain="vendor", name="own")), [1], I64)
    notes = [finding.evidence for finding in check_model(g.save(tmp_path)).findings if "followed" in finding.summary]
    assert notes == [("Sort 'own'",)]


@pytest.mark.parametrize(
    ("callee", "cause"), [(lambda i: 0, Cause.MODEL_CORRUPT), (lambda i: i + 1, Cause.NOT_CHECKED)]
)
def test_functions_that_recurse_or_explode_are_not_expanded(callee, cause, tmp_path):
    g = Graph("bomb")
    g.output("y", g.op("F0", g.input("x", [1]), domain="local"), [1])
    for level in range(40):
        nodes = [helper.make_node(f"F{callee(level)}", [a], [b], domain="local") for a, b in ("xt", "ty")]
        g.functions.append(helper.make_function("local", f"F{level}", ["x"], ["y"], nodes, []))
    assert check_model(g.save(tmp_path, check=False)).findings[0].cause is cause
