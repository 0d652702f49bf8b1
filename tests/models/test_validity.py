"""Well-formed files that ORT refuses to load."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from ortdoctor.findings import Cause, Severity
from tests.models.reports import check_model


def parsed(graph):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> g {graph}')


def faults(tmp_path, model, **options):
    onnx.save(model, tmp_path / "model.onnx", **options)
    return [one for one in check_model(tmp_path / "model.onnx").findings if one.severity is not Severity.INFO]


@pytest.mark.parametrize(
    ("graph", "evidence"),
    [
        ("(float[4] x, float16[4] w) => (float16[4] y) {y = Add(x, w)}", "gets float32 and float16"),
        ("(int64[4] x, int32[4] w) => (int64[12] y) {y = Concat<axis=0>(x, x, w)}", "gets int64 and int32"),
        ("(float[4] x) => (float16[4] y) {y = Relu(x)}", "'y' is declared as float16, and computed as float32"),
    ],
)
def test_types_that_do_not_agree(tmp_path, graph, evidence):
    (finding,) = faults(tmp_path, parsed(graph))
    assert (finding.cause, finding.severity) == (Cause.MODEL_CORRUPT, Severity.ERROR)
    assert finding.evidence[0].endswith(evidence)


@pytest.mark.parametrize(
    "graph",
    [
        "(float[4] x, int64[4] w) => (float[4] y) {y = Pow(x, w)}",
        "(float[4] x, float16[4] w) => (float[4] y) {c = Cast<to=1>(w) y = Add(x, c)}",
        "(float[4] x, float top) => (float[4] y) {y = Clip(x, , top)}",
    ],
)
def test_types_that_may_differ(tmp_path, graph):
    assert faults(tmp_path, parsed(graph)) == []


@pytest.mark.parametrize(("op", "warned"), [("Reshape", True), ("Gather", False)])
def test_a_shape_in_external_data(tmp_path, op, warned):
    model = parsed(f"(float[1] x) => (float[1] y) {{y = {op}(x, k)}}")
    model.graph.initializer.append(numpy_helper.from_array(np.array([-1], np.int64), "k"))
    found = faults(tmp_path, model, save_as_external_data=True, location="model.data", size_threshold=0)
    assert [finding.severity for finding in found] == [Severity.WARNING] * warned
