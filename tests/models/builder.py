"""A small builder of test models, which writes each operator in the form that the model's opset wants."""

import zlib

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

F32, I64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
CANDIDATES = 12
THRESHOLD = np.float32(0.5)
# The opset from which `axes` is an input.
AXES_AS_INPUT = {"Squeeze": 13, "Unsqueeze": 13, "ReduceSum": 13}


class Graph:
    """Operands that are not tensor names become initializers."""

    def __init__(self, name, prefix="", opset=16):
        self.name, self.prefix, self.opset = name, prefix, opset
        self.rng = np.random.RandomState(zlib.crc32(name.encode()))
        self.nodes, self.inputs, self.outputs, self.weights, self.functions = [], [], [], [], []

    def input(self, name, shape, dtype=F32):
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def output(self, name, tensor, shape, dtype=F32):
        self.nodes.append(helper.make_node("Identity", [tensor], [name], f"{self.prefix}emit_{name}"))
        self.outputs.append(helper.make_tensor_value_info(name, dtype, shape))

    def const(self, value, dtype=None):
        array = np.asarray(value)
        array = array.astype(dtype or {"f": np.float32, "i": np.int64, "b": bool}[array.dtype.kind])
        name = f"{self.prefix}const_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(array, name))
        return name

    def op(self, op_type, *operands, name=None, results=1, **attributes):
        if op_type in ("Squeeze", "Unsqueeze") and len(operands) == 2:
            operands, attributes = operands[:1], {"axes": operands[1]}
        if "axes" in attributes and self.opset >= AXES_AS_INPUT.get(op_type, 18):
            operands = (*operands, attributes.pop("axes"))
        name = self.prefix + (name or f"{op_type}_{len(self.nodes)}")
        inputs = [x if isinstance(x, str) else self.const(x) for x in operands]
        outputs = [f"{name}_out{i}" for i in range(results)]
        self.nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
        return outputs[0] if results == 1 else outputs

    def dim(self, tensor, axis):
        """One dimension of a tensor, as a one-element vector."""
        return self.op("Gather", self.op("Shape", tensor), [axis])

    def join(self, *parts, axis=0):
        return self.op("Concat", *parts, axis=axis)

    def cut(self, tensor, start, end, axis):
        return self.op("Slice", tensor, [start], [end], [axis])

    def child(self, name):
        return Graph(name, f"{self.prefix}{name}/", self.opset)

    def branch(self, condition, yes, no, shape, dtype=F32, name="if"):
        """`yes` and `no` are given a graph, and return their result in it."""
        sides = {}
        for label, build in (("then", yes), ("else", no)):
            side = self.child(f"{name}_{label}")
            side.output(f"{side.prefix}result", build(side), shape, dtype)
            sides[f"{label}_branch"] = side.graph()
        return self.op("If", condition, name=name, **sides)

    def graph(self):
        return helper.make_graph(self.nodes, self.name, self.inputs, self.outputs, self.weights)

    def model(self, check=True):
        imports = {"": self.opset} | {node.domain: 1 for node in self.nodes if node.domain}
        model = helper.make_model(
            self.graph(),
            ir_version=8 if self.opset < 19 else 10,
            producer_name="ortdoctor-tests",
            opset_imports=[helper.make_opsetid(*entry) for entry in imports.items()],
            functions=self.functions,
        )
        if check:
            onnx.checker.check_model(model, full_check=True)
        return model

    def save(self, folder, check=True):
        path = folder / f"{self.name}.onnx"
        path.write_bytes(self.model(check).SerializeToString())
        return path
