"""The libraries that an environment loads ahead of ONNX Runtime because `fix` arranged it.

A start-up hook cannot be understood by reading its code, so it comes with a list. In site-packages, `HOOK` is the
`.pth` file that installs the hook and `LIST` is a stored JSON file whose `libraries` are the files that it opens, in
order, relative to site-packages or absolute. It opens them when ONNX Runtime is imported, and with `before_torch` when
PyTorch is, if that comes first. With `over_torch`, its cuDNN stands in for PyTorch's own. With a `route`, the folder
`RUNTIME` describes a provider as a pack's folder does, and ONNX Runtime is imported from there if it holds one.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ortdoctor import files
from ortdoctor.errors import FindingError
from ortdoctor.facts.target import Interpreter, Steering
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.standalone import preload
from ortdoctor.standalone.installed import InstalledPack, UnreadableStore

HOOK, LIST, LIST_VERSION = "ortdoctor_preload.pth", "ortdoctor_preload.json", 1
PACKAGE = "_ortdoctor_preload"
RUNTIME = f"{PACKAGE}/runtime"
WRAPPERS = f"{PACKAGE}/wrappers"  # See `standalone/packages/start_up.py`.


def with_hook(disk: Disk, python: Interpreter) -> Interpreter:
    """With what the start-up file of a fix does there, if it has one."""
    site = next((site for site in python.sites if python.reads_pth_files and disk.find(site, HOOK)), None)
    if site is None or _has_a_nearer_ort(python, site):
        return python._replace(hook_site=site)
    stored = _read_list(disk, site)
    names = stored.get("libraries")
    listed = [name for name in names if isinstance(name, str) and "\0" not in name] if isinstance(names, list) else []
    return python._replace(
        hook_site=site,
        preloads=tuple(Path(os.path.normpath(site / name)) for name in listed),
        preloads_come_first=stored.get("before_torch") is True,
        steering=_steering(site, stored.get("route")),
    )


def is_damaged(site: Path) -> bool:
    """Whether Python starts a hook there that has lost some of its files, or cannot make sense of them."""
    if not os.path.exists(site / HOOK):
        return False
    forms = preload.FILES, preload.FILES_OF_FIRST_RELEASE
    is_whole = any(all(_has_content(site / PACKAGE / name) for name in names) for names in forms)
    try:
        stored = files.read_json(site / LIST, LIST_VERSION)
    except files.DamagedFile:
        return True
    except (OSError, FindingError):
        return not is_whole
    return not is_whole or stored is None or _has_lost_its_runtime(site, stored)


def _has_content(path: Path) -> bool:
    """A power cut can leave a file that was just written empty."""
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _has_lost_its_runtime(site: Path, stored: dict[str, Any]) -> bool:
    if not stored.get("route"):
        return False
    try:
        InstalledPack(str(site / RUNTIME))
    except UnreadableStore as failure:
        return not (failure.too_new or failure.denied)
    package = str(stored.get("package"))
    return package.startswith(RUNTIME) and not os.path.isfile(site / package / "__init__.py")


def last_route(site: Path) -> dict[str, Any] | None:
    """What can still be told of the route of a damaged hook. None if it had none."""
    try:
        route = (files.read_json(site / LIST, LIST_VERSION) or {}).get("route")
    except (OSError, FindingError):
        route = None
    if isinstance(route, dict):
        return route
    return {} if os.path.isdir(site / RUNTIME) else None


def _steering(site: Path, route: object) -> Steering | None:
    if not isinstance(route, dict):
        return None
    try:
        pack = InstalledPack(str(site / RUNTIME))
    except UnreadableStore:
        return None  # The hook does without it too.
    has_overlay = os.path.isfile(os.path.join(pack.site, "onnxruntime", "__init__.py"))
    return Steering(
        pack.provider,
        redirects=route.get("redirects") is True,
        prefers_gpu=route.get("prefer_gpu") is True,
        overlay=Path(pack.site) if has_overlay else None,
        plugin_device=next(iter(pack.device_kinds), "GPU") if pack.plugin and has_overlay else None,
        device=route["device"] if isinstance(route.get("device"), str) else None,
        made_for=str(route.get("made_for", "")),
    )


def skips_hook(python: Interpreter, flag: str) -> bool:
    """Whether `-S`, `-I` or `-s` keeps a start-up file from running. The last two leave out only the user's folder."""
    site = python.hook_site
    if site is None or python.path_file or _has_a_nearer_ort(python, site):  # A `._pth` file overrules `-S`.
        return False
    return flag == "-S" or site == python.user_site


def _read_list(disk: Disk, site: Path) -> dict[str, Any]:
    try:
        return files.read_json(site / LIST, LIST_VERSION) or {}
    except OSError as failure:
        disk.note(site / LIST, failure)
    except files.DamagedFile:
        pass  # `is_damaged` tells of that.
    except FindingError as failure:
        disk.unreadable[site / LIST] = failure.finding.summary
    return {}


def _has_a_nearer_ort(python: Interpreter, site: Path) -> bool:
    """A virtual environment may see its base's hook, which leaves that environment's own ONNX Runtime alone."""
    own = [folder for folder in python.sites[: python.sites.index(site)] if folder.is_relative_to(python.prefix)]
    has_ort = any(os.path.isfile(folder / "onnxruntime" / "__init__.py") for folder in own)
    return has_ort and not site.is_relative_to(python.prefix)
