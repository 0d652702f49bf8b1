"""Start scripts for PowerShell. Every value is text: a list has gaps in it, and false is empty."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ortdoctor.inspection.launchers.activation import is_activation
from ortdoctor.inspection.launchers.batch import windows_words
from ortdoctor.inspection.launchers.commands import printed_by, start
from ortdoctor.inspection.launchers.powershell_syntax import LEAVING, parse_powershell, powershell_words
from ortdoctor.inspection.launchers.steps import ScriptReader, Statement, end_of_group
from ortdoctor.inspection.launchers.trail import Launcher, Trail
from ortdoctor.inspection.launchers.values import GAP, UNKNOWN, all_of, any_of, bounded, is_sure, negated, plain

_PIECE = re.compile(r"""`([\s\S])|\$\{([^}]*)\}|\$((?:\w+:)?\w+|\?)|\$\(|['"]|[^`$'"]+|[`$]""")
_PATH_MEMBERS = re.compile(r"(?:\.MyCommand)?\.(?:Path|Definition|FullName|ProviderPath)$", re.IGNORECASE)
_TRUTHS = {True: "True", False: "", None: UNKNOWN}


def _follow(trail: Trail, file: Path, arguments: Sequence[str]) -> None:
    _PowerShell(trail, file, arguments).read_text(trail.text(file), 1)


def _invoke(trail: Trail, arguments: Sequence[str]) -> None:
    for place, argument in enumerate(arguments):
        if argument.lower() in ("-command", "-c"):
            line = trail.lines[-1]
            _PowerShell(trail, line.file, ()).read_text(" ".join(arguments[place + 1 :]), line.number or 0)
            return
        if (file := trail.path(argument)) and LAUNCHER.recognises(file, b"") and os.path.isfile(file):
            _follow(trail, file, arguments[place + 1 :])
            return


LAUNCHER = Launcher(lambda file, head: file.suffix.lower() == ".ps1", _follow, ("powershell", "pwsh"), _invoke)


def _key(variable: str) -> str:
    """`$env:Path` is kept as PATH, and `$script:Root` as $root."""
    scope, _, name = variable.rpartition("$")[2].rpartition(":")
    return name.upper() if scope.lower() == "env" else f"${name.lower()}"


def _truth(value: str) -> bool | None:
    return value not in ("", "0") if is_sure(value) else None


class _PowerShell(ScriptReader):
    def read_text(self, text: str, line: int) -> None:
        self.read(lambda: self.run(parse_powershell(text, line)))

    def expand_all(self, words: Sequence[str]) -> list[str]:
        return [item for word in words if word != "," for item in self._word(word).split(GAP) if plain(item)]

    def perform(self, statement: Statement) -> bool | None:
        first, *rest = statement.words
        if first == "if":
            return _truth(self._value(rest))
        if not first.lower().startswith("write-"):
            self.note(statement)
        if first.lower() in LEAVING:
            self.leave(first.lower().replace("throw", "exit"))
        elif first.lower() == "param":
            self._parameters(powershell_words("".join(rest)[1:-1]))
        elif rest[:1] in (["="], ["+="]):
            key, value = _key(first), self._value(rest[1:])
            if rest[0] == "+=":
                old = self.trail.variables.get(key, "")
                value = old + GAP * (GAP in old) + value
            self.trail.assign(key, value, export=not key.startswith("$"))
            if not value and not key.startswith("$"):  # Windows has no empty variables.
                del self.trail.variables[key]
        else:
            self._value(statement.words)
        return None

    def _parameters(self, words: list[str]) -> None:
        for place, word in enumerate(words):
            if re.search(r"(^|\])\$\w+$", word) and words[place - 1 : place] != ["="]:
                default = words[place + 2 : place + 3] if words[place + 1 : place + 2] == ["="] else []
                self.trail.assign(_key(word), UNKNOWN if self.arguments else self._value(default))

    def _value(self, words: Sequence[str]) -> str:
        """That of an expression, or of a command."""
        self.trail.take_step()
        lowered = [word.lower() for word in words]
        for operator in ("|", "-or", "-and", "-eq", "-ne", ",", "+"):
            is_expression = not re.match(r"[a-z&.]", "".join(lowered[:1])) or operator in ("|", "-or", "-and")
            if is_expression and operator in lowered[1:]:
                place = lowered.index(operator, 1)
                return self._operate(self._value(words[:place]), operator, self._value(words[place + 1 :]))
        if lowered[:1] in (["!"], ["-not"]):
            return _TRUTHS[negated(_truth(self._value(words[1:])))]
        if words and (words[0] in ("&", ".") or not re.match(r"""[$@('"\d\[{-]""", words[0])):
            return self._command(*self.expand_all(words[words[0] in ("&", ".") :]) or [UNKNOWN])
        return GAP.join(map(self._word, words)) if not any(word.startswith("-") for word in words[1:]) else UNKNOWN

    def _operate(self, left: str, operator: str, right: str) -> str:
        if operator in (",", "+"):
            return bounded(left + GAP * (operator == "," or GAP in left) + right)
        if operator in ("-or", "-and"):
            return _TRUTHS[(any_of if operator == "-or" else all_of)(_truth(left), _truth(right))]
        if operator == "|" or not is_sure(left + right):
            return UNKNOWN
        return _TRUTHS[(left.lower() == right.lower()) == (operator == "-eq")]

    def _word(self, word: str) -> str:
        word = _PATH_MEMBERS.sub("", word) if word.startswith(("$", "(")) else word
        if word.startswith(("(", "@(")):
            value = self._value(powershell_words(word.partition("(")[2][:-1])) if word.endswith(")") else UNKNOWN
            return GAP + value if word.startswith("@") else value
        if re.match(r"""[\[{]|@['"{]|\$[\w:]+[.\[]""", word):
            return UNKNOWN
        return self._text(f"${word[1:]}" if word.startswith("@") else word, quoted=False)

    def _text(self, word: str, *, quoted: bool) -> str:
        result, place = "", 0
        while piece := _PIECE.match(word, place):
            text, place = piece[1] or piece[0], piece.end()
            if piece[2] or piece[3]:
                text = self._variable(_key(piece[2] or piece[3]))
            elif piece[0] == "$(" or (piece[0] in "'\"" and not quoted):
                place = end_of_group(word, place - 1, "`")
                inner = word[piece.end() : place - 1]
                text = self._word(f"({inner})") if text == "$(" else inner
                text = self._text(inner, quoted=True).replace(GAP, " ") if piece[0] == '"' else text
            self.trail.take_step(text)
            result = bounded(result + text)
        return result

    def _variable(self, key: str) -> str:
        trail, file = self.trail, str(self.file)
        given = {"$psscriptroot": str(self.file.parent), "$pscommandpath": file, "$myinvocation": file, "$true": "True"}
        given |= {"$pwd": str(trail.folder), "$args": GAP + GAP.join(self.arguments), "$false": "", "$null": ""}
        given["$home"] = trail.variables.get("USERPROFILE", UNKNOWN)
        return given.get(key, trail.variables.get(key, UNKNOWN if key.startswith("$") else ""))

    def _command(self, command: str, *arguments: str) -> str:
        trail, name = self.trail, command.lower()
        operands = [argument for argument in arguments if not re.match("-[A-Za-z]", argument)] or [UNKNOWN]
        match name:
            case "join-path":
                return "\\".join(operands)
            case "split-path":
                leaf = "-leaf" in map(str.lower, arguments)
                return UNKNOWN if leaf else re.sub(r"[\\/][^\\/]*$", "", operands[0])
            case "resolve-path" | "convert-path" | "get-item":
                return str(trail.path(operands[0]) or UNKNOWN)
            case "get-location":
                return str(trail.folder)
            case "test-path":
                is_file = is_sure(operands[0]) and not operands[0].lower().startswith("env:")
                return _TRUTHS[bool(trail.path(operands[0])) if is_file else None]
            case "cd" | "set-location" | "push-location" | "pop-location":
                trail.enter(trail.variables.get("OLDPWD", UNKNOWN) if name == "pop-location" else operands[0])
            case "start-process":
                self._start_process(list(arguments))
            case _ if name in self.routines:
                self.call(name, arguments)
            case _ if (printed := printed_by(trail, command, arguments)) is not None:
                return printed
            case _ if name.endswith(".ps1") and not is_activation(trail, command) and (file := trail.path(command)):
                if os.path.isfile(file) and not name.endswith("conda-hook.ps1"):
                    _follow(trail, file, arguments)  # It runs in this process, and shares its environment.
                else:
                    trail.conda_base = file.parent.parent.parent
            case _ if not name.startswith("write-"):
                start(trail, [command, *arguments])
        return UNKNOWN

    def _start_process(self, arguments: list[str]) -> None:
        given: dict[str, list[str]] = {"-filepath": [], "-argumentlist": [], "-workingdirectory": []}
        current = "-filepath"
        for argument in arguments:
            if re.fullmatch(r"-[A-Z][A-Za-z]+", argument) or argument.lower() in given:
                current = argument.lower()
            else:
                given.setdefault(current, []).append(argument)
        with self.trail.child():
            self.trail.enter("".join(given["-workingdirectory"]))
            program, rest = given["-filepath"][:1], [*given["-filepath"][1:], *given["-argumentlist"]]
            start(self.trail, [*program, *windows_words(" ".join(rest))])
