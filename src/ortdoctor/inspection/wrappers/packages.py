"""What each kind of wrapper is read from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ortdoctor import words
from ortdoctor.facts.target import Distribution, Target, Wrapper
from ortdoctor.inspection.builds import read_build
from ortdoctor.inspection.preloads import WRAPPERS
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.versions import version_numbers

# Tools that put libraries into a wheel add a hash to their names.
_BUNDLED = re.compile(
    r"(?P<module>(?!onnxruntime/)[A-Za-z_]\w*)(?:\.libs)?/(?:[^,]*/)?"
    r"(?:libonnxruntime(?:-[0-9a-f]+)?\.so[\d.]*|onnxruntime(?:-[0-9a-f]+)?\.dll)(?=,)"
)


class Packages:
    def __init__(self, disk: Disk, target: Target, sites: Sequence[Path]) -> None:
        self.disk, self.target, self.sites = disk, target, sites
        site = target.python.hook_site if target.python else None
        self.served = site and site / WRAPPERS  # What the start-up file has for wrappers, if there is such a file.

    @cached_property
    def bundlers(self) -> list[Wrapper]:
        """Each distribution that has installed a C library of ORT outside `onnxruntime`, described without more."""
        found = (self._bundler(distribution) for distribution in self.target.distributions if self.target.python)
        return list(filter(None, found))

    def _bundler(self, distribution: Distribution) -> Wrapper | None:
        record, site = self.disk.text(distribution.folder / "RECORD"), distribution.folder.parent
        lines = record.replace("\\", "/").splitlines() if "onnxruntime" in record else ()
        named = (match for line in lines if "onnxruntime" in line and (match := _BUNDLED.match(line)))
        for match in sorted(named, key=lambda match: not self.disk.descend(site, f"{match['module']}/__init__.py")):
            if library := self.disk.descend(site, match[0]):
                build = replace(read_build(self.disk, library.parent, for_python=False, named=library), bundled_in=site)
                # The C API only grows, so any release will do that is no older in its first two numbers.
                oldest = words.dotted(version_numbers(build.version or "")[:2])
                name, version, module = distribution.name, distribution.version, match["module"]
                return Wrapper(name, version, module, build.provider, oldest=oldest, bundled=build)
        return None
