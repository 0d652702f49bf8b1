"""Takes in a cuDNN archive that the user got from NVIDIA. No catalogue pins it, so it is borrowed like any other."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import files
from ortdoctor.download.members import BadArchive
from ortdoctor.download.sources import Source
from ortdoctor.download.unpack import unpack
from ortdoctor.packs.store import Store
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.nvidia.toolkits import USER_FOLDER

# NVIDIA's archives unpack to less than four times their size, static libraries included.
_LARGEST_RATIO, _LARGEST_SIZE, _SMALL = 20, 12 * 10**9, 64 * 2**20


def take_in_cudnn(store: Store, source: Source, filename: str) -> Path:
    """Unpack it where discovery looks first. Needs the store's lock. Raises BadArchive."""
    staging = store.new_staging()
    manifest = unpack(source, filename, min(_LARGEST_SIZE, max(_SMALL, _LARGEST_RATIO * source.size)), staging)
    kinds = (parse_library_name(name.rpartition("/")[2]) for name in manifest)
    if not any(kind and kind[0] == "cudnn" for kind in kinds):
        raise BadArchive("it is no archive of any pack, and holds no cuDNN")
    files.flush_tree(staging)
    folder = store.home / USER_FOLDER / f"cudnn-{source.sha256()[:8]}"
    files.make_private_folder(folder.parent)
    store.archives.discard(folder)
    files.rename(staging, folder)
    return folder
