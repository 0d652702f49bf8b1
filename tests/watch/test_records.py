"""The record's reader, against what its writer leaves: whole, cut short or scribbled on."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortdoctor.facts.observation import SeenSession
from ortdoctor.observation import records
from ortdoctor.standalone.watching import RECORD_SETTING
from ortdoctor.standalone.watching import record as layout

WRITER = """
import os, sys, types
from ortdoctor.standalone.watching import recorder, sessions
class InferenceSession:
    def __init__(self, model, options=None, providers=None): pass
    def get_providers(self): return ["CPUExecutionProvider"]
    def run(self, names, feed): return feed.get("then", int)()
recorder.begin()
sessions.watch(types.SimpleNamespace(InferenceSession=InferenceSession))
for _ in range(int(sys.argv[1])):
    if not os.fork():
        InferenceSession("child.onnx").run(None, {})
        os._exit(0)
    os.wait()
session = InferenceSession("m\\udcff.onnx", providers=[("A", {"device_type": "CPU"})])
session.run(None, {"x": [[1, 2, 3]]})
session.run(None, {"then": lambda: os._exit(0)})
"""


def write(folder, children=0):
    subprocess.run([sys.executable, "-c", WRITER, str(children)], env={RECORD_SETTING: str(folder)}, check=True)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("records"))
    (path,) = folder.glob(f"*{layout.RECORD}")
    return path, path.read_bytes()


def test_what_was_written_is_read(whole):
    python = records.read_record(whole[0])
    ((session,), (call,)) = python.sessions, python.under_way
    assert (session.model, session.asked, session.devices, session.runs) == ("m\udcff.onnx", ("A",), {"A": "CPU"}, 1)
    assert (call.model, call.line, call.inputs[0].name, python.ended) == (session.model, 17, "then", False)


_PLACES = [0, layout.NAMES, layout.CALLS, layout.LAST_FAILURE, layout.EVENTS, layout.EVENTS + 200]


@given(start=st.sampled_from(_PLACES), offset=st.integers(0, 200), junk=st.binary(max_size=12), cut=st.booleans())
def test_a_damaged_record_is_read_or_passed_over(whole, start, offset, junk, cut):
    path, content = whole[0].with_name(f"1-x{layout.RECORD}"), whole[1]
    place = start + offset
    path.write_bytes(content[:place] + junk + (b"" if cut else content[place + len(junk) :]))
    python = records.read_record(path)
    assert python is None or len(python.sessions) <= 1


def test_the_records_of_processes_that_have_ended_are_folded(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_SECONDS_BETWEEN_FOLDS", 0)
    write(tmp_path, children=150)
    kept = records.Records(tmp_path)
    kept.fold()
    assert list(tmp_path.iterdir()) == []
    sessions = [session for python in kept.pythons() for session in python.sessions if session.model == "child.onnx"]
    assert (len(sessions), sum(session.runs for session in sessions)) == (layout.ROWS_OF_THEIR_OWN, 150)
    assert sum(len(python.under_way) for python in kept.pythons()) == 1


@given(st.lists(st.integers(0, 2000), max_size=60), st.integers(1, 20))
def test_bounding_loses_no_run(models, times):
    names = [f"{model + turn}" for turn in range(times) for model in models]
    kept = records.bounded(SeenSession(name, name, (), "CPU", cpu_runs=2) for name in names)
    assert len(kept) <= layout.ROWS + 1 and sum(session.runs for session in kept) == 2 * len(names)
