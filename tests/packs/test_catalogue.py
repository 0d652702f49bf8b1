import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortdoctor import folders
from ortdoctor.download.pip_settings import read_pip_settings
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.pack import ArchivePart
from ortdoctor.findings import Cause
from ortdoctor.packs.catalogue import Catalogue, read_pack
from ortdoctor.platforms import ARM64, System, platform_of_system
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.nvidia.pack_fit import gpu_code

CPU = (folders.shipped("packs") / "cpu.toml").read_text()


def test_the_packs_are_ranked():
    cuda = ["cuda13", "cuda13-latest", "cuda12", "cuda12-wide", "cuda11"]
    assert [pack.id for pack in Catalogue()] == [*cuda, "tensorrt-rtx", "openvino", "directml", "webgpu", "cpu"]


@pytest.mark.parametrize("pack", list(Catalogue()), ids=lambda pack: pack.id)
def test_each_pack_is_whole_for_each_system_and_python(pack):
    platforms = [platform_of_system(system) for system in ([System.WINDOWS] if pack.id == "directml" else System)]
    arm = platform_of_system(System.LINUX, ARM64)
    assert bool(pack.pythons(arm)) == (pack.id in ("cpu", "cuda13-latest", "webgpu", "tensorrt-rtx"))
    for system in [*platforms, arm] if pack.pythons(arm) else platforms:
        assert "cp312" in pack.pythons(system)
        for abi in pack.pythons(system):
            archives = pack.archives_for(system, abi)
            assert len({archive.project for archive in archives}) == len(archives)
            assert {archive.part for archive in archives} == set(pack.requires)
        if ArchivePart.CUDA in pack.requires:
            kinds = {parse_library_name(name) for archive in archives for name in archive.libraries}
            assert {("cudart", pack.cuda), ("cublaslt", pack.cuda)} <= kinds
            assert len(gpu_code(pack, system)) == 3
    assert bool(pack.licences) == (pack.gpu == "nvidia")


def test_cuda13_on_windows_has_what_its_provider_imports():
    archives = Catalogue().get("cuda13").archives_for(platform_of_system(System.WINDOWS), "cp311")
    names = {name for archive in archives for name in archive.libraries}
    assert {"cudart64_13.dll", "cublasLt64_13.dll", "cublas64_13.dll", "cufft64_12.dll", "cudnn64_9.dll"} <= names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_pack_file_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "cpu.toml").write_text(CPU, encoding=encoding, newline=newline)
    assert Catalogue([tmp_path]).get("cpu") == Catalogue().get("cpu")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("format = 1", "format = 2", "update ortdoctor"),
        ('id = "cpu"', 'id = "../cpu"', "id"),
        ('gpu = "none"', 'gpu = "nvidia"', "`cuda` goes with"),
        ("sha256 =", "sha265 =", "sha256"),
        ('filename = "', 'filename = "../', "filename"),
        ('title = "CPU"', "title = CPU", "line"),
    ],
)
def test_an_invalid_pack_file_names_its_fault(tmp_path, old, new, named):
    (tmp_path / "mine.toml").write_text(CPU.replace(old, new, 1))
    with pytest.raises(FindingError) as raised:
        Catalogue([tmp_path])
    assert raised.value.finding.cause is Cause.PACK_INVALID
    assert named in " ".join(raised.value.finding.evidence)


def test_a_missing_or_empty_catalogue_is_bad_input(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError):
            Catalogue([folder])


@given(st.integers(0, 700), st.integers(0, 20), st.text(max_size=6))
def test_any_edit_gives_a_pack_or_a_finding(tmp_path_factory, start, length, text):
    path = tmp_path_factory.getbasetemp() / "edited.toml"
    path.write_text(CPU[:start] + text + CPU[start + length :], encoding="utf-8")
    try:
        assert read_pack(path).archives
    except FindingError as failure:
        assert failure.finding.cause is Cause.PACK_INVALID


def test_pips_settings_stack_as_they_do_for_pip(tmp_path):
    path = tmp_path / "pip.ini"
    text = "[global]\nindex-url = http://a/%20\nproxy=http://p\nextra_index_url =\n  http://b\n  http://c\ntimeout=3\n"
    path.write_text(text + '[install]\nproxy = "http://q"  # ours\n', encoding="utf-8-sig", newline="\r\n")
    found = read_pip_settings({"PIP_CONFIG_FILE": str(path)})
    assert (found.index_url, found.proxy, found.timeout) == ("http://a/%20", "http://q", 3)
    assert found.extra_index_urls == ("http://b", "http://c")
    assert read_pip_settings({"PIP_CONFIG_FILE": str(path), "PIP_INDEX_URL": "http://z"}).index_url == "http://z"
    assert read_pip_settings({"PIP_CONFIG_FILE": os.devnull}).index_url is None


def test_a_broken_pip_file_is_named_without_its_password(tmp_path):
    (path := tmp_path / "pip.conf").write_text("index-url = https://ann:s3cret@host/simple\n")
    with pytest.raises(InputError, match=r"pip\.conf") as raised:
        read_pip_settings({"PIP_CONFIG_FILE": str(path)})
    assert "s3cret" not in str(raised.value)
