"""Turns a caller's options into plain data, and refuses those that cannot cross a process."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import InputError
from ..installed import CPU_PROVIDER
from ..providers.particulars import LOCAL_OPTIONS
from ..wording import listing
from .option_calls import Call, calls_on, has_providers


class NotPortable(InputError):
    """`what` exists only in the caller's process."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.what = what

    def __str__(self) -> str:
        return f"{self.what} cannot cross to the worker process. Leave it out, or use isolate=False."


class Settings(NamedTuple):
    """What `standalone.sessions.configure` applies to a SessionOptions or a RunOptions."""

    attributes: dict[str, Any]
    calls: list[Call]


@dataclass(frozen=True)
class _Kind:
    name: str
    defaults: Mapping[str, Any]
    entry: str  # As in add_<entry> and get_<entry>.
    keys: tuple[str, ...]  # The entries that are asked for by name, where the calls were not noted.
    portable: tuple[str, ...] = ()


_LOGGING = {"log_severity_level": -1, "log_verbosity_level": 0, "logid": ""}
_BY_NAME, _CUSTOM_OPS = "add_free_dimension_override_by_name", "register_custom_ops_library"
_ENUMERATIONS = ("execution_mode", "execution_order", "graph_optimization_level")
_NO_CPU_NODES = "session.disable_cpu_ep_fallback"
_SESSION = _Kind(
    "SessionOptions",
    {
        **_LOGGING,
        "enable_cpu_mem_arena": True,
        "enable_mem_pattern": True,
        "enable_mem_reuse": True,
        "enable_profiling": False,
        "execution_mode": "ORT_SEQUENTIAL",
        "execution_order": "DEFAULT",
        "graph_optimization_level": "ORT_ENABLE_ALL",
        "inter_op_num_threads": 0,
        "intra_op_num_threads": 0,
        "optimized_model_filepath": "",
        "profile_file_prefix": "onnxruntime_profile_",
        "use_deterministic_compute": False,
    },
    "session_config_entry",
    (
        _NO_CPU_NODES,
        "ep.context_embed_mode",
        "ep.context_enable",
        "ep.context_file_path",
        "optimization.disable_specified_optimizers",
        "optimization.enable_gelu_approximation",
        "session.disable_prepacking",
        "session.disable_quant_qdq",
        "session.dynamic_block_base",
        "session.force_spinning_stop",
        "session.inter_op.allow_spinning",
        "session.intra_op.allow_spinning",
        "session.intra_op_thread_affinities",
        "session.load_model_format",
        "session.model_external_initializers_file_folder_path",
        "session.save_model_format",
        "session.set_denormal_as_zero",
        "session.strict_shape_type_inference",
        "session.use_device_allocator_for_initializers",
        "session.x64quantprecision",
    ),
    (_BY_NAME, "add_free_dimension_override_by_denotation", _CUSTOM_OPS),
)
_RUN = _Kind(
    "RunOptions",
    {**_LOGGING, "only_execute_path_to_fetches": False},
    "run_config_entry",
    ("memory.enable_memory_arena_shrinkage", "disable_synchronize_execution_providers"),
)


def session_settings(options: object, isolated: bool) -> Settings:
    return _settings(_SESSION, options, isolated)


def run_settings(options: object, isolated: bool) -> Settings:
    return _settings(_RUN, options, isolated)


def session_attributes(settings: Settings) -> dict[str, Any]:
    """Every attribute of a SessionOptions, those left as they were too."""
    return {**_SESSION.defaults, **settings.attributes}


def creation_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of InferenceSession's further keywords that say how the model is loaded."""
    found: dict[str, Any] = {}
    try:
        if given.get("disabled_optimizers"):
            found["disabled_optimizers"] = sorted(map(str.__str__, given["disabled_optimizers"]))
        if given.get("read_config_from_model") is not None:
            found["read_config_from_model"] = int(given["read_config_from_model"])
    except (TypeError, ValueError):
        raise InputError("disabled_optimizers takes a list of names, and read_config_from_model 0 or 1.") from None
    return found


def for_fallback(settings: Settings) -> Settings:
    """Without what only the GPU can honour, and what would overwrite files that were written for it."""
    attributes = {name: value for name, value in settings.attributes.items() if name != "optimized_model_filepath"}
    calls = [
        (method, arguments)
        for method, arguments in settings.calls
        if not method.startswith(("add_provider", "set_provider"))
        and not (method.endswith("_entry") and arguments[0].startswith((_NO_CPU_NODES, "ep.", "memory.", "gpu_")))
    ]
    return Settings(attributes, calls)


def _settings(kind: _Kind, options: object, isolated: bool) -> Settings:
    if options is None or isinstance(options, Mapping):
        return _from_mapping(kind, options or {})
    settings = options if isinstance(options, Settings) else _from_object(kind, options)
    local = [method for method, _ in settings.calls if method not in (f"add_{kind.entry}", *kind.portable)]
    local += [name for name in settings.attributes if name not in kind.defaults]
    if isolated and local:
        raise NotPortable(f"{kind.name}.{local[0]}")
    return settings


def _from_object(kind: _Kind, options: Any) -> Settings:
    if not hasattr(options, f"add_{kind.entry}"):
        raise InputError(f"Expected a dict or an onnxruntime.{kind.name}, and got a {type(options).__name__}.")
    values = {name: getattr(options, name, default) for name, default in kind.defaults.items()}
    values = {name: getattr(value, "name", value) for name, value in values.items()}
    calls = calls_on(options)
    if calls is None:
        calls = []
        for key in kind.keys:
            with suppress(RuntimeError):  # ORT's way of saying that the key is not set.
                calls.append((f"add_{kind.entry}", (key, getattr(options, f"get_{kind.entry}")(key))))
        if has_providers(options):
            calls.append(("add_provider", ()))
    calls = [(method, _absolute(arguments) if method == _CUSTOM_OPS else arguments) for method, arguments in calls]
    changed = {name: value for name, value in values.items() if value != kind.defaults[name]}
    if not getattr(options, "use_per_session_threads", True):
        changed["use_per_session_threads"] = False
    return Settings(changed, calls)


def _absolute(paths: Sequence[Any]) -> tuple[str, ...]:
    """A bare name that is no file here is left for the loader to find."""
    return tuple(os.path.abspath(path) if os.path.exists(path) else os.fspath(path) for path in paths)


def _from_mapping(kind: _Kind, options: Mapping[Any, Any]) -> Settings:
    settings = Settings({}, [])
    for name, given in options.items():
        value = os.fspath(given) if isinstance(given, os.PathLike) else given
        if name in kind.defaults:
            value = getattr(value, "name", value) if name in _ENUMERATIONS else value
            expected = type(kind.defaults[name])
            if type(value) is not expected:
                raise InputError(f"The option {name} takes a value of type {expected.__name__}, and got {given!r}.")
            settings.attributes[name] = value
        elif isinstance(name, str) and ("." in name or name in kind.keys):
            settings.calls.append((f"add_{kind.entry}", (name, _text(name, value))))
        elif name == "free_dimensions" and kind is _SESSION:
            if not isinstance(value, Mapping) or any(type(size) is not int for size in value.values()):
                raise InputError(f"free_dimensions takes a dict such as {{'batch': 1}}, and got {given!r}.")
            settings.calls.extend((_BY_NAME, (str(axis), size)) for axis, size in value.items())
        else:
            known = ", ".join(sorted([*kind.defaults, *(["free_dimensions"] if kind is _SESSION else [])]))
            raise InputError(
                f"{name!r} is not an option that can be given in a dict. Those are {known}, and config entries such "
                f"as {kind.keys[0]!r}. For the rest, pass an onnxruntime.{kind.name} with isolate=False."
            )
    return settings


def _text(name: object, value: object) -> str:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if not isinstance(value, (str, int, float)):
        raise InputError(f"The option {name} takes text or a number, and got a {type(value).__name__}.")
    return str(int(value) if isinstance(value, bool) else value)


def asked_providers(providers: Any, provider_options: Any) -> dict[str, Any]:
    """ORT's two ways of pairing providers with their options, as one dict in the caller's order."""
    if isinstance(providers, str) or not isinstance(providers or (), Sequence):
        raise InputError(f"providers must be a list, such as [{CPU_PROVIDER!r}], not {providers!r}.")
    pairs: list[Any] = [(entry, {}) if isinstance(entry, str) else entry for entry in providers or ()]
    for pair in pairs:
        if not (isinstance(pair, (tuple, list)) and len(pair) == 2 and str(pair[0]).endswith("ExecutionProvider")):
            given = pair[0] if isinstance(pair, tuple) and pair[1:] == ({},) else pair
            raise InputError(f"Expected a provider's name or a (name, options) pair, and got {given!r}.")
    if provider_options is not None and not isinstance(provider_options, Mapping):
        if not isinstance(provider_options, (list, tuple)) or len(provider_options) != len(pairs):
            raise InputError("provider_options must be a dict, or a list with one dict for each of `providers`.")
        pairs = [(name, options) for (name, _), options in zip(pairs, provider_options)]
    return dict(pairs)


def provider_settings(options: object, isolated: bool) -> dict[str, str]:
    if not isinstance(options, Mapping):
        raise InputError(f"A provider's options must be a dict, not a {type(options).__name__}.")
    settings = {str(name): _text(name, value) for name, value in options.items()}
    local = [name for name, value in settings.items() if name.startswith(LOCAL_OPTIONS) and value != "0"]
    if isolated and local:
        raise NotPortable(f"The provider option {listing(local)}")
    return settings
