"""Remedies in the window's words, and colours that can be read."""

import pytest
from PySide6.QtGui import QColor

from ortdoctor.facts.machine import DriverState
from ortdoctor.gui.remedies import in_window_words
from ortdoctor.gui.theme import COLOURS
from ortdoctor.gui.worker.offers import DRIVER_STATES


@pytest.mark.parametrize(
    ("remedy", "reworded", "actions"),
    [
        ("Restart. Then run: ortdoctor validate", "Restart. Then use “Retry validation”.", ["validate"]),
        ("Run: ortdoctor fix '/my app'\nOr, by hand: copy it.", "Use “Fix”.\nOr, by hand: copy it.", ["fix"]),
        ("Run: ortdoctor fix /app --undo", "Use “Undo the fix”.", ["undo"]),
        ("`ortdoctor model check` says why.", "“Check a model” says why.", ["model check"]),
        ("Run: ortdoctor setup --gpu 1", "Run: ortdoctor setup --gpu 1", []),
    ],
)
def test_a_command_is_called_by_its_button_only_where_that_does_the_same(remedy, reworded, actions):
    assert in_window_words(remedy) == (reworded, actions)


def luminance(name):
    linear = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in QColor(name).getRgbF()[:3])
    return sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("dark", [False, True])
def test_text_has_enough_contrast_on_every_ground(dark):
    grounds = [name for name in COLOURS if name.endswith("ground") or name in ("side", "surface", "hover")]
    for text in ("text", "muted", "accent"):
        for ground in grounds:
            low, high = sorted(luminance(COLOURS[name][dark]) + 0.05 for name in (text, ground))
            assert high / low >= 4.5, (text, ground)


def test_every_state_of_the_driver_has_a_label():
    assert DRIVER_STATES.keys() == set(DriverState)
