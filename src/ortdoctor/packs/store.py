"""The user's store of packs. Readers need no lock; whoever changes it holds `locked()`."""

from __future__ import annotations

import errno
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ortdoctor import files, folders
from ortdoctor.download.partial import partial_path
from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.recipe import Fault, Install, Recipe
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.packs import location, tree
from ortdoctor.packs.archives import Archives
from ortdoctor.packs.state import StoreState
from ortdoctor.progress import Progress
from ortdoctor.standalone.installed import PACK_FILE, PACK_VERSION, STATE_FILE, STATE_VERSION
from ortdoctor.standalone.platforms import filesystem

# Left in a pack's folder when reading its files showed damage that their sizes and times do not.
_SUSPECT = "suspect"


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = home or folders.home()

    @property
    def root(self) -> Path:
        """The folder of the packs and their archives. It is read each time, since another process may move them."""
        return location.root_of(self.home)

    @property
    def packs(self) -> Path:
        return self.root / "packs"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def archives(self) -> Archives:
        return Archives(self.root / "archives", self.new_staging)

    @property
    def importing(self) -> Path:
        """A staging folder for what stays in `home`, which may be on another disk than the packs."""
        return self.home / "importing"

    @contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Wait for any other writer, clear what a killed one left, and name the cause of any OSError within."""
        with self.turn(progress), files.naming_file_errors(root := self.root):
            for part in location.PARTS:
                files.make_private_folder(root / part)
            try:
                self._sweep()
                yield
            finally:
                with suppress(OSError, FindingError):
                    self._sweep()

    @contextmanager
    def turn(self, progress: Progress) -> Iterator[None]:
        """The lock alone, which can be had even while the packs' drive is away."""
        import filelock

        with files.naming_file_errors(self.home):
            self.read_state(forgiving=True)  # A newer release's store is refused before anything in it is touched.
            files.make_private_folder(self.home)
            lock, told = filelock.FileLock(self.home / "lock", mode=0o600), False
            while True:
                try:
                    lock.acquire(timeout=0.2)
                    break
                except filelock.Timeout:
                    if not told:
                        progress.step("wait", "Waiting for another set-up to finish")
                    told = True
                    progress.check()
                except NotImplementedError as failure:  # How older releases of filelock report ENOSYS.
                    raise OSError(errno.ENOLCK, str(failure), lock.lock_file) from failure
            try:
                yield
            finally:
                lock.release()

    def _sweep(self) -> None:
        for leftover in (*(self.root / "staging").iterdir(), self.importing):
            files.remove_tree(leftover, must=False)
        for leftover in self.home.glob(".*.json.*.tmp"):
            leftover.unlink(missing_ok=True)
        location.tidy(self.home)

    def why_unloadable(self) -> Finding | None:
        """If no library could be loaded from the store, the finding that says so."""
        if not filesystem.forbids_libraries(files.nearest_existing(self.packs)):
            return None
        summary = "The folder for GPU support is on a file system that lets no library be loaded."
        evidence = f"{self.root} is on a mount with the option noexec"
        return error(Cause.FILE_ACCESS, summary, evidence, action=files.ANOTHER_DRIVE)

    def new_staging(self) -> Path:
        return files.make_staging_folder(self.root / "staging")

    def read_state(self, *, forgiving: bool = False) -> StoreState:
        """`forgiving` reads a damaged file as an empty one, for those who are about to write it anew."""
        try:
            with files.naming_file_errors(self.home):
                return files.read_model(self.home / STATE_FILE, STATE_VERSION, StoreState) or StoreState()
        except files.DamagedFile:
            if forgiving:
                return StoreState()
            raise

    def write_state(self, state: StoreState) -> None:
        files.write_json(self.home / STATE_FILE, STATE_VERSION, state.model_dump(mode="json"))

    def folders(self) -> list[Path]:
        """Every pack's folder, whole or not, the newest last."""
        with files.naming_file_errors(self.home):
            found = [folder for folder in self.packs.iterdir() if folder.is_dir()] if self.packs.is_dir() else []
            return sorted(found, key=lambda folder: folder.stat().st_mtime)

    def read_install(self, name: str) -> Install | None:
        """None if that folder's description is absent or damaged."""
        folder = self.packs / name
        try:
            with files.naming_file_errors(self.home):
                data = files.read_json(folder / PACK_FILE, PACK_VERSION) or {}
            install = Install(folder, Recipe.from_stored(data), tuple(folder / path for path in data["libraries"]))
        except (files.DamagedFile, ValueError, KeyError, TypeError, AttributeError):
            return None
        return install if install.recipe.name == name else None

    def installs(self) -> list[Install]:
        return [install for folder in self.folders() if (install := self.read_install(folder.name))]

    def is_suspect(self, recipe: Recipe) -> bool:
        return (self.packs / recipe.name / _SUSPECT).exists()

    def faults(self, install: Install, *, deep: bool = False) -> list[Fault]:
        """With `deep` every file is read, and damage is noted so that later quick checks see it too."""
        found = list(
            tree.faults(install.recipe, install.folder, self.archives, deep or self.is_suspect(install.recipe))
        )
        if found and deep:
            with suppress(OSError):
                (install.folder / _SUSPECT).touch(0o644)
        return found

    def size_of(self, *installs: Install) -> int:
        archives = {archive for install in installs for archive in install.recipe.archives}
        manifests = (self.archives.manifest(archive) or {} for archive in archives)
        return sum(size for manifest in manifests for size, _ in set(manifest.values()))

    def assemble(self, recipe: Recipe, keep: Collection[Archive] = ()) -> Install:
        """Build the pack's folder from archives that are all here, or mend it where it stands.

        Their downloads are deleted, but for those in `keep`.
        """
        final = self.packs / recipe.name
        folder = final if final.is_dir() else self.new_staging()
        tree.link(recipe, folder, self.archives)
        files.flush_tree(folder, contents=False)
        libraries = tree.load_order(recipe, folder, self.archives)
        install = Install(final, recipe, tuple(final / path for path in libraries))
        stored, description = self.read_install(recipe.name), recipe.to_stored()
        if not stored or (stored.recipe.to_stored(), stored.libraries) != (description, install.libraries):
            files.write_json(folder / PACK_FILE, PACK_VERSION, description | {"libraries": libraries})
        (folder / _SUSPECT).unlink(missing_ok=True)
        # A kill can come between storing an archive and deleting its download.
        for archive in set(recipe.archives).difference(keep):
            partial_path(self.downloads, archive).unlink(missing_ok=True)
        if folder != final:
            files.rename(folder, final)
        return install

    def require_unused(self, folder: Path) -> None:
        if filesystem.is_held_open(folder / PACK_FILE):  # The other side of `standalone.installed.mark_in_use`.
            summary = "A running program is using this pack, so it has not been removed."
            raise FindingError(error(Cause.IN_USE, summary, str(folder), remedy="Close that program and try again."))
