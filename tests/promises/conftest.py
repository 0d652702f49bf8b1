import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.promises import scenes, snapshots

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/said.json"))


@dataclass
class Release:
    """What one release wrote. Its folders are put back under `root`."""

    folder: Path
    root: Path
    python = "{}.{}".format(*sys.version_info)

    def restore(self, name):
        return snapshots.restore(self.folder / f"{name}.json", self.root)

    def said(self, topic):
        return json.loads((self.folder / "said.json").read_text().replace(snapshots.ROOT, str(self.root)))[topic]

    def require_this_python(self):
        if f'"packs for {self.python}"' not in (self.folder / "said.json").read_text():
            pytest.skip(f"release {self.folder.name} has no packs for Python {self.python}")

    def facts(self, name):
        return set((self.folder / f"{name}.txt").read_text().splitlines())

    @property
    def catalogue(self):
        return "--catalogue", self.root / "inputs/catalogue"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, linux, tmp_path, monkeypatch):
    """Each recorded release, with the inputs that it was given."""
    found = Release(request.param, tmp_path)
    found.restore("inputs")
    for name, value in scenes.stand_ins(tmp_path / "stand-ins").items():
        monkeypatch.setenv(name, value)
    return found
