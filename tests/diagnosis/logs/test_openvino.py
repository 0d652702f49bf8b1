"""OpenVINO's log rules, on logs that are written around its real messages."""

import pytest

from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.findings import Severity
from tests.diagnosis.logs.openvino_samples import SAMPLES, UNRELATED


@pytest.mark.parametrize(("cause", "words", "log"), SAMPLES, ids=[f"{cause}:{words}" for cause, words, _ in SAMPLES])
def test_names_the_root_cause_first(cause, words, log):
    first = explain_text(log)[0]
    assert (first.cause, first.severity) == (cause, Severity.ERROR)
    assert words in f"{first.summary} {first.remedy}"
    assert "CUDA" not in first.remedy and "ortdoctor" not in first.advice


@pytest.mark.parametrize("log", UNRELATED)
def test_other_programs_messages_are_not_taken_for_openvinos(log):
    assert not [finding for finding in explain_text(log) if "OpenVINO" in finding.summary or "NPU" in finding.summary]
