"""Progress: a bar for each download, and a line for each stage of a proof."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from ortdoctor import words
from ortdoctor.facts.proof import ProofStage
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.parts import Bar, Card, Fold, Text, column, frame, grid, restyle, row
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import DownloadRow, Tone
from ortdoctor.progress import Transfer

_STAGES = {
    ProofStage.FILES: say("Check the files"),
    ProofStage.LIBRARIES: say("Load the libraries"),
    ProofStage.IMPORT: say("Start ONNX Runtime"),
    ProofStage.PROVIDER: say("Find its support for this hardware"),
    ProofStage.SESSION: say("Load a small test model"),
    ProofStage.RUN: say("Run the model"),
    ProofStage.COMPARE: say("Compare its answers with the right ones"),
}
_WIDEST_FIGURES = "888 MB of 888 MB  ·  888 MB/s  ·  88 min left"
_STAGE_WORDS = {Tone.GOOD: say("Passed"), Tone.BUSY: say("Testing…"), Tone.BAD: say("Failed"), Tone.WAITING: ""}


def figures(transfer: Transfer) -> str:
    done, total = words.size(transfer.done), words.size(transfer.total)
    if transfer.finished:
        return say("{size}, checked", size=total)
    if transfer.done == transfer.total:
        return say("{size}, unpacking", size=total)
    if not transfer.done:
        return say("{size}, waiting", size=total)
    share = say("{done} of {size}", done=done, size=total)
    if transfer.seconds_left is None:
        return share
    left = say("{time} left", time=words.duration(transfer.seconds_left))
    return joined(share, say("{size}/s", size=words.size(transfer.rate)), left, between="  ·  ")


class Downloads(QWidget):
    """One bar for the whole, and one for each file under Details."""

    def __init__(self, downloads: Sequence[DownloadRow]) -> None:
        super().__init__()
        self._transfers = {download.filename: Transfer(download.filename, 0, download.size) for download in downloads}
        self._rows: dict[str, tuple[Badge, Bar, Text]] = {}
        self._bar, self._total = Bar(say("The whole download")), Text(role="strong")
        lines = []
        for download in downloads:
            badge, bar, text = Badge(Tone.WAITING, 16), Bar(download.title), Text(role="small", wrap=False)
            text.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            self._rows[download.filename] = badge, bar, text
            lines.append((badge, Text(download.title, wrap=False), bar, text))
        table = grid(lines, across=12, down=12, grow=2)
        table.setColumnMinimumWidth(3, self.fontMetrics().horizontalAdvance(_WIDEST_FIGURES))
        files = frame(table)
        self.setLayout(column(self._total, self._bar, 4, Fold(say("Details"), lambda: files)))
        for transfer in list(self._transfers.values()):
            self.show_transfer(transfer)

    @property
    def finished(self) -> bool:
        return all(transfer.finished for transfer in self._transfers.values())

    def show_transfer(self, transfer: Transfer) -> None:
        if transfer.filename not in self._rows:
            return
        self._transfers[transfer.filename] = transfer
        badge, bar, text = self._rows[transfer.filename]
        moving = transfer.rate or transfer.done == transfer.total
        badge.set_state(Tone.GOOD if transfer.finished else Tone.BUSY if moving else Tone.WAITING)
        bar.show_share(transfer.done, transfer.total)
        text.setText(figures(transfer))
        total = Transfer.sum(self._transfers.values())
        self._bar.show_share(total.done, total.total)
        self._total.setText(figures(total))


class Stages(Card):
    def __init__(self, gap: int) -> None:
        super().__init__()
        self._rows = [(Badge(Tone.WAITING), Text(text), Text(role="muted", wrap=False)) for text in _STAGES.values()]
        lines = column(*(row(*cells, gap=12, grow=1) for cells in self._rows), gap=gap)
        self.lay_out(lines, (18, 15, 18, 15))

    def reach(self, stage: str | None, state: Tone = Tone.BUSY) -> None:
        """The stages before this one have passed."""
        reached = list(_STAGES).index(ProofStage(stage)) if stage else -1
        for number, (badge, title, word) in enumerate(self._rows):
            now = Tone.GOOD if number < reached else state if number == reached else Tone.WAITING
            badge.set_state(now)
            word.setText(_STAGE_WORDS[now])
            restyle(title, "role", "muted" if now is Tone.WAITING else "")


class ProofMeter(QWidget):
    """One bar for a proof, and its stages under Details."""

    def __init__(self) -> None:
        super().__init__()
        self._bar, self._stages = Bar(say("The test")), Stages(gap=10)
        self.setLayout(column(self._bar, 4, Fold(say("Details"), lambda: self._stages)))
        self.reach(None)

    def reach(self, stage: str | None) -> None:
        self._stages.reach(stage)
        self._bar.show_share(list(_STAGES).index(ProofStage(stage)) + 1 if stage else 0, len(_STAGES) + 1)
