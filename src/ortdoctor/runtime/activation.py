"""`activate()`. Every program that uses it pays for what this module imports."""

from __future__ import annotations

import os
import sys

from ortdoctor.errors import FindingError
from ortdoctor.runtime.lookup import find_pack, require_files
from ortdoctor.standalone import loader
from ortdoctor.standalone.installed import APP_SETUP, CPU_PROVIDER, PACK_SETTING, InstalledPack
from ortdoctor.standalone.takeover import PackFinder, PackImportError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Activation:
    """What `activate()` chose: the `pack`'s id, its `provider`, and the `providers` to give an InferenceSession."""

    def __init__(self, pack: InstalledPack) -> None:
        self.pack, self.provider = pack.id, pack.provider
        self.providers = list(dict.fromkeys([pack.provider, CPU_PROVIDER]))

    def __repr__(self) -> str:
        return f"Activation(pack={self.pack!r}, provider={self.provider!r})"


class _Finder(PackFinder):
    pinned = False

    def newer_pack(self, version: str) -> str | None:
        from ortdoctor.runtime.newer_pack import newer_pack

        return newer_pack(self.pack.provider, self.pack.abi, version)

    def import_runtime(self, module: Any, execute: Any) -> None:
        from ortdoctor.standalone.protection.option_calls import watch

        try:
            super().import_runtime(module, execute)
        except PackImportError:
            raise
        except (ImportError, SyntaxError, OSError) as failure:
            from ortdoctor.actions import Action, Command

            advice = APP_SETUP if getattr(sys, "frozen", False) else Action(Command.VALIDATE).sentence(follows=False)
            reason = f"The {self.pack.id} pack could not be imported ({failure}). {advice}"
            raise ImportError(reason, name="onnxruntime") from failure
        watch(module)


def _finder() -> _Finder | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, _Finder)), None)


def pinned_pack() -> str | None:
    """The pack that an earlier `activate(pack=...)` or `ortdoctor run --pack` has named for this process."""
    finder = _finder()
    return finder.pack.id if finder and finder.pinned else os.environ.get(PACK_SETTING) or None


def activate(pack: str | None = None) -> Activation:
    """Make `import onnxruntime` give the active pack, or the one named. No library is loaded until that import.

    Raises FindingError if the pack is not set up, has lost files, or another onnxruntime is imported already.
    """
    chosen = choose(pack)
    require_files(chosen)
    enter(chosen, pinned=pack is not None)
    return Activation(chosen)


def choose(pack_id: str | None) -> InstalledPack:
    """A process keeps the pack that it has, whatever has been made active since."""
    finder = _finder()
    if finder and pack_id in (None, finder.pack.id):
        return finder.pack
    return find_pack(pinned_pack() if pack_id is None else pack_id)


def enter(pack: InstalledPack, pinned: bool = False) -> None:
    finder = _finder()
    if finder is None or finder.pack.folder != pack.folder:
        _require_not_imported(pack)
        if finder:
            sys.meta_path.remove(finder)
            sys.path[:] = [entry for entry in sys.path if entry not in (finder.pack.site, finder.pack.spare)]
        loader.enter(pack)
        finder = _Finder(pack)
        sys.meta_path.insert(0, finder)
    finder.pinned |= pinned


def _require_not_imported(pack: InstalledPack) -> None:
    module = sys.modules.get("onnxruntime")
    origin = getattr(module, "__file__", None) or "an unknown place"
    if module is None or os.path.normcase(origin).startswith(os.path.normcase(pack.site + os.sep)):
        return
    from ortdoctor.findings import Cause, error

    summary = f"It is too late to activate the {pack.id} pack: onnxruntime is already imported, from {origin}."
    remedy = (
        "Call ortdoctor.activate() before anything imports onnxruntime, "
        "or use ortdoctor.Session, which has a process of its own."
    )
    raise FindingError(error(Cause.PACKAGE_CONFLICT, summary, remedy=remedy))
