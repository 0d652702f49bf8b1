"""Times `model check` on graphs of 10,000 and 100,000 nodes, and on a model with 8 GiB of external data.

    python scripts/benchmarks/models.py

No pack is used, so the figures are those of reading and analysing the file. Each is the best of two, in CPU time.
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from onnx import TensorProto

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from ortdoctor.findings import Report
from ortdoctor.workflows.model_check import check_model
from tests.models.builder import I64, Graph
from tests.models.zoo import by_compress, candidates


def chain(g, rows):
    return g.op("Add", g.op("Relu", rows), "one")


def shape_arithmetic(g, rows):
    return g.op("Reshape", rows, g.join(g.op("Gather", g.op("Shape", rows), "first"), "rest"))


def selections(g, rows):
    return g.op("Compress", rows, g.op("Greater", g.op("ReduceMax", rows, axes=[1], keepdims=0), "one"), axis=0)


def branches(g, rows):
    return g.branch("flag", lambda side: side.op("Neg", rows), lambda _: rows, [None, 4], name=f"if{len(g.nodes)}")


def build(folder, block, nodes_within, nodes):
    g = Graph(f"{block.__name__}{nodes}")
    candidates(g)
    g.input("flag", [], TensorProto.BOOL)
    for name, value in {"one": 1.0, "first": [0], "rest": [-1]}.items():
        g.const(value)
        g.weights[-1].name = name
    rows = by_compress(g, "boxes")
    while len(g.nodes) * (1 + nodes_within) < nodes:
        rows = block(g, rows)
    g.output("best", g.op("ArgMax", rows), [1, 4], I64)
    return g.save(folder, check=False)


def seconds(path):
    gc.collect()  # What the last check left behind.
    start = time.process_time()
    if Report(check_model(path).findings).ok:
        raise SystemExit(f"The hazard in {path.name} was not found.")
    return time.process_time() - start


def command_seconds(path):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ortdoctor", "model", "check", path], capture_output=True)
    return time.perf_counter() - start


def external_data(folder):
    g = Graph("large")
    g.output("y", g.op("MatMul", g.input("x", [1, 1 << 26]), "w"), [1, 32])
    g.weights.append(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1 << 26, 32]))
    g.weights[0].data_location = TensorProto.EXTERNAL
    g.weights[0].external_data.add(key="location", value="w.data")
    (folder / "w.data").touch()
    os.truncate(folder / "w.data", 8 << 30)
    path, start = g.save(folder, check=False), time.process_time()
    tracemalloc.start()
    ok = Report(check_model(path).findings).ok
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"8 GiB of external data: ok={ok}, {(time.process_time() - start) * 1000:.0f} ms, {peak / 1e6:.1f} MB")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["ORTDOCTOR_HOME"] = str(folder / "home")
        for block, nodes_within in ((chain, 0), (shape_arithmetic, 0), (selections, 0), (branches, 3)):
            paths = [build(folder, block, nodes_within, nodes) for nodes in (10_000, 100_000)]
            small, large = (min(seconds(path) for _ in range(2)) for path in paths)
            print(f"{block.__name__:17} 10,000 nodes {small:.2f} s, 100,000 nodes {large:.2f} s: {large / small:.1f}×")
            small, large = map(command_seconds, paths)
            print(f"{'  the command':17} 10,000 nodes {small:.2f} s, 100,000 nodes {large:.2f} s: {large / small:.1f}×")
        external_data(folder)


if __name__ == "__main__":
    main()
