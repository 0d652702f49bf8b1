"""Turns the text of a batch file into steps. A command stays one text, since cmd splits it after expanding it."""

from __future__ import annotations

import re

from ortdoctor.inspection.launchers.steps import Block, Fork, Inversion, Repetition, ScriptStep, Statement, chained

_OPERAND = r'(?:"[^"\n]*"|[^\s="])+'
_CONDITION = re.compile(
    rf"if\s+(/i\s+)?(not\s+)?(?:(exist|defined|errorlevel)\s+({_OPERAND})"
    rf"|({_OPERAND})\s*(==|\s(?:equ|neq|lss|leq|gtr|geq)\s)\s*({_OPERAND}))",
    re.IGNORECASE,
)
_LOOP = re.compile(r"for\s+(/[^\n]{0,200}?)?%%(\w)\s+in\s*\(([\s\S]{0,2000}?)\)\s*do\b", re.IGNORECASE)
_COMMAND = r'(?:\^[\s\S]?|"[^"\n]*"?|[<>]&\d|[^&|\n"^{}])*'
REDIRECTION = re.compile(r'("[^"]*"?|\^.)|(?:(?<!\S)\d)?[<>]+(?:&\d|\s*(?:"[^"]*"?|[^\s&|<>"])+)')


def parse_batch(text: str, line: int) -> Block:
    return _Parser(text, line).block(nested=False)


class _Parser:
    def __init__(self, text: str, line: int) -> None:
        self._text, self._place, self._line = text, 0, line

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        compiled = re.compile(pattern, re.IGNORECASE) if isinstance(pattern, str) else pattern
        if match := compiled.match(self._text, self._place):
            self._place, self._line = match.end(), self._line + match[0].count("\n")
        return match

    def block(self, *, nested: bool) -> Block:
        steps: list[ScriptStep] = []
        while self._take(r"[\s@&|]*") and self._place < len(self._text):
            if self._take(r"\)") and nested:
                break
            steps += self._sequence(nested)
        return steps

    def _sequence(self, nested: bool) -> Block:
        """The rest of the line."""
        steps: list[ScriptStep] = []
        chain = self._command(nested)
        while operator := self._take(r"[ \t]*(&&|\|\||[&|])"):
            if len(operator[1]) == 2:
                chain = chained(chain, operator[1], self._command(nested))
            else:
                steps, chain = [*steps, *chain], self._command(nested)
        return [*steps, *chain]

    def _command(self, nested: bool) -> Block:
        self._take(r"[ \t@]*")
        line = self._line
        if self._take(r"(?:rem(?!\S)|::).*"):
            return []
        if label := self._take(r":(\S*).*"):
            return [Statement([":", label[1].lower()], line)]
        if self._take(r"\("):
            body = self.block(nested=True)
            self._take(r'(?:[ \t]*\d?[<>]+(?:&\d|[ \t]*(?:"[^"\n]*"|[^\s&|)]+)))*')
            return body
        if condition := self._take(_CONDITION):
            folds, negates, test, subject, left, operator, right = condition.groups("")
            words = [test.lower(), subject] if test else [operator.strip().lower() + folds[:2].lower(), left, right]
            asked: Block = [Statement(["if", *words], line)]
            then = self._sequence(nested)
            otherwise = self._sequence(nested) if self._take(r"[ \t]*else\b") else []
            return [Fork([Inversion(asked)] if negates else asked, then, otherwise)]
        if loop := self._take(_LOOP):
            return [Repetition(f"%{loop[2]}", None if loop[1] else [loop[3]], self._sequence(nested))]
        command = self._take(_COMMAND.format(")" if nested else ""))
        return [Statement(["run", command[0]], line, command[0])] if command and command[0].strip() else []
