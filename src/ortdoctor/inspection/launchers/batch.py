"""Batch files, and command lines for cmd."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ortdoctor.inspection.launchers.activation import is_activation
from ortdoctor.inspection.launchers.batch_syntax import REDIRECTION, parse_batch
from ortdoctor.inspection.launchers.commands import name_of, start
from ortdoctor.inspection.launchers.steps import Block, ScriptReader, Statement
from ortdoctor.inspection.launchers.trail import Launcher, Trail
from ortdoctor.inspection.launchers.values import UNKNOWN, bounded, is_sure, negated, plain

_REFERENCE = re.compile(r"%%(?:~([dpnxf]*))?([a-zA-Z])|%%|%(?:~([dpnxf]*))?([0-9*])|%([^%\s][^%]*)%|!(\w+)!|%")
_OPTIONS_OF_START = re.compile(r'^(?:/d\s*(?:"[^"]*"|\S+)\s*|/\w+\s+)*', re.IGNORECASE)
_GIVEN_BY_CMD = ("ERRORLEVEL", "RANDOM", "DATE", "TIME", "OS", "PROCESSOR_ARCHITECTURE")
_TOOLS = ("conda", "mamba", "micromamba", "deactivate", "npm", "npx", "yarn", "mvnw", "gradlew")  # Known by name.
_STARTS_NOTHING = re.compile(
    r"echo.*|title|pause|setlocal|endlocal|chcp|cls|color|mkdir|md|del|rd|rmdir|copy|move|dir|type|where|choice"
)


def windows_words(text: str) -> list[str]:
    return [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"?|[^\s"])+', text)]


def expand_variables(trail: Trail, text: str) -> str:
    return _Batch(trail, trail.lines[-1].file, ()).expand(text)


def _quoted(word: str) -> str:
    return f'"{word}"' if not word or (re.search(r"[\s&()]", word) and word not in ("&", "&&")) else word


def _follow(trail: Trail, file: Path, arguments: Sequence[str]) -> None:
    _Batch(trail, file, arguments).read_text(trail.text(file), 1)


def _invoke(trail: Trail, arguments: Sequence[str]) -> None:
    place = next((place for place, word in enumerate(arguments) if word.lower() in ("/c", "/k")), len(arguments))
    words = arguments[place + 1 :]
    is_one_text = len(words) == 1 and not trail.path(words[0])
    run_command_line(trail, words[0] if is_one_text else " ".join(map(_quoted, words)))


def run_command_line(trail: Trail, text: str) -> None:
    line = trail.lines[-1]
    _Batch(trail, line.file, ()).read_text(text, line.number or 0)


LAUNCHER = Launcher(lambda file, head: file.suffix.lower() in (".bat", ".cmd"), _follow, ("cmd",), _invoke)


class _Batch(ScriptReader):
    def __init__(self, trail: Trail, file: Path, arguments: Sequence[str]) -> None:
        super().__init__(trail, file, arguments)
        self._steps: Block = ()
        self._labels: dict[str, int] = {}

    def read_text(self, text: str, line: int) -> None:
        self._steps = [Statement([":", ""], line), *parse_batch(text, line)]
        for place, step in enumerate(self._steps):
            if isinstance(step, Statement) and step.words[0] == ":":
                self._labels.setdefault(f":{step.words[1]}", place)
        self.read(lambda: self._run_from(":"))

    def _run_from(self, label: str) -> None:
        """A jump forwards is taken up on the way. One backwards is followed if it leads anywhere new."""
        outer, self.waiting, entered = self.waiting, {}, set[str]()
        self.leave(label)
        while fresh := self.waiting.keys() & self._labels.keys() - entered:
            for step in self._steps[min(map(self._labels.__getitem__, fresh)) :]:
                if isinstance(step, Statement) and step.words[0] == ":":
                    self.trail.take_step()
                    self.arrive(name := f":{step.words[1]}")
                    entered |= {name} if self.alive else set()
                elif self.alive:
                    self.run([step])
            self.leave("return")
        for name in self.waiting.keys() - {"exit"}:
            self.arrive(name)
        self.waiting = outer | self.waiting

    def expand_all(self, words: Sequence[str]) -> list[str]:
        return windows_words(self.expand(" ".join(words)))

    def expand(self, text: str) -> str:
        def value_of(reference: re.Match[str]) -> str:
            self.trail.take_step(value := self._referred(reference))
            return value

        return bounded(_REFERENCE.sub(value_of, text))

    def _referred(self, match: re.Match[str]) -> str:
        loop_parts, loop, parts, number, name, delayed = match.groups()
        if loop:
            return self._parts_of(self.trail.variables.get(f"%{loop}", UNKNOWN), loop_parts)
        if number == "*":
            return " ".join(map(_quoted, self.arguments))
        if number:
            return self._parts_of(dict(enumerate([str(self.file), *self.arguments])).get(int(number), ""), parts)
        name, _, edit = (name or delayed or "").partition(":")
        if not name or name.upper() in _GIVEN_BY_CMD:
            return UNKNOWN if name else match[0][1:]
        value = self.trail.variables.get("PWD" if name.upper() == "CD" else name.upper(), "")
        if cut := re.fullmatch(r"~(-?\d{1,5})(?:,(-?\d{1,5}))?", edit):
            return value[int(cut[1]) :][: int(cut[2]) if cut[2] else None] if is_sure(value) else UNKNOWN
        old, _, new = edit.partition("=")
        return bounded(value.replace(old, new[:100])) if old else value

    def _parts_of(self, value: str, parts: str | None) -> str:
        """As in %~dp0. The drive goes with the folder."""
        if not value or not is_sure(value) or not parts:
            return _quoted(value) if value and parts is None else value
        path = Path(os.path.normpath(self.trail.folder / value.replace("\\", "/")))
        pieces = {"p": f"{path.parent}\\", "n": path.stem, "x": path.suffix}
        return str(path) if "f" in parts else "".join(text for part, text in pieces.items() if part in parts)

    def perform(self, statement: Statement) -> bool | None:
        kind, *words = statement.words
        if kind != "run":
            return self._test(words[0], *map(self.expand, words[1:])) if kind == "if" else True
        text = REDIRECTION.sub(lambda match: match[1] or "", self.expand(words[0].replace("^\n", "")))
        text = re.sub(r'("[^"]*")|\^(.)', lambda match: match[1] or match[2], text).lstrip()
        first, *arguments = windows_words(text) or ["echo"]
        name = plain(first).lower()
        if name == "call" and arguments:
            first, *arguments = arguments
        if _STARTS_NOTHING.fullmatch(name):
            return True if name.startswith("echo") else None
        self.note(statement)
        if name == "set":
            return self._set(text[3:].lstrip())
        if name in ("cd", "cd..", "chdir", "pushd", "popd"):
            folder = " ".join(word for word in arguments if word.lower() != "/d") or name[2:]
            return self.trail.enter(self.trail.variables.get("OLDPWD", UNKNOWN) if name == "popd" else folder)
        if name == "path" or name.startswith("path="):
            return self._set(f"PATH={text[5:]}")
        if name in ("goto", "goto:eof", "exit"):
            self._jump(name, "".join(arguments[:1]).lower())
        elif name == "call" and first.startswith(":"):
            self._call(first.lower(), arguments)
        elif name == "start":
            self._start(text[5:].strip())
        else:
            return self._command(first, arguments)
        return None

    def _command(self, command: str, arguments: list[str]) -> bool | None:
        """Unlike any other program, a batch file changes its caller's variables."""
        files = (self.trail.path(command + ending) for ending in ("", ".bat", ".cmd"))
        file = next((file for file in files if file and os.path.isfile(file)), None)
        is_tool = is_activation(self.trail, command) or name_of(command) in _TOOLS
        if file and LAUNCHER.recognises(file, b"") and not is_tool:
            _follow(self.trail, file, arguments)
            return None
        return start(self.trail, [command, *arguments])

    def _set(self, text: str) -> bool:
        option = re.match(r"/[pa]\s*", text, re.IGNORECASE)
        text = text[option.end() :] if option else text
        name, equals, value = (text[1:].rpartition('"')[0] or text[1:] if text[:1] == '"' else text).partition("=")
        if equals and (value.strip() or option):
            self.trail.assign(name.upper(), UNKNOWN if option else value.rstrip(), export=True)
        elif equals:
            self.trail.variables.pop(name.upper(), None)
        return True

    def _jump(self, name: str, target: str) -> None:
        label = ":" + target.lstrip(":")
        if name == "exit" or label in (":", ":eof"):
            self.leave("exit" if name == "exit" and target != "/b" else "return")
            return
        # A menu's choice may lead to any label that begins like this.
        labels = [known for known in self._labels if known.startswith(plain(label).partition(UNKNOWN)[0])]
        for known in [label] if is_sure(label) else labels:
            self.trail.take_step()
            self.alive = True
            self.leave(known)

    def _call(self, label: str, arguments: list[str]) -> None:
        outer, self.arguments = self.arguments, arguments
        with self.trail.calling() as has_room:
            if has_room and label in self._labels:
                self._run_from(label)
        self.arguments = outer

    def _start(self, text: str) -> None:
        """The first text in quotes is the title of its window."""
        words, has_title = windows_words(text), _OPTIONS_OF_START.sub("", text).startswith('"')
        with self.trail.child():
            while words and (has_title or re.fullmatch(r"/\w+", words[0])):
                word = words.pop(0)
                if word.lower() == "/d" and words:
                    self.trail.enter(words.pop(0))
                has_title = has_title and bool(re.fullmatch(r"/\w+", word))
            if words and "://" not in words[0]:
                start(self.trail, words)

    def _test(self, test: str, left: str, right: str = "") -> bool | None:
        if test == "defined":
            left = self.trail.variables.get(left.upper(), "")
        if not is_sure(left + right) or (test == "exist" and "*" in left):
            return None
        if test in ("defined", "exist"):
            return bool(self.trail.path(left.replace('"', "")) if test == "exist" else left)
        same = left.lower() == right.lower() if test.endswith("/i") else left == right
        return {"==": same, "equ": same, "neq": negated(same)}.get(test.removesuffix("/i"))
