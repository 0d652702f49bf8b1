"""`model repair` as a whole: its files, its verification and its refusals."""

import os

import numpy as np
import onnx
import pytest

from ortdoctor.errors import InputError
from ortdoctor.findings import Cause, Severity
from ortdoctor.models.repair import verification
from ortdoctor.models.repair.builder import Builder
from tests.models.builder import F32, I64, Graph
from tests.models.oracle import run_in_ort
from tests.models.reports import check_model, repair_model
from tests.models.variations import HAZARDS, SAFE
from tests.models.zoo import by_compress, candidates
from tests.support.command import ortdoctor

BOTH = {"with_detections": True, "without_detections": True}
VERIFIED = [name for name in HAZARDS if name.startswith("empty_")]
VERIFIED += ["best_of_two_selections", "selection_leaves_a_branch", "victim_in_a_function_within_a_function"]


def text(report):
    return "\n".join(line for finding in report.findings for line in (finding.summary, *finding.evidence))


def saved(name, folder):
    return HAZARDS[name].build()[0].save(folder)


@pytest.mark.parametrize("name", VERIFIED)
def test_a_hazard_is_repaired_and_verified_on_made_up_inputs(name, cpu_home, tmp_path):
    path = saved(name, tmp_path)
    report = repair_model(path, tmp_path / "out.onnx")
    assert report.ok and report.details["verified"] == BOTH, text(report)
    assert HAZARDS[name].victim in report.findings[0].summary
    assert sorted(os.listdir(tmp_path)) == sorted([path.name, "out.onnx"])


def test_the_command_keeps_the_original_and_its_metadata(cpu_home, tmp_path):
    g, feeds = HAZARDS["empty_argmax"].build()
    model = g.model()
    model.doc_string, model.model_version = "Finds cats.", 7
    onnx.helper.set_model_props(model, {"names": "{0: 'Käfer'}"})
    onnx.save(model, path := tmp_path / "m ü.onnx")
    np.savez(tmp_path / "x.npz", **feeds["some"])
    result = ortdoctor("model", "repair", path, "-o", tmp_path / "out.onnx", "--inputs", tmp_path / "x.npz")
    assert result.status == 0 and "the copy gives zeros" in result.out and "TensorRT" in result.out
    assert onnx.load(path) == model
    assert check_model(tmp_path / "out.onnx").findings == ()
    copy = onnx.load(tmp_path / "out.onnx")
    for each in (copy, model):
        each.graph.ClearField("node")
    assert copy == model


def test_a_case_out_of_reach_is_unverified_until_inputs_reach_it(cpu_home, tmp_path):
    g = Graph("picky")
    feeds = candidates(g)
    rows = g.op("Compress", "boxes", g.op("Greater", "scores", 1e6), axis=0)
    g.output("rows", g.op("Reshape", rows, [0, -1]), ["n", 4])
    report = repair_model(g.save(tmp_path), tmp_path / "out.onnx")
    assert report.ok and report.details["verified"] == {"with_detections": False, "without_detections": True}
    assert report.findings[0].summary == "The case with detections is unverified."
    strong = feeds["some"] | {"scores": feeds["some"]["scores"] * 2e6}
    assert repair_model(g.save(tmp_path), tmp_path / "out.onnx", inputs=strong).details["verified"] == BOTH


def test_with_no_pack_it_repairs_and_says_what_it_skipped(tmp_path):
    report = repair_model(saved("empty_topk", tmp_path), tmp_path / "out.onnx")
    assert report.ok and "unverified" in report.findings[0].summary
    assert not any(report.details["verified"].values())
    assert check_model(tmp_path / "out.onnx").ok


def test_verification_catches_a_wrong_rewrite(cpu_home, tmp_path, monkeypatch):
    monkeypatch.setattr(Builder, "cut_unless", lambda self, found, tensor, axis, length: tensor)
    for name in ("empty_roialign", "empty_reshape_wildcard"):  # The original runs on no detections, and does not.
        report = repair_model(saved(name, tmp_path), tmp_path / "out.onnx")
        assert not report.ok and "failed its verification" in report.findings[0].summary
        assert not (tmp_path / "out.onnx").exists()


def test_a_model_that_draws_random_numbers_is_verified(cpu_home, tmp_path):
    g = Graph("noisy")
    candidates(g)
    noisy = g.op("Add", "boxes", g.op("RandomNormalLike", "boxes"))
    g.output("rows", g.op("MatMul", by_compress(g, noisy), np.eye(4)), ["n", 4])
    assert repair_model(g.save(tmp_path), tmp_path / "out.onnx").details["verified"] == BOTH


def test_an_original_that_crashes_ort_is_still_the_reference(cpu_home, tmp_path):
    g = Graph("crashing")
    candidates(g)
    rows = by_compress(g, "boxes")
    g.output("squares", g.op("Einsum", rows, rows, equation="ab,ab->a"), ["n"])
    report = repair_model(g.save(tmp_path), tmp_path / "out.onnx")
    assert report.details["verified"] == BOTH, text(report)


def test_a_made_up_input_cannot_take_all_the_memory(cpu_home, tmp_path, monkeypatch):
    monkeypatch.setattr(verification, "_memory", lambda model: 50 << 20)
    g, _ = HAZARDS["empty_topk"].build()
    side = g.op("Cast", g.op("Mul", g.op("Relu", g.op("ReduceMin", "scores")), 50.0), to=I64)
    g.output("size", g.op("ReduceMax", g.op("ConstantOfShape", g.join(side, side, [1])), keepdims=0), [])
    results, judge = [], verification._trial
    monkeypatch.setattr(verification, "_trial", lambda *given: results.extend(given[1]) or judge(*given))
    assert repair_model(g.save(tmp_path), tmp_path / "out.onnx").details["verified"] == BOTH
    assert any("Available memory" in result.get("error", "") for result in results)


@pytest.mark.parametrize(
    ("tail", "opset", "reason"),
    [
        (lambda g, x: g.op("TopK", x, [3], axis=0, results=2)[0], 16, "needs at least 3 rows"),
        (lambda g, x: g.op("Gather", x, [1]), 16, "needs at least 2 rows"),
        (lambda g, x: g.op("Reshape", g.op("Squeeze", x), [0, -1]), 16, "names no axes"),
        (lambda g, x: g.op("Gemm", x, x, np.ones(4), transA=1), 16, "cannot be put back"),
        (lambda g, x: g.op("Reshape", x, [0, -1]), 10, "needs opset 11"),
    ],
)
def test_what_cannot_be_repaired_is_refused_with_the_reason(tail, opset, reason, tmp_path):
    g = Graph("hard", opset=opset)
    candidates(g)
    g.output("y", tail(g, by_compress(g, "boxes")), [None, None], F32)
    report = repair_model(g.save(tmp_path), tmp_path / "out.onnx")
    assert not report.ok and reason in report.findings[0].summary
    assert os.listdir(tmp_path) == ["hard.onnx"]


def test_a_sound_model_is_copied_unchanged(tmp_path):
    path = SAFE["safe_padded"].build()[0].save(tmp_path)
    report = repair_model(path, tmp_path / "out.onnx")
    assert [finding.severity for finding in report.findings] == [Severity.INFO]
    assert (tmp_path / "out.onnx").read_bytes() == path.read_bytes()


def test_a_broken_file_is_reported(tmp_path):
    (tmp_path / "m.onnx").write_text("<html></html>")
    assert repair_model(tmp_path / "m.onnx", tmp_path / "out.onnx").findings[0].cause is Cause.MODEL_CORRUPT


@pytest.fixture
def split(tmp_path):
    (tmp_path / "in").mkdir()
    g, feeds = HAZARDS["empty_roialign"].build()
    onnx.save(
        g.model(), path := tmp_path / "in" / "m.onnx", save_as_external_data=True, location="w", size_threshold=30
    )
    assert (tmp_path / "in" / "w").stat().st_size
    return path, feeds


def test_the_original_is_never_overwritten(split, tmp_path, linux):
    path, _ = split
    (tmp_path / "soft.onnx").symlink_to(path)
    os.link(path, tmp_path / "hard.onnx")
    for output in (path, path.parent / ".." / "in" / "m.onnx", path.parent / "w", *tmp_path.glob("*.onnx")):
        with pytest.raises(InputError, match="never overwritten"):
            repair_model(path, output)


def test_external_data_goes_with_the_copy(split, cpu_home, tmp_path):
    path, feeds = split
    assert repair_model(path, path.with_name("beside.onnx")).details["verified"] == BOTH
    assert repair_model(path, tmp_path / "out.onnx").details["verified"] == BOTH
    assert sorted(os.listdir(tmp_path)) == ["in", "out.onnx", "out.onnx.data"]
    (path.parent / "w").unlink()
    [[(masks,)]] = run_in_ort([(str(tmp_path / "out.onnx"), [feeds["some"]], True)])
    assert masks.shape == (3, 1, 4, 4)


def test_the_repair_that_a_check_names_can_be_run_as_it_stands(tmp_path):
    path = HAZARDS["empty_reshape_wildcard"].build()[0].save(tmp_path)
    [action] = check_model(path).findings[0].actions
    assert ortdoctor(*action.arguments).status == 0
    assert check_model(path.with_name(f"{path.stem}-repaired.onnx")).ok
