import functools
import gzip
import io
import random
import tracemalloc

import pytest

from ortdoctor import explain
from ortdoctor.diagnosis.logs import cleaning
from ortdoctor.errors import Cancelled, InputError
from ortdoctor.progress import Progress
from ortdoctor.workflows.explain import explain_file, explain_stream
from tests.diagnosis.logs.damage import DAMAGE, wrapped
from tests.diagnosis.logs.openvino_samples import SAMPLES as OPENVINO_SAMPLES
from tests.diagnosis.logs.samples import NOT_THERE, SAMPLES, provider

FILLER = b"2026-01-02 03:04:05 INFO frame done, 3 objects\n"
MISSING = provider("libcublasLt.so.13" + NOT_THERE)


def verdict(report):
    return [(finding.cause, finding.summary, finding.remedy) for finding in report.findings[:1]]


def read(data):
    return explain_stream(io.BytesIO(data))


clean_verdict = functools.cache(lambda log: verdict(explain(log)))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_log_reads_like_a_clean_one(damage):
    for _, _, log in (*SAMPLES, *OPENVINO_SAMPLES):
        assert verdict(read(DAMAGE[damage](log))) == clean_verdict(log), log


@pytest.mark.parametrize("log", [MISSING, "xx CUDA failure 209: ?", "CUDA failure 222: ?"])
def test_a_line_may_be_wrapped_anywhere(log):
    expected = verdict(explain(log))
    for width in range(12, 100):
        assert verdict(read(wrapped(log, width))) == expected, width


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("gbk", "动态链接库(DLL)初始化例程失败。"),
        ("utf-16-le", "动态链接库(DLL)初始化例程失败。"),
        ("cp866", "Произошел сбой в программе инициализации библиотеки динамической компоновки (DLL)."),
        ("cp1252", "Une routine d'initialisation d'une bibliothèque de liens dynamiques (DLL) a échoué."),
    ],
)
def test_a_translated_message_is_read_in_its_code_page(encoding, message):
    log = f"ImportError: DLL load failed while importing onnxruntime_pybind11_state: {message}"
    assert "1114" in read(log.encode(encoding)).findings[0].summary


@pytest.mark.parametrize("seam", [cleaning.BLOCK - cleaning.MARGIN, cleaning.BLOCK])
@pytest.mark.parametrize("shift", [-300, -150, -20])
def test_a_message_at_the_seam_of_two_blocks_is_found_once_with_its_line(seam, shift):
    filler = b"frame done, 3 objects\n"
    before = (seam + shift) // len(filler)
    (finding,) = read(filler * before + wrapped(MISSING, 300) + filler * 2000).findings
    assert finding.summary.startswith("libcublasLt.so.13 was not found")
    assert finding.evidence[0].startswith(f"line {before + 1}: ")
    assert finding.remedy == explain(MISSING).findings[0].remedy


class Endless(io.RawIOBase):
    """A log that is made as it is read."""

    def __init__(self, line, blocks, ending=b""):
        self._chunks = iter([line * (cleaning.BLOCK // len(line))] * blocks + [ending])

    def read(self, size):
        return next(self._chunks, b"")


@pytest.mark.parametrize("line", [FILLER, b"one long line ", b"CUDA failure 2: out of memory\n"])
def test_memory_does_not_grow_with_the_log(line, monkeypatch):
    monkeypatch.setattr(cleaning, "BLOCK", 1 << 17)

    def peak(blocks):
        tracemalloc.start()
        try:
            report = explain_stream(Endless(line, blocks, b"Protobuf parsing failed"))
            assert "model-corrupt" in [finding.cause for finding in report.findings]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    explain_stream(Endless(line, 12))  # What is made once, as for a log this long, is not growth.
    assert peak(12) < peak(6) + 2 * cleaning.BLOCK


def test_the_versions_and_libraries_of_a_log_are_listed():
    banner = "Python 3.12.4, onnxruntime-gpu 1.27.0\n| NVIDIA-SMI  Driver Version: 550.54.14   CUDA Version: 12.4 |\n"
    assert explain(banner + MISSING).details == {
        "versions": {"onnxruntime": "1.27.0", "driver_cuda": "12.4", "driver": "550.54.14", "python": "3.12.4"},
        "libraries": ["libonnxruntime_providers_cuda.so", "libcublasLt.so.13"],
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        ("\r\n".encode("utf-16"), "is empty"),
        (bytes(5000), "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a picture"),
        (gzip.compress(MISSING.encode(), mtime=0), "an archive"),
        (b"\x7fELF\x02\x01" + MISSING.encode(), "a program or library"),
        (random.Random(0).randbytes(4000), "binary data"),
        (bytes(range(256)), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_log_is_refused_with_the_reason(tmp_path, content, words):
    path = tmp_path / "given"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"given .*{words}"):
        explain_file(path)


def test_a_log_that_starts_with_a_hole_is_read():
    assert read(bytes(cleaning.BLOCK + 5) + MISSING.encode()).findings[0].cause == "library-missing"


def test_a_missing_file_a_folder_and_bytes_are_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        explain_file(tmp_path / "absent.log")
    with pytest.raises(InputError, match="is a folder"):
        explain_file(tmp_path)
    with pytest.raises(InputError, match="not bytes"):
        explain(b"text")


def test_reading_can_be_cancelled():
    progress = Progress(lambda event: progress.cancel())
    with pytest.raises(Cancelled):
        explain_stream(Endless(FILLER, 3), progress)
