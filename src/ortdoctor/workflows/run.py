"""Makes another program ready to start: the settings that put it on a pack or have it watched, and the checks."""

from __future__ import annotations

import errno
import importlib
import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ortdoctor import folders
from ortdoctor.actions import Action, Command
from ortdoctor.children import HOOK_FOLDER, child_environment
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.observation import Arrangement
from ortdoctor.facts.python import Python, describe_abi
from ortdoctor.findings import Cause, error
from ortdoctor.machine.pythons import ask_python
from ortdoctor.platforms import this_platform
from ortdoctor.runtime.lookup import pack_of_any_python, proven_pack
from ortdoctor.standalone.installed import (
    HOME_SETTING,
    PACK_SETTING,
    PYTHON_SETTING,
    TUNED_SETTING,
    InstalledPack,
    mark_in_use,
)
from ortdoctor.standalone.platforms import linker
from ortdoctor.standalone.takeover import FALLBACK_SETTING, PREFER_GPU_SETTING
from ortdoctor.standalone.watching import UNCHANGED_SETTING

_PYTHON_NAME = re.compile(r"pythonw?(\d(\.\d+)?t?)?w?(\.exe)?", re.IGNORECASE)
_DEAF_FLAGS = re.compile(r"-[bBdiOPqRsuvx]*[IES]")


class NeedsSetup(FindingError):
    """The program runs on a Python for which the pack has not been set up, though another Python has it."""

    def __init__(self, python: Python, pack_id: str | None) -> None:
        lacking = f"the {pack_id} pack is not proven" if pack_id else "no pack is proven"
        summary = f"This program runs on {describe_abi(python.abi)}, and {lacking} for it."
        action = Action(Command.SETUP, pack=pack_id, python=str(python.executable))
        super().__init__(error(Cause.NOT_SET_UP, summary, str(python.executable), action=action))
        self.python = python


@dataclass(frozen=True)
class Launch:
    given: tuple[str, ...]  # The command as the user gave it.
    command: tuple[str, ...]
    environment: dict[str, str]
    arrangement: Arrangement
    note: str = ""  # One line for the user, where the program gets only part of the pack.

    @contextmanager
    def starting(self) -> Iterator[tuple[int, ...]]:
        """Gives the descriptor that marks the pack as in use, if there is a pack, for the program to inherit."""
        pack = self.arrangement.pack
        locks = (mark_in_use(pack.folder),) if pack else ()
        if pack and self.arrangement.native:
            linker.prefer_for_children(_runtime_folder(pack))
        try:
            yield locks
        except OSError as failure:
            raise InputError(f"{self.command[0]} cannot be started: {_why_not(self.command[0], failure)}.") from failure


def _why_not(program: str, failure: OSError) -> str | None:
    if failure.errno == errno.ENOEXEC:
        return "it is for another kind of computer, or a script with no #! line"
    if failure.errno == errno.ENOENT and os.path.exists(program):
        return "the interpreter that it names is missing. A script's #! line must not end in a Windows line break"
    return failure.strerror


def settings(pack_id: str | None = None, *, native: bool = False) -> dict[str, str]:
    """The variables that put programs on the active pack, or on `pack_id`."""
    return _settings(_any_python(pack_id), pack_id, native, child_environment())


def unchanged(
    command: Sequence[str], capture: Path | None = None, variables: Mapping[str, str] | None = None
) -> Launch:
    """For `watch`: the program gets nothing but the hook. A shell that `env` has put on a pack stays on it."""
    environment = dict(variables or os.environ)
    program = _program(command, environment, Command.WATCH)
    if str(HOOK_FOLDER) not in environment.get("PYTHONPATH", "").split(os.pathsep):
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(HOOK_FOLDER), environment.get("PYTHONPATH")]))
        environment[UNCHANGED_SETTING] = "1"
    return Launch(tuple(command), (program, *command[1:]), environment, Arrangement(capture=capture))


def _program(command: Sequence[str], environment: Mapping[str, str], ours: Command) -> str:
    if not command:
        raise InputError(f"Name the program to {ours}, as in: ortdoctor {ours} -- python app.py")
    if program := shutil.which(command[0], path=environment.get("PATH")):
        return program
    hint = ""
    if command[0].endswith(".py"):
        hint = " Put its Python before it."
    elif os.path.isfile(command[0]):
        is_runnable = os.access(command[0], os.X_OK)
        hint = f" For the one in this folder, write ./{command[0]}." if is_runnable else " It is not marked executable."
    raise InputError(f"{command[0]} was not found, or is not a program.{hint}")


def prepare(command: Sequence[str], wanted: Arrangement, variables: Mapping[str, str] | None = None) -> Launch:
    """Raises NeedsSetup where `setup --python` is the answer, and InputError where no pack can reach the program."""
    environment, pack_id, native = dict(variables or child_environment()), wanted.pack_id, wanted.native
    program = _program(command, environment, Command.RUN)
    pack = _any_python(pack_id)
    if not native and (python := _python_behind(program, command[1:], environment)):
        if (own := proven_pack(pack_id, python.key)) is None:
            raise NeedsSetup(python, pack_id)
        pack = own
    whole, note = (program, *command[1:]), ""
    if native and not linker.LOOKS_BESIDE_PROGRAM:
        from ortdoctor.workflows.own_runtime import own_runtime

        if kept := own_runtime(whole, environment, pack.ort_version):
            note = (
                f"{kept.user} keeps its own ONNX Runtime {kept.version}, "
                f"for which the {pack.id} pack's {pack.ort_version} cannot stand in."
            ) + (" It gets the pack's CUDA libraries." if pack.libraries else "")
    environment |= _settings(pack, pack_id, native, environment, with_runtime=not note)
    flags = {PREFER_GPU_SETTING: wanted.prefer_gpu, FALLBACK_SETTING: wanted.fallback}
    environment |= {name: "1" for name, given in flags.items() if given}
    if wanted.tuned:
        environment |= tuned_settings(only_chosen=False)
    return Launch(tuple(command), whole, environment, replace(wanted, pack=pack), note)


def tuned_settings(*, only_chosen: bool) -> dict[str, str]:
    """The variable that gives Python sessions their stored set-ups: all, or those that were chosen in the window."""
    from ortdoctor.runtime import tunings

    if only_chosen and not tunings.any_chosen():
        return {}
    computer = tunings.computer_mark() if tunings.any_stored() else ""
    return {TUNED_SETTING: json.dumps({"home": folders.home_name(), "computer": computer, "only_chosen": only_chosen})}


def _runtime_folder(pack: InstalledPack) -> str:
    return os.path.join(pack.site, "onnxruntime", "capi")


def _any_python(pack_id: str | None) -> InstalledPack:
    pack = pack_of_any_python(pack_id)
    if pack is None:
        if pack_id:
            from ortdoctor.workflows.context import Context, Options  # Too slow to import for every launch.

            Context(Options()).spec(pack_id)  # Raises for a name that is no pack's.
        summary = f"The {pack_id} pack is not installed and proven." if pack_id else "No pack is active."
        raise FindingError(error(Cause.NOT_SET_UP, summary, action=Action(Command.SETUP, pack=pack_id)))
    return pack


def _python_behind(program: str, arguments: Sequence[str], environment: Mapping[str, str]) -> Python | None:
    """The interpreter that the command starts, where its name or first line tells. Others are met at their import."""
    if not _PYTHON_NAME.fullmatch(os.path.basename(program)):
        name, *arguments = _interpreter_line(program) or [""]
        if not _PYTHON_NAME.fullmatch(os.path.basename(name)):
            return None
        program = shutil.which(name, path=environment.get("PATH")) or name
    python = _ask_and_get_ready(program)
    if not python.reads_environment or any(map(_DEAF_FLAGS.match, _own_flags(arguments))):
        fix = Action(Command.FIX, str(python.executable))
        raise InputError(
            "This Python would ignore the pack: with -I, -E or -S, or with a ._pth file, it reads no PYTHONPATH. "
            f"Drop the flag, or mend its own environment with: {fix.command_line}"
        )
    return python


def _interpreter_line(script: str) -> list[str]:
    """The words after its #!, without `env`."""
    with suppress(OSError), open(script, "rb") as file:
        if file.read(2) == b"#!":
            return [word for word in os.fsdecode(file.readline(512)).split() if os.path.basename(word) != "env"]
    return []


def _own_flags(arguments: Sequence[str]) -> list[str]:
    """Those that are for Python itself, and not for the script."""
    flags: list[str] = []
    for argument in arguments:
        is_value = flags[-1:] in (["-X"], ["-W"])
        if not is_value and (not argument.startswith("-") or argument in ("-c", "-m", "-")):
            break
        flags.append(argument)
    return flags


def _ask_and_get_ready(python: str) -> Python:
    """Its answer takes about as long as the import of what will watch it, so both are done at once."""
    importing = threading.Thread(target=importlib.import_module, args=["ortdoctor.observation.platforms"])
    importing.start()
    try:
        return ask_python(Path(python))
    finally:
        importing.join()


def _settings(
    pack: InstalledPack, pack_id: str | None, native: bool, current: Mapping[str, str], with_runtime: bool = True
) -> dict[str, str]:
    search_path = this_platform().search_variable

    def ahead_of(name: str, first: list[str]) -> dict[str, str]:
        for folder in first:
            if os.pathsep in folder:
                raise InputError(f"{name} cannot hold {folder}, because of its {os.pathsep!r}. Rename that folder.")
        rest = [entry for entry in current.get(name, "").split(os.pathsep) if entry]
        return {name: os.pathsep.join(dict.fromkeys(first + rest))}

    found = {HOME_SETTING: str(folders.home()), PACK_SETTING: pack_id or "", "ORT_DISABLE_TELEMETRY": "1"}
    found |= ahead_of("PYTHONPATH", [str(HOOK_FOLDER)]) | {PYTHON_SETTING: sys.executable}
    if current.get(UNCHANGED_SETTING):  # This very command is being watched.
        found[UNCHANGED_SETTING] = ""
    if current.get(search_path) != os.environ.get(search_path):  # The driver lies where the loader does not look.
        found |= ahead_of(search_path, [])
    if native:
        places = [_runtime_folder(pack)] if with_runtime else []
        places += map(os.path.dirname, pack.libraries)
        places += [os.path.join(pack.site, pack.plugin["module"])] if pack.plugin else []
        found |= ahead_of(search_path, places) if places else {}
    return found
