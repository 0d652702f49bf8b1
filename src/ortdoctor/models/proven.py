"""Finds the proven pack on which a model is to be tried."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import files, folders
from ortdoctor.standalone.installed import InstalledPack, UnreadableStore, find_active, python_abi


def proven_pack(pack_id: str | None = None, abi: str | None = None) -> InstalledPack | None:
    """The active pack, or the one named. Raises FindingError if the store cannot be read."""
    try:
        return find_active(str(folders.home()), abi or python_abi(), pack_id)
    except UnreadableStore as failure:
        if failure.too_new:
            files.read_json(Path(failure.path), 0)  # Raises the store's own finding for that.
        raise files.damaged(Path(failure.path), "it does not describe a pack") from failure
