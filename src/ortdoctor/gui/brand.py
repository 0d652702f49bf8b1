"""Whose name, icon and colour a wizard or a panel bears: ortdoctor's own, or those of the app that shows it."""

from __future__ import annotations

import os
from typing import NamedTuple

from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QApplication

AnyIcon = QIcon | QPixmap | str | os.PathLike[str]
AnyColour = QColor | str


class Brand(NamedTuple):
    name: str
    icon: QIcon
    accent: QColor | None


def app_brand(name: str | None, icon: AnyIcon | None, accent: AnyColour | None) -> Brand:
    """What is not given is the application's. Raises ValueError for an icon or a colour that Qt cannot read."""
    return Brand(
        name or QApplication.applicationDisplayName(),
        QApplication.windowIcon() if icon is None else _icon(icon),
        None if accent is None else _colour(accent),
    )


def _icon(given: AnyIcon) -> QIcon:
    if isinstance(given, QIcon | QPixmap):
        return QIcon(given)
    if QPixmap(path := os.fspath(given)).isNull():
        raise ValueError(f"The icon {path} is missing, or is not a picture.")
    return QIcon(path)


def _colour(given: AnyColour) -> QColor:
    if not (colour := QColor(given)).isValid():
        raise ValueError(f"The accent {given!r} is not a colour. Give one such as '#c2185b'.")
    return colour
