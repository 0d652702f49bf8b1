"""Labels, and colours that can be read."""

import pytest
from PySide6.QtGui import QColor

from ortdoctor.facts.machine import DriverState
from ortdoctor.gui.theme import COLOURS
from ortdoctor.providers.nvidia.providers import DRIVER_STATES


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
