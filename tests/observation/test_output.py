"""The start and the end of a stream are kept, however it arrives."""

import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ortdoctor.observation.output import GAP, KeptOutput, kept_of_file


@given(st.lists(st.binary(max_size=30)))
def test_chunks_and_files_give_the_same_two_ends(chunks):
    kept, whole = KeptOutput(10), b"".join(chunks)
    for chunk in chunks:
        kept.add(chunk)
    assert bytes(kept) == (whole if len(whole) <= 20 else whole[:10] + GAP + whole[-10:])
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "log")).write_bytes(b"old" + whole)
        assert kept_of_file(file, 10, start=3) == bytes(kept)
