"""Finds the pack that a program is to use. `activate()` comes through here, so only a failure imports anything."""

from __future__ import annotations

import os
import sys

from ortdoctor.errors import FindingError, InputError
from ortdoctor.standalone.installed import (
    STATE_FILE,
    InstalledPack,
    UnreadableStore,
    find_active,
    python_abi,
    setup_advice,
)


def find_pack(home: str, pack_id: str | None) -> InstalledPack:
    """The pack of that id, or the active one, if it is proven for this Python. Else raises FindingError."""
    if pack_id is not None and not (isinstance(pack_id, str) and pack_id):
        raise InputError(f"pack must be a pack's id, such as 'cuda13', not {pack_id!r}.")
    try:
        pack = find_active(home, python_abi(), pack_id)
    except UnreadableStore as failure:
        if failure.too_new or failure.denied or os.path.basename(failure.path) == STATE_FILE:
            raise store_error(failure) from None
        summary = f"The {pack_id or 'active'} pack has been deleted or damaged."
        raise _failure("pack-invalid", summary, f"{failure.path} cannot be read", remedy=_setup(pack_id)) from None
    if pack is None:
        python = f"Python {sys.version_info[0]}.{sys.version_info[1]}"
        summary = f"The {pack_id} pack is not set up and proven" if pack_id else "Nothing is set up"
        raise _failure("not-set-up", f"{summary} for {python}.", f"looked in {home}", remedy=_setup(pack_id))
    return pack


def store_error(failure: UnreadableStore) -> FindingError:
    cause = "file-access" if failure.denied else "store-too-new" if failure.too_new else "store-damaged"
    return _failure(cause, failure.summary, remedy=failure.remedy)


def require_files(pack: InstalledPack) -> None:
    """Raises FindingError if a file that is loaded first is gone or cut short. `packs verify` looks at all of them."""
    package = os.path.join(pack.site, "onnxruntime")
    try:
        native = [name for name in os.listdir(os.path.join(package, "capi")) if name.endswith((".so", ".pyd"))]
    except PermissionError as failure:
        raise store_error(UnreadableStore(failure.filename, denied=True)) from None
    except OSError:
        native = []
    if not any("pybind11_state" in name for name in native):
        native.append("onnxruntime_pybind11_state")
    own = [os.path.join(package, "__init__.py"), *(os.path.join(package, "capi", name) for name in native)]
    for path in (*own, *pack.libraries):
        if damage := _damage(path):
            cause = "library-missing" if damage == "is missing" and path not in own else "pack-invalid"
            name = "onnxruntime package" if path == own[0] else os.path.basename(path)
            raise _failure(cause, f"The {pack.id} pack's {name} {damage}.", path, remedy=_setup(pack.id))


def _damage(path: str) -> str | None:
    """Windows refuses a library that is cut short. Linux maps it, and the program dies of SIGBUS."""
    try:
        with open(path, "rb", buffering=0) as file:
            header, size = file.read(64), os.fstat(file.fileno()).st_size
    except (FileNotFoundError, NotADirectoryError):
        return "is missing"
    except PermissionError:
        raise store_error(UnreadableStore(path, denied=True)) from None
    except OSError:
        return "cannot be read"
    # A 64-bit ELF header says where the section table is, and linkers put that at or near the end.
    least = int.from_bytes(header[40:48], "little") if header.startswith(b"\x7fELF\x02") else 0
    return "is cut short" if size <= least else None


def _setup(pack_id: str | None) -> str:
    return setup_advice("--pack", pack_id) if pack_id else setup_advice()


def _failure(cause: str, summary: str, *evidence: str, remedy: str = "") -> FindingError:
    from ortdoctor.findings import Cause, error

    return FindingError(error(Cause(cause), summary, *evidence, remedy=remedy))
