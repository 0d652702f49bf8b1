"""Turns the text of a PowerShell script into steps. Whatever stands in brackets stays one word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ortdoctor.inspection.launchers.steps import Block, Fork, Repetition, Routine, ScriptStep, Statement, end_of_group

_SPACE = re.compile(r"(?:[^\S\n]|`\n|<#[\s\S]*?(?:#>|\Z)|#.*|[\d*]?>+(?:&\d|\s*\S+))*")
_MARK = re.compile(r"""&&|[;\n|,&!]|\+?=|@(['"])\n[\s\S]*?(?:\n\1@|\Z)|(?:\[[\w.\[\]]+\])*\$[\w:]+(?=\s*\+?=)""")
_ORDINARY = re.compile(r"""(?:[^\s;|,(){'"`]|`.)*""")
_KEYWORDS = ("if", "elseif", "while", "foreach", "for", "switch", "param")
LEAVING = ("exit", "throw", "return", "break", "continue")


class _Token(NamedTuple):
    text: str
    line: int


def powershell_words(text: str) -> list[str]:
    return [token.text for token in _tokens(text, 1) if token.text != "\n"]


def _tokens(text: str, line: int) -> Iterator[_Token]:
    place = counted = 0
    while (space := _SPACE.match(text, place)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        mark = _MARK.match(text, start)
        place = mark.end() if mark else _end_of_word(text, start)
        yield _Token(text[start:place], line)


def _end_of_word(text: str, start: int) -> int:
    place = start
    while (ordinary := _ORDINARY.match(text, place)) and (place := ordinary.end()) < len(text):
        opens_block = text[place] == "{" and text[place - 1] != "$"
        if text[place] not in "({'\"" or (place > start and (opens_block or text[start:place].lower() in _KEYWORDS)):
            break
        place = end_of_group(text, place, "`")
        if opens_block:
            break
    return max(place, start + 1)


def parse_powershell(text: str, line: int) -> Block:
    tokens, steps = list(_tokens(text, line))[::-1], list[ScriptStep]()  # The next one is the last.
    while tokens:
        steps += _statement(tokens)
    return steps


def _statement(tokens: list[_Token]) -> Block:
    first = tokens.pop()
    match first.text.lower():
        case "\n" | ";" | "&&" | "|":
            return []
        case "if":
            return _conditional(tokens)
        case "try" | "finally" | "do":
            return _braces(tokens)[1]
        case "catch" | "switch":
            _braces(tokens)
            return []
        case "while" | "for" | "foreach":
            head, body = _braces(tokens)
            variable = re.match(r"\(\s*(\$\w+)\s+in\s(.*)\)", "".join(head[:1]), re.DOTALL | re.IGNORECASE)
            return [Repetition(variable[1].lower(), [f"({variable[2]})"], body) if variable else Fork([None], body)]
        case "function":
            head, body = _braces(tokens)
            return [Routine("".join(head[:1]).partition("(")[0].lower(), body)]
    if [token.text.lower() for token in tokens[-2:]] == ["if", "="]:
        del tokens[-2:]
        return _assigned(first.text, _conditional(tokens))
    words, pieces, previous = [first.text], [first.text], first
    while tokens and (tokens[-1].text not in ("\n", ";", "&&") or words[-1] in (",", "|", "=")):
        token = tokens.pop()
        if token.text != "\n":
            words.append(token.text)
            pieces += ["\n" * (token.line - previous.line - previous.text.count("\n")), " ", token.text]
            previous = token
    return [Statement(words, first.line, "".join(pieces))]


def _assigned(variable: str, block: Block) -> Block:
    """As in `$a = if (…) { 1 } else { 2 }`: what each branch ends with is the variable's value."""
    *steps, last = block or [Statement(["$null"], 0)]
    if isinstance(last, Fork):
        return [*steps, Fork(last.test, _assigned(variable, last.then), _assigned(variable, last.otherwise))]
    if isinstance(last, Statement) and last.words[0].lower() not in LEAVING:
        last = last._replace(words=[variable, "=", *last.words])
    return [*steps, last]


def _braces(tokens: list[_Token]) -> tuple[list[str], Block]:
    """The words up to the next block, and that block."""
    head: list[str] = []
    while tokens:
        token = tokens.pop()
        if token.text.startswith("{"):
            return head, parse_powershell(token.text[1:-1], token.line)
        head += [token.text] if token.text != "\n" else []
    return head, []


def _conditional(tokens: list[_Token]) -> Block:
    line = tokens[-1].line if tokens else 0
    head, then = _braces(tokens)
    while tokens and tokens[-1].text == "\n":
        tokens.pop()
    keyword = tokens.pop().text.lower() if tokens and tokens[-1].text.lower() in ("else", "elseif") else ""
    otherwise = _conditional(tokens) if keyword == "elseif" else _braces(tokens)[1] if keyword else []
    return [Fork([Statement(["if", *head], line)], then, otherwise)]
