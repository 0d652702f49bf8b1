"""How every command prints: results on standard output, as text or as JSON alone; the rest on standard error."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

import click

from ortdoctor.errors import Cancelled, InputError
from ortdoctor.findings import Finding, Report, Severity

_Function = TypeVar("_Function", bound=Callable[..., Any])

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def json_option(command: _Function) -> _Function:
    def remember(ctx: click.Context, _: click.Parameter, value: bool) -> None:
        ctx.meta["json"] = value

    text = "Print the result as JSON."
    return click.option("--json", is_flag=True, is_eager=True, expose_value=False, callback=remember, help=text)(
        command
    )


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def plain(text: str) -> str:
    """Paths, names and log lines are other people's text, and must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    click.secho(plain(text), err=err, **style)


def print_json(data: Mapping[str, Any]) -> None:
    click.echo(json.dumps(data, indent=2))


def print_finding(finding: Finding, *, err: bool = False) -> None:
    label = click.style(finding.severity.value, fg=_COLOURS[finding.severity], bold=True)
    cause = click.style(f"[{finding.cause.value}]", dim=True)
    click.echo(f"{label}: {click.style(plain(finding.summary), bold=True)} {cause}", err=err)
    for line in finding.evidence:
        say(_indented("    ", line), err=err, dim=True)
    if finding.remedy:
        say(_indented("  > ", finding.remedy), err=err)


def _indented(mark: str, text: str) -> str:
    return mark + text.replace("\n", "\n" + " " * len(mark))


def print_findings(findings: Sequence[Finding], *, err: bool = False) -> None:
    """Where several end in the same action, its command is printed once, with the first and gravest of them."""
    endings = [replace(finding.actions[-1], by_hand="") if finding.actions else None for finding in findings]
    for index, (finding, ending) in enumerate(zip(findings, endings, strict=True)):
        if index:
            say(err=err)
        if ending and ending in endings[:index]:
            advice = f"{finding.advice} The `{ending.command}` command above serves here too.".strip()
            last_alone = finding.advising(advice, finding.actions[-1]).without(ending.command)
            finding = finding.advising(last_alone.advice, *finding.actions[:-1])
        print_finding(finding, err=err)


def print_report(report: Report, *, err: bool = False) -> None:
    print_findings(report.findings, err=err)


def print_lines_and_report(lines: Iterable[tuple[str, str]], report: Report, *, width: int) -> None:
    """Each line's label is padded to `width`."""
    for label, text in lines:
        say(f"{label:{width}}{text}")
    if report.findings:
        say()
        print_report(report)


def finish(report: Report, show: Callable[[], None] | None = None, *, status: int | None = None) -> NoReturn:
    """Print a report and exit. Without --json, `show` prints it; the default prints its findings."""
    if wants_json():
        print_json(report.to_json())
    elif show:
        show()
    else:
        print_report(report)
    click.get_current_context().exit(int(not report.ok) if status is None else status)


def can_ask() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def confirm(question: str, *, yes: bool) -> None:
    """Return if the user agrees, with --yes or at the terminal."""
    if yes:
        return
    if not can_ask():
        raise InputError("This needs your consent, and there is no terminal to ask in. Run it again with --yes.")
    if not click.confirm(question, default=True, err=True):
        raise Cancelled("Nothing was changed.")
