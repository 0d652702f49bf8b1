"""A provider inside this process, for the search's logic: ONNX's reference evaluator, with planting.py's faults."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from ortdoctor.children import HelperRun
from ortdoctor.findings import Cause, error
from ortdoctor.models.bench import bench_for
from ortdoctor.models.feeds import made_up_feeds
from ortdoctor.models.halving.trials import Rig
from ortdoctor.models.halving.verdict import with_its_node
from ortdoctor.models.reading import read_model
from ortdoctor.models.runner import ModelRunner
from tests.models.planting import MARKS

PROVIDER = "StandInExecutionProvider"
CAUSES = {"refuse": Cause.MODEL_UNSUPPORTED, "crash": Cause.PROCESS_CRASH, "hang": Cause.HANG}


class Fault(Exception):
    pass


def _tf32(values):
    return ((values.view(np.uint32) + 0x1000) & ~np.uint32(0x1FFF)).view(np.float32)


class MatMul(OpRun):
    op_domain = ""

    def _run(self, rows, weights):
        fault = next((name for name, mark in MARKS.items() if weights.flat[0] == mark), None)
        if fault in CAUSES:
            raise Fault(fault)
        product = (_tf32(rows.astype(np.float32)) @ _tf32(weights.astype(np.float32))).astype(rows.dtype)
        if fault == "wrong":
            product[0, ::2] *= -1
        if fault == "nan":
            product[0, 0] = np.nan
        return (product,)


@dataclass(frozen=True)
class StandIn(ModelRunner):
    def call(self, helper, request, on_event=None):
        faulty = [MatMul] if self.provider == PROVIDER else []
        feed = {name: np.load(path) for name, path in request["inputs"].items()}
        try:
            results = ReferenceEvaluator(onnx.load(request["model"]), new_ops=faulty).run(None, feed, intermediate=True)
        except Fault as fault:
            return HelperRun((), str(fault), 1)
        for name, path in request["outputs"].items():
            np.save(path, results[name])
        return HelperRun((), "", 0)

    def failure(self, run):
        return error(CAUSES[run.output], f"It would {run.output}.") if run.status else None


def search(path, fault="wrong", finding=None, timeout=3600, progress=None):
    """The finding with its node, and what the search reports."""
    model, failure = read_model(path), CAUSES.get(fault)
    runner = StandIn(
        SimpleNamespace(id="stand-in", plugin=None, provider=PROVIDER),
        timeout,
        **{"progress": progress} if progress else {},
    )
    finding = finding or error(failure or Cause.WRONG_RESULT, "Something is wrong.")
    with bench_for(model) as bench:
        rig = Rig(bench, runner, replace(runner, cpu_only=True), failure, 0)
        return with_its_node(finding, rig, bench.store(next(made_up_feeds(model))), () if failure else ["y"])
