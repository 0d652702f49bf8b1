"""What a provider tells `fix` without importing its rules, which take pydantic and the downloader."""

from typing import NamedTuple


class Companion(NamedTuple):
    """A wheel that a build needs and does not declare. On Windows, loading a library puts its folder on PATH too."""

    project: str
    versions: str  # Such as "==2025.4.*".
    libraries: tuple[str, ...]  # Those that the start-up file loads, in order, relative to site-packages.
