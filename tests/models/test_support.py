"""A model against the active pack's own ORT."""

import numpy as np
import pytest
from onnx import TensorProto

from ortdoctor.children import HelperRun
from ortdoctor.findings import Cause, Severity
from ortdoctor.models.loading import loading
from ortdoctor.models.runner import ModelRunner
from ortdoctor.runtime.lookup import proven_pack
from tests.models.builder import Graph
from tests.models.oracle import run_in_ort
from tests.models.reports import check_model
from tests.support.command import ortdoctor
from tests.support.published import minilm, piper_voice


def one_node(folder, op, dtype=TensorProto.FLOAT, *, opset=16, ir=8, **attributes):
    g = Graph(f"{op}-{opset}-{ir}", opset=opset)
    g.output("y", g.op(op, g.input("x", [2, 2], dtype), **attributes), None, dtype)
    model = g.model(check=False)
    model.ir_version = ir
    (path := folder / f"{g.name}.onnx").write_bytes(model.SerializeToString())
    return path


def loads(path, dtype=np.float32):
    return not isinstance(run_in_ort([(str(path), [{"x": np.eye(2, dtype=dtype)}], True)])[0][0], str)


def test_the_limits_are_those_of_the_pack(cpu_home, tmp_path):
    report = check_model(one_node(tmp_path, "Relu", opset=99, ir=99))
    assert [finding.cause for finding in report.findings] == [Cause.MODEL_UNSUPPORTED] * 2
    opset, ir = report.details["max_opset"], report.details["max_ir_version"]
    paths = [one_node(tmp_path, "Relu", opset=a, ir=b) for a, b in ((opset, ir), (opset + 1, ir), (opset, ir + 1))]
    assert list(map(loads, paths)) == [True, False, False]


@pytest.mark.parametrize("versions", [{"opset": 99}, {"ir": 99}])
def test_versions_that_do_not_exist_need_no_pack(versions, tmp_path):
    report = check_model(one_node(tmp_path, "Relu", **versions))
    assert [finding.cause for finding in report.findings] == [Cause.MODEL_UNSUPPORTED, Cause.NOT_CHECKED]


def test_a_plugin_operator_is_named(cpu_home, tmp_path):
    report = check_model(one_node(tmp_path, "EfficientNMS_TRT", domain="TRT"))
    assert not report.ok and "TRT.EfficientNMS_TRT" in report.findings[0].summary


def test_a_type_without_a_kernel_is_named(cpu_home, tmp_path):
    path = one_node(tmp_path, "Det", TensorProto.DOUBLE)
    assert "Det on double" in check_model(path).findings[0].summary
    assert not loads(path, np.float64)


def half_range(g):
    one = g.const(1, np.float16)
    return g.op("Range", one, g.input("x", [], TensorProto.FLOAT16), one), TensorProto.FLOAT16


REFUSED = {
    "a type that the operator forbids": half_range,
    "an unknown attribute": lambda g: (g.op("Relu", g.input("x", [2]), slope=2), 1),
    "a missing attribute": lambda g: (g.op("Concat", g.input("x", [2]), "x"), 1),
    "too many inputs": lambda g: (g.op("Relu", g.input("x", [2]), "x"), 1),
    "shapes that do not fit": lambda g: (g.op("MatMul", g.input("x", [2, 3]), np.ones((4, 5))), 1),
    "a value that the kernel refuses": lambda g: (g.op("DepthToSpace", g.input("x", None), blocksize=2, mode="X"), 1),
    "two nodes of one name": lambda g: (g.op("Relu", g.op("Neg", g.input("x", [2]), name="a"), name="emit_y"), 1),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_whatever_ort_refuses_to_load_is_a_fault(kind, cpu_home, tmp_path):
    g = Graph("refused")
    tensor, dtype = REFUSED[kind](g)
    g.output("y", tensor, None, dtype)
    report = check_model(g.save(tmp_path, check=False))
    assert (report.ok, report.details["loads"]) == (False, False)
    assert report.findings[0].cause is Cause.MODEL_UNSUPPORTED and report.findings[0].evidence


def test_a_load_that_fails_for_the_machines_sake_or_never_ends_is_no_fault_of_the_model(cpu_home):
    runner, started = ModelRunner(proven_pack(), 5), {"event": "stage", "name": "session"}
    refused = {"event": "opened", "provider": "CPUExecutionProvider", "refusal": "MemoryError: std::bad_alloc"}
    for events, status, loads, severity in [
        ([started, refused, {"event": "finished"}], 0, None, Severity.WARNING),
        ([started], None, None, Severity.WARNING),
        ([started], -9, None, Severity.WARNING),
        ([started], -11, False, Severity.ERROR),
    ]:
        answer, (finding,) = loading(HelperRun(events=events, status=status, output=""), runner)
        assert (answer, finding.severity) == (loads, severity), status


def test_with_no_pack_it_does_not_say_that_the_model_is_sound(tmp_path):
    shown = ortdoctor("model", "check", one_node(tmp_path, "Relu", slope=2)).out
    assert "ONNX Runtime was not asked to load it" in shown and "No fault was found in the model" not in shown


def test_what_ort_writes_out_or_widens_is_not_missing(cpu_home, tmp_path):
    assert check_model(one_node(tmp_path, "HardSwish")).findings == ()
    assert check_model(one_node(tmp_path, "Det", TensorProto.FLOAT16)).findings == ()


def test_operators_that_cuda_lacks_are_listed(cuda_home, tmp_path):
    report = check_model(one_node(tmp_path, "Det"))
    assert report.ok and report.details["provider"] == "CUDAExecutionProvider"
    assert report.findings[0].evidence == ("Det on float",)
    assert check_model(one_node(tmp_path, "Relu")).findings == ()
    assert "on CUDAExecutionProvider" in check_model(one_node(tmp_path, "Relu", slope=2)).findings[0].summary


def test_a_pack_without_its_driver_is_no_fault_of_the_model(cuda_home, simulate, tmp_path):
    simulate(fault="driver-not-loaded")
    report = check_model(one_node(tmp_path, "Relu"))
    assert report.ok and {finding.cause for finding in report.findings} <= {Cause.NOT_CHECKED}
    assert report.details["max_opset"]


def test_a_damaged_store_does_not_stop_the_check(home, tmp_path):
    home.mkdir()
    (home / "state.json").write_text("{")
    report = check_model(one_node(tmp_path, "Relu"))
    assert report.ok and report.findings[0].cause is Cause.STORE_DAMAGED


def test_published_models_give_no_false_error(cpu_home):
    assert check_model(minilm()).findings == ()
    # The voice's `x[mask] = y` really does scatter nothing on most inputs.
    assert [(x.cause, x.severity) for x in check_model(piper_voice()).findings] == [
        (Cause.EMPTY_TENSOR, Severity.WARNING)
    ]
