"""Phrases that several rules share."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import words
from ortdoctor.host.loader.process import How, Load
from ortdoctor.host.target.facts import Target

_VERBS = {How.IMPORT: "imports", How.DELAY_IMPORT: "delay-imports", How.NAME: "loads"}


def run_fix(target: Target, by_hand: str = "") -> str:
    command = f"Run: {words.command('ortdoctor', 'fix', target.path)}"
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
