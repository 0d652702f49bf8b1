"""Small models whose right answers NumPy can give, and a few ways to look at a Session from outside."""

import os
import subprocess
import sys
import textwrap
import time

import numpy
import psutil
from onnx import TensorProto, helper, numpy_helper

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)


def tensor(shape, element=TensorProto.FLOAT):
    return helper.make_tensor_type_proto(element, shape)


def build(nodes, inputs, outputs, weights=None, note="", ir_version=9):
    ends = [[helper.make_value_info(name, kind) for name, kind in side.items()] for side in (inputs, outputs)]
    constants = [numpy_helper.from_array(value, name) for name, value in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", *ends, constants)
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, ir_version=ir_version, opset_imports=opsets, doc_string=note).SerializeToString()


def echo(**kinds):
    """Gives each input `name` back as `name_out`."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in kinds]
    return build(nodes, kinds, {f"{name}_out": kind for name, kind in kinds.items()})


_RANDOM = numpy.random.default_rng(5)
_FILTER = _RANDOM.normal(0, 0.5, (4, 2, 1, 1)).astype(numpy.float32)
_MATRIX = _RANDOM.normal(0, 0.5, (6, 3)).astype(numpy.float32)


def network(note=""):
    """Goes through cuDNN, cuBLAS and a kernel of ORT's own. A `note` makes it another model."""
    nodes = [
        helper.make_node("Conv", ["x", "filter"], ["a"]),
        helper.make_node("MatMul", ["a", "matrix"], ["b"]),
        helper.make_node("Sigmoid", ["b"], ["y"]),
    ]
    weights = {"filter": _FILTER, "matrix": _MATRIX}
    return build(nodes, {"x": tensor(["batch", 2, 5, 6])}, {"y": tensor(["batch", 4, 5, 3])}, weights, note)


def ask(session, seed=0, batch=1):
    """Run `network` on inputs of this seed's own, and check the numbers."""
    x = numpy.random.default_rng(seed).normal(size=(batch, 2, 5, 6)).astype(numpy.float32)
    (y,) = session.run(None, {"x": x})
    expected = 1 / (1 + numpy.exp(-numpy.einsum("nchw,oc->nohw", x, _FILTER[:, :, 0, 0]) @ _MATRIX))
    numpy.testing.assert_allclose(y, expected, atol=5e-3)  # The GPU multiplies in TF32.


def endless():
    """Counts to its input `n`, which can take for ever."""
    whole, truth = tensor([], TensorProto.INT64), tensor([], TensorProto.BOOL)
    inputs = [helper.make_value_info(*pair) for pair in (("i", whole), ("go", truth), ("last", whole))]
    outputs = [helper.make_value_info(*pair) for pair in (("more", truth), ("next", whole))]
    steps = [helper.make_node("Identity", ["go"], ["more"]), helper.make_node("Identity", ["i"], ["next"])]
    loop = helper.make_node("Loop", ["n", "", "n"], ["y"], body=helper.make_graph(steps, "body", inputs, outputs))
    return build([loop], {"n": whole}, {"y": whole})


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            if child.status() == psutil.STATUS_ZOMBIE or "session_worker" in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            pass
    return found if parent else [child for child in found if child.pid not in _others]


_others = set()


def ignore_present_children():
    """Other tests of this process may have left zombies."""
    _others.clear()
    _others.update(child.pid for child in psutil.Process().children())


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)


def suspend(process):
    """Until one of its threads has taken the signal, the others go on."""
    process.suspend()
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED)


def busy(worker):
    spent = sum(worker.cpu_times()[:2])
    wait_until(lambda: sum(worker.cpu_times()[:2]) > spent + 0.05)


def start_program(code, *arguments, **options):
    """ORT is never imported into the tests' own process."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, env=os.environ | {"PYTHONPATH": root}, **pipes, **options)


def run_program(code, *arguments, **options):
    with start_program(code, *arguments, **options) as program:
        out, err = program.communicate()
    assert program.returncode == 0, err
    return out.strip()
