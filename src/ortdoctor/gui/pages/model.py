"""Checking, repairing and trying a model."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLayout, QLineEdit

from ortdoctor.gui.cards import Actions
from ortdoctor.gui.dialogs import pick_file, pick_new_file
from ortdoctor.gui.pages.examining import DropZone, ExaminingPage
from ortdoctor.gui.parts import Fold, Text, button, column, field, heading, row
from ortdoctor.gui.values import Result
from ortdoctor.gui.worker import tasks

if TYPE_CHECKING:
    from ortdoctor.gui.window import MainWindow

_EXPECTED = "Shapes that your program assumes"
_INPUTS = "Real inputs for Repair and Try, saved by numpy.savez"


class ModelPage(ExaminingPage):
    title = "Check a model"

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._path = ""
        self._expected: QLineEdit | None = None
        self._inputs: QLineEdit | None = None
        self._again = button("Check again", lambda: self.take(self._path))
        choose = button("Choose a model…", lambda: pick_file(self, "The model", self.take, "ONNX models (*.onnx)"))
        self._zone = DropZone(
            "Drop an .onnx file here",
            "We look for damage, for steps that your GPU lacks, and for crashes when nothing is detected.",
            self._again,
            choose,
        )
        about = "Many errors that look like a broken GPU come from the model. Your file is never changed."
        self.lay_out(
            heading(self.title, about), self._zone, Fold("Options", self._options), self.activity, self.results
        )
        self._again.hide()

    def _options(self) -> QLayout:
        self._expected = field(_EXPECTED, "output0=1x84x8400")
        self._expected.returnPressed.connect(self._again.click)
        inputs = self._inputs = field(_INPUTS, "Without them, inputs are made up")
        choose = button(
            "Choose…", lambda: pick_file(self, "Inputs", inputs.setText, "Arrays (*.npz)"), name="Choose inputs"
        )
        return column(Text(_EXPECTED, "small"), self._expected, 2, Text(_INPUTS, "small"), row(inputs, choose), gap=4)

    @property
    def _given_inputs(self) -> str | None:
        return (self._inputs.text().strip() or None) if self._inputs else None

    def take(self, path: str) -> None:
        if not path:
            return
        self._path, self.result = path, None
        self._zone.name(path)
        self._again.show()
        self.examine(
            "Checking the model", tasks.check_model, path, self._expected.text().split() if self._expected else []
        )

    def show_result(self, result: Result) -> None:
        self._path = result.subject or self._path  # After a repair it is the copy.
        self._zone.name(self._path)
        super().show_result(result)

    def own_actions(self) -> Actions:
        return {"model run": self._try, "model repair": self._repair}

    def _try(self) -> None:
        self.examine("Trying the model", tasks.try_model, self._path, self._given_inputs)

    def _repair(self) -> None:
        def save(output: str) -> None:
            self.examine("Repairing the model", tasks.repair_model, self._path, output, self._given_inputs)

        pick_new_file(self, "Save the repaired copy", f"{os.path.splitext(self._path)[0]}-repaired.onnx", save)
