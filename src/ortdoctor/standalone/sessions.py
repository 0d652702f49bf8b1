"""Makes ORT's options and sessions from plain data, for a Session's worker and for `isolate=False` alike."""

from __future__ import annotations

from typing import Any

from . import loader
from .installed import InstalledPack

DATA_FOLDER = "session.model_external_initializers_file_folder_path"  # For a model that is given as bytes.
METADATA = (
    "producer_name",
    "graph_name",
    "domain",
    "description",
    "graph_description",
    "version",
    "custom_metadata_map",
)


def configure(options: Any, settings: Any) -> Any:
    """`settings` is `(attributes, calls)`. An enumeration's member is given by its name."""
    attributes, calls = settings
    for name, value in attributes.items():
        members = getattr(type(getattr(options, name)), "__members__", None)
        if members and value not in members:
            raise ValueError(f"{name} must be one of {', '.join(members)}, not {value!r}")
        setattr(options, name, members[value] if members else value)
    for method, arguments in calls:
        getattr(options, method)(*arguments)
    return options


def open_job(ort: Any, pack: InstalledPack, job: dict[str, Any], options: Any) -> Any:
    return loader.open_session(
        ort, job["model"], job["provider"], pack, options, job["provider_options"], job["device"], **job["more"]
    )


def describe(session: Any) -> dict[str, Any]:
    """What an InferenceSession tells of itself."""

    def listed(arguments: Any) -> list[Any]:
        return [(argument.name, argument.type, argument.shape) for argument in arguments]

    metadata = session.get_modelmeta()
    return {
        "inputs": listed(session.get_inputs()),
        "outputs": listed(session.get_outputs()),
        "initializers": listed(session.get_overridable_initializers()),
        "metadata": {name: getattr(metadata, name) for name in METADATA},
        "profiling_start": session.get_profiling_start_time_ns(),
        "providers": session.get_providers(),
        "provider_options": session.get_provider_options(),
    }


def error_text(failure: BaseException) -> str:
    """ORT's message can be in the system's code page, and then reaches Python as a failure to decode it."""
    if isinstance(failure, UnicodeDecodeError):
        return failure.object.decode("utf-8", "replace")
    return f"{type(failure).__name__}: {failure}"
