"""Prints what this Python's ortdoctor offers, one fact to a line. A later release may add facts, and drop none.

python surface.py commands [FLAG...]     FLAGs are tried on each command whose help does not show them
python surface.py library | window
"""

import enum
import importlib
import importlib.metadata
import inspect
import io
import re
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout

_OPTION = re.compile(r"^  (-[\w-]+(?:, -[\w-]+)*)(?: (\S+))?", re.MULTILINE)
_PROTOCOLS = ("__enter__", "__exit__")


def help_of(*arguments):
    """The help text, or None if the command line is refused."""
    sys.argv = ["ortdoctor", *arguments, "--help"]
    with redirect_stdout(io.StringIO()) as text, redirect_stderr(io.StringIO()):
        try:
            runpy.run_module("ortdoctor", run_name="__main__")
        except SystemExit as ending:
            return None if ending.code else text.getvalue()


def command_facts(command, hidden):
    name, text = " ".join(["ortdoctor", *command]), help_of(*command)
    yield f"{name} exists"
    options, _, subcommands = text.partition("\nOptions:\n")[2].partition("\nCommands:\n")
    shown = {flag: value for flags, value in _OPTION.findall(options) for flag in flags.split(", ")}
    for flag, value in shown.items():
        yield f"{name} accepts {flag}"
        yield f"{name} {flag} takes {'a' if value else 'no'} value"
        if value.startswith("["):
            yield from (f"{name} {flag} takes {choice}" for choice in value.strip("[]").split("|"))
    for subcommand in re.findall(r"^  (\S+)", subcommands, re.MULTILINE):
        yield from command_facts([*command, subcommand], hidden)
    if subcommands:
        return
    for number, argument in enumerate(text.splitlines()[0].partition("[OPTIONS]")[2].split(), 1):
        yield f"{name} takes argument {number}"
        if argument.startswith("["):
            yield f"{name} can do without argument {number}"
        if "..." in argument:
            yield f"{name} takes argument {number} many times"
    yield from (f"{name} accepts {flag}" for flag in hidden if flag not in shown and help_of(*command, flag, "-h"))


def signature_facts(name, function):
    parameters = inspect.signature(function).parameters.values()
    needed = [one.name for one in parameters if one.default is one.empty]
    yield f"{name}() needs {', '.join(needed) or 'nothing'}"
    for number, one in enumerate(parameters, 1):
        if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"{name}() takes {one.name} in place {number}"
        if one.kind in (one.KEYWORD_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"{name}() takes {one.name} by name"
        if one.default is not one.empty:
            yield f"{name}() has the default {one.name}={one.default!r}"


def class_facts(name, kind, public):
    bases = [base for base in kind.__mro__[1:-1] if base in public or not base.__module__.startswith("ortdoctor")]
    yield from (f"{name} is a {base.__name__}" for base in bases)
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} is {member.value!r}" for member in kind)
    elif inspect.isfunction(kind.__init__):
        yield from signature_facts(name, kind)
    foreign = {key for base in bases if base not in public for key in dir(base)}
    for key in sorted({key for base in kind.__mro__ for key in vars(base)} - foreign):
        if key in _PROTOCOLS or not key.startswith("_"):
            yield f"{name}.{key} exists"
            member = getattr(kind, key, None)
            if key not in _PROTOCOLS and (inspect.isfunction(member) or inspect.ismethod(member)):
                yield from signature_facts(f"{name}.{key}", member)


def module_facts(module_name):
    module = importlib.import_module(module_name)
    public = {f"{module_name}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in public.items():
        yield f"{name} exists"
        if inspect.isclass(value):
            yield from class_facts(name, value, list(public.values()))
        elif callable(value):
            yield from signature_facts(name, value)


def library_facts():
    yield from module_facts("ortdoctor")
    for point in importlib.metadata.distribution("ortdoctor").entry_points:
        if callable(point.load()):
            yield f"{point.name} is among the {point.group}"
    if importlib.import_module("ortdoctor.standalone").__path__:
        yield "ortdoctor.standalone is a package, for PyInstaller's --collect-submodules"


if __name__ == "__main__":
    part, *flags = sys.argv[1:]
    parts = {"commands": command_facts([], flags), "library": library_facts(), "window": module_facts("ortdoctor.gui")}
    print(*parts[part], sep="\n")
