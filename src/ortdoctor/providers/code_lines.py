"""The line to write, in Python, C# and C++, for an option of a provider or of a session.

    provider_lines(provider, {"cache_dir": "cache"}).text()
    joined(session_lines({"intra_op_num_threads": 4}), provider_lines(provider, {})).python

In each language `options` is the program's SessionOptions. Python's `providers` is what it gives to InferenceSession.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

from ortdoctor.providers import provider_named
from ortdoctor.standalone.installed import CPU_PROVIDER

OptionValue = str | int | bool


class CodeLines(NamedTuple):
    """The same statements in each language. One that has no way to say it, or needs none, is empty."""

    python: str = ""
    csharp: str = ""
    cpp: str = ""

    def text(self) -> str:
        """A line for each language, to follow a sentence of advice."""
        labelled = zip(("Python", "C#", "C++"), self, strict=True)
        return "\n".join(f"{language}: {line}" for language, line in labelled if line)

    def python_only(self) -> CodeLines:
        return CodeLines(self.python)


# Older ones have no class for a provider's options. A comment of this form lets other statements follow it.
_NEEDS_RECENT_HEADERS = "/* Needs the headers of ONNX Runtime 1.23 or later. */"
# By the attribute's name in Python: C#'s property, and C++'s method. A switch has Enable or Disable before that.
_ATTRIBUTES = {
    "intra_op_num_threads": ("IntraOpNumThreads", "SetIntraOpNumThreads"),
    "inter_op_num_threads": ("InterOpNumThreads", "SetInterOpNumThreads"),
    "execution_mode": ("ExecutionMode", "SetExecutionMode"),
    "graph_optimization_level": ("GraphOptimizationLevel", "SetGraphOptimizationLevel"),
    "optimized_model_filepath": ("OptimizedModelFilePath", "SetOptimizedModelFilePath"),
    "enable_cpu_mem_arena": ("EnableCpuMemArena", "CpuMemArena"),
    "enable_mem_pattern": ("EnableMemoryPattern", "MemPattern"),
}
_ENUMERATIONS = ("execution_mode", "graph_optimization_level")


def joined(*parts: CodeLines) -> CodeLines:
    python, csharp, cpp = ([line for part in parts if (line := part[language])] for language in range(3))
    return CodeLines("; ".join(python), " ".join(csharp), " ".join(cpp))


def provider_lines(provider: str, options: Mapping[str, OptionValue], *, plugin: bool = False) -> CodeLines:
    """To ask for the provider with these options. A `plugin` is added for the `devices` that the program has chosen."""
    named = provider_named(provider)
    if named.on_cpu:  # In C# and C++ it is what a session gets when no provider is appended.
        return CodeLines(f"providers = [{_quoted(provider)}]")
    pairs = [(_quoted(name), _quoted(_as_text(value))) for name, value in options.items()]
    python = _python_dictionary(options, plugin)
    cpp = "{" + ", ".join(f"{{{name}, {value}}}" for name, value in pairs) + "}"
    csharp = "new Dictionary<string, string> { " + ", ".join(f"[{name}] = {value}" for name, value in pairs) + " }"
    if plugin:
        return CodeLines(
            f"options.add_provider_for_devices(devices, {python})",
            f"options.AppendExecutionProvider(OrtEnv.Instance(), devices, {csharp});",
            f"options.AppendExecutionProvider_V2(env, devices, std::unordered_map<std::string, std::string>{cpp});",
        )
    python = f"providers = [({_quoted(provider)}, {python}), {_quoted(CPU_PROVIDER)}]"
    if named.options_only_in_python:
        return CodeLines(python)
    if own := named.options_type:
        variable = own.variable
        return CodeLines(
            python,
            f"using var {variable} = new Ort{own.name}(); {variable}.UpdateOptions({csharp}); "
            f"options.AppendExecutionProvider_{own.csharp_call}({variable});",
            f"Ort::{own.name} {variable}; {variable}.Update({cpp}); "
            f"options.AppendExecutionProvider_{own.cpp_call}(*{variable}); {_NEEDS_RECENT_HEADERS}",
        )
    name = _quoted(named.short_name or provider.removesuffix("ExecutionProvider"))
    call = "options.AppendExecutionProvider"
    return CodeLines(python, f"{call}({name}, {csharp});", f"{call}({name}, {cpp});")


def _python_dictionary(options: Mapping[str, OptionValue], plugin: bool) -> str:
    """Python's binding of TensorRT takes a switch as True, and refuses "1". A plugin takes only texts."""
    items = []
    for name, value in options.items():
        written = value if isinstance(value, bool) and not plugin else _quoted(_as_text(value))
        items.append(f"{_quoted(name)}: {written}")
    return "{" + ", ".join(items) + "}"


def session_lines(options: Mapping[str, OptionValue]) -> CodeLines:
    """Each name is an attribute of Python's SessionOptions, or else a configuration entry, which has a dot in it."""
    return joined(*(_entry(name, value) if "." in name else _attribute(name, value) for name, value in options.items()))


def fixed_size_lines(sizes: Mapping[str, int]) -> CodeLines:
    """To promise that each of these free dimensions always has that size."""
    given = [f"({_quoted(name)}, {size})" for name, size in sizes.items()]
    python = "; ".join(f"options.add_free_dimension_override_by_name{arguments}" for arguments in given)
    others = " ".join(f"options.AddFreeDimensionOverrideByName{arguments};" for arguments in given)
    return CodeLines(python, others, others)


def shrinking_lines(device: str) -> CodeLines:
    """To have a run with the RunOptions `run_options` free what its device's pool does not use: "cpu:0" or "gpu:0"."""
    arguments = f'("memory.enable_memory_arena_shrinkage", {_quoted(device)})'
    return CodeLines(
        f"run_options.add_run_config_entry{arguments}",
        f"runOptions.AddRunConfigEntry{arguments};",
        f"run_options.AddConfigEntry{arguments};",
    )


def _entry(name: str, value: OptionValue) -> CodeLines:
    arguments = f"({_quoted(name)}, {_quoted(_as_text(value))})"
    return CodeLines(
        f"options.add_session_config_entry{arguments}",
        f"options.AddSessionConfigEntry{arguments};",
        f"options.AddConfigEntry{arguments};",
    )


def _attribute(name: str, value: OptionValue) -> CodeLines:
    prop, method = _ATTRIBUTES[name]
    if isinstance(value, bool):
        values = str(value), str(value).lower()
        cpp_call = f"{'Enable' if value else 'Disable'}{method}()"
    elif name in _ENUMERATIONS:  # C#'s property has its type's name.
        values, cpp_call = (f"ort.{prop}.{value}", f"{prop}.{value}"), f"{method}({value})"
    elif isinstance(value, int):
        values, cpp_call = (str(value), str(value)), f"{method}({value})"
    else:
        values, cpp_call = (_quoted(value), _quoted(value)), f"{method}(ORT_TSTR({_quoted(value)}))"
    return CodeLines(f"options.{name} = {values[0]}", f"options.{prop} = {values[1]};", f"options.{cpp_call};")


def _as_text(value: OptionValue) -> str:
    """The C API takes only texts, and a switch as 1 or 0."""
    return str(int(value) if isinstance(value, bool) else value)


def _quoted(text: str) -> str:
    """JSON's escapes are those of all three languages."""
    return json.dumps(text, ensure_ascii=False)
