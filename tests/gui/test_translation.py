"""An author's wizard and panel in another language, by way of the shipped file and Qt's own tools."""

import re
import subprocess
import sys
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest
from PySide6.QtCore import QTranslator
from PySide6.QtWidgets import QAbstractButton, QLabel

from ortdoctor.gui import StatusPanel
from ortdoctor.gui.cards import FindingCard
from ortdoctor.gui.phrases import as_a_whole, joined, rendered, say
from scripts import phrases
from tests.gui.driving import click, find_button, settle, text, until, visible
from tests.support.server import closed_address

# What is the same in every language, or is the computer's own.
NO_WORDS = re.compile(r"«.*»|\b[kMG]B\b|\bbytes\b|\bs\b|NVIDIA GeForce RTX 4090|[\W\d]", re.DOTALL)


@pytest.fixture
def in_guillemets(qapp, tmp_path):
    template = xml.parse(phrases.TEMPLATE)
    template.getroot().set("language", "fr")
    for message in template.iter("message"):
        message.find("translation").text = f"«{message.findtext('source')}»"
    template.write(tmp_path / "fr.ts", "utf-8")
    subprocess.run([Path(sys.executable).with_name("pyside6-lrelease"), "-silent", tmp_path / "fr.ts"], check=True)
    translator = QTranslator()
    assert translator.load(str(tmp_path / "fr.qm")) and qapp.installTranslator(translator)
    yield
    qapp.removeTranslator(translator)


def english(window):
    """Besides a finding's own sentences, which are under its headline."""
    findings = [card.finding for card in visible(window, FindingCard)]
    shown = {one.text().replace("\u200b", "") for one in (*visible(window, QLabel), *visible(window, QAbstractButton))}
    for finding in findings:  # Advice with lines to copy is shown in paragraphs, around their boxes.
        shown -= {finding.summary, *(part.strip() for part in re.split(r"(?m)^  .*$", finding.advice))}
    return {one for one in (*shown, window.windowTitle()) if NO_WORDS.sub("", one).replace("Pix", "")}


def test_the_translators_file_has_every_phrase():
    assert phrases.TEMPLATE.read_text("utf-8") == phrases.template(), "run scripts/phrases.py"


def test_values_stay_as_they_are_and_a_translators_slip_breaks_nothing():
    translations = {"{app} is {state}": "{state}: {app} {ap} {", "ready": "prête", "Next": "Suivant"}
    phrase = joined(say("{app} is {state}", app="Next {state}", state=say("ready")), "", "Next")
    assert phrase == "Next {state} is ready Next"
    assert rendered(phrase, lambda pattern: translations.get(pattern, pattern)) == "prête: Next {state} {ap} { Next"


def test_a_phrase_that_is_passed_on_as_a_whole_keeps_its_pattern():
    phrase = as_a_whole(say("For your {device}.", device="RTX 4090"))
    assert rendered(phrase, {"For your {device}.": "Pour votre {device}."}.get) == "Pour votre RTX 4090."


@pytest.mark.slow
def test_an_apps_wizard_and_panel_are_translated_and_name_no_ortdoctor(
    in_guillemets, show, wizard, toys, serve, monkeypatch
):
    window, left = wizard(app_name="Pix", catalogue=toys.catalogue), set()

    def press(name, showing=window):
        until(lambda: left.update(english(showing)) or find_button(showing, f"«{name}"))
        assert not re.search(r"ortdoctor(?![\w/-])", text(showing))
        click(showing, f"«{name}")

    monkeypatch.setenv("PIP_INDEX_URL", closed_address())
    press("Next")
    press("Install")
    until(lambda: find_button(window, "«Try again"))
    serve(toys.files)
    press("Try again")
    press("Finish")
    panel = show(StatusPanel(app_name="Pix", catalogue=toys.catalogue))
    press("Retry validation", panel)
    settle(panel)
    assert not left | english(panel)
