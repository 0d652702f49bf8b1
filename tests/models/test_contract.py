import onnx
import pytest

from ortdoctor.errors import InputError
from ortdoctor.findings import Cause, Severity
from ortdoctor.models.expectations import Assumed, parse_expectations
from tests.models.builder import Graph
from tests.models.reports import check_model
from tests.models.zoo import Case, yolo_dynamic, yolo_static_928
from tests.support.command import ortdoctor


@pytest.fixture
def static(tmp_path):
    return Case(yolo_static_928).build()[0].save(tmp_path)


@pytest.fixture
def dynamic(tmp_path):
    return Case(yolo_dynamic).build()[0].save(tmp_path)


def test_the_yolov9_report_is_explained(static):
    result = ortdoctor("model", "check", static, "--expect", "output1=1x84x8400", "--json")
    finding = result.json["findings"][0]
    assert (result.status, finding["cause"]) == (1, "shape-mismatch")
    for fact in ("1×8×17661", "1×84×8400", "565152 bytes", "2822400 bytes", "4 classes at 928×928"):
        assert fact in "\n".join(finding["evidence"])
    assert result.json["inputs"] == [{"name": "images", "dtype": "float32", "shape": [1, 3, 928, 928]}]


def test_the_text_shows_the_contract_and_what_was_skipped(dynamic):
    result = ortdoctor("model", "check", dynamic)
    assert result.status == 0
    for line in ("images  float32  batch×3×height×width", "IR version 8, opset 16", "was skipped"):
        assert line in result.out


@pytest.mark.parametrize("shape", ["1x8x17661", "8x17661", "1x1x8x17661"])
def test_a_true_assumption_passes(static, shape):
    assert check_model(static, expect=[f"output1={shape}", "images=1x3x928x928"]).ok


def test_a_transposed_assumption_fails_though_the_size_agrees(static):
    assert "layout" in "".join(check_model(static, expect={"output1": (1, 17661, 8)}).findings[0].evidence)


def test_a_wrong_input_is_reported(static):
    assert check_model(static, expect=["images=1x3x640x640"]).findings[0].summary.startswith("'images' is 1×3×928×928")


@pytest.mark.parametrize(("size", "cells"), [("640x640", None), ("928x928", "17661"), ("384x640", "5040")])
def test_free_axes_are_worked_out_from_the_inputs(dynamic, size, cells):
    report = check_model(dynamic, expect=[f"images=1x3x{size}", "output0=1x84x8400"])
    assert report.ok if cells is None else f"is 1×84×{cells}," in report.findings[0].summary


def test_free_axes_alone_are_no_error_and_no_proof(dynamic):
    assert "only for some inputs" in check_model(dynamic, expect=["output0=1x84x8400"]).findings[0].summary
    assert not check_model(dynamic, expect=["output0=1x85x8400"]).ok


def test_a_stale_declaration_is_not_believed(static):
    model = onnx.load(static)
    for dim, size in zip(model.graph.output[1].type.tensor_type.shape.dim, (1, 84, 8400), strict=True):
        dim.dim_value = size
    onnx.save(model, static)
    found = check_model(static, expect=["output1=1x84x8400"]).findings
    assert [x.severity for x in found if x.cause is Cause.SHAPE_MISMATCH] == [Severity.ERROR, Severity.WARNING]


def test_weights_listed_as_inputs_are_not_inputs(tmp_path):
    g = Graph("old")
    g.output("y", g.op("Add", g.input("x", [None, 2]), g.input(g.const([1.0, 2.0]), [2])), [None, 2])
    assert check_model(g.save(tmp_path)).details["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, 2]}]


@pytest.mark.parametrize("text", ["a=b=1x84", "a=b = 1×84", "a=b=1,84", "a=b=(1, 84)", "a=b=[1X84]"])
def test_shapes_as_people_write_them(text):
    assert parse_expectations([text]) == {"a=b": Assumed((1, 84))}


@pytest.mark.parametrize(
    ("text", "shape", "dtype"),
    [
        *((text, (1, 6, 8), "") for text in ("{1,6,8}", "torch.Size([1, 6, 8])", "(1, 6, 8)", "1 6 8", "[1 6 8]")),
        *((text, (1, 6, 8), "") for text in ("1*6*8", "1 x 6 x 8", "TensorShape([1, 6, 8])", "{ 1L, 6L, 8L }")),
        *((text, (1, 6, 8), "float32") for text in ("float32[1,6,8]", "tensor: float32[1,6,8]", "f32[1,6,8]")),
        *((text, (None, 6, 8), "") for text in ("-1x6x8", "?x6x8", "(None, 6, 8)", "['batch', 6, 8]", "Nx6x8")),
        ("batch×6×max_length", (None, 6, None), ""),
        ("1x3xHxW", (1, 3, None, None), ""),
        ("-1x-1", (None, None), ""),
        ("tensor(int64)[batch_size,sequence_length]", (None, None), "int64"),
        ("(8,)", (8,), ""),
        ("[]", (), ""),
    ],
)
def test_shapes_as_tools_print_them(text, shape, dtype):
    assert parse_expectations([f"y={text}"]) == {"y": Assumed(shape, dtype)}


def test_a_free_size_fits_any_and_the_rest_is_still_compared(static, dynamic):
    assert check_model(static, expect=["output1=float32[-1,8,?]"]).ok
    assert "1×8×17661, not 1×84×8400" in check_model(static, expect=["output1=-1x84x8400"]).findings[0].summary
    assert "is float32, not float16" in check_model(static, expect=["output1=half[1,8,17661]"]).findings[0].summary
    assert (
        "×84×17661," in check_model(dynamic, expect=["images=-1x3x928x928", "output0=-1x84x8400"]).findings[0].summary
    )


@pytest.mark.parametrize(
    "text",
    [
        "output0",
        "=1x2",
        "output0=",
        "output0=1x",
        "output0=-2x84",
        "output0=big",
        "output0=[1][84]",
        "output0=1.5x2",
        "nameless=1x2",
    ],
)
def test_a_bad_expectation_is_bad_input(static, text):
    with pytest.raises(InputError, match=r"--expect takes|It has 'images', 'output0' and 'output1'"):
        check_model(static, expect=[text])
