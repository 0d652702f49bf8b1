"""Writes assets/probe.onnx, and assets/probe.json with inputs and the outputs that float64 NumPy gives for them.

Each of its operators reaches the GPU through another library, and each can fail alone: Conv through cuDNN, MatMul
through cuBLAS, and Sigmoid through one of ONNX Runtime's own kernels.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

# Old enough for every ONNX Runtime that ortdoctor examines.
GRAPH = """<ir_version: 7, opset_import: ["" : 13]>
probe (float[1,3,8,8] x) => (float[1,16] y) {
    c = Conv <kernel_shape = [3,3], pads = [1,1,1,1]> (x, filter, bias)
    f = Flatten (c)
    m = MatMul (f, matrix)
    y = Sigmoid (m)
}"""
WEIGHTS = {"filter": (4, 3, 3, 3), "bias": (4,), "matrix": (256, 16)}
INPUT_SHAPE = (1, 3, 8, 8)
CASES = 3  # A different input each time shows a runtime that repeats an earlier answer.


def reference(x: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    convolved = np.einsum("nchwij,ocij->nohw", windows, weights["filter"]) + weights["bias"][:, None, None]
    return 1 / (1 + np.exp(-convolved.reshape(1, -1) @ weights["matrix"]))


def main(folder: Path) -> None:
    random = np.random.default_rng(1)
    weights = {name: random.uniform(-0.3, 0.3, shape).astype(np.float32) for name, shape in WEIGHTS.items()}
    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "probe.onnx")
    inputs = [random.integers(-64, 65, INPUT_SHAPE) / 64 for _ in range(CASES)]
    cases = [{"input": x.ravel().tolist(), "expected": reference(x, weights).ravel().round(9).tolist()} for x in inputs]
    probe = {"version": 1, "input_name": "x", "input_shape": INPUT_SHAPE, "output_name": "y", "cases": cases}
    (folder / "probe.json").write_text(json.dumps(probe) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent / "assets")
