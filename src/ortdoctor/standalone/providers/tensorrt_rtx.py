"""The helper that gives a model to the parser and the builder of TensorRT for RTX. Neither needs a GPU."""

from __future__ import annotations

import importlib
import os
import re
from typing import Any

from .. import loader
from ..channel import Channel
from ..installed import InstalledPack
from ..model_parts import GraphCompiler, Objection, examine
from ..platforms import linker
from ..reporting import reported

BINDINGS = "tensorrt_rtx_bindings"
_LIBRARY = re.compile(r"(lib)?tensorrt_(onnxparser_)?rtx(_[\d_]+\.dll|\.so(\.\d+){3})")
# The provider adds these from a library of plugins, which does not load without a driver.
_FROM_PLUGINS = (
    *("NonZero", "MatMulNBits", "QMoE", "GroupQueryAttention", "LinearAttention", "CausalConvWithState"),
    "com.microsoft.RotaryEmbedding",
)
_ASSUMED_SIZES = (0, 1, 32767)  # The least, the usual and the most that the provider assumes of a free axis.
_NODE = re.compile(r"ortdoctor#(\d+)#")
_SOURCE_PLACE = re.compile(r"\[[\w.: ]+\] |^\w+::\w+: |\.? In \w+ at /\S+:\d+|^Invalid Node - .*\n")


@reported
def main(request: dict[str, Any], channel: Channel) -> None:
    pack = InstalledPack(**request["pack"])
    channel.send("stage", name="libraries")
    loader.enter(pack)
    folder = os.path.join(pack.site, (pack.plugin or {})["module"])
    names = sorted(filter(_LIBRARY.fullmatch, os.listdir(folder)), key=len)  # The parser imports the other.
    linker.load_libraries([os.path.join(folder, name) for name in names])
    compiler = _RtxCompiler(importlib.import_module(BINDINGS), request["model"], request["capability"])
    channel.send("compiler", version=compiler.version, capability=compiler.capability)
    examine(compiler, request, channel)


class _RtxCompiler(GraphCompiler):
    def __init__(self, tensorrt: Any, path: str, capability: str | None) -> None:
        """`path` is where external data is sought. It builds for an RTX 30 unless it knows that `capability`."""
        self._tensorrt, self._path, self.version = tensorrt, path, tensorrt.__version__
        known = capability and hasattr(tensorrt.ComputeCapability, _target(capability))
        self.capability = capability if capability and known else "8.6"
        errors: list[str] = []
        self._errors = errors

        class Logger(tensorrt.ILogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(tensorrt.ILogger.ERROR):
                    errors.append(message)

        self._logger = Logger()
        self._builder = tensorrt.Builder(self._logger)

    def needs_gpu(self, operator: str) -> bool:
        return operator in _FROM_PLUGINS or operator.rpartition(".")[2] in _FROM_PLUGINS

    def parse(self, model: bytes) -> list[Objection]:
        return self._parsed(model)[2]

    def build(self, model: bytes, sizes: dict[str, list[int]]) -> list[Objection]:
        network, _parser, objections = self._parsed(model)  # The parser owns the weights.
        if objections:
            return objections
        config = self._builder.create_builder_config()
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(self._tensorrt.ComputeCapability, _target(self.capability)), 0)
        config.add_optimization_profile(self._profile(network, sizes))
        if self._builder.build_serialized_network(network, config) is not None:
            return []
        message = self._errors[0] if self._errors else "the builder gave no reason"
        named = set(_NODE.findall(message))
        return [self._objection(int(named.pop()) if len(named) == 1 else None, message)]

    def _parsed(self, model: bytes) -> tuple[Any, Any, list[Objection]]:
        self._errors.clear()
        network = self._builder.create_network(1 << int(self._tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = self._tensorrt.OnnxParser(network, self._logger)
        if parser.parse(model, self._path):
            return network, parser, []
        objections = []
        for fault in map(parser.get_error, range(parser.num_errors)):
            named = _NODE.match(fault.node_name())
            objections.append(self._objection(int(named[1]) if named else None, fault.desc()))
        return network, parser, objections or [Objection(None, "the parser gave no reason")]

    def _objection(self, node: int | None, message: str) -> Objection:
        if message == "false":  # As an operator's check ends that has no other outcome.
            message = "it does not support this operator"
        elif "Plugin not found" in message:
            message = "it has neither this operator nor a plugin of that name"
        needs_gpu = any("Cuda Error in" in line for line in self._errors)
        return Objection(node, _SOURCE_PLACE.sub("", message).partition("\n")[0].strip(), needs_gpu)

    def _profile(self, network: Any, sizes: dict[str, list[int]]) -> Any:
        profile = self._builder.create_optimization_profile()
        for tensor in map(network.get_input, range(network.num_inputs)):
            shape = list(tensor.shape)
            if tensor.is_shape_tensor:
                ones = [1] * (shape[0] if shape else 1)
                profile.set_shape_input(tensor.name, ones, ones, ones)
            elif tensor.name in sizes:
                profile.set_shape(tensor.name, *[sizes[tensor.name]] * 3)
            else:
                bounds = ([size if size >= 0 else free for size in shape] for free in _ASSUMED_SIZES)
                profile.set_shape(tensor.name, *bounds)
        return profile


def _target(capability: str) -> str:
    return "SM" + capability.replace(".", "")
