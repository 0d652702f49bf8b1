"""The one door through which a model file is read."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.external_data_helper import uses_external_data

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.engines import EngineFile
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.models import damage, external_data
from ortdoctor.models.graphs import BrokenGraph, names_are_text, put_in_order
from ortdoctor.providers import engines

Array = np.ndarray[Any, np.dtype[Any]]
_LARGEST_CONSTANT, _LARGEST_EXTERNAL = 1 << 16, 64  # In elements. Shapes and thresholds are small; weights stay unread.
_LARGEST_MISNAMED = 256 << 20  # A larger file with an engine's name is not tried as a model.


@dataclass(frozen=True)
class Model:
    """A parsed model whose nodes are in running order. Its external data has not been read."""

    path: Path
    proto: ModelProto

    def constant(self, tensor: TensorProto) -> Array | None:
        """The numbers in a stored tensor, unless it is large, unreadable or of an unusual type."""
        usual = TensorProto.FLOAT <= tensor.data_type <= TensorProto.UINT64 and tensor.data_type != TensorProto.STRING
        external = uses_external_data(tensor)
        if not usual or math.prod(tensor.dims) > (_LARGEST_EXTERNAL if external else _LARGEST_CONSTANT):
            return None
        if external:
            if (stored := external_data.read_stored(self.path, tensor)) is None:
                return None
            tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=stored)
        try:
            return numpy_helper.to_array(tensor)
        except ValueError:
            return None


class NotOnnx(FindingError):
    """The file is an engine, of which only a check can make anything."""

    def __init__(self, engine: EngineFile) -> None:
        summary = f"{engine.path.name} is a {engine.product} engine, not an ONNX model."
        evidence = "an engine is compiled already, and only its own runtime can load it"
        remedy = "Use the .onnx file that it was built from."
        action = Action(Command.MODEL_CHECK, str(engine.path), purpose="To see whether the engine suits this computer")
        super().__init__(error(Cause.MODEL_UNSUPPORTED, summary, evidence, remedy=remedy, action=action))
        self.engine = engine


def read_model(path: str | os.PathLike[str]) -> Model:
    """Raises InputError if there is no such file, and FindingError if it is not a whole ONNX model."""
    path = Path(os.path.abspath(path))
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist. Name an .onnx file.")
    if not os.path.isfile(path):
        fault = "is a folder" if os.path.isdir(path) else "is not a file"
        raise InputError(f"{path} {fault}. Name an .onnx file.")
    try:
        if engine := engines.read_engine(path):
            raise NotOnnx(engine)
        proto = _parse(path)
    except MemoryError:
        size = path.stat().st_size
        need = f"the file holds {words.size(size)}, and reading it takes about {words.size(2 * size)}"
        raise FindingError(_no_memory(f"There is not enough memory to read {path.name}.", need)) from None
    except OSError as failure:
        raise InputError(f"{path} cannot be read: {failure.strerror or failure}.") from failure
    if not proto.HasField("graph"):
        raise FindingError(_damaged(path, "it holds no graph"))
    if not proto.opset_import and proto.ir_version >= 3:
        raise FindingError(damage.truncated(path.name, "the list of opsets that follows the graph is not there"))
    if not names_are_text(proto):
        raise FindingError(_damaged(path, "a name in it is not UTF-8 text"))
    try:
        put_in_order(proto.graph)
    except BrokenGraph as failure:
        summary, remedy = f"The graph in {path.name} is broken.", "Export it again, or undo the last edit of its graph."
        raise FindingError(error(Cause.MODEL_CORRUPT, summary, str(failure), remedy=remedy)) from failure
    return Model(path, proto)


def _parse(path: Path) -> ModelProto:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if not size and _is_named_as_engine(path):
            summary = f"{path.name} is empty. A build that fails, or is stopped, leaves such a file."
            raise FindingError(error(Cause.MODEL_CORRUPT, summary, "its size is 0 bytes", remedy=engines.COPY_AGAIN))
        finding = damage.foreign_file(path.name, file.read(damage.HEAD_BYTES), size)
        if finding := finding or damage.cut_short(path.name, file, size):
            raise FindingError(finding)
        if size > _LARGEST_MISNAMED and _is_named_as_engine(path):
            raise FindingError(_damaged(path, ""))
        if size > damage.PROTOBUF_LIMIT:
            summary = f"{path.name} holds {words.size(size)}, and no ONNX file can be larger than 2 GiB."
            remedy = "If these are the weights, name the small .onnx file beside them. Else export with external data."
            raise FindingError(error(Cause.MODEL_CORRUPT, summary, remedy=remedy))
        file.seek(0)
        content = file.read()
    proto = ModelProto()
    try:
        proto.ParseFromString(content)
    except DecodeError as failure:
        if "alloc failed" in str(failure):  # Protobuf's way to say that memory ran out.
            raise MemoryError from failure
        if content.endswith(bytes(64)) and not _is_named_as_engine(path):
            raise FindingError(damage.truncated(path.name, "it ends in zero bytes that were never written")) from None
        raise FindingError(_damaged(path, "its bytes do not parse as an ONNX model")) from failure
    return proto


@contextmanager
def naming_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise FindingError(_no_memory("There is not enough memory to work on this model.")) from None


def _no_memory(summary: str, *evidence: str) -> Finding:
    remedy = (
        "Close other programs, or raise the limit on this process's memory. "
        "A model that is saved with external data needs far less."
    )
    return error(Cause.OUT_OF_MEMORY, summary, *evidence, remedy=remedy)


def _is_named_as_engine(path: Path) -> bool:
    return path.suffix.lower() in engines.SUFFIXES


def _damaged(path: Path, evidence: str) -> Finding:
    if _is_named_as_engine(path):
        summary = f"{path.name} is not a TensorRT engine, or its start is damaged."
        evidence = "it begins as no engine does; some programs encrypt theirs, or put a header of their own first"
        return error(Cause.MODEL_CORRUPT, summary, evidence, remedy=engines.COPY_AGAIN)
    summary = f"{path.name} is damaged, or is not an ONNX model."
    return error(Cause.MODEL_CORRUPT, summary, evidence, remedy=damage.DOWNLOAD_AGAIN)
