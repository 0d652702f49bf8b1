"""Finds a pack for a program whose own ONNX Runtime is newer than the active pack's.

A program under `ortdoctor run` has no ortdoctor to import, so it runs this module: PROVIDER ABI VERSION.
"""

from __future__ import annotations

import sys

from ortdoctor.diagnosis.fit import fit
from ortdoctor.errors import OrtdoctorError
from ortdoctor.machine.survey import survey
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.progress import Progress
from ortdoctor.standalone.releases import feature_release


def newer_pack(provider: str, abi: str, version: str) -> str | None:
    """The best pack that has at least this release, and can work here. One of the same provider comes first."""
    try:
        machine, catalogue = survey(Progress()), Catalogue()
    except (OrtdoctorError, OSError):  # The program's own error matters more.
        return None
    for pack in sorted(catalogue, key=lambda pack: pack.provider != provider):
        release = feature_release(pack.as_built_for(machine.platform, abi).ort_version)
        leaves_the_gpu = pack.on_cpu and pack.provider != provider
        if release >= feature_release(version) and not leaves_the_gpu and fit(pack, machine, abi).obstacle is None:
            return pack.id
    return None


if __name__ == "__main__":
    print(newer_pack(*sys.argv[1:]) or "")
