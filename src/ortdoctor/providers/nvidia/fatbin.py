"""Which GPUs a library's CUDA code can run on, read from the headers of its fat binaries.

A library holds one fat binary for each module, and each of those holds machine code (SASS) or PTX for several
architectures. NVIDIA does not document the layout; the counts read here agree with cuobjdump's.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ortdoctor.binaries.headers import Reader, Section, reading
from ortdoctor.binaries.library import read_headers

Pair = tuple[int, int]
_Entry = tuple[int, int, Pair | tuple[()]]  # Thousands are read and few differ, so they become Targets last.

_SECTIONS = (".nv_fatbin", ".nv_fatb")  # PE cuts names to eight letters.
_MAGIC = struct.pack("<IH", 0xBA55ED50, 1)
_CONTAINER = struct.Struct("<6xHQ")
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _SASS = 1, 2
_THIS_CAPABILITY_ONLY, _THIS_FAMILY_ONLY = 1 << 20, 1 << 21
_ORDINARY_TARGETS = 4
_TARGET_TEXT = re.compile(r"sm_(\d{2,4})([af]?)|compute_(\d{2,4})([af]?)@(\d+)\.(\d+)", re.ASCII)


class Support(StrEnum):
    """How a GPU would run the code, from best to worst."""

    NATIVE = "native"
    JIT = "jit"  # The driver compiles PTX first, so the first run is slow.
    NEEDS_NEWER_DRIVER = "needs-newer-driver"  # There is PTX, but newer than the driver can compile.
    NONE = "none"


@dataclass(frozen=True, order=True)
class CodeTarget:
    """Machine code, or with an `isa` version PTX, for one architecture: 89 is compute capability 8.9."""

    isa: Pair | tuple[()]
    architecture: int
    suffix: str = ""

    def __str__(self) -> str:
        if self.isa:
            return f"compute_{self.architecture}{self.suffix}@{self.isa[0]}.{self.isa[1]}"
        return f"sm_{self.architecture}{self.suffix}"

    @classmethod
    def from_text(cls, text: str) -> CodeTarget:
        match = _TARGET_TEXT.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is no GPU target such as sm_86 or compute_120@9.0")
        if match[1]:
            return cls((), int(match[1]), match[2])
        return cls((int(match[5]), int(match[6])), int(match[3]), match[4])

    @property
    def capability(self) -> Pair:
        return divmod(self.architecture, 10)

    def fits(self, capability: Pair) -> bool:
        if self.suffix == "a":
            return capability == self.capability
        same_family = capability[0] == self.capability[0]
        return capability >= self.capability and (same_family or (bool(self.isa) and not self.suffix))


Module = tuple[CodeTarget, ...]


def cuda_for_isa(isa: Pair) -> Pair:
    """The first CUDA whose driver compiles a version of PTX. CUDA 12.6 brought none, so later 8.x run one behind."""
    major, minor = isa
    return major + 4, minor + (major == 8 and minor >= 6)


@dataclass(frozen=True)
class GpuCode:
    """The distinct kinds of a library's ordinary modules. Empty if it holds no GPU code, and so excludes no GPU."""

    modules: tuple[Module, ...] = ()

    @classmethod
    def of(cls, modules: Iterable[Iterable[CodeTarget]]) -> GpuCode:
        return cls(tuple(sorted({tuple(sorted(set(module))) for module in modules})))

    @classmethod
    def from_text(cls, lines: Iterable[str]) -> GpuCode:
        """The reverse of `to_text`. Raises ValueError for anything else."""
        modules = [[CodeTarget.from_text(word) for word in line.split()] for line in lines]
        if not all(modules):
            raise ValueError("a line of GPU targets is empty")
        return cls.of(modules)

    def to_text(self) -> list[str]:
        return [" ".join(map(str, module)) for module in self.modules]

    def support(self, capability: Pair, driver_cuda: Pair | None = None) -> Support:
        """The worst that any module fares. With no `driver_cuda`, the driver is taken to be new enough."""
        if not all(any(target.fits(capability) for target in module) for module in self.modules):
            return Support.NONE
        needed = self.jit_cuda(capability)
        if needed is None:
            return Support.NATIVE
        return Support.JIT if driver_cuda is None or driver_cuda >= needed else Support.NEEDS_NEWER_DRIVER

    def jit_cuda(self, capability: Pair) -> Pair | None:
        """The CUDA version that the driver must support to compile what this GPU lacks; None if it compiles nothing."""
        fitting = ([target.isa for target in module if target.fits(capability)] for module in self.modules)
        newest = max((min(versions) for versions in fitting if versions), default=())
        return cuda_for_isa(newest) if newest else None


def read_gpu_code(path: str | os.PathLike[str]) -> GpuCode:
    """Raises as `read_library` does. Meant for ORT's provider, cuBLAS and cuDNN's `ops`; cuFFT hides its code."""
    with reading(Path(path)) as reader:
        sections = [section for section in read_headers(reader).sections if section.name in _SECTIONS]
        kinds = {module for section in sections for module in _modules(reader, section) if module}
    return _ordinary({frozenset(map(_target, kind)) for kind in kinds})


def _target(entry: _Entry) -> CodeTarget:
    architecture, flags, isa = entry
    if flags & _THIS_CAPABILITY_ONLY:
        return CodeTarget(isa, architecture, "a")
    return CodeTarget(isa, architecture, "f" if flags else "")


def _ordinary(modules: set[frozenset[CodeTarget]]) -> GpuCode:
    """Leave out modules built for a few GPUs only, such as flash attention, which no other GPU is asked to run.

    The ordinary ones are built for many architectures, the oldest among them.
    """
    machine_code = {module: [target.architecture for target in module if not target.isa] for module in modules}
    enough = min(_ORDINARY_TARGETS, max(map(len, machine_code.values()), default=0))
    wide = {
        module: min(architectures or [target.architecture for target in module])
        for module, architectures in machine_code.items()
        if len(architectures) >= enough
    }
    oldest = min(wide.values(), default=0)
    return GpuCode.of(module for module, first in wide.items() if first == oldest)


def _modules(reader: Reader, section: Section) -> Iterator[frozenset[_Entry]]:
    offset, end = section.offset, section.offset + section.size
    reader.require(end)
    while offset + _CONTAINER.size <= end:
        header = reader.read_apart(offset, _CONTAINER.size)
        if not header.startswith(_MAGIC):  # Padding, of any length.
            window = reader.peek(offset + 1, 4096)
            found = window.find(_MAGIC)
            offset += 1 + (found if found >= 0 else 4096 - len(_MAGIC))
            continue
        header_size, size = _CONTAINER.unpack(header)
        start, offset = offset + header_size, offset + header_size + size
        if header_size < _CONTAINER.size or offset > end:
            raise reader.bad("is damaged: its GPU code runs past the end of its section")
        yield frozenset(_entries(reader, start, offset))


def _entries(reader: Reader, offset: int, end: int) -> Iterator[_Entry]:
    while offset + _ENTRY.size <= end:
        kind, header_size, size, minor, major, architecture, flags = _ENTRY.unpack(
            reader.read_apart(offset, _ENTRY.size)
        )
        if header_size < _ENTRY.size:
            raise reader.bad("is damaged: a header of its GPU code is not valid")
        offset += header_size + size
        if kind in (_PTX, _SASS):
            yield (
                architecture,
                flags & (_THIS_CAPABILITY_ONLY | _THIS_FAMILY_ONLY),
                (major, minor) if kind == _PTX else (),
            )
