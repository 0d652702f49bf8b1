"""Text files as people save them."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortdoctor.text_files import decode, read_text
from tests.support.command import ortdoctor


@given(st.text(st.characters(exclude_categories=("Cc", "Cs"), exclude_characters="\ufeff\ufffe")))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_anything_else(encoding, text):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("letter", "éÜßñ€š°")
def test_a_short_file_with_one_accent(encoding, letter):
    text = f"# coding: koi8-r\ncert = /home/Ren{letter}/ca.pem\n"
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@given(st.binary())
def test_a_comment_in_any_code_page_spoils_no_setting(comment):
    assert decode(b"# " + comment + b"\nkey = 1\n").endswith("\nkey = 1\n")


def test_a_pipe_or_device_is_refused(linux, tmp_path):
    os.mkfifo(tmp_path / "pipe.toml")
    (tmp_path / "zero").symlink_to("/dev/zero")
    for name in ("pipe.toml", "zero"):
        with pytest.raises(OSError, match="not an ordinary file"):
            read_text(tmp_path / name, 100)
    result = ortdoctor("packs", "list", "--catalogue=~", env={"HOME": str(tmp_path)}, timeout=120)
    assert result.status == 1 and "not an ordinary file" in result.err
    assert ortdoctor("packs", "list", "--catalogue", tmp_path / "pipe.toml", timeout=120).status == 2
