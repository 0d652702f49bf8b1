"""The packs: their size, state and last proof, and what can be done with each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.buttons import settings_of
from ortdoctor.gui.dialogs import confirm, pick_new_file, pick_pack_files
from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import Fold, Item, Slot, Text, button, column, frame, heading, mnemonic_free, row
from ortdoctor.gui.values import Overview, PackRow, Question, Settings
from ortdoctor.gui.worker import tasks


class PacksPage(Page):
    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self._roll_back = button("Roll back", lambda: window.change("Rolling back", tasks.store.roll_back))
        self._verify = button("Verify files", lambda: self._verify_files({}))
        self._list = Slot(gap=8)
        about = "A pack is ONNX Runtime with the libraries for one kind of GPU. One is in use at a time."
        tools = row(button("Import…", lambda: self._pick_files({})), self._verify, self._roll_back, None)
        self.lay_out(heading("Packs", about), tools, self._list)
        window.runner.busy_changed.connect(self._list.setDisabled)

    def show_overview(self, overview: Overview) -> None:
        text = f"Roll back to {overview.previous}" if overview.previous else "Roll back"
        self._roll_back.setText(mnemonic_free(text))
        self._roll_back.setAccessibleName(text)
        self._roll_back.setEnabled(overview.previous is not None)
        self._verify.setEnabled(any(pack.on_disk for pack in overview.packs))
        items: list[Item] = [self._card(pack) for pack in overview.packs if pack.on_disk or pack.fits]
        if unfit := [pack for pack in overview.packs if not (pack.on_disk or pack.fits)]:
            items.append(Fold(f"Not for this computer ({len(unfit)})", lambda: column(*map(self._card, unfit))))
        self._list.fill(*items)

    def _card(self, pack: PackRow) -> QWidget:
        def offer(text: str, action: Callable[[PackRow], None], role: str = "link") -> QWidget:
            return button(text, lambda: action(pack), role, f"{text.rstrip('…')} {pack.title}")

        buttons = [offer("Export…", self._export)]
        if pack.on_disk:
            buttons.append(offer("Remove…", self._remove))
        if pack.usable and not pack.active:
            buttons.append(offer("Use", self._use, ""))
        elif pack.fits and not pack.usable:
            buttons.append(offer("Set up…", lambda pack: self.main.open_wizard(marked=pack.pack), ""))
        status = Text(pack.status, "tag" if pack.active else "small", wrap=False)
        title = row(Text(pack.title, "strong", wrap=False), status, None)
        about = column(title, Text(pack.summary), Text(pack.figures, "small"), gap=3)
        mark = column(Badge(pack.state), None) if pack.on_disk else 20
        card = frame(row(mark, about, *buttons, gap=12, grow=1), margin=14)
        card.setAccessibleName(f"{pack.title}: {pack.status}")
        return card

    def _use(self, pack: PackRow) -> None:
        self.main.change(f"Switching to {pack.title}", tasks.store.use, {"pack": pack.pack})

    def _remove(self, pack: PackRow) -> None:
        text = "To have it again, you will need to download it again."
        text = f"It is the pack in use. {text}" if pack.active else text
        question = Question(f"Remove the {pack.title} pack?", text, "Remove", destroys=True)
        confirm(self, question, lambda: self.main.change(f"Removing {pack.title}", tasks.store.remove, pack.pack))

    def _export(self, pack: PackRow) -> None:
        def export(path: str) -> None:
            self.main.change(f"Exporting {pack.title}", tasks.store.export, pack.pack, path)

        pick_new_file(self, "Export", f"ortdoctor-{pack.pack}.zip", export)

    def perform(self, action: Action) -> None:
        settings = settings_of(action)
        if action.command is Command.PACKS_VERIFY:
            self._verify_files(settings)
        elif action.command is Command.PACKS_IMPORT and action.target:
            self._ask_to_import(action.target, settings)
        elif action.command is Command.PACKS_IMPORT:
            self._pick_files(settings)

    def _verify_files(self, settings: Settings) -> None:
        self.main.change("Reading every file", tasks.store.verify, settings)

    def _pick_files(self, settings: Settings) -> None:
        pick_pack_files(self, lambda paths: self._import(paths, settings))

    def take(self, path: str) -> None:
        self._ask_to_import(path, {})

    def _ask_to_import(self, path: str, settings: Settings) -> None:
        text = "Its pack is verified and tested, and used if it passes."
        confirm(self, Question("Import this file?", text, "Import", (path,)), partial(self._import, [path], settings))

    def _import(self, paths: list[str], settings: Settings) -> None:
        self.main.change("Importing", tasks.store.import_packs, paths, settings)
