"""Recognises the arguments and variables with which a launcher keeps its app on the CPU, and finds their lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.target import CpuSetting
from ortdoctor.standalone.providers.particulars import DEVICE_VARIABLES, GPU_WORDS

_CPU = r"cpu(?::0|ExecutionProvider)?(?:,.*)?"
_YES, _NO = "1|true|yes|on", "0|false|no|off"
_FOR_CPU = r"(?:(?:use|force|only|always|run-on)-)?cpu(?:-only|-mode)?"
_AGAINST_GPU = rf"(?:no|disable)-?(?:{GPU_WORDS})"
# A name, and the values with which it means the CPU. Any other prefix, as in --offload-device, is about a part.
_OPTIONS = {
    r"(?:(?:onnx|ort|onnxruntime|execution|inference|compute)-)*(?:providers?|device|backend|accelerator|ep)": _CPU,
    r"device|device-id|gpus?|gpu-ids?|ctx-id": "-1",
    rf"(?:use|enable)-(?:{GPU_WORDS})": _NO,
    f"{_FOR_CPU}|{_AGAINST_GPU}": "true|yes|all",  # A number after --cpu counts threads.
}
_HOLD_ARGUMENTS = ("COMMANDLINE_ARGS", "CLI_ARGS")  # Stable Diffusion's web UIs read their arguments from these.


class ScriptLine(NamedTuple):
    file: Path
    number: int | None  # None in a file that has no lines.
    text: str

    @property
    def place(self) -> str:
        return f"Line {self.number} of {self.file}" if self.number else str(self.file)


def cpu_settings(
    arguments: Sequence[str], variables: Mapping[str, str], lines: Sequence[ScriptLine], *, is_python: bool
) -> tuple[CpuSetting, ...]:
    """`lines` are those that were followed up to the launch. A value that is in doubt matches nothing."""
    arguments = [*arguments, *(word for name in _HOLD_ARGUMENTS for word in variables.get(name, "").split())]
    found: dict[tuple[Path, int | None, str], CpuSetting] = {}
    for name, joint, value in (*_in_arguments(arguments, is_python), *_in_variables(variables)):
        file, number = _origin(name, value, lines)
        names_device = bool(re.fullmatch(_CPU, value, re.IGNORECASE))
        text, device = f"{name}{joint}{value}", value if names_device else None
        setting = CpuSetting(file, number, text, device, hides_gpu=name in DEVICE_VARIABLES)
        found.setdefault((file, number, value or name), setting)
    return tuple(found.values())


def site_flag(flags: str, lines: Sequence[ScriptLine]) -> CpuSetting | None:
    """Of the letters of Python's flags, the one that leaves out the most folders of packages."""
    letter = next((letter for letter in "SIs" if letter in flags), None)
    return CpuSetting(*_latest([rf"(?<![\w-])-[A-Za-z]*?{letter}"], lines), f"-{letter}") if letter else None


def _in_arguments(arguments: Sequence[str], is_python: bool) -> Iterator[tuple[str, str, str]]:
    last: dict[str, tuple[str, str]] = {}  # An option that is given again has the later value.
    for argument, following in zip(arguments, [*arguments[1:], "--"], strict=False):
        name, equals, value = argument.partition("=")
        if name.startswith("--"):
            last[name] = (equals, value) if equals else ("", "") if following.startswith("--") else (" ", following)
    for name, (joint, value) in last.items():
        if name == "--disable-gpu" and not is_python:
            continue  # In Electron it is about drawing the window.
        if _means_cpu(name[2:], value):
            yield name, joint, value
        elif _is_switch(name[2:]) and (not joint or re.search(r"^-|[./\\]", value)):  # What follows is no value.
            yield name, "", ""


def _in_variables(variables: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    for name, value in variables.items():
        hides = name in DEVICE_VARIABLES and re.fullmatch(r"""-1.*|""|''|none|""", value.strip(), re.IGNORECASE)
        switch = "_" in name and _is_switch(name) and re.fullmatch(_YES, value, re.IGNORECASE)
        if hides or switch or _means_cpu(name, value):
            yield name, "=", value


def _is_switch(name: str) -> bool:
    return bool(re.fullmatch(f"{_FOR_CPU}|{_AGAINST_GPU}", name.replace("_", "-"), re.IGNORECASE))


def _means_cpu(name: str, value: str) -> bool:
    text = f"{name.replace('_', '-')}={value}"
    return any(re.fullmatch(f"(?:{names})=(?:{values})", text, re.IGNORECASE) for names, values in _OPTIONS.items())


def _origin(name: str, value: str, lines: Sequence[ScriptLine]) -> tuple[Path, int | None]:
    """The latest line that spells it out, or else its value, which may come by way of a variable."""
    name, value = rf"(?<![\w$%-]){re.escape(name)}(?![\w-])", re.escape(value)
    patterns = rf"{name}\W*{value}", rf"(?<![\w./\\$%]){value}(?![\w./\\])" if value else name, name
    return _latest([f"(?i){pattern}" for pattern in patterns], lines)


def _latest(patterns: Sequence[str], lines: Sequence[ScriptLine]) -> tuple[Path, int | None]:
    for pattern in patterns:
        for line in reversed(lines):
            if match := re.search(pattern, line.text):
                return line.file, line.number and line.number + line.text.count("\n", 0, match.start())
    return lines[-1].file, lines[-1].number
