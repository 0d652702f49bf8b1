"""Progress: a bar for each download, and a line for each stage of a proof."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from ortdoctor import words
from ortdoctor.facts.proof import ProofStage
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.parts import Bar, Text, column, frame, restyle, row
from ortdoctor.gui.values import DownloadRow, Tone
from ortdoctor.progress import Transfer

_STAGES = {
    ProofStage.FILES: "Check the files",
    ProofStage.LIBRARIES: "Load the libraries",
    ProofStage.IMPORT: "Start ONNX Runtime",
    ProofStage.PROVIDER: "Find its support for this hardware",
    ProofStage.SESSION: "Load a small test model",
    ProofStage.RUN: "Run the model",
    ProofStage.COMPARE: "Compare its answers with the right ones",
}
_STAGE_WORDS = {Tone.GOOD: "Passed", Tone.BUSY: "Testing…", Tone.BAD: "Failed", Tone.WAITING: ""}


def figures(transfer: Transfer) -> str:
    if transfer.finished:
        return f"{words.size(transfer.total)}, verified"
    if transfer.done == transfer.total:
        return f"{words.size(transfer.total)}, unpacking"
    if not transfer.done:
        return f"{words.size(transfer.total)}, waiting"
    text = f"{words.size(transfer.done)} of {words.size(transfer.total)}"
    if transfer.seconds_left is None:
        return text
    return f"{text}  ·  {words.size(transfer.rate)}/s  ·  {words.duration(transfer.seconds_left)} left"


class Downloads(QWidget):
    def __init__(self, downloads: Sequence[DownloadRow]) -> None:
        super().__init__()
        self._transfers = {download.filename: Transfer(download.filename, 0, download.size) for download in downloads}
        self._rows: dict[str, tuple[Badge, Bar, Text]] = {}
        self._bar, self._total = Bar("All downloads"), Text(role="strong")
        grid = QGridLayout()
        grid.setHorizontalSpacing(12)
        grid.setVerticalSpacing(12)
        grid.setColumnStretch(2, 1)
        grid.setColumnMinimumWidth(
            3, self.fontMetrics().horizontalAdvance("888 MB of 888 MB  ·  888 MB/s  ·  88 min left")
        )
        for number, download in enumerate(downloads):
            badge, bar, text = Badge(Tone.WAITING, 16), Bar(download.title), Text(role="small", wrap=False)
            text.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            self._rows[download.filename] = badge, bar, text
            for place, widget in enumerate((badge, Text(download.title, wrap=False), bar, text)):
                grid.addWidget(widget, number, place)
        self.setLayout(column(self._total, self._bar, 4, frame(grid)))
        for transfer in list(self._transfers.values()):
            self.show_transfer(transfer)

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


class Stages(QWidget):
    def __init__(self, gap: int = 14) -> None:
        super().__init__()
        self._rows = [(Badge(Tone.WAITING), Text(text), Text(role="muted", wrap=False)) for text in _STAGES.values()]
        self.setLayout(
            column(frame(column(*(row(*cells, gap=12, grow=1) for cells in self._rows), gap=gap), margin=18))
        )

    def reach(self, stage: str | None, state: Tone = Tone.BUSY) -> None:
        """The stages before this one have passed."""
        reached = list(_STAGES).index(ProofStage(stage)) if stage else -1
        for number, (badge, title, word) in enumerate(self._rows):
            now = Tone.GOOD if number < reached else state if number == reached else Tone.WAITING
            badge.set_state(now)
            word.setText(_STAGE_WORDS[now])
            restyle(title, "role", "muted" if now is Tone.WAITING else "")
