"""How each shell is told to set a variable, so that the value stays text."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable

from ortdoctor.errors import InputError

_IN_A_BATCH_FILE = {"%": "%%"}
_WHEN_DELAYED = {"^": "^^", "!": "^!"}  # Delayed expansion reads a line a second time, if it holds a "!".


def _sh(name: str, value: str) -> str:
    return f"export {name}={shlex.quote(value)}"


def _fish(name: str, value: str) -> str:
    return f"set -gx {name} '" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _powershell(name: str, value: str) -> str:
    """On one line of ASCII, since PowerShell reads a pipe by lines, and in another code page than Python writes."""
    units = memoryview(value.replace("'", "''").encode("utf-16-le", "surrogatepass")).cast("H")
    text = "".join(chr(unit) if 32 <= unit < 127 else f"' + [char]0x{unit:04x} + '" for unit in units)
    return f"$env:{name} = '{text}'"


def _cmd(name: str, value: str) -> str:
    if "\n" in value or "\r" in value:
        raise InputError(f"{name} would hold a line break, which cmd cannot set. Use --shell powershell.")
    lines = [_set(name, value, _IN_A_BATCH_FILE)]
    if "!" in value:
        lines.append(f'if "!OS!"=="%OS%" {_set(name, value, _IN_A_BATCH_FILE | _WHEN_DELAYED)}')
    return "\n".join(lines)


def _set(name: str, value: str, replacements: dict[str, str]) -> str:
    """An entry of PATH may be in quotes of its own, and so lies outside ours."""
    pieces = value.translate(str.maketrans(replacements)).split('"')
    pieces[1::2] = [re.sub(r"[&|<>()^]", r"^\g<0>", piece) for piece in pieces[1::2]]
    return f'set "{name}=' + '"'.join(pieces) + '"'


SHELLS: dict[str, Callable[[str, str], str]] = {"sh": _sh, "fish": _fish, "powershell": _powershell, "cmd": _cmd}
