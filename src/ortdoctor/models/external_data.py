"""Weights that are stored in files beside the model. They are judged by their sizes, and never loaded."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from onnx import ModelProto, TensorProto, helper
from onnx.external_data_helper import uses_external_data

from ortdoctor import words
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.models.graphs import all_tensors


@dataclass(frozen=True)
class Extent:
    location: str
    offset: int
    length: int


def extent(tensor: TensorProto) -> Extent:
    """Raises ValueError if the entries are not numbers, or are negative."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    offset = int(entries.get("offset") or 0)
    length = int(entries.get("length") or 0) or _least_bytes(tensor)
    if offset < 0 or length < 0:
        raise ValueError("a negative offset or length")
    return Extent(entries.get("location", ""), offset, length)


def _least_bytes(tensor: TensorProto) -> int:
    if tensor.data_type > TensorProto.BFLOAT16 or tensor.data_type == TensorProto.UNDEFINED:
        return math.prod(tensor.dims) // 4  # Later types pack up to four values into a byte.
    return math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def resolve(model_path: Path, location: str) -> Path | None:
    """The file that a location names, or None if it leaves the model's folder on any system."""
    spelled = PureWindowsPath(location)
    if not location or "\0" in location or spelled.anchor or ".." in spelled.parts:
        return None
    target = Path(os.path.realpath(model_path.parent / location))
    # In a Hugging Face cache the model and its data are both links into one folder of blobs.
    folders = (os.path.realpath(model_path.parent), os.path.dirname(os.path.realpath(model_path)))
    return target if any(target.is_relative_to(folder) for folder in folders) else None


def locations(model: ModelProto) -> dict[str, list[TensorProto]]:
    found = defaultdict(list)
    for tensor in filter(uses_external_data, all_tensors(model)):
        found[next((entry.value for entry in tensor.external_data if entry.key == "location"), "")].append(tensor)
    return found


def relocated(model: ModelProto, names: Mapping[str, str]) -> ModelProto:
    """A copy in which each location has its new name."""
    copy = deepcopy(model)
    for old, tensors in locations(copy).items():
        for entry in (entry for tensor in tensors for entry in tensor.external_data if entry.key == "location"):
            entry.value = names[old]
    return copy


def data_findings(model: ModelProto, model_path: Path) -> list[Finding]:
    found = (_judge(model_path, location, tensors) for location, tensors in locations(model).items())
    faults = [finding for finding in found if finding]
    if len(faults) > 5:  # One file per tensor is a common layout.
        summary = f"{len(faults) - 4} more external data files are missing or unusable."
        faults[4:] = [error(Cause.MODEL_CORRUPT, summary, remedy=faults[4].remedy)]
    return faults


def _judge(model_path: Path, location: str, tensors: list[TensorProto]) -> Finding | None:
    held = f"it should hold '{tensors[0].name}'" + (f" and {len(tensors) - 1} more tensors" if tensors[1:] else "")
    path = resolve(model_path, location)
    if path is None:
        summary = f"The external data path '{location}' is refused: it leads outside the model's folder."
        remedy = "Do not run this model unless you trust it. Its maker should save the data beside it."
        return error(Cause.MODEL_CORRUPT, summary, held, "that file was not opened", remedy=remedy)
    try:
        needed = max(part.offset + part.length for part in map(extent, tensors))
    except ValueError as failure:
        summary = f"The model's index of the external data in {location} is damaged."
        return error(Cause.MODEL_CORRUPT, summary, str(failure), remedy="Download or export the model again.")
    remedy = f"Get {location} from where the model came from, and put it in {model_path.parent} under that name."
    if not os.path.isfile(path):
        summary = f"The external data file {location} is missing."
        return error(Cause.MODEL_CORRUPT, summary, f"{held} ({words.size(needed)})", remedy=remedy)
    try:
        with path.open("rb") as file:
            size, head = os.fstat(file.fileno()).st_size, file.read(64)
    except OSError as failure:
        summary = f"The external data file {location} cannot be read."
        return error(Cause.FILE_ACCESS, summary, f"{path}: {failure.strerror}", remedy="Make it readable for you.")
    if head.startswith(b"version ") and b"git-lfs" in head:
        summary = f"The external data file {location} is a Git LFS pointer, not the weights."
        return error(Cause.MODEL_CORRUPT, summary, remedy="Run `git lfs install` and `git lfs pull` in its repository.")
    if size < needed:
        summary = f"The external data file {location} is truncated."
        return error(Cause.MODEL_CORRUPT, summary, f"it holds {size} bytes; the model needs {needed}", remedy=remedy)
    return None


def read_stored(model_path: Path, tensor: TensorProto) -> bytes | None:
    """The bytes of one small tensor: some exporters move even shapes and thresholds out of the model."""
    try:
        part = extent(tensor)
        if (path := resolve(model_path, part.location)) is None or not path.is_file():
            return None
        with path.open("rb") as file:
            file.seek(part.offset)
            return file.read(min(part.length, 16 * math.prod(tensor.dims)))
    except (OSError, ValueError, OverflowError):
        return None  # `data_findings` reports it.
