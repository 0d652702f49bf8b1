"""Downloads from a real HTTP server on loopback that fails in every way that networks do."""

import base64
import itertools
import logging
import ssl
import time

import pytest
import trustme

from ortdoctor.download import partial, ranges
from ortdoctor.download.fetch import fetch
from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.findings import Cause
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress, Transfer
from tests.support.server import closed_address
from tests.support.toys import noise_wheel, pin

SEGMENT = 2**16
SIZE = 10 * SEGMENT


@pytest.fixture(autouse=True)
def small_and_quick(monkeypatch):
    monkeypatch.setattr(partial, "SEGMENT", SEGMENT)
    monkeypatch.setattr(ranges, "_PAUSES_AT_FIRST", (0.01,) * 3)
    monkeypatch.setattr(ranges, "_PAUSES_LATER", (0.01,) * 5)


@pytest.fixture
def wheel(tmp_path):
    return noise_wheel(tmp_path, size=SIZE)


def install(*archives, progress=None, index_url=None, prefix=None):
    store, progress = Store(), progress or Progress()
    with store.locked(progress):
        fetch(archives, store.downloads, index_url, store.archives.take_in, progress, prefix=prefix)
    assert all(store.archives.has(archive, deep=True) for archive in archives)
    assert not list(store.downloads.iterdir())


def failure(archive, **options):
    with pytest.raises(FindingError) as raised:
        install(archive, **options)
    assert raised.value.finding.cause is Cause.DOWNLOAD_FAILED
    assert raised.value.finding.remedy
    assert not list(Store().archives.folder.iterdir())
    return raised.value.finding


def on_files(action):
    return lambda handler: handler.record.is_file and action(handler)


@pytest.mark.parametrize("json", [True, False])
@pytest.mark.parametrize("ranges", [True, False])
def test_each_byte_is_fetched_once(serve, tmp_path, ranges, json):
    wheels = [noise_wheel(tmp_path, f"noise{n}", size, n) for n, size in enumerate([SIZE, 3 * SEGMENT, 10])]
    server, events = serve([path for path, _ in wheels], ranges=ranges, json=json), []
    install(*(archive for _, archive in wheels), progress=Progress(events.append))
    assert server.bytes_sent == sum(archive.size for _, archive in wheels)
    assert {event.filename for event in events if event.finished} == {path.name for path, _ in wheels}


def test_progress_has_a_rate_and_a_time_left(serve, wheel):
    serve([wheel[0]], ranges=False, rate=SIZE / 1.5)
    events = []
    install(wheel[1], progress=Progress(events.append))
    assert any(0 < event.done < event.total and event.rate > 0 and event.seconds_left > 0 for event in events)


def test_dropped_connections_are_resumed_where_they_ended(serve, wheel):
    server = serve([wheel[0]])
    server.interfere = on_files(lambda handler: handler.serve(cut_after=10_000))
    install(wheel[1])
    assert server.bytes_sent == wheel[1].size


def test_a_stall_is_resumed(serve, wheel, monkeypatch):
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "0.5")
    server, count = serve([wheel[0]]), itertools.count()
    server.interfere = on_files(lambda handler: next(count) == 2 and handler.serve(cut_after=100, stall=600))
    install(wheel[1])


@pytest.mark.parametrize("ranges", [True, False])
def test_the_next_run_finishes_what_a_dead_server_left(serve, wheel, ranges):
    server = serve([wheel[0]], ranges=ranges)
    server.interfere = on_files(lambda h: h.serve(cut_after=5000) if server.bytes_sent < 5000 else h.reply(503))
    assert "overloaded" in failure(wheel[1]).summary
    revived = serve([wheel[0]], ranges=ranges)
    install(wheel[1])
    assert revived.bytes_sent == wheel[1].size - (server.bytes_sent if ranges else 0)


def test_cancelling_keeps_what_has_arrived(serve, wheel):
    server, count = serve([wheel[0]]), itertools.count()
    server.interfere = on_files(lambda handler: next(count) >= 4 and handler.serve(cut_after=0, stall=600))
    progress = Progress(lambda event: isinstance(event, Transfer) and event.done > 3 * SEGMENT and progress.cancel())
    with pytest.raises(Cancelled):
        install(wheel[1], progress=progress)
    later = serve([wheel[0]])
    install(wheel[1])
    assert later.bytes_sent == wheel[1].size - server.bytes_sent


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured(serve, wheel, status):
    server, times = serve([wheel[0]]), []

    def busy_once(handler):
        times.append(time.monotonic())
        return len(times) == 1 and handler.reply(status, Retry_After=1)

    server.interfere = on_files(busy_once)
    install(wheel[1])
    assert times[1] - times[0] >= 1


def test_a_retry_after_of_hours_is_not_waited_for(serve, wheel):
    server = serve([wheel[0]])
    server.interfere = lambda handler: handler.reply(429, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT")
    assert "overloaded" in failure(wheel[1]).summary
    assert len(server.requests) == 1


def test_a_wrong_hash_is_refused_and_not_kept(serve, wheel, tmp_path):
    (tmp_path / "other").mkdir()
    server = serve([noise_wheel(tmp_path / "other", size=SIZE, seed=1)[0]])
    finding = failure(wheel[1])
    assert "SHA-256" in finding.summary
    assert f"expected {wheel[1].sha256}" in finding.evidence
    assert server.bytes_sent == wheel[1].size
    assert not list(Store().downloads.iterdir())


def test_bytes_of_a_file_that_has_since_changed_are_fetched_again(serve, wheel, tmp_path):
    (tmp_path / "other").mkdir()
    server = serve([noise_wheel(tmp_path / "other", size=SIZE, seed=1)[0]])
    server.interfere = on_files(lambda handler: server.bytes_sent > SEGMENT and handler.reply(500))
    failure(wheel[1])
    serve([wheel[0]])
    install(wheel[1])


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("change", [-SIZE // 2, -1, 1])
def test_a_file_of_another_size_is_refused(serve, wheel, change, ranges):
    data = wheel[0].read_bytes()
    wheel[0].write_bytes(data[:change] if change < 0 else data + b"x")
    serve([wheel[0]], ranges=ranges)
    assert "wrong size" in failure(wheel[1]).summary


def test_a_body_without_end_is_cut_off(serve, wheel):
    def endless(handler):
        handler.reply(200, Content_Length=None, Connection="close")
        for _ in range(2000):
            handler.wfile.write(bytes(65536))
        return True

    serve([wheel[0]]).interfere = on_files(endless)
    assert "sent more" in failure(wheel[1]).summary


def test_the_wrong_range_is_not_stored(serve, wheel):
    answer = {"Content_Range": f"bytes 0-9/{wheel[1].size}"}
    serve([wheel[0]]).interfere = on_files(lambda handler: handler.reply(206, bytes(10), **answer))
    assert "wrong part" in failure(wheel[1]).summary


@pytest.mark.parametrize("files_only", [True, False])
def test_a_captive_portal_is_named(serve, wheel, files_only):
    page = b'<html><body>Welcome to the hotel. <a href="/terms">Terms</a></body></html>'
    server = serve([wheel[0]])
    server.interfere = lambda h: (h.record.is_file or not files_only) and h.reply(200, page, Content_Type="text/html")
    finding = failure(wheel[1])
    assert "web page" in finding.summary
    assert "sign in" in finding.remedy


def test_an_unreachable_index_and_one_without_the_file(serve, wheel):
    serve([])
    assert failure(wheel[1]).summary == f"The index lacks {wheel[0].name}."
    assert "cannot be reached" in failure(wheel[1], index_url=closed_address()).summary


def test_an_extra_index_and_a_folder_serve_too(serve, wheel, tmp_path, monkeypatch):
    serve([])
    (page := tmp_path / "simple é" / "noise").mkdir(parents=True)
    (page / "index.html").write_text(f'<a href="../../{wheel[0].name}">{wheel[0].name}</a>')
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", page.parent.as_uri())
    install(wheel[1])


def test_credentials_reach_their_host_alone_and_no_log(serve, wheel, caplog):
    caplog.set_level(logging.DEBUG)
    elsewhere, server = serve([wheel[0]]), serve([wheel[0]])
    expected = "Basic " + base64.b64encode(b"ann:s3cr@t").decode()

    def guard(handler):
        if handler.headers.get("Authorization") != expected:
            return handler.reply(401)
        return handler.record.is_file and handler.reply(302, Location=elsewhere.address_of(wheel[0].name))

    server.interfere = guard
    finding = failure(wheel[1], index_url=server.url.replace("//", "//ann:wr0ng@"))
    assert "credentials" in finding.summary
    install(wheel[1], index_url=server.url.replace("//", "//ann:s3cr%40t@"))
    assert elsewhere.requests
    assert not any("Authorization" in request.headers for request in elsewhere.requests)
    assert not any(secret in caplog.text + repr(finding) for secret in ("wr0ng", "s3cr", expected))


def test_a_private_certificate_needs_to_be_named(serve, wheel, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    serve([wheel[0]], tls=context)
    assert "certificate" in failure(wheel[1]).summary
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "company.pem"))
    install(wheel[1])


def test_an_archive_given_by_address_asks_no_index(serve, wheel):
    server = serve([wheel[0]])
    install(Archive.model_validate(pin(wheel[0], url=server.address_of(wheel[0].name))))
    assert all(request.is_file for request in server.requests)


@pytest.mark.parametrize("junk", [b"", b"\xff" * 5000, b"\x00\x80\x00\x00" * 300_000], ids=len)
def test_a_damaged_partial_file_costs_only_a_download(serve, wheel, junk):
    serve([wheel[0]])
    with Store().locked(Progress()):
        partial.partial_path(Store().downloads, wheel[1]).write_bytes(junk)
    install(wheel[1])
