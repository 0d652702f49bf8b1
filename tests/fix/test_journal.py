import errno
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause
from ortdoctor.fix import journal
from ortdoctor.fix.journal import Changes, Journal
from ortdoctor.progress import Progress
from tests.fix.helpers import snapshot
from tests.support.killing import run_until

OLD = ["a/same.py", "a/__pycache__/same.cpython-311.pyc", "a/gone.py", "b/c/gone.so", "kept.txt"]
REMOVED, ADDED = ["a/gone.py", "b/c/gone.so"], ["a/same.py", "a/new.py", "d/e/new.so"]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def lay_out(root, names=OLD):
    root.mkdir(exist_ok=True)
    for name in names:
        put(root / name, f"old {name}").parent.chmod(0o750)
    return snapshot(root)


def change(root, removed=REMOVED, added=ADDED):
    staged = {name: put(journal.staging_folder(root) / str(n), f"new {name}") for n, name in enumerate(added)}
    changes = Changes({root / name for name in removed}, {root / name: (staged[name], "") for name in added})
    Journal.carry_out(root, changes, ["a step"], {}, Progress())
    journal.sweep(root)


def undo(root):
    for one in reversed(journal.journals(root)):
        assert one.changed_since() == []
        one.take_back()
    journal.sweep(root)


def test_a_linked_file_is_replaced_and_never_written_into(tmp_path):
    root = tmp_path / "root"
    before = lay_out(root)
    os.link(root / "a/same.py", tmp_path / "cached")
    change(root)
    assert (root / "a/same.py").read_text() == "new a/same.py" and not (root / "b").exists()
    assert not (root / OLD[1]).exists() and (tmp_path / "cached").read_text() == "old a/same.py"
    put(root / "a/__pycache__/new.cpython-311.pyc", "compiled since")
    put(root / OLD[1], "compiled since")
    undo(root)
    assert snapshot(root) == before and (root / "a/same.py").samefile(tmp_path / "cached")


def replace_on_one_disk(source, target, replace=os.replace):
    """As if the folder `b` or `d` were a mount."""
    if len({bool({"b", "d"} & set(Path(path).parts[-3:])) for path in (source, target)}) > 1:
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
    replace(source, target)


@pytest.mark.parametrize("replace", [os.replace, replace_on_one_disk])
@pytest.mark.parametrize("interrupted", [change, undo])
def test_a_kill_at_any_point_loses_nothing(interrupted, replace, linux, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # A kill loses nothing that has been written.
    root, point, finished = tmp_path / "root", 0, False
    while not finished:
        shutil.rmtree(root, ignore_errors=True)
        before = lay_out(root)
        if interrupted is undo:
            change(root)
        finished = run_until(point, lambda: interrupted(root)) is not None
        undo(root)
        assert snapshot(root) == before, point
        point += 1
    assert point > 20


def test_a_failure_part_way_takes_everything_back(tmp_path, monkeypatch):
    before, replace = lay_out(tmp_path), os.replace

    def failing(source, target):
        if Path(target).name == "new.so":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(OSError, match="No space"):
        change(tmp_path)
    journal.sweep(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_copied_folder_can_be_undone_and_an_edit_is_noticed(tmp_path):
    before = lay_out(tmp_path / "root")
    change(tmp_path / "root")
    for name in ("copy", "edited"):
        shutil.copytree(tmp_path / "root", tmp_path / name, copy_function=shutil.copy)
    undo(tmp_path / "copy")
    assert snapshot(tmp_path / "copy") == before
    put(tmp_path / "edited/a/new.py", "NEW a/new.py")
    put(tmp_path / "edited/a/gone.py", "back again")
    assert {one.path for one in journal.journals(tmp_path / "edited")[0].changed_since()} == {"a/new.py", "a/gone.py"}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: json.dumps({**data, "version": 2}), Cause.STORE_TOO_NEW),
        (lambda data: json.dumps(data)[:50], Cause.STORE_DAMAGED),
        (lambda data: json.dumps({**data, "entries": None}), Cause.STORE_DAMAGED),
        (lambda data: json.dumps({**data, "made": ["../outside"]}), Cause.STORE_DAMAGED),
    ],
)
def test_a_journal_that_cannot_be_read_is_left_with_its_files(edit, cause, tmp_path):
    lay_out(tmp_path)
    change(tmp_path)
    path = tmp_path / journal.FOLDER / "1" / "journal.json"
    path.write_text(edit(json.loads(path.read_text())))
    before = snapshot(tmp_path)
    with pytest.raises(FindingError) as raised:
        undo(tmp_path)
    journal.sweep(tmp_path)
    assert raised.value.finding.cause is cause and snapshot(tmp_path) == before


_FOLDERS = ("", "a/", "a/b/", "a/__pycache__/", "é c/")
_NAMES = st.lists(st.sampled_from([f + n for f in _FOLDERS for n in ("m.py", "m.x.pyc", "l.so")]), unique=True)


@settings(max_examples=40)
@given(_NAMES, st.lists(st.tuples(_NAMES, _NAMES), min_size=1, max_size=2))
def test_any_changes_are_taken_back_exactly(old, fixes):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        before = lay_out(Path(folder), old)
        for removed, added in fixes:
            change(Path(folder), removed, added)
            assert all(Path(folder, name).read_text() == f"new {name}" for name in added)
            assert not any(Path(folder, name).exists() for name in set(removed) - set(added))
        undo(Path(folder))
        assert snapshot(folder) == before
