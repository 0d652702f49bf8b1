"""Start scripts for sh and bash, and the console scripts that pip and uv begin with two lines of sh."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ortdoctor.inspection.launchers.activation import activate, is_activation
from ortdoctor.inspection.launchers.commands import printed_by, start
from ortdoctor.inspection.launchers.shell_syntax import parse_shell
from ortdoctor.inspection.launchers.shell_words import WordExpander, shell_test
from ortdoctor.inspection.launchers.steps import ScriptReader, Statement
from ortdoctor.inspection.launchers.trail import Launcher, Trail
from ortdoctor.inspection.launchers.values import GAP, UNKNOWN, any_of

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_GIVEN_BY_THE_SHELL = ("?", "!", "$", "RANDOM", "EUID", "UID", "BASH_VERSION")


def _recognises(file: Path, head: bytes) -> bool:
    if head.startswith(b"#!"):
        return bool(re.match(rf"#!.*[/ ]({'|'.join(_SHELLS)})\b".encode(), head))
    return file.suffix in (".sh", ".bash")


def _follow(trail: Trail, file: Path, arguments: Sequence[str]) -> None:
    with trail.child():
        _Shell(trail, file, arguments).read_text(trail.text(file))


def _invoke(trail: Trail, arguments: Sequence[str]) -> None:
    options = 0
    while options < len(arguments) and arguments[options].startswith("-"):
        options += 2 if re.fullmatch("-[a-z]*[oO]", arguments[options]) else 1  # As in `-euo pipefail`.
    if options >= len(arguments):
        return
    first, *rest = arguments[options:]
    if any(re.fullmatch("-[a-z]*c[a-z]*", option) for option in arguments[:options]):
        line = trail.lines[-1]
        with trail.child():
            shell = _Shell(trail, line.file, rest[1:])
            shell.name = rest[0] if rest else "sh"
            shell.read_text(first, line.number or 1)
    elif (file := trail.path(first)) and os.path.isfile(file):
        _follow(trail, file, rest)


LAUNCHER = Launcher(_recognises, _follow, _SHELLS, _invoke)


class _Shell(ScriptReader):
    def __init__(self, trail: Trail, file: Path, arguments: Sequence[str]) -> None:
        super().__init__(trail, file, arguments)
        self.name = str(file)  # Its $0.
        self._words = WordExpander(trail, self._parameter, self._output_of)
        self._printed: list[str] = []
        self._line = 1

    def read_text(self, text: str, line: int = 1) -> None:
        self.read(lambda: self.run(parse_shell(text, line)))

    def expand_all(self, words: Sequence[str]) -> list[str]:
        return [field for word in words for field in self._words.fields(word)]

    def _parameter(self, name: str) -> str | None:
        if re.fullmatch("[0-9]{1,3}", name):
            return dict(enumerate([self.name, *self.arguments])).get(int(name))
        own = {"@": GAP.join(self.arguments), "*": " ".join(self.arguments), "#": str(len(self.arguments))}
        own |= {"BASH_SOURCE": str(self.file), "OSTYPE": "linux-gnu"}
        return UNKNOWN if name in _GIVEN_BY_THE_SHELL else own.get(name, self.trail.variables.get(name))

    def _output_of(self, command: str) -> str:
        outer, self._printed, latest = self._printed, [], self.trail.latest
        self.apart(parse_shell(command, self._line))
        printed, self._printed, self.trail.latest = self._printed, outer, latest
        return printed[0] if len(printed) == 1 else UNKNOWN

    def perform(self, statement: Statement) -> bool | None:
        self._line, words = statement.line, statement.words
        if words[0] in ("[[", "case"):
            first, *rest = map(self._words.text, words[1:] or [""])
            if words[0] == "case":
                return any_of(*(pattern == "*" or shell_test(self.trail, [first, "=", pattern]) for pattern in rest))
            return shell_test(self.trail, [first, *rest[:-1]])
        if words[0] in ("export", "local", "declare", "readonly", "typeset"):
            return self._assign(statement, words[1:], export=words[0] == "export" or "-x" in words)
        count = next((place for place, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
        if count == len(words):
            return self._assign(statement, words, export=False)
        command = self.expand_all(words[count:]) or [":"]
        if count == 0:
            return self._command(statement, *command)
        with self.trail.child():
            self._assign(statement, words[:count], export=True)
            return self._command(statement, *command)

    def _assign(self, statement: Statement, words: Sequence[str], *, export: bool) -> bool | None:
        trail = self.trail
        for word in words:
            if match := _ASSIGNMENT.fullmatch(word):
                name, adds, text = match.groups()
                if text.startswith("("):
                    items = (step.words for step in parse_shell(text[1:-1]) if isinstance(step, Statement))
                    value = "".join(GAP + field for item in items for field in self.expand_all(item))
                else:
                    value = self._words.text(text)
                trail.assign(name, trail.variables.get(name, "") * len(adds) + value, export=export or name == "PATH")
            elif export:
                trail.exported.add(word)
        self.note(statement)
        return None if "$(" in statement.text else True

    def _command(self, statement: Statement, name: str, *arguments: str) -> bool | None:
        trail, operands = self.trail, [argument for argument in arguments if not argument.startswith("-")]
        if name in self.routines:
            self.note(statement)
            return self.call(name, arguments)
        match name:
            case ":" | "true" | "false":
                return name != "false"
            case "[" | "test":
                return shell_test(trail, arguments[:-1] if name == "[" else arguments)
            case "cd" | "pushd" | "popd":
                default = "HOME" if name == "cd" and "-" not in arguments else "OLDPWD"
                return trail.enter(operands[0] if operands else trail.variables.get(default, UNKNOWN))
            case "exit" | "return" | "break" | "continue":
                self.leave(name)
            case "unset":
                trail.variables = {key: value for key, value in trail.variables.items() if key not in operands}
            case "read" | "getopts":
                trail.variables |= dict.fromkeys(operands, UNKNOWN)
            case "shift":
                del self.arguments[:1]
            case "eval":
                return self.run(parse_shell(" ".join(arguments), statement.line))
            case "source" | "." if arguments:
                self.note(statement)
                return self._source(*arguments)
            case _:
                printed = printed_by(trail, name, arguments)
                self._printed.append(UNKNOWN if printed is None else printed)
                if printed is not None:
                    return None if UNKNOWN in printed else bool(printed) or name == "echo"
                self.note(statement)
                outcome = start(trail, [name, *arguments])
                if name == "exec" and arguments:
                    self.leave("exit")
                return outcome
        return None

    def _source(self, name: str, *arguments: str) -> bool | None:
        trail, file = self.trail, self.trail.path(name)
        if is_activation(trail, name):
            return activate(trail, name, arguments)
        if file and file.parts[-3:-1] == ("etc", "profile.d"):
            trail.conda_base = file.parents[2]
        elif file and os.path.isfile(file):
            sourced = _Shell(trail, file, arguments or self.arguments)
            sourced.name, sourced.routines = self.name, self.routines
            sourced.read_text(trail.text(file))
            return True
        return None
