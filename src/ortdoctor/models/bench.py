"""A place to run many variants of one model. They share its weights and its tensors, which all stay on disk."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, numpy_helper

from ortdoctor.findings import Finding
from ortdoctor.models import external_data
from ortdoctor.models.functions import NodeNames, inlined
from ortdoctor.models.graphs import all_tensors
from ortdoctor.models.reading import Array, Model
from ortdoctor.models.runner import Feed, ModelRunner, scratch_folder
from ortdoctor.models.tensor_types import Types, tensor_types
from ortdoctor.standalone.tunings import as_settings

Values = dict[str, Path]  # Each tensor's .npy file.
_WEIGHTS, _ALIGNMENT = "weights.bin", 4096
_SMALL = 1024  # Values. ORT reads shapes and axes while it loads a model, and cannot if they are external.


@dataclass(frozen=True)
class RunSettings:
    """For a session: its attributes and its entries, which have a dot in their names, and its provider's options."""

    session: Mapping[str, str] = field(default_factory=dict)
    provider: Mapping[str, str] = field(default_factory=dict)


DEFAULTS = RunSettings()
UNOPTIMIZED = RunSettings({"graph_optimization_level": "ORT_DISABLE_ALL"})


@dataclass(frozen=True)
class Ran:
    values: Values
    failure: Finding | None = None


class Bench:
    """`model` is the original with its functions written out, and with no large tensor inside it."""

    def __init__(self, original: Model, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count()
        self._weights: str | None = None
        self.original, self.name = original, NodeNames(original)

    @cached_property
    def model(self) -> ModelProto:
        if external_data.locations(self.original.proto):
            light = self._with_data_in_place()
        else:
            with (self._folder / _WEIGHTS).open("wb") as file:
                light = _with_data_in(file, self.original.proto)
        return inlined(Model(self.original.path, light)).proto

    @cached_property
    def types(self) -> Types:
        return tensor_types(self.model)

    def _with_data_in_place(self) -> ModelProto:
        """The files go by their real paths, since ORT refuses the links of a Hugging Face cache."""
        stored = external_data.locations(self.original.proto)
        paths = {name: str(external_data.resolve(self.original.path, name)) for name in stored}
        self._weights = os.path.commonpath([os.path.dirname(path) for path in paths.values()])
        within = {name: Path(path).relative_to(self._weights).as_posix() for name, path in paths.items()}
        return external_data.relocated(self.original.proto, within)

    def variant(self, graph: GraphProto) -> ModelProto:
        """Another graph under the model's versions."""
        return ModelProto(ir_version=self.model.ir_version, opset_import=self.model.opset_import, graph=graph)

    def store(self, arrays: Feed) -> Values:
        values = self._new_files(arrays)
        for name, path in values.items():
            np.save(path, arrays[name])
        return values

    def _new_files(self, names: Iterable[str]) -> Values:
        return {name: self._folder / f"{next(self._numbers)}.npy" for name in names}

    def run(
        self,
        model: ModelProto | Path,
        inputs: Values,
        outputs: Iterable[str],
        runner: ModelRunner,
        settings: RunSettings = DEFAULTS,
    ) -> Ran:
        """Run a variant, or a file that is a whole model, in a process of its own."""
        path, weights = model, None
        if isinstance(model, ModelProto):
            path, weights = self._folder / "variant.onnx", self._weights
            path.write_bytes(model.SerializeToString())
        values = self._new_files(outputs)
        request: dict[str, Any] = {"model": str(path), "weights": weights}
        request |= {"settings": as_settings(dict(settings.session)), "provider_options": dict(settings.provider)}
        request |= {"inputs": _as_text(inputs), "outputs": _as_text(values)}
        failure = runner.failure(runner.call("model_once", request))
        return Ran({}, failure) if failure else Ran(values)


@contextmanager
def bench_for(model: Model) -> Iterator[Bench]:
    with scratch_folder() as folder:
        yield Bench(model, folder)


def opened(path: Path) -> Array:
    """A stored tensor, of which only the parts that are used are read."""
    array: Array = np.load(path, mmap_mode="r")
    return array


def _as_text(values: Values) -> dict[str, str]:
    return {name: str(path) for name, path in values.items()}


def _with_data_in(file: IO[bytes], model: ModelProto) -> ModelProto:
    """A copy whose large tensors are in the file. The graph's weights go there one at a time."""
    whole = model.graph
    light = ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
    light.graph.name = whole.name
    for part in ("node", "input", "output", "value_info", "sparse_initializer"):
        getattr(light.graph, part).extend(getattr(whole, part))
    for tensor in all_tensors(light) if not whole.sparse_initializer else ():
        if moved := _moved(file, tensor):
            tensor.CopyFrom(moved)
    for tensor in whole.initializer:
        light.graph.initializer.append(_moved(file, tensor) or tensor)
    return light


def _moved(file: IO[bytes], tensor: TensorProto) -> TensorProto | None:
    if np.prod(tensor.dims, dtype=float) <= _SMALL:
        return None
    content = tensor.raw_data
    if not content and len(tensor.float_data) and tensor.data_type == TensorProto.FLOAT:
        content = np.array(tensor.float_data, "<f4").tobytes()
    elif not content and len(tensor.int32_data) == np.prod(tensor.dims) and tensor.data_type == TensorProto.FLOAT16:
        content = numpy_helper.to_array(tensor).tobytes()
    if not content:
        return None
    offset = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
    file.write(content)
    moved = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
    moved.data_location = TensorProto.EXTERNAL
    for key, value in (("location", _WEIGHTS), ("offset", offset), ("length", len(content))):
        moved.external_data.add(key=key, value=str(value))
    return moved
