"""The part of a log's line that means something to a person."""

from __future__ import annotations

import re

from ortdoctor.diagnosis.logs.rules import read_data
from ortdoctor.redact import redact

_LENGTH = 400
_TIME = r"(?:\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[.,\d]* )?"
_PATH = r"(?<![^\s:\]'\"])(?:[A-Za-z]:)?[^\s:'\"\]]{0,200}?"
_BRACKETS = r"\((?:[^()]|\([^()]*+\))*+\)"
_NAMESPACES = "|".join(read_data("common")["namespaces"])
_FUNCTION = rf"(?:{_NAMESPACES})(?:<[\w:]+>)?::[\w:~<>]+(?:{_BRACKETS}(?:::[\w<>]+)?)*+"
# What ONNX Runtime puts around a message for its own developers, in the order in which it is taken out.
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"{_TIME}\[?[VIWEF]:onnxruntime:[^\]]{{0,300}}\] ?", ""),
        (r"(?:onnxruntime\.capi\.[\w.]+: ?|\w+: )?\[ONNXRuntimeError\] : \d+ : [A-Z_]+ : ?", ""),
        (r"Non-zero status code returned while running (\S+ node)\. Name:('.{0,300}?') Status Message:", r"\1 \2:"),
        (r" node '':", " node:"),
        (r"^.{0,300}?\.py:\d+: (?=\w*Warning: )", ""),
        # A CUDA call's wrapper is named twice, as a template. A wrapped line may start anywhere in that.
        (rf"(?:{_PATH}_call\.cc:\d+|^(?=[^']*?THRW)).*?(?=\b[A-Z_]{{3,9}} failure -?\d)", " "),
        # A place in the source: the file, the function with its type and arguments, and the condition that failed.
        (
            rf"{_PATH}\w\.(?:cc|h|cu):\d+ (?:[\w:<>,*&]++ ){{0,6}}{_FUNCTION}(?!\S* {_FUNCTION}\()(?: const\b)?"
            r"(?: \[with [^\]]*\])?(?: [^'\"]{1,200}? was false\.(?= \S))?",
            "",
        ),
        (rf"{_PATH}\w\.(?:cpp|cc|h)\(\d+\)\S*: \(caller: \w+\) \w+\(\d+\) tid\(\w+\)", ""),  # DirectML's.
        (r" ?; GPU=-?\d+(?: ?; (?:hostname|file|line)=[^;]*+)*+ ?; expr= ?([\w:.>-]+)[^;]*+;?", r" (in \1)"),
        (r" ?; GPU=-?\d+(?: ?; (?:hostname|file|line)=[^;]*+)*+(?: ?;)?", ""),
    )
]


def plain(text: str) -> str:
    """The text on one line, without source locations, C++ signatures and personal names."""
    text = " ".join(text.split())
    for noise, replacement in _NOISE:
        text = noise.sub(replacement, text)
    return redact(" ".join(text.split()))


def excerpt(before: str, message: str) -> str:
    """A message with what leads up to it, cut to what a reader can take in. It is cut last, lest half a name stay."""
    text = plain(before + message) or redact(message.strip())
    if len(text) <= _LENGTH:
        return text
    first = max(min(len(text) - len(plain(message)) - _LENGTH // 4, len(text) - _LENGTH), 0)
    first = text.rfind(" ", max(first - 40, 0), first) + 1 or first
    return ("… " if first else "") + text[first : first + _LENGTH] + (" …" if first + _LENGTH < len(text) else "")
