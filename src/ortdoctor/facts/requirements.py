"""What the installed distributions require of each other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ortdoctor import words
from ortdoctor.facts.target import Target


@dataclass(frozen=True)
class Pin:
    """The distribution `by` requires `name` in one of the `versions`, which may be any."""

    by: str
    name: str
    versions: SpecifierSet

    def __str__(self) -> str:
        return f"{self.by} requires {self.name}{self.versions}"

    def allows(self, version: str) -> bool:
        return contains(self.versions, version)


def contains(versions: SpecifierSet, version: str) -> bool:
    try:
        return versions.contains(version, prereleases=True)
    except InvalidVersion:
        return not versions


def exactly(version: str) -> SpecifierSet:
    try:
        return SpecifierSet(f"=={version.partition('+')[0]}")
    except InvalidSpecifier:
        return SpecifierSet("==0")


def requirements(target: Target, texts: Iterable[str], extras: Iterable[str] = ()) -> Iterator[Requirement]:
    """Those of a distribution's requirements that apply to the target's Python and system."""
    values = target.platform.markers()
    if target.python and target.python.version:
        release = words.dotted(target.python.version)
        # Its patch level is not known. The newest is the likeliest.
        values.update(python_version=release, python_full_version=f"{release}.99")
    settings = [{**values, "extra": extra} for extra in ("", *extras)]
    for text in texts:
        try:
            requirement = Requirement(text)
            if not requirement.marker or any(map(requirement.marker.evaluate, settings)):
                yield requirement
        except (InvalidRequirement, ValueError, KeyError):
            continue  # Old packages have requirements that no installer reads any more.


class Pins:
    """Extras count where another distribution asks for them, as PyTorch does to pin NVIDIA's wheels."""

    def __init__(self, target: Target, without: Iterable[str] = ()) -> None:
        leaving = set(without)
        staying = [found for found in target.distributions if found.name not in leaving]
        extras: dict[str, set[str]] = {}
        for found in staying:
            for requirement in requirements(target, (text for text in found.requires if "[" in text)):
                extras.setdefault(canonicalize_name(requirement.name), set()).update(requirement.extras)
        self.all = [
            Pin(found.name, canonicalize_name(requirement.name), requirement.specifier)
            for found in staying
            for requirement in requirements(target, found.requires, extras.get(found.name, ()))
            if canonicalize_name(requirement.name) != found.name
        ]

    def on(self, name: str) -> list[Pin]:
        return [pin for pin in self.all if pin.name == name]

    def versions(self, name: str, also: str = "") -> SpecifierSet:
        return SpecifierSet(",".join([also, *(str(pin.versions) for pin in self.on(name))]))
