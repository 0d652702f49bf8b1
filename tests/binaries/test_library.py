import os
import re
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.binaries.library import BadBinary, Format, find_in_sections, read_library
from ortdoctor.binaries.symbols import exports, search_constants
from ortdoctor.providers.nvidia.fatbin import read_gpu_code
from ortdoctor.providers.nvidia.libraries import parse_library_name
from tests.support import environments
from tests.support.binaries import X64, X86, fatbin, write_elf, write_pe

COMMON = {"gpu_code": fatbin("sm_75 compute_75@8.0", "sm_80"), "exports": {"a_version": b"1234"}}


def sample_elf(folder, machine=X64):
    versions = {"needs_versions": [("libc.so.6", "GLIBC_2.28")], "defines_versions": ["VERS_1", "VERS_2"]}
    options = {"rpath": "/a:/b", "runpath": "$ORIGIN", "machine": machine, **versions, **COMMON}
    return write_elf(folder / "libx.so.1", ["liby.so", "libc.so.6"], **options)


def sample_pe(folder, machine=X64):
    options = {"version": (14, 44, 35211, 2), "linker": (14, 40), "machine": machine, **COMMON}
    return write_pe(folder / "x.dll", ["y.dll", "KERNEL32.dll"], delay_imports=["late.dll"], **options)


@pytest.mark.parametrize(("machine", "bits"), [(X64, 64), (X86, 32)])
def test_headers_of_both_formats_and_widths(tmp_path, machine, bits):
    elf, pe = read_library(sample_elf(tmp_path, machine)), read_library(sample_pe(tmp_path, machine))
    assert (elf.format, elf.machine, elf.bits, elf.soname) == (Format.ELF, machine, bits, "libx.so.1")
    assert (elf.imports, elf.rpath, elf.runpath) == (("liby.so", "libc.so.6"), ("/a", "/b"), ("$ORIGIN",))
    assert (elf.needed_versions, elf.defined_versions) == ((("libc.so.6", "GLIBC_2.28"),), ("VERS_1", "VERS_2"))
    assert (pe.format, pe.machine, pe.bits, pe.is_program) == (Format.PE, machine, bits, False)
    assert (pe.imports, pe.delay_imports) == (("y.dll", "KERNEL32.dll"), ("late.dll",))
    assert (pe.file_version, pe.linker_version) == ((14, 44, 35211, 2), (14, 40))
    assert exports(pe, r"\w+_version|other") == {"a_version": b"1234"}


def test_real_files_read_as_binutils_reads_them():
    (capi,) = environments.environment("b").glob("lib/*/site-packages/onnxruntime/capi")
    for path in capi.glob("*.so*"):
        printed = subprocess.run(["objdump", "-p", path], capture_output=True, text=True, check=True).stdout
        library = read_library(path)
        assert list(library.imports) == re.findall(r"NEEDED\s+(\S+)", printed)
        assert [version for _, version in library.needed_versions] == re.findall(r"0x00 \d\d (\S+)", printed)
    assert "OrtGetApiBase" in exports(read_library(capi / "libonnxruntime.so.1.27.0"), r"Ort\w+")

    path = environments.unpacked("onnxruntime-gpu==1.16.0", "x86_64-pc-windows-msvc") / "onnxruntime/capi"
    path /= "onnxruntime_providers_cuda.dll"
    printed = subprocess.run(["objdump", "-p", path], capture_output=True, text=True).stdout
    assert list(read_library(path).imports) == re.findall(r"DLL Name: (\S+)", printed)
    assert list(exports(read_library(path), r"\w+")) == ["GetProvider"]


def test_a_search_finds_text_that_spans_two_reads(tmp_path):
    library = read_library(write_elf(tmp_path / "libx.so", text=b"." * (2**20 - 3) + b"needle-42\0"))
    assert search_constants(library, rb"needle-(\d+)")[1] == b"42"
    assert not list(find_in_sections(library, [".dynstr"], re.compile(b"needle")))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"\xcf\xfa\xed\xfe" + bytes(60), "macOS"),
        (b"MZ" + bytes(200), "no valid PE header"),
        (b"hello", "not a Windows or Linux library"),
    ],
)
def test_a_foreign_file_is_called_what_it_is(tmp_path, content, reason):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(BadBinary, match=reason):
        read_library(tmp_path / "x")


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "x")
    with pytest.raises(BadBinary, match="not an ordinary file"):
        read_library(tmp_path / "x")


@pytest.mark.parametrize("sample", [sample_elf, sample_pe])
def test_a_truncated_file_is_refused(tmp_path, sample):
    path = sample(tmp_path)
    for size in (path.stat().st_size // 2, 100, 5):
        os.truncate(path, size)
        with pytest.raises(BadBinary, match="cut short"):
            read_library(path)


@pytest.mark.parametrize("sample", [sample_elf, sample_pe])
def test_damage_anywhere_is_read_or_refused(tmp_path, sample):
    path = sample(tmp_path)
    sound = path.read_bytes()
    used = [index for index in range(len(sound)) if any(sound[max(0, index - 7) : index + 1])]

    @settings(derandomize=True, max_examples=400, deadline=None, database=None)
    @given(
        st.lists(st.tuples(st.sampled_from(used), st.sampled_from([0, 1, 0x7F, 0x80, 0xFF])), min_size=1, max_size=12)
    )
    def attempt(changes):
        data = bytearray(sound)
        for index, value in changes:
            data[index] = value
        path.write_bytes(data)
        with suppress(BadBinary):
            library = read_library(path)
            assert all(isinstance(name, str) for name in (*library.imports, *exports(library, r"\w+")))
            read_gpu_code(path).support((8, 9))

    attempt()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cudnn64_9.dll", ("cudnn", 9)),
        ("libcudnn.so.9.10.2", ("cudnn", 9)),
        ("libcudnn_ops.so.9", ("cudnn_ops", 9)),
        ("CUDNN_CNN_INFER64_8.DLL", ("cudnn_cnn_infer", 8)),
        ("libcublasLt.so.13", ("cublaslt", 13)),
        ("nvrtc64_130_0.dll", ("nvrtc", 13)),
        ("nvJitLink_120_0.dll", ("nvjitlink", 12)),
        ("cudart64_110.dll", ("cudart", 11)),
        ("cudart64_12.dll", ("cudart", 12)),
        ("libcudart.so.11.0", ("cudart", 11)),
        ("nvinfer_10.dll", ("nvinfer", 10)),
        ("nvinfer.dll", None),
        ("libcudnn.so", None),
        ("libcurl.so.4", None),
    ],
)
def test_library_names(name, expected):
    assert parse_library_name(name) == expected
