"""A package index and file server on loopback, which misbehaves on request."""

import json
import re
import select
import socket
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


@dataclass
class Request:
    path: str
    headers: dict
    sent: int = 0

    @property
    def is_file(self):
        return self.path.startswith("/files/")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except OSError:
            self.close_connection = True

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        self.record = Request(unquote(urlsplit(self.path).path), dict(self.headers))
        self.server.requests.append(self.record)
        if not (self.server.interfere and self.server.interfere(self)):
            self.serve()

    def do_CONNECT(self):
        """As a proxy: a tunnel to another server on loopback."""
        self.server.requests.append(Request(self.path, dict(self.headers)))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.reply(200, Content_Length=None)
            other_end = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(65536):
                other_end[ready].sendall(data)

    def serve(self, **changes):
        name = self.record.path.strip("/").rpartition("/")[2]
        if not self.record.is_file:
            self.page(name)
        elif name in self.server.files:
            self.file(self.server.files[name], **changes)
        else:
            self.reply(404)
        return True

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        return True

    def page(self, project):
        names = [name for name in self.server.files if re.sub("[_.]", "-", name.split("-")[0]).lower() == project]
        links = {name: f"../../files/{quote(name)}" for name in names}
        if not names:
            self.reply(404)
        elif self.server.json:
            entries = [{"filename": name, "url": url, "hashes": {}} for name, url in links.items()]
            body = json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": entries})
            self.reply(200, body.encode(), Content_Type="application/vnd.pypi.simple.v1+json")
        else:
            body = "".join(f'<a href="{url}">{name}</a>\n' for name, url in links.items())
            self.reply(200, f"<!DOCTYPE html><html><body>{body}</body></html>".encode(), Content_Type="text/html")

    def file(self, path, cut_after=None, stall=0):
        """With `cut_after`, the connection is dropped after that many bytes, `stall` seconds later."""
        size = Path(path).stat().st_size
        start, stop, status = 0, size, 200
        headers = {"Accept_Ranges": "bytes"} if self.server.ranges else {}
        if self.server.ranges and (asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))):
            start = int(asked[1]) if asked[1] else max(0, size - int(asked[2]))
            stop = min(size, int(asked[2]) + 1) if asked[1] and asked[2] else size
            if start >= size:
                self.reply(416, Content_Range=f"bytes */{size}")
                return
            status, headers["Content_Range"] = 206, f"bytes {start}-{stop - 1}/{size}"
        self.reply(status, Content_Length=stop - start, Content_Type="application/octet-stream", **headers)
        if self.command == "HEAD":
            return
        end = stop if cut_after is None else min(stop, start + cut_after)
        rate, began = self.server.rate, time.monotonic()
        step = max(1, int(rate / 50)) if rate else 2**22
        with open(path, "rb") as file:
            for offset in range(start, end, step):
                self.record.sent += (count := min(step, end - offset))
                self.connection.sendfile(file, offset, count)
                if rate:
                    time.sleep(max(0, began + self.record.sent / rate - time.monotonic()))
        if end < stop:
            self.server.closing.wait(stall)
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)


class Server(ThreadingHTTPServer):
    """`interfere(handler)` may answer a request itself and return True. `rate` is bytes a second a connection."""

    request_queue_size = 128

    def __init__(self, files=(), *, ranges=True, rate=None, json=True, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.files = {Path(path).name: Path(path) for path in files}
        self.ranges, self.rate, self.json = ranges, rate, json
        self.interfere, self.requests, self.closing = None, [], threading.Event()
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/simple/"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def address_of(self, filename):
        return f"{self.root}/files/{quote(filename)}"

    @property
    def bytes_sent(self):
        return sum(request.sent for request in self.requests)

    @property
    def files_asked(self):
        return {request.path.rpartition("/")[2] for request in self.requests if request.is_file}

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def closed_address():
    """An index address on loopback at which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}/simple/"
