import io
import os
import stat
import struct
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.download.members import CHUNK, BadArchive, _inflated
from ortdoctor.download.sources import Source
from ortdoctor.download.unpack import file_fault, safe_name, unpack
from tests.support.toys import write_zip


def unpacked(path, limit=2**20):
    out = path.parent / "deep" / "out"
    manifest = unpack(Source.of_file(path, lambda: None), path.name, limit, out)
    assert not any(file_fault(str(out / name), record, deep=True) for name, record in manifest.items())
    assert not any(one.is_symlink() for one in out.rglob("*"))
    return {name: (out / name).read_bytes() for name in manifest}


def write_tar(path, *members):
    """Each member is (name, content) or (name, type, link target)."""
    with tarfile.open(path, "w:" + (path.suffix[1:] if path.suffix != ".tar" else "")) as archive:
        for name, *rest in members:
            entry = tarfile.TarInfo(name)
            if len(rest) == 1:
                entry.size = len(rest[0])
            else:
                entry.type, entry.linkname = rest
            archive.addfile(entry, io.BytesIO(rest[0]) if len(rest) == 1 else None)
    return path


@pytest.mark.parametrize("ending", ["tar", "tar.gz", "tar.xz", "tar.bz2"])
def test_a_tar_like_nvidias_keeps_its_library_names(tmp_path, ending):
    path = write_tar(
        tmp_path / f"cudnn.{ending}",
        ("./c/lib/libcudnn.so", tarfile.SYMTYPE, "libcudnn.so.9"),
        ("./c/lib/libcudnn.so.9", tarfile.SYMTYPE, "libcudnn.so.9.1"),
        ("./c/lib/libcudnn.so.9.1", b"code"),
        ("./c/lib/libcudnn_static.a", b"unused"),
        ("./c/include/cudnn.h", b"unused"),
        ("./c/LICENSE", b"terms"),
    )
    libraries = dict.fromkeys(["c/lib/libcudnn.so", "c/lib/libcudnn.so.9", "c/lib/libcudnn.so.9.1"], b"code")
    assert unpacked(path) == libraries | {"c/LICENSE": b"terms"}


def test_a_wheel_is_laid_out_as_pip_would(tmp_path):
    members = {
        "p/a.py": b"a",
        "p/empty": b"",
        "p-1.data/platlib/p/b.so": b"b",
        "p-1.data/scripts/run": b"x",
        "p/d/": b"",
    }
    assert unpacked(write_zip(tmp_path / "p.whl", members)) == {"p/a.py": b"a", "p/empty": b"", "p/b.so": b"b"}


@pytest.mark.parametrize(
    "name",
    [
        *("../x", "a/../../x", "/x", "..\\x", "\\\\host\\share\\x", "C:\\x", "C:x", "a:stream", "../x.h"),
        *("NUL", "a/con.txt", "Aux .dll", "COM1", "lpt¹.so", "a./b", "a /b", "a\nb", "x" * 300, "d/" * 50 + "x"),
    ],
    ids=lambda name: ascii(name[:20]),
)
def test_a_hostile_name_is_refused(tmp_path, name):
    for path in (write_zip(tmp_path / "a.zip", {name: b"x"}), write_tar(tmp_path / "a.tar", (name, b"x"))):
        with pytest.raises(BadArchive):
            unpacked(path)
    assert {one.name for one in tmp_path.rglob("*") if one.is_file()} == {"a.zip", "a.tar"}


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
@pytest.mark.parametrize("target", ["../../secret", "/etc/hostname", "C:\\x", "b/../../../x"])
def test_a_link_that_leads_out_is_refused(tmp_path, kind, target):
    with pytest.raises(BadArchive, match="leads outside"):
        unpacked(write_tar(tmp_path / "a.tar", ("a/link", kind, target)))


def test_a_zip_link_that_leads_out_is_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(BadArchive, match="leads outside"):
        unpacked(write_zip(tmp_path / "a.zip", {link: b"../.."}))


def test_nothing_is_written_through_a_link(tmp_path):
    members = [
        ("a", tarfile.SYMTYPE, "."),
        ("a/b", tarfile.SYMTYPE, ".."),
        ("a/b/x", b"x"),
        ("l", tarfile.SYMTYPE, "l"),
    ]
    assert unpacked(write_tar(tmp_path / "a.tar", *members)) == {"a/b/x": b"x"}


@pytest.mark.parametrize(
    "members", [[("a", b"1"), ("A", b"2")], [("a", b"1"), ("a/b", b"2")], [("a/b", b"1"), ("a", b"2")]]
)
def test_clashing_names_are_refused(tmp_path, members):
    with pytest.raises(BadArchive):
        unpacked(write_tar(tmp_path / "a.tar", *members))


def test_a_device_is_refused(tmp_path):
    with pytest.raises(BadArchive, match="special file"):
        unpacked(write_tar(tmp_path / "a.tar", ("pipe", tarfile.FIFOTYPE, "")))


def test_a_member_that_packs_well_is_inflated_in_bounded_pieces():
    data = bytes(range(256)) * 40_000
    packed = zlib.compress(data, wbits=-zlib.MAX_WBITS)
    pieces = list(_inflated(iter([packed[:999], packed[999:]])))
    assert b"".join(pieces) == data and max(map(len, pieces)) == 4 * CHUNK


def test_a_bomb_is_refused_before_anything_is_written(tmp_path):
    for path in (
        write_zip(tmp_path / "a.zip", {"a": bytes(2**21)}),
        write_tar(tmp_path / "a.tar.gz", ("a", bytes(2**21))),
    ):
        with pytest.raises(BadArchive, match="more than"):
            unpacked(path)
    assert not (tmp_path / "deep").exists()


def test_a_member_that_lies_about_its_size_is_stopped(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"a": bytes(2**25)})
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 2**25), struct.pack("<I", 100)))
    with pytest.raises(BadArchive, match="more bytes than it declares"):
        unpacked(path)
    assert (tmp_path / "deep/out/a").stat().st_size <= 100


def test_a_huge_tar_header_is_not_read_into_memory(tmp_path):
    entry = tarfile.TarInfo("././@PaxHeader")
    entry.type, entry.size = tarfile.XHDTYPE, 2**32
    (tmp_path / "a.tar").write_bytes(entry.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    with pytest.raises(BadArchive, match="far larger"):
        unpacked(tmp_path / "a.tar")


@given(st.text(st.sampled_from("ab./\\: \0"), max_size=12))
def test_a_name_that_is_let_through_stays_inside(name):
    try:
        safe = safe_name(name)
    except BadArchive:
        return
    assert os.path.abspath(os.path.join("base", safe)).startswith(os.path.abspath("base") + os.sep)


@settings(max_examples=150)
@given(
    st.sampled_from(["zip", "tar", "tar.gz", "tar.xz"]), st.lists(st.tuples(st.integers(0, 1600), st.integers(0, 255)))
)
def test_any_damage_is_refused_by_name_or_harmless(ending, changes):
    members = {"a/one.txt": b"one" * 50, "two.bin": bytes(range(256))}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"a.{ending}")
        data = bytearray(
            (write_zip(path, members) if ending == "zip" else write_tar(path, *members.items())).read_bytes()
        )
        for offset, value in changes:
            data[offset % len(data)] = value
        path.write_bytes(data)
        try:
            result = unpacked(path)
        except BadArchive:
            assert changes
        else:
            assert changes or result == members
