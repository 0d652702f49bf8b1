"""What the window says in a container and on a Jetson. The computers are made up."""

from dataclasses import replace

import pytest

from ortdoctor import words
from ortdoctor.facts.machine import Container, Device, Vendor
from ortdoctor.findings import Cause, error
from ortdoctor.gui.buttons import no_buttons
from ortdoctor.gui.cards import FindingCard
from ortdoctor.gui.parts import Evidence
from ortdoctor.gui.worker.offers import advise
from ortdoctor.progress import Progress
from ortdoctor.workflows import context
from tests.machine.test_jetson import jetson
from tests.support.targets import NO_GPU

BOXED = replace(NO_GPU, container=Container())
SHUT_OUT = replace(BOXED, gpus=(Device("NVIDIA GPU (PCI 10de:2684)", Vendor.NVIDIA),))


@pytest.mark.parametrize(
    ("survey", "told"),
    [
        (BOXED, "A container sees a GPU only if it is started with one."),
        (SHUT_OUT, "This container cannot reach your GPU"),
        (jetson(), "We have no download that suits your Orin"),
    ],
)
def test_the_first_page_sends_nobody_after_a_driver_or_a_download_that_cannot_help(monkeypatch, home, survey, told):
    monkeypatch.setattr(context, "survey_machine", lambda progress: survey)
    advice = advise(Progress(), {})
    assert told in f"{advice.verdict.title} {advice.verdict.text}"
    assert "Not installed" not in [fact.value for fact in advice.facts]


def test_a_command_with_a_long_path_can_be_copied_as_it_is(qtbot):
    command = f"/{'folder/' * 12}python -m pip uninstall onnxruntime"
    finding = error(Cause.PACKAGE_CONFLICT, "It is the wrong build.", remedy=f"Run:{words.lines_to_copy(command)}")
    qtbot.addWidget(card := FindingCard(finding, no_buttons))
    assert card.findChild(Evidence).toPlainText() == command
