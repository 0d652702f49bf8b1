"""The search's logic, on a stand-in provider. test_finding_the_node.py has the real ones."""

import numpy as np
import onnx
import pytest
from onnx import helper

from ortdoctor.errors import Cancelled
from ortdoctor.findings import Cause, Severity, error, warning
from ortdoctor.progress import Progress
from tests.models.builder import BOOL, I64
from tests.models.planting import MARKS, WIDTH, drift, finish, generated, start, turn, wander
from tests.models.stand_in import search

slow = pytest.mark.slow


def blamed(path, fault="wrong"):
    found = search(path, fault)[1]
    return found.blame, found.node and found.node.name


@slow
@pytest.mark.parametrize("fault", MARKS)
def test_a_fault_at_a_random_node_is_found_by_halving(fault, tmp_path):
    for seed in range(3):
        finding, found = search(generated(tmp_path, 32, fault, 10 * list(MARKS).index(fault) + seed), fault)
        assert (found.blame, found.node.name) == ("node", "planted") and "MatMul 'planted'" in finding.summary
        assert found.searched == 32 and found.trials <= 5 + 3


def test_of_two_wrong_nodes_the_first_is_named_though_it_is_the_milder(tmp_path):
    g, rows = start("two")
    mild = g.op("Add", rows, g.op("Mul", turn(g, rows, "wrong", "first"), np.float32(0.05)))
    rows = turn(g, wander(g, mild, 9), "nan", "second")
    assert blamed(finish(g, rows, tmp_path)) == ("node", "first")


@pytest.mark.parametrize("hidden_for", [0, 1, 6])
def test_a_difference_that_is_hidden_for_a_while_is_traced_to_its_node(hidden_for, tmp_path):
    g, rows = start("hidden")
    rows = g.op("Add", turn(g, turn(g, rows), "wrong", "planted"), np.float32(1000))
    for _ in range(hidden_for):
        rows = g.op("Relu", rows)
    assert blamed(finish(g, g.op("Sub", rows, np.float32(1000)), tmp_path)) == ("node", "planted")


def test_differences_that_change_no_wrong_output_are_passed_over(tmp_path):
    g, rows = start("masked")
    g.output("other", g.op("Mul", turn(g, rows, "wrong", "elsewhere"), np.float32(0)), [2, WIDTH])
    masked = turn(g, rows, "wrong", "masked")
    g.nodes[-1].name = ""
    rows = g.op("Add", rows, g.op("Mul", drift(g, masked, 4), np.float32(0)))
    finding, found = search(finish(g, turn(g, rows, "wrong", "planted"), tmp_path))
    assert found.node.name == "planted"
    assert "before it, the unnamed MatMul that makes 'masked_out0' differs too" in " ".join(finding.evidence)


@slow
def test_rounding_that_adds_up_blames_no_single_node(tmp_path):
    g, rows = start("drifting")
    finding, found = search(finish(g, drift(g, rows, 40), tmp_path))
    assert found.blame == "rounding" and len(found.nodes) > 10 and "No node is wrong" in finding.remedy


@slow
@pytest.mark.parametrize("after", [0, 60])
def test_such_rounding_does_not_hide_a_fault(after, tmp_path):
    g, rows = start("both")
    rows = drift(g, turn(g, drift(g, rows, 60), "wrong", "planted"), after)
    assert blamed(finish(g, rows, tmp_path)) == ("node", "planted")


@pytest.mark.parametrize(("fault", "blame", "severity"), [("wrong", "node", "error"), (None, "rounding", "warning")])
def test_a_decision_excuses_rounding_and_no_wrong_node(fault, blame, severity, tmp_path):
    g, rows = start("deciding")
    product = turn(g, g.op("Relu", rows), fault, "planted")
    g.output("y", g.op("Cast", g.op("Round", g.op("Mul", product, np.float32(1e5))), to=I64), [2, WIDTH], I64)
    finding, found = search(g.save(tmp_path), finding=warning(Cause.WRONG_RESULT, "The results differ."))
    assert (found.blame, finding.severity) == (blame, severity)
    assert "planted" in [node.name for node in found.nodes]


@pytest.mark.parametrize(("fault", "cause"), [("wrong", Cause.WRONG_RESULT), (None, Cause.HARMLESS)])
def test_a_model_that_draws_random_numbers_is_compared_with_the_same_ones(fault, cause, tmp_path):
    g, rows = start("drawn")
    rows = turn(g, g.op("Add", turn(g, rows), g.op("RandomNormalLike", rows)), fault, "planted")
    finding, found = search(finish(g, rows, tmp_path), finding=warning(Cause.NOT_CHECKED, "It draws random numbers."))
    assert finding.cause is cause and (found.node and found.node.name) == (fault and "planted")


def test_an_output_that_is_only_random_numbers_is_no_fault(tmp_path):
    g, _ = start("noise")
    g.nodes.append(helper.make_node("RandomNormal", [], ["y"], shape=[2]))
    g.outputs.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [2]))
    assert search(g.save(tmp_path), finding=warning(Cause.NOT_CHECKED, "It is random."))[0].cause is Cause.HARMLESS


def test_a_wrong_bfloat16_result_is_not_blamed_on_the_node_that_reads_it(tmp_path):
    g, rows = start("brain")
    weights = g.rng.randn(WIDTH, WIDTH)
    weights[0, 0] = MARKS["wrong"]
    rows, weights = (g.op("Cast", each, to=onnx.TensorProto.BFLOAT16) for each in (rows, weights))
    rows = g.op("Cast", g.op("MatMul", rows, weights, name="planted"), to=onnx.TensorProto.FLOAT)
    assert blamed(finish(g, rows, tmp_path)) == ("node", "planted")


def test_a_node_is_found_in_a_function_in_a_branch(tmp_path):
    g, rows = start("nested")
    body = [helper.make_node("MatMul", ["a", "b"], ["c"], "planted"), helper.make_node("Tanh", ["c"], ["d"])]
    g.functions.append(helper.make_function("own", "Layer", ["a", "b"], ["d"], body, [helper.make_opsetid("", 16)]))
    weights = g.rng.randn(WIDTH, WIDTH)
    weights[0, 0] = MARKS["wrong"]

    def taken(side):
        return side.op("Layer", rows, weights, domain="own")

    flag = g.input("flag", [], BOOL)
    g.output("y", g.branch(flag, taken, lambda side: turn(side, rows, "nan"), [2, WIDTH], name="choice"), [2, WIDTH])
    model = g.model(check=False)
    model.opset_import.append(helper.make_opsetid("own", 1))
    onnx.save(model, tmp_path / "nested.onnx")
    assert "MatMul 'planted' in the function Layer inside If 'choice'" in search(tmp_path / "nested.onnx")[0].summary


def test_a_node_is_found_in_a_scan(tmp_path):
    g, rows = start("scanning")
    body = g.child("body")
    state, row = body.input("state", [2, WIDTH]), body.input("row", [WIDTH])
    body.output("next", turn(body, body.op("Add", state, row), "wrong", "planted"), [2, WIDTH])
    path = finish(g, g.op("Scan", rows, rows, body=body.graph(), num_scan_inputs=1), tmp_path)
    assert blamed(path) == ("node", "body/planted")


def test_a_fault_that_does_not_come_again_names_no_node(tmp_path):
    finding, found = search(generated(tmp_path, 8, None, 0), "crash")
    assert (found.blame, found.node, found.trials) == ("not-repeated", None, 1)
    assert finding.severity is Severity.ERROR and "comes and goes" in " ".join(finding.evidence)


def test_a_lost_device_is_not_provoked_again(tmp_path):
    finding, found = search(generated(tmp_path, 8, "crash", 0), "crash", error(Cause.DEVICE_LOST, "It is gone."))
    assert found is None and "belongs to no one node" in finding.evidence[0]


def test_when_the_time_is_up_the_suspects_are_named(tmp_path, monkeypatch):
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr("ortdoctor.models.halving.trials.time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    finding, found = search(generated(tmp_path, 64, "crash", 5), "crash", timeout=45)
    assert found.blame == "unknown" and "planted" in [node.name for node in found.nodes]
    assert "the time for the search ran out" in " ".join(finding.evidence) and "--timeout" in finding.at_terminal


def test_the_search_shows_its_progress_and_can_be_cancelled(tmp_path):
    said = []

    def listen(step):
        said.append(step.text)
        if len(said) == 2:
            progress.cancel()

    progress = Progress(listen)
    with pytest.raises(Cancelled):
        search(generated(tmp_path, 16, "wrong", 0), progress=progress)
    assert said == ["Trial 1: 16 of 16 nodes", "Trial 2: 8 of 16 nodes"]


def test_it_says_why_a_model_whose_function_calls_itself_is_not_searched(tmp_path):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    call, versions = helper.make_node("Again", ["x"], ["y"], domain="own"), [helper.make_opsetid("own", 1)]
    again = helper.make_function("own", "Again", ["x"], ["y"], [call], versions)
    model = helper.make_model(helper.make_graph([call], "endless", [x], [y]), functions=[again], opset_imports=versions)
    onnx.save(model, tmp_path / "m.onnx")
    finding, found = search(tmp_path / "m.onnx", "refuse")
    assert found is None and "Again calls itself" in finding.evidence[-1]
