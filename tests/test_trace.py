"""The debug log."""

import re
import subprocess
import sys

import pytest

from ortdoctor import trace
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import Subject, prove
from ortdoctor.trace import log, recording
from tests.packs.test_fetch import failure, install, small_and_quick, wheel  # noqa: F401
from tests.support.command import ortdoctor
from tests.support.targets import windows_app

# Several threads write numbered lines, enough for three processes to rotate the log once.
WRITER = """
import sys, threading
from ortdoctor import trace
trace.LARGEST_FILE, trace._PATIENCE = 12_000, 600
trace._recorder._patience = 600
def write(thread):
    for number in range(30):
        trace.log.debug("line %s-%s-%s", sys.argv[1], thread, number)
with trace.recording("writing"):
    threads = [threading.Thread(target=write, args=(thread,)) for thread in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
"""


def written(home):
    return "".join(path.read_text("utf-8") for path in sorted(home.glob("logs/debug*.log"), reverse=True))


def check_writers(home):
    lines = re.findall(r"^\S+Z (\d+) DEBUG line (\d-\d-\d+)$", written(home), re.MULTILINE)
    assert len(lines) == len(set(lines)) == 270 and len({process for process, _ in lines}) == 3
    assert written(home).count("ortdoctor debug log, format 1\n") == 2


def test_processes_and_threads_lose_no_line(home):
    home.mkdir()
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(number)]) for number in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    check_writers(home)


def test_lines_wait_for_the_folder_and_never_make_it(home):
    with recording("declined"):
        log.debug("first")
    assert not home.exists()
    with recording("agreed"):
        Progress().step("survey", "Looking")
        home.mkdir()
    assert "step survey: Looking" in written(home) and "declined" not in written(home)


def test_outside_a_recording_nothing_is_written_anywhere(home, capfd):
    home.mkdir()
    log.error("stray")
    assert not list(home.iterdir()) and capfd.readouterr() == ("", "")


def test_a_log_that_cannot_be_written_breaks_nothing(home, capfd):
    home.mkdir()
    (home / "logs").touch()
    with recording("work"):
        log.debug("held")
        (home / "logs").unlink()
    assert "held" in written(home) and capfd.readouterr() == ("", "")


def test_an_exception_is_logged_and_passed_on(home):
    home.mkdir()
    with pytest.raises(ZeroDivisionError), recording("sum"):
        print(1 / 0)
    assert re.search(r"ERROR sum failed\n    Traceback.*\n    ZeroDivisionError", written(home), re.DOTALL)


def test_its_size_is_bounded(home, monkeypatch):
    monkeypatch.setattr(trace, "LARGEST_FILE", 30_000)
    home.mkdir()
    with recording("much"):
        for number in range(20):
            log.debug("%d %s end\udcff", number, "word " * 4000)
    assert len(written(home)) <= 60_000 and "DEBUG 19 word" in written(home) and "end\\udcff" in written(home)


def test_a_download_is_told_without_its_secrets(serve, wheel, home, monkeypatch):  # noqa: F811
    proxy = serve([wheel[0]])
    monkeypatch.setenv("PIP_PROXY", f"CORP\\me:Pa ss#1@127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("PIP_INDEX_URL", proxy.url.replace("//", "//deploy:hunter2@") + "T0KEN/?odd=s3cret")
    proxy.interfere = lambda handler: handler.reply(503)
    finding = failure(wheel[1])
    proxy.interfere = lambda handler: "/files/" in handler.path and handler.file(wheel[0]) is None
    install(wheel[1])
    text = written(home)
    told = (
        f"through the proxy ****@127.0.0.1:{proxy.server_port}",
        "HTTP 503",
        "is retried",
        "bytes=0-65535: HTTP 206",
    )
    assert all(part in text for part in (*told, f"{wheel[1].size} bytes", wheel[1].sha256, "[download-failed]"))
    assert not any(part in text + repr(finding) for part in ("CORP", "ss#1", "deploy", "hunter2", "T0KEN", "s3cret"))


def test_a_failed_proof_stays_in_view(home):
    home.mkdir()
    with recording("set-up"):
        assert not prove(Subject("absent", "NoSuchExecutionProvider")).passed
        for _ in range(20):
            log.debug("filler " * 500)
    assert re.search(r"helper probe starts.*NoSuchExec.*failed to prove absent", "\n".join(trace.latest()), re.DOTALL)


def test_report_quotes_the_end_and_the_last_failure(home, tmp_path):
    home.mkdir()
    with recording("set-up"):
        for line in ("long ago", *["filler " * 500] * 10, "the cause"):
            log.debug(line)
        log.warning("the failure\nin two lines")
        for line in ("the verdict", *["filler " * 500] * 20, "the end"):
            log.debug(line)
    result = ortdoctor("report", "--static", "--json", windows_app(tmp_path / "app")).json
    for text in (result["markdown"].partition("### Debug log")[2], "\n".join(result["trace"])):
        assert re.search(
            r"the cause\n.*the failure\n    in two lines\n.*the verdict\n.*\[...\]\n.*the end", text, re.DOTALL
        )
        assert "long ago" not in text and len(text) < 41_000
