"""Moving the packs to another folder or drive.

Only what nothing outside the store names by its path is moved. A mended app has hard links or copies of its own, and
its journal is in the app, so it neither notices a move nor loses its undo.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ortdoctor import files, folders, words
from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.packs import location
from ortdoctor.packs.copying import StoreContents, copy_contents
from ortdoctor.packs.destination import folder_for, refusal, try_out
from ortdoctor.packs.location import ARRIVING, OWN_NAME, PARTS, PacksPlace, StoreLocation
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress
from ortdoctor.proof.history import History
from ortdoctor.standalone.platforms import filesystem
from ortdoctor.trace import log, recording

_BLOCK = 4096


@dataclass(frozen=True)
class PacksFolder:
    path: Path
    is_usual: bool
    used_bytes: int | None  # None, as is the next, if the folder cannot be found.
    free_bytes: int | None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class RelocationPlan:
    contents: StoreContents
    target: Path
    by_links: bool  # It is one disk, so that nothing is copied.
    needed_bytes: int
    free_bytes: int
    swells: bool  # That disk has no hard links, so the packs take more room there.

    @property
    def staying_bytes(self) -> int:
        """What mended apps go on holding on the old disk."""
        return 0 if self.by_links else self.contents.shared


def packs_folder() -> PacksFolder:
    store = Store()
    try:
        root = store.root
        with files.naming_file_errors(root):
            used, free = StoreContents.read(root).size(), files.free_space(root)
    except FindingError as failure:
        return PacksFolder(folders.packs_home(), False, None, None, (failure.finding,))
    waiting = [place.path(store.home) for place in location.read_location(store.home).leftovers if place.is_there]
    return PacksFolder(root, root == store.home, used, free, tuple(map(_not_yet_removed, waiting)))


def _not_yet_removed(folder: Path) -> Finding:
    summary = f"A spare copy of the packs is still in {folder}."
    return warning(Cause.IN_USE, summary, remedy="It goes at the next set-up or test, once no program is using it.")


def move_packs(
    folder: Path | None, consent: Callable[[RelocationPlan], bool] = lambda plan: True, progress: Progress | None = None
) -> PacksFolder:
    """None is the usual folder. `consent` is asked only if files must be copied. Raises FindingError or Cancelled.

    Where the packs cannot be found, `folder` has to be the one in which they are now.
    """
    store, progress = Store(), progress or Progress()
    chosen = Path(os.path.realpath(os.path.expanduser(folder))) if folder else store.home
    with recording("packs move"):
        if lost := _why_lost(store):
            _find_again(store, chosen, lost, progress)
            return packs_folder()
        with store.locked(progress):
            if plan := _plan(store, chosen):
                if not (plan.by_links or consent(plan)):
                    raise Cancelled("Nothing was changed.")
                _carry_out(store, plan, progress)
    return packs_folder()


def _plan(store: Store, chosen: Path) -> RelocationPlan | None:
    """None if the packs are there already."""
    root = store.root
    if folders.is_same(target := folder_for(chosen, store.home, root), root):
        return None
    _require_unused(root)
    if target == store.home and PacksPlace() in location.read_location(store.home).leftovers:
        _require_unused(target)
    contents = StoreContents.read(root)
    disk = try_out(target, contents)
    needed = 0 if disk.is_the_same else contents.size(linked=disk.has_links) + _BLOCK * len(contents.files)
    if (free := files.free_space(target)) < needed:
        summary = f"There is too little room in {chosen}: {words.size(needed)} is needed, and {words.size(free)} free."
        raise refusal(summary, remedy="Free some space there, or choose another drive.", cause=Cause.DISK_FULL)
    return RelocationPlan(contents, target, disk.is_the_same, needed, free, swells=not disk.has_links)


def _require_unused(root: Path) -> None:
    if pack := location.pack_in_use(root):
        summary = "A running program is using the packs, so they have stayed where they are."
        raise refusal(summary, str(pack), remedy="Close that program and try again.", cause=Cause.IN_USE)


def _carry_out(store: Store, plan: RelocationPlan, progress: Progress) -> None:
    """Until the last line the new place is a leftover, and from then on the old one is. The lock's sweep clears it."""
    home, target, before = store.home, plan.target, location.read_location(store.home)
    place = PacksPlace() if target == home else PacksPlace.new(target)
    others = [leftover for leftover in before.leftovers if leftover.folder != place.folder]
    location.write_location(home, StoreLocation(place=before.place, leftovers=[*others, place]))
    log.debug("moving %d bytes from %s to %s", plan.needed_bytes, plan.contents.root, target)
    progress.step("move", f"Moving the packs to {target}")
    try:
        filesystem.make_private(target, lambda: not folders.is_within(target, os.path.expanduser("~")))
        place.put_mark()
        files.make_private_folder(arriving := target / ARRIVING)
        copy_contents(plan.contents, arriving, progress, by_links=plan.by_links)
        progress.check()
        location.clear(target, PARTS)  # The signposts, on the way back.
        for part in PARTS:
            files.make_private_folder(arriving / part)
            files.rename(arriving / part, target / part)
        arriving.rmdir()
    except OSError as failure:
        found = files.file_finding(failure, target)
        remedy = "The packs are still where they were. Check that drive and try again, or choose another."
        raise refusal(found.summary, *found.evidence, remedy=remedy, cause=found.cause) from failure
    location.write_location(home, StoreLocation(place=place, leftovers=[*others, before.place]))


def _why_lost(store: Store) -> Finding | None:
    try:
        location.root_of(store.home)
    except FindingError as failure:
        if failure.finding.cause is Cause.STORE_TOO_NEW or not failure.finding.actions:
            raise
        return failure.finding
    return None


def _known(store: Store) -> StoreLocation:
    """A damaged record reads as none, for those who are about to write it anew."""
    try:
        return location.read_location(store.home)
    except files.DamagedFile:
        return StoreLocation()


def _find_again(store: Store, chosen: Path, lost: Finding, progress: Progress) -> None:
    """As after a drive has been given another letter."""
    with store.turn(progress):
        known = _known(store)
        places = filter(None, map(PacksPlace.found_in, (chosen, *sorted(chosen.glob(f"{OWN_NAME}*")))))
        found = next((place for place in places if known.place.mark in ("", place.mark)), None)
        if found is None and chosen == store.home and not known.place.folder and _has_own_packs(store.home):
            found = PacksPlace()
        if found is None:
            summary = f"The GPU support that is missing is not in {chosen}."
            elsewhere = replace(lost, summary=summary).with_evidence(lost.summary)
            raise FindingError(
                elsewhere.advising("Connect its drive, or choose the folder that holds it.", *lost.actions)
            )
        leftovers = [*known.leftovers, PacksPlace()] if found.folder else []  # That renews the signposts.
        location.write_location(store.home, StoreLocation(place=found, leftovers=leftovers))
        location.tidy(store.home)


def _has_own_packs(home: Path) -> bool:
    return os.path.isdir(home / "packs") and not filesystem.is_folder_link(home / "packs")


def discard_moved_packs(progress: Progress | None = None) -> PacksFolder:
    """Go back to the usual folder without the packs. They are deleted if they can be found, and else forgotten."""
    store = Store()
    if not _why_lost(store) and store.root == store.home:
        return packs_folder()
    with recording("packs discard"), store.turn(progress or Progress()):
        known = _known(store)
        leftovers = [place for place in known.leftovers if place.folder]
        if known.place.folder and known.place.is_there:
            _require_unused(Path(known.place.folder))
            leftovers.append(known.place)
        state, history = store.read_state(forgiving=True), History(store.home)
        for python in state.pythons.values():
            python.active, python.proven, python.previous = None, {}, []
        store.write_state(state)
        for folder in {record.folder for record in history.records if record.fingerprint}:
            history.forget(folder)
        location.clear(store.home)
        location.write_location(store.home, StoreLocation(leftovers=leftovers))
        location.tidy(store.home)
    return packs_folder()
