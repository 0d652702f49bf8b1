"""Writes a repaired copy under a temporary name, so that nothing appears at the output until it has been verified."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from onnx import ModelProto

from ortdoctor import files
from ortdoctor.errors import InputError
from ortdoctor.models import external_data
from ortdoctor.models.reading import Model
from ortdoctor.words import few


class Staging:
    """In the original's folder the copy shares its external data. Anywhere else it gets files of its own."""

    def __init__(self, original: Model, output: Path) -> None:
        self.output, self._temporary = output, list[Path]()
        self._has_functions = bool(original.proto.functions)
        self._data = {
            name: external_data.resolve(original.path, name) for name in external_data.locations(original.proto)
        }
        if output.is_dir():
            raise InputError(f"{output} is a folder. Give -o the name of the new file.")
        if not output.parent.is_dir():
            raise InputError(f"The folder {output.parent} does not exist.")
        self.shares_data = bool(self._data) and output.parent.samefile(original.path.parent)
        # A copy's data has to be reached without links: in a Hugging Face cache they lead out of its folder.
        self.shares_data &= not any((output.parent / name).is_symlink() for name in self._data)
        moved = [] if self.shares_data else list(self._data)
        self._final = {name: f"{output.name}.data{index or ''}" for index, name in enumerate(moved)}
        self._staged: dict[str, str] = {}
        sources = [original.path, *filter(None, self._data.values())]
        for target in (output, *self.data_files):
            if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
                raise InputError(f"{target} is part of the original model, which is never overwritten. Change -o.")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is not an ordinary file. Give -o the name of a new one.")

    @property
    def data_files(self) -> list[Path]:
        return [self.output.with_name(name) for name in self._final.values()]

    @property
    def notes(self) -> list[str]:
        """What a repaired copy's user should know of its files."""
        notes = ["the model's functions were written out at each call"] if self._has_functions else []
        if self.shares_data:
            notes.append("the copy uses the original's external data, so keep them together")
        elif self.data_files:
            notes.append(f"its external data is in {few([path.name for path in self.data_files])}")
        return notes

    def __enter__(self) -> Staging:
        return self

    def __exit__(self, *failure: object) -> None:
        for path in self._temporary:
            path.unlink(missing_ok=True)

    def _new_path(self) -> Path:
        self._temporary.append(self.output.with_name(f".ortdoctor-{os.urandom(6).hex()}.tmp"))
        return self._temporary[-1]

    def _copy_data(self) -> None:
        for name in self._final.keys() - self._staged.keys():
            self._staged[name] = Path(shutil.copyfile(str(self._data[name]), self._new_path())).name

    def write(self, model: ModelProto) -> Path:
        with files.naming_file_errors(self.output.parent):
            self._copy_data()
            path = self._new_path()
            path.write_bytes(_relocated(model, self._staged))
        return path

    def publish(self, model: ModelProto) -> None:
        with files.naming_file_errors(self.output.parent):
            self._copy_data()
            for name, final in self._final.items():
                files.rename(self.output.with_name(self._staged[name]), self.output.with_name(final))
            files.write_atomic(self.output, _relocated(model, self._final))


def _relocated(model: ModelProto, names: dict[str, str]) -> bytes:
    return bytes((external_data.relocated(model, names) if names else model).SerializeToString())
