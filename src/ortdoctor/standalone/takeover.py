"""Makes an unmodified program's `import onnxruntime` give a pack.

Nothing native is loaded until that import, so a program that never uses ORT pays nothing, and a PyTorch that is
imported first has its own libraries in place by then.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

from . import loader, notes, packages
from .installed import HOME_SETTING, PACK_SETTING, InstalledPack, UnreadableStore, find_active, python_key, setup_advice
from .packages.offer import PackOffer
from .providers import calls_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PREFER_GPU_SETTING, FALLBACK_SETTING = "ORTDOCTOR_PREFER_GPU", "ORTDOCTOR_FALLBACK"  # Set to 1 by `run`'s flags.
_ONLY_ON_THE_PACK = (
    "It protects sessions on the pack's ONNX Runtime, and this program keeps its own for another package's sake. "
    "Use a pack that suits that package, or an environment without it."
)


class PackImportError(ImportError):
    """Its message names the cause and the remedy."""


class PackFinder:
    """An entry of `sys.meta_path` that serves `onnxruntime` from `pack`."""

    def __init__(self, pack: InstalledPack) -> None:
        self.pack = pack
        self._explained = False

    def newer_pack(self, version: str) -> str | None:
        """The id of a pack that has this release of ORT and suits this computer."""
        from .helpers import ask_ortdoctor  # Only ortdoctor's own Python can read the catalogue.

        return ask_ortdoctor(["ortdoctor.runtime.newer_pack", self.pack.provider, self.pack.abi, version])

    def explain_refusal(self) -> None:
        """Say once that the pack has taken the place of a newer ORT, if it has."""
        from .releases import newer_own_release

        pack, explained, self._explained = self.pack, self._explained, True
        own = None if explained else newer_own_release(pack)
        if own is None:
            return
        advice = "Without ortdoctor, the program uses that one."
        better = self.newer_pack(own)
        if better:
            advice = f"The {better} pack is as new; use it in place of {pack.id}. "
            advice += setup_advice("--pack", better, "--python", sys.executable)
        notes.say(
            f"the {pack.id} pack's ONNX Runtime {pack.ort_version} refused a model, "
            f"and is older than this environment's own {own}. {advice}"
        )

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name in packages.MODULES:
            return packages.find_spec(name, self._offer())
        if name != "onnxruntime":
            return None
        note_why = packages.objection(self._offer())
        if note_why:
            return self._own_runtime(note_why)
        spec: Any = PathFinder.find_spec(name, [self.pack.site])
        if spec is None or spec.loader is None:
            raise PackImportError(_why_no_package(self.pack))
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: self.import_runtime(module, execute)
        return spec

    def _offer(self) -> PackOffer:
        return PackOffer(self.pack, _is_on(PREFER_GPU_SETTING), _is_on(FALLBACK_SETTING), self.newer_pack)

    def _own_runtime(self, note_why: Any) -> Any:
        """The program's own build, whose sessions are steered as the pack's would be if it has the pack's provider."""
        from .releases import own_runtime

        spec: Any = own_runtime(self.pack)
        execute = spec.loader.exec_module

        def import_own(module: Any) -> None:
            note_why()
            if _is_on(FALLBACK_SETTING):
                self._offer().cannot_reach("onnxruntime", _ONLY_ON_THE_PACK, "--fallback")
            execute(module)
            if not self.pack.plugin and self.pack.provider in module.get_available_providers():
                self._steer(module)

        spec.loader.exec_module = import_own
        return spec

    def import_runtime(self, module: Any, execute: Any) -> None:
        """`execute` is Python's own way to run the module's code."""
        try:
            loader.load_libraries(self.pack)
        except OSError as failure:
            reason = f"The {self.pack.id} pack's libraries could not be loaded ({failure}). {setup_advice()}"
            raise PackImportError(reason) from failure
        warning = calls_for(self.pack.provider, self.pack).warning(self.pack)
        if warning:
            notes.say(f"{warning} {setup_advice('--python', sys.executable)}")
        execute(module)
        loader.prepare(module, self.pack)
        guarded = False
        if _is_on(FALLBACK_SETTING):
            from . import fallback

            guarded = fallback.install(module, self.pack)
        self._steer(module, guarded)

    def _steer(self, ort: Any, guarded: bool = False) -> None:
        from .steering import steer

        steer(ort, self.pack, _is_on(PREFER_GPU_SETTING), self.explain_refusal, notes.say, guarded)


def _why_no_package(pack: InstalledPack) -> str:
    try:
        os.listdir(os.path.join(pack.site, "onnxruntime"))
    except PermissionError:
        return str(UnreadableStore(pack.site, denied=True))
    except OSError:
        pass
    return f"The {pack.id} pack has lost its onnxruntime folder. {setup_advice()}"


class _Excuse:
    """Says once, and only to a program that imports ORT, why it is not getting a pack."""

    def __init__(self, text: str) -> None:
        self.text = text

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "onnxruntime" and self.text:
            notes.say(self.text)
            self.text = ""


class _SpareNumpy:
    """Last in `sys.meta_path`, for a program that imports NumPy before ORT and has none."""

    def __init__(self, pack: InstalledPack) -> None:
        self.pack = pack

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        return PathFinder.find_spec(name, [self.pack.spare]) if name == "numpy" else None


def install_from_environment() -> None:
    """What `ortdoctor run` and `ortdoctor env` arrange to have called in every Python started below them."""
    key, wanted = python_key(), os.environ.get(PACK_SETTING) or None
    try:
        pack = find_active(os.environ.get(HOME_SETTING, ""), key, wanted)
        excuse = f"no pack is proven for this Python ({key}), so it keeps its own onnxruntime. "
        if pack is None:
            excuse += setup_advice("--python", sys.executable, *(["--pack", wanted] if wanted else []))
    except UnreadableStore as failure:
        pack, excuse = None, f"this program keeps its own onnxruntime. {failure}"
    if pack:  # It stays off `sys.path` until it is wanted, or pip would take its packages for the environment's own.
        sys.meta_path.insert(0, PackFinder(pack))
        sys.meta_path.append(_SpareNumpy(pack))
    else:
        sys.meta_path.insert(0, _Excuse(excuse))


def _is_on(setting: str) -> bool:
    return os.environ.get(setting) == "1"
