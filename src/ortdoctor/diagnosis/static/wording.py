"""Phrases that several rules share."""

from __future__ import annotations

import re
from pathlib import Path

from ortdoctor import words
from ortdoctor.facts.target import Target
from ortdoctor.platforms.loader.process import How, Load

_VERBS = {How.IMPORT: "imports", How.DELAY_IMPORT: "delay-imports", How.NAME: "loads"}
_SYSTEMS_OWN = re.compile(r"^(?:/usr)?/lib(?:32|64|x32)?/(?!python)|/windows/(?:system32|syswow64)/", re.IGNORECASE)


def is_the_systems(path: Path) -> bool:
    """Whether the file is in the system's own folders, where nobody should replace or delete it by hand."""
    return bool(_SYSTEMS_OWN.search(path.as_posix()))


def unless_managed(target: Target, remedy: str) -> str:
    """Both pip and a fix refuse to change a Python whose packages belong to the system."""
    if not (target.python and target.python.managed_by):
        return remedy
    make = words.command(target.python.executable, "-m", "venv", ".venv")
    return (
        f"This Python's packages belong to the system. Make a virtual environment with `{make}` and install "
        "onnxruntime-gpu there, or use `ortdoctor setup` and `ortdoctor run`."
    )


def run_fix(target: Target, by_hand: str = "") -> str:
    command = unless_managed(target, f"Run: {words.command('ortdoctor', 'fix', target.path)}")
    return f"{command}\nOr, by hand: {by_hand}" if by_hand else command


def release(target: Target) -> str:
    return _named(target.build.version if target.build else None)


def cuda_release(target: Target) -> str:
    """The release whose CUDA provider this is, which is the one that needs CUDA."""
    return _named(target.cuda_provider_version)


def _named(version: str | None) -> str:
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
