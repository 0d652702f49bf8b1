"""Where the bulk of the store is: in ortdoctor's folder, or in one that the user has moved it to.

One atomic write of `location.json` makes a move count. That file also lists the folders that hold a half-made copy or
an outdated one, so that the next to take the store's lock clears up after a kill.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from ortdoctor import files, folders
from ortdoctor.actions import Action, Command
from ortdoctor.findings import Cause, error
from ortdoctor.standalone.installed import LOCATION_FILE, LOCATION_VERSION, PACK_FILE
from ortdoctor.standalone.platforms import filesystem
from ortdoctor.trace import log

KEPT = ("packs", "archives", "downloads")
PARTS = (*KEPT, "staging")  # They are on one disk, since files are linked and renamed between them.
ARRIVING = "arriving"
OWN_NAME = "ortdoctor-packs"  # Of a folder that we make among the user's things.
_MARK_TEXT = b"This folder holds ortdoctor's packs. To put them elsewhere, use ortdoctor's Settings.\n"


class PacksPlace(BaseModel):
    """Without a `folder`, ortdoctor's own. Any other holds the file `mark`, which an empty mount point lacks."""

    folder: str | None = None
    mark: str = Field(default="", pattern=r"^(ortdoctor-\w+\.txt)?$")

    @classmethod
    def new(cls, folder: Path) -> PacksPlace:
        return cls(folder=str(folder), mark=f"ortdoctor-{os.urandom(4).hex()}.txt")

    @classmethod
    def found_in(cls, folder: Path) -> PacksPlace | None:
        marks = (path.name for path in folder.glob(f"ortdoctor-{'[0-9a-f]' * 8}.txt"))
        return next((cls(folder=str(folder), mark=mark) for mark in marks), None)

    def path(self, home: Path) -> Path:
        return Path(self.folder) if self.folder else home

    @property
    def is_there(self) -> bool:
        return self.folder is None or os.path.isfile(os.path.join(self.folder, self.mark))

    def put_mark(self) -> None:
        if self.folder:
            files.write_atomic(Path(self.folder, self.mark), _MARK_TEXT)


class StoreLocation(BaseModel):
    place: PacksPlace = PacksPlace()
    leftovers: list[PacksPlace] = []


def read_location(home: Path) -> StoreLocation:
    path = home / LOCATION_FILE
    try:
        with files.naming_file_errors(home):
            stored = files.read_json(path, LOCATION_VERSION)
        return StoreLocation.model_validate({"place": None} | stored) if stored else StoreLocation()
    except (ValidationError, files.DamagedFile) as failure:
        raise unknown_place(path) from failure


def write_location(home: Path, location: StoreLocation) -> None:
    files.write_json(home / LOCATION_FILE, LOCATION_VERSION, location.model_dump(mode="json"))


def root_of(home: Path) -> Path:
    """Raises FindingError if that folder is not to be found."""
    place = read_location(home).place
    if not place.is_there:
        raise files.packs_away(str(place.folder))
    return place.path(home)


def unknown_place(path: Path | str) -> files.DamagedFile:
    finding = error(Cause.STORE_DAMAGED, "The record of where GPU support is kept is damaged.", str(path))
    show = Action(Command.SET_FOLDER, purpose="To show where it is")
    return files.DamagedFile(finding.advising("", show, files.START_AFRESH))


def pack_in_use(root: Path) -> Path | None:
    return next((path.parent for path in root.glob(f"packs/*/{PACK_FILE}") if filesystem.is_held_open(path)), None)


def tidy(home: Path) -> None:
    """Under the store's lock, remove the leftovers. One that is locked or in use waits for a later call."""
    location = read_location(home)
    if not location.leftovers:
        return
    root = location.place.path(home)
    spare = (place for place in location.leftovers if not folders.is_same(place.path(home), root))
    location.leftovers = [place for place in spare if not _is_cleared(home, place)]
    if not folders.is_same(root, home):
        _put_up_signposts(home, root)
    write_location(home, location)


def _is_cleared(home: Path, place: PacksPlace) -> bool:
    folder = place.path(home)
    if not place.is_there:
        return os.path.isdir(folder.parent)  # Else its drive may come back.
    if not filesystem.is_folder_link(folder / "packs") and pack_in_use(folder):
        return False
    try:
        clear(folder)
        if place.folder:
            (folder / place.mark).unlink()
    except OSError as failure:
        log.debug("%s cannot be cleared yet: %s", folder, failure)
        return False
    if place.folder and folder.name.startswith(OWN_NAME):
        with suppress(OSError):  # What the user has put there stays.
            folder.rmdir()
    return True


def clear(folder: Path, names: tuple[str, ...] = (*PARTS, ARRIVING)) -> None:
    for name in names:
        if filesystem.is_folder_link(folder / name):
            os.unlink(folder / name)
        else:
            files.remove_tree(folder / name)


def _put_up_signposts(home: Path, root: Path) -> None:
    """Links in the old places, for apps that were frozen with release 0.1.0 and for paths that `env` has printed."""
    for part in PARTS:
        with suppress(OSError):  # We do not need them ourselves, and not every disk has links.
            if filesystem.is_folder_link(home / part):
                os.unlink(home / part)
            filesystem.link_folder(home / part, root / part)
