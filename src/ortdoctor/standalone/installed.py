"""Finds a proven pack in the store, quickly and with no dependency. `packs/store.py` writes what this reads."""

from __future__ import annotations

import json
import os
import sys

from .platforms import essentials

TYPE_CHECKING = False  # Importing `typing` would cost every program several milliseconds.
if TYPE_CHECKING:
    from typing import Any

STATE_FILE, STATE_VERSION = "state.json", 1
PACK_FILE, PACK_VERSION = "pack.json", 1
LOCATION_FILE, LOCATION_VERSION = "location.json", 1  # There only once the packs have been moved.
FAULTS_FOLDER = "faults"  # Each file's name begins with the size of its model and a dash.
HOME_SETTING, PACK_SETTING = "ORTDOCTOR_HOME", "ORTDOCTOR_PACK"
PYTHON_SETTING = "ORTDOCTOR_PYTHON"  # The Python that ortdoctor itself runs on.
TUNED_SETTING = "ORTDOCTOR_TUNED"  # For `run --tuned`: the arguments of `steering.tuned.retune`, as JSON.
CPU_PACK, CPU_PROVIDER = "cpu", "CPUExecutionProvider"
APP_SETUP = "Run this app's set-up again."
X86_64, ARM64 = "x86-64", "arm64"
# Architectures go by the names that `binaries` gives them.
ARCHITECTURES = {"amd64": X86_64, "x86_64": X86_64, "aarch64": ARM64, "win32": "x86", "i686": "x86"}


def setup_advice(*arguments: str) -> str:
    """How this program's user gets a pack set up. With a frozen app, nobody has our command."""
    if getattr(sys, "frozen", False):
        return APP_SETUP
    if not arguments:  # The hook of a fix has no `desktop`.
        return "Run: ortdoctor setup"
    from .platforms import desktop

    return "Run: " + desktop.command_line("ortdoctor", "setup", *arguments)


class UnreadableStore(Exception):
    """A stored file is damaged, `too_new` for this release, or `denied` to this user."""

    at_terminal = ""

    def __init__(self, path: str, too_new: bool = False, denied: bool = False) -> None:
        self.path, self.too_new, self.denied = path, too_new, denied
        if denied:
            self.summary = f"This user may not read {path}. The store may be another user's."
            self.remedy = "Have its owner give you access."
            self.at_terminal = "Or set ORTDOCTOR_HOME to a folder of your own, and set up there."
        elif too_new:
            self.summary = f"{path} was written by a newer release."
            self.remedy = "Update this app." if getattr(sys, "frozen", False) else "Update ortdoctor."
        else:
            self.summary, self.remedy = f"{path} is damaged.", setup_advice()
        super().__init__(f"{self.summary} {self.remedy} {self.at_terminal}".rstrip())


class PacksAway(UnreadableStore):
    """The folder that the packs were moved to is not there."""

    def __init__(self, path: str) -> None:
        self.path, self.too_new, self.denied = path, False, False
        self.summary = f"GPU support is kept in {path}, which cannot be found."
        self.remedy = "Plug in or connect its drive, and try again."
        Exception.__init__(self, f"{self.summary} {self.remedy}")


class InstalledPack:
    """One pack's folder, and the device that it was proven on.

    `gpu` is the device's lasting name: its driver's UUID, an adapter's identity or a `pci_identity`. None stands for
    the provider's first device. `software` allows a software adapter.
    """

    def __init__(self, folder: str, gpu: str | None = None, software: bool = False) -> None:
        path = os.path.join(folder, PACK_FILE)
        description = _read(path, PACK_VERSION)
        self.folder, self.gpu, self.software = folder, gpu, software
        self.site = os.path.join(folder, "site")
        self.spare = os.path.join(folder, "spare")  # NumPy, for programs that have none.
        try:
            spec = self.spec = description["spec"]
            self.id: str = spec["id"]
            self.abi: str = description["abi"]
            self.provider: str = spec["provider"]
            self.ort_version: str = spec["ort_version"]
            self.plugin: dict[str, Any] | None = spec.get("plugin")
            self.device_kinds = [kind.upper() for kind in (self.plugin or {}).get("device_kinds", ())]
            self.options: dict[str, str] = {**spec.get("options", {})}  # For the provider, below a caller's own.
            # In load order. Borrowed ones are stored as absolute paths, which `join` leaves alone.
            self.libraries = [os.path.normpath(os.path.join(folder, name)) for name in description["libraries"]]
        except (KeyError, TypeError, AttributeError):
            raise UnreadableStore(path) from None

    def to_request(self) -> dict[str, Any]:
        """The arguments with which a helper process gets the same object."""
        return {"folder": self.folder, "gpu": self.gpu, "software": self.software}


def python_abi() -> str:
    """What a compiled module must have been built for to load here: `cp312`, `cp313t`, `cp311-32bit`."""
    name = "cp" if sys.implementation.name == "cpython" else sys.implementation.name
    threaded = "t" if "t" in getattr(sys, "abiflags", "") or "free-threading" in sys.version else ""
    return f"{name}{sys.version_info[0]}{sys.version_info[1]}{threaded}" + ("" if sys.maxsize > 2**32 else "-32bit")


def python_architecture() -> str:
    machine = essentials.python_machine()
    return ARCHITECTURES.get(machine, machine)


def python_key(abi: str | None = None, architecture: str | None = None) -> str:
    """What the store files a Python under, by default this one: `cp312` on x86-64, and elsewhere `cp312-arm64`."""
    abi, architecture = abi or python_abi(), architecture or python_architecture()
    return abi if architecture == X86_64 else f"{abi}-{architecture}"


def pci_identity(vendor: int, model: int, twins_before: int = 0) -> str:
    """A lasting name for a device that only the PCI bus knows of."""
    return f"pci:{vendor:04x}:{model:04x}:{twins_before}"


def find_active(home: str, key: str, pack_id: str | None = None) -> InstalledPack | None:
    """The active pack for that `python_key`, or with `pack_id` that pack if its last proof passed."""
    path = os.path.join(home, STATE_FILE)
    if _is_absent(path):
        return None
    try:
        state = _read(path, STATE_VERSION)["pythons"].get(key, {})
        proven = state.get("proven", {}).get(pack_id or state.get("active"))
        if proven is None:
            return None
        folder = os.path.join(packs_root(home), "packs", proven["folder"])
        return InstalledPack(folder, proven["gpu"], proven["software"])
    except (KeyError, TypeError, AttributeError):
        raise UnreadableStore(path) from None


def packs_root(home: str) -> str:
    """The folder that holds `packs`. `packs/location.py` writes what this reads."""
    path = os.path.join(home, LOCATION_FILE)
    if _is_absent(path):
        return home
    try:
        place = _read(path, LOCATION_VERSION)["place"]
        folder: str | None = place["folder"]
        if folder and _is_absent(os.path.join(folder, place["mark"])):
            raise PacksAway(folder)
    except (KeyError, TypeError):
        raise UnreadableStore(path) from None
    return folder or home


def proven_keys(home: str) -> list[str]:
    """The Pythons that the store knows. Call it after `find_active`, which checks the file."""
    path = os.path.join(home, STATE_FILE)
    return list(_read(path, STATE_VERSION)["pythons"]) if not _is_absent(path) else []


def _is_absent(path: str) -> bool:
    """A file in a folder that this user may not enter is not known to be."""
    try:
        os.stat(path)
    except (OSError, ValueError) as failure:
        return not isinstance(failure, PermissionError)
    return False


def _read(path: str, version: int) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data: dict[str, Any] = json.loads(file.read())
        too_new = data["version"] > version
    except PermissionError:
        raise UnreadableStore(path, denied=not os.path.isdir(path)) from None
    except (OSError, ValueError, KeyError, TypeError):
        raise UnreadableStore(path) from None
    if too_new:
        raise UnreadableStore(path, too_new=True)
    return data


def mark_in_use(folder: str) -> int:
    """Keep a pack from being removed for as long as the returned descriptor is open."""
    return essentials.hold_open(os.path.join(folder, PACK_FILE))
