"""What has been dropped or pasted, and which page it is for."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence

from PySide6.QtCore import QMimeData, QUrl

from ortdoctor.gui.events import local_files
from ortdoctor.gui.pages.names import LOG, MODEL, MY_APPS, PACKS

_PAGE_OF_ENDING = {
    **dict.fromkeys((".onnx", ".ort", ".engine", ".trt", ".plan", ".pt", ".pth", ".safetensors"), MODEL),
    **dict.fromkeys((".zip", ".whl", ".tar", ".xz", ".tar.gz", ".tar.bz2", ".tgz", ".txz"), PACKS),
    **dict.fromkeys((".log", ".txt", ".md", ".out", ".err"), LOG),
}
_PROGRAMS = (".py", ".pyw", ".bat", ".cmd", ".sh", ".ps1", ".exe", ".dll", ".so", ".lnk", ".desktop")
_LONGEST_PATHS = 20_000


def paths_in(data: QMimeData) -> list[str]:
    """Text counts if each of its lines names something that is there, as after Windows' "Copy as path"."""
    if paths := local_files(data):
        return paths
    lines = data.text().splitlines() if len(data.text()) < _LONGEST_PATHS else []
    named = [_as_path(line) for line in lines if line.strip()]
    return named if all(os.path.isabs(path) and os.path.lexists(path) for path in named) else []


def _as_path(line: str) -> str:
    text = line.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    return os.path.normpath(QUrl(text).toLocalFile() if text.startswith("file:") else os.path.expanduser(text))


def page_for(path: str, current: str) -> str:
    """By what it is. Where that leaves a doubt, the page that is open decides."""
    if os.path.isdir(path):
        return current if current == PACKS else MY_APPS
    if known := next((page for ending, page in _PAGE_OF_ENDING.items() if path.lower().endswith(ending)), None):
        return known
    is_a_program = shutil.which(path) or path.lower().endswith(_PROGRAMS)
    return current if current in (LOG, MODEL) and not is_a_program else MY_APPS


def for_one_page(paths: Sequence[str], current: str) -> tuple[str, list[str]]:
    """The first one's page, and those of them that it takes. Only My apps takes several."""
    page = page_for(paths[0], current)
    return page, [path for path in paths if page_for(path, current) == page] if page == MY_APPS else [paths[0]]
