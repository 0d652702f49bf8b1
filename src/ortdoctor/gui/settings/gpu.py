"""Which GPU is used."""

from __future__ import annotations

from PySide6.QtWidgets import QButtonGroup, QRadioButton

from ortdoctor.gui.buttons import Buttons
from ortdoctor.gui.parts import Slot, Text, button, mnemonic_free, row, tr
from ortdoctor.gui.phrases import say
from ortdoctor.gui.settings.panel import Panel
from ortdoctor.gui.settings.values import GpuView
from ortdoctor.gui.worker import tasks

_REACH = say(
    "This counts for programs that use ortdoctor's own GPU support. Most apps, fixed ones too, have their own and "
    "pick a GPU themselves: look in the app's settings."
)


class GpuPanel(Panel):
    def __init__(self, buttons: Buttons) -> None:
        super().__init__(tasks.settings.gpus, self._loaded, buttons)
        self._view: GpuView | None = None
        self._options, self._group = Slot(gap=2), QButtonGroup(self)
        self._use = button(say("Test and use"), self._choose)
        self._use.setEnabled(False)
        self._group.idToggled.connect(self._marked)
        self.lay_out(self._options, row(self._use, Text(_REACH, "small"), gap=14, grow=1))
        self._options.fill(Text(say("Looking at your computer…"), "muted"))

    def _loaded(self, view: GpuView) -> None:
        if self._view is None or (view.rows, view.chosen) != (self._view.rows, self._view.chosen):
            self._show(view)

    def _show(self, view: GpuView) -> None:
        self._view, lines = view, []
        for old in self._group.buttons():
            self._group.removeButton(old)
        for number, gpu in enumerate(view.rows):
            option = QRadioButton(mnemonic_free(gpu.name))
            option.setAccessibleName(tr(gpu.name))
            option.setAccessibleDescription(tr(gpu.note))
            self._group.addButton(option, number)
            lines.append(row(option, Text(gpu.note, "small"), grow=1))
        self._options.fill(*lines)
        if lines:
            self._group.button(view.chosen).setChecked(True)
        self._marked()
        self.tell(view.message, view.findings)

    def _marked(self) -> None:
        self._use.setEnabled(self._view is not None and self._group.checkedId() not in (-1, self._view.chosen))

    def _choose(self) -> None:
        assert self._view
        key = self._view.rows[self._group.checkedId()].key
        self.work(say("Testing the GPU"), self._chosen, tasks.settings.choose_gpu, key)

    def _chosen(self, view: GpuView) -> None:
        self._show(view)
        self._focus = self._group.checkedButton()
        self.changed.emit()
