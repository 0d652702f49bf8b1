"""Phrases that several rules share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.platforms.loader.process import How, Load

if TYPE_CHECKING:  # `watch` and `Session` would pay for it.
    from ortdoctor.facts.target import Target

_VERBS = {How.IMPORT: "imports", How.DELAY_IMPORT: "delay-imports", How.NAME: "loads"}
PACKAGED = "this Python is from the Microsoft Store, and Windows searches neither PATH nor the current folder for it"
_UNSEEN_PATH = "only this folder was searched: the PATH of the Windows that will run it cannot be seen from here"


def fix(target: Target, by_hand: str = "") -> Action:
    return Action(Command.FIX, target=str(target.path), by_hand=by_hand)


def release(target: Target) -> str:
    return release_named(target.build.version if target.build else None)


def release_named(version: str | None) -> str:
    return f"ONNX Runtime {version}" if version else "this ONNX Runtime"


def sentence(text: str) -> str:
    """Starts with a capital, unless the first word is a name such as cuDNN or libz.so.1."""
    return text[0].upper() + text[1:] if text.startswith(("the ", "this ")) else text


def who_asks(loads: list[Load]) -> list[str]:
    """One line for each library that asks for any of these."""
    groups: dict[tuple[Path | None, How], list[str]] = {}
    for load in loads:
        groups.setdefault((load.asked_by, load.how), []).append(load.name)
    return [
        f"{asker.name if asker else 'ONNX Runtime'} {_VERBS.get(how, 'opens')} {words.listing(names)}"
        for (asker, how), names in groups.items()
    ]


def where(paths: list[Path], verb: str = "holds") -> list[str]:
    """One line for each folder."""
    groups: dict[Path, list[str]] = {}
    for path in dict.fromkeys(paths):
        groups.setdefault(path.parent, []).append(path.name)
    return [f"{folder} {verb} {words.listing(names)}" for folder, names in groups.items()]


def installer_command(target: Target, *arguments: str) -> str:
    """A pip command for the target's own Python, through uv where uv made it, since it then has no pip."""
    python = target.python
    if python and python.installer == "uv":
        return words.command("uv", "pip", *arguments, "--python", python.executable)
    return words.command(python.executable if python else "python", "-m", "pip", *arguments)


def is_packaged(target: Target) -> bool:
    return bool(target.python and target.python.packaged)


def searched(target: Target, places: str = "the loader's path and the target") -> str:
    if is_packaged(target):
        return PACKAGED
    if target.foreign and target.platform.searches_beside_program:
        return _UNSEEN_PATH
    if target.unreadable:
        return f"it may be in a folder that could not be read, such as {target.unreadable[0][0]}"
    return f"{places} were searched"
