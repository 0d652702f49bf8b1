"""Runs models in a pack's ORT with none of ortdoctor's code, to hold its claims against the real thing."""

import os
import pickle
import subprocess
import sys

from ortdoctor.runtime.lookup import proven_pack

_PROGRAM = """
import pickle, sys, onnxruntime as ort
ort.set_default_logger_severity(4)
results = []
for model, feeds, optimize in pickle.load(sys.stdin.buffer):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    results.append([])
    try:
        session = ort.InferenceSession(model, options)
    except Exception as failure:
        results[-1] += [f"not loaded: {failure}"] * len(feeds)
        continue
    for feed in feeds:
        try:
            results[-1].append(session.run(None, feed))
        except Exception as failure:
            results[-1].append(str(failure))
pickle.dump(results, sys.stdout.buffer)
"""


def run_in_ort(jobs):
    """For each (model's bytes or path, feeds, optimize): a list with each feed's outputs, or ORT's message."""
    environment = os.environ | {"PYTHONPATH": proven_pack("cpu").site, "ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM], input=pickle.dumps(jobs), env=environment, capture_output=True
    )
    assert done.returncode == 0, (done.returncode, done.stderr.decode())
    return pickle.loads(done.stdout)
