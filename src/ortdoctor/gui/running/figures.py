"""Each model and where it runs, and the GPU's load and memory."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.gui.badges import Badge
from ortdoctor.gui.parts import Bar, Card, Slot, Text, column, grid, row, tr
from ortdoctor.gui.run_values import MeterRow, ModelRow


class Figures(Card):
    """Rows are made anew only when their number changes."""

    def __init__(self) -> None:
        super().__init__()
        self._model_slot, self._meter_slot = Slot(), Slot()
        self._models: list[tuple[Badge, Text, Text, Text]] = []
        self._meters: list[tuple[Text, Text, Bar]] = []
        self._shown: object = None
        self.lay_out(column(self._model_slot, self._meter_slot, gap=12), (16, 12, 16, 14))
        self.hide()

    def show_rows(self, models: Sequence[ModelRow] = (), meters: Sequence[MeterRow] = ()) -> None:
        if (models, meters) == self._shown:
            return
        self._shown = models, meters
        if len(models) != len(self._models):
            self._make_models(models)
        if len(meters) != len(self._meters):
            self._make_meters(meters)
        for (badge, name, place, amount), model in zip(self._models, models, strict=True):
            badge.set_state(model.state)
            name.setText(model.name)
            place.setText(model.place)
            amount.setText(model.amount)
        for (label, value, bar), meter in zip(self._meters, meters, strict=True):
            label.setText(meter.label)
            value.setText(meter.value)
            bar.setAccessibleName(tr(meter.label))
            bar.show_share(meter.percent or 0, 100)
        self.setVisible(bool(models or meters))

    def _make_models(self, models: Sequence[ModelRow]) -> None:
        self._models = [
            (Badge(model.state, 16), Text(), Text(role="strong", wrap=False), Text(role="muted", wrap=False))
            for model in models
        ]
        self._model_slot.fill(*([grid(self._models, across=12, down=6, grow=1)] if models else []))

    def _make_meters(self, meters: Sequence[MeterRow]) -> None:
        self._meters = [(Text(role="muted"), Text(role="strong", wrap=False), Bar(meter.label)) for meter in meters]
        pairs = grid(across=24, down=12, grow=0)
        for number, (label, value, bar) in enumerate(self._meters):
            pairs.addLayout(column(row(label, value, grow=0), bar, gap=4), *divmod(number, 2))
            pairs.setColumnStretch(number % 2, 1)
        self._meter_slot.fill(*([pairs] if meters else []))
