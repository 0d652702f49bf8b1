"""A user's program, and what the system showed of its processes while it ran."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ortdoctor.facts.speed import Readings


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]  # The first word is a full path.
    environment: Mapping[str, str]
    keep_open: tuple[int, ...] = ()  # Descriptors for it to inherit, where it can.
    folder: Path | None = None  # To start in.
    # Descriptors for its input and for all its output, which the caller reads. It then has none of our terminal.
    streams: tuple[int, int] | None = None
    called_as: str = ""  # The first word as the user gave it, which programs put in their messages.


@dataclass(frozen=True)
class SoughtLibrary:
    """One that the loader looked for and never found."""

    name: str
    wanted_by: str | None = None  # The path of the library that imports or opens it.
    searched: tuple[str, ...] = ()  # Folders.
    for_library: str | None = None  # The path of the library whose loading failed for want of it.


@dataclass(frozen=True)
class Crash:
    status: int  # A negative signal, or an exception code of Windows.
    library: str | None = None  # The path of the file whose code failed or gave up.
    seeking: str | None = None  # The name of the library that it had just failed to load.


@dataclass(frozen=True)
class SeenProcess:
    pid: int
    program: str  # Its path, or empty if that was not seen.
    libraries: tuple[str, ...] = ()  # The paths of all that loaded, in order, even if they were unloaded later.
    sought: tuple[SoughtLibrary, ...] = ()
    crash: Crash | None = None
    gpus: tuple[str, ...] | None = None  # The names of those whose driver listed it. None if no driver could tell.
    running: bool = False  # It has outlived the program that was started.
    status: int | None = None  # Its own, where its end was seen.
    from_script: bool = False  # A shell or the like started it, which may hide how it ended.
    gpu_memory: Readings = field(default=(), compare=False)  # Where the driver tells it.


@dataclass(frozen=True)
class Glance:
    """What has been seen of a program that is still running."""

    processes: tuple[SeenProcess, ...]  # As in `Outside`.
    living: Mapping[int, str]  # The program of each process, by its pid.
    app_status: int | None = None  # Of the last process to end that a start script may have run as the app.


@dataclass(frozen=True)
class Outside:
    """All that was seen of a program with none of our code in it."""

    status: int  # As `subprocess` gives it.
    output: bytes = b""  # The start and the end of what it printed.
    processes: tuple[SeenProcess, ...] = ()  # Those that loaded or sought ORT or a GPU's library, or crashed.
    blind_spots: tuple[str, ...] = ()  # A sentence for each way of looking that could not be used.
    stopped: bool = False  # The user, or another program, asked it to end.

    @property
    def failed(self) -> bool:
        return self.status != 0 and not self.stopped
