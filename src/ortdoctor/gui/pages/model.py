"""Checking, repairing and trying a model."""

from __future__ import annotations

import os

from PySide6.QtWidgets import QLayout

from ortdoctor.actions import Action, Command
from ortdoctor.gui.cards import cards
from ortdoctor.gui.dialogs import pick_file, pick_new_file
from ortdoctor.gui.pages.examining import DropZone, ExaminingPage
from ortdoctor.gui.pages.names import MODEL
from ortdoctor.gui.pages.page import Host
from ortdoctor.gui.parts import Field, Fold, Item, Text, button, column, heading, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.race_view import race_card
from ortdoctor.gui.values import RaceResult, Result
from ortdoctor.gui.worker import tasks

_EXPECTED = "Shapes that your program assumes"
_INPUTS = "Real inputs for Repair and Try, saved by numpy.savez"


class ModelPage(ExaminingPage):
    title = MODEL

    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self._expected: Field | None = None
        self._inputs: Field | None = None
        self._race: RaceResult | None = None
        choose = button("Choose a model…", lambda: pick_file(self, "The model", self.take, "ONNX models (*.onnx)"))
        self._zone = DropZone(
            "Drop an .onnx file here",
            "We look for damage, for steps that your GPU lacks, and for crashes when nothing is detected.",
            self.take,
            choose,
        )
        about = "Many errors that look like a broken GPU come from the model. Your file is never changed."
        self.lay_out(
            heading(self.title, about), self._zone, Fold("Options", self._options), self.activity, self.results
        )

    def _options(self) -> QLayout:
        self._expected = Field(_EXPECTED, "output0=1x84x8400", lambda: self.take(self._zone.subject))
        inputs = self._inputs = Field(_INPUTS, "Without them, inputs are made up")
        choose = button(
            "Choose…", lambda: pick_file(self, "Inputs", inputs.setText, "Arrays (*.npz)"), name="Choose inputs"
        )
        return column(Text(_EXPECTED, "small"), self._expected, 2, Text(_INPUTS, "small"), row(inputs, choose), gap=4)

    @property
    def _given_inputs(self) -> str | None:
        return (self._inputs.text().strip() or None) if self._inputs else None

    def take(self, path: str) -> None:
        if path:
            self.perform(Action(Command.MODEL_CHECK, path))

    def perform(self, action: Action) -> None:
        path = action.target or self._zone.subject
        inputs = action.inputs or self._given_inputs

        def save(output: str) -> None:
            self._turn_to(path)
            self.activity.run("Repairing the model", self.show_result, tasks.models.repair_model, path, output, inputs)

        if action.command is Command.MODEL_REPAIR:
            pick_new_file(self, "Save the repaired copy", f"{os.path.splitext(path)[0]}-repaired.onnx", save)
            return
        self._turn_to(path)
        if action.command in (Command.MODEL_RUN, Command.MODEL_TUNE):
            self._try(path, inputs, action)
        else:
            self.result = None
            expected = self._expected.text().split() if self._expected else []
            self.activity.run("Checking the model", self.show_result, tasks.models.check_model, path, expected)

    def _turn_to(self, path: str) -> None:
        if path != self._zone.subject:
            self.result = None
        self._zone.name(path)
        self._race = None
        self.results.fill()

    def _try(self, path: str, inputs: str | None, action: Action) -> None:
        """Whether it runs is shown first. The race follows, unless the question was about one pack."""

        def tried(result: Result) -> None:
            self.show_result(result)
            if result.can_race and action.pack is None:
                racing = say("Looking for the fastest way to run it")
                self.activity.run(racing, self.show_race, tasks.races.race, path, inputs, action.python)

        self.activity.run("Trying the model", tried, tasks.models.try_model, path, inputs, action.pack, action.python)

    def show_race(self, race: RaceResult) -> None:
        assert self.result
        self._race = race
        self.show_result(self.result)

    def _choose(self, chosen: bool) -> None:
        assert self._race
        self.activity.runner.start(self.show_race, tasks.races.choose, self._race, chosen)

    def _under_the_banner(self) -> list[Item]:
        if self._race is None:
            return []
        told = {finding.cause for finding in self.result.findings} if self.result else set()
        findings = tuple(finding for finding in self._race.findings if finding.cause not in told)
        return [race_card(self._race, self._choose), *([cards(findings, self._button_for)] if findings else [])]

    def show_result(self, result: Result) -> None:
        self._zone.name(result.subject or self._zone.subject)  # After a repair it is the copy.
        super().show_result(result)
