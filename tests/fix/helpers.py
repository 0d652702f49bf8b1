"""What the tests of `fix` share: an index that gives hashes, and a record of every byte in a folder."""

import hashlib
import json
import os
import stat
import subprocess
from pathlib import Path

import xxhash
from packaging.utils import canonicalize_name

from ortdoctor.packs.catalogue import Catalogue

_digests = {}


def with_hashes(server):
    """A fix takes a wheel that the catalogue does not pin only from an index that gives its SHA-256."""
    pinned = {(archive.filename, archive.size): archive.sha256 for pack in Catalogue() for archive in pack.archives}

    def digest(path):
        return pinned.get((path.name, path.stat().st_size)) or hashlib.sha256(path.read_bytes()).hexdigest()

    def page(handler):
        project = handler.record.path.strip("/").rpartition("/")[2]
        entries = [
            {"filename": name, "url": server.address_of(name), "hashes": {"sha256": digest(path)}}
            for name, path in server.files.items()
            if canonicalize_name(name.split("-")[0]) == project
        ]
        body = json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": entries}).encode()
        return entries and handler.reply(200, body, Content_Type="application/vnd.pypi.simple.v1+json")

    server.interfere = page
    return server


def snapshot(folder):
    """Each file's content and mode, each link's target, and each folder's mode."""
    found = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            status = path.lstat()
            content = os.readlink(path) if path.is_symlink() else None
            if stat.S_ISREG(status.st_mode):
                key = (status.st_ino, status.st_size, status.st_mtime_ns)  # Gigabytes are read once if not written to.
                if status.st_size < 2**20 or key not in _digests:
                    with path.open("rb") as file:
                        _digests[key] = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
                content = _digests[key]
            found[str(path.relative_to(folder))] = status.st_mode, content
    return found


def python(folder, code, *arguments, **variables):
    """Runs code with an environment's own Python, as its user would."""
    command = [folder / "bin" / "python", "-B", "-c", code, *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stderr
    return done


def versions(site):
    return dict(path.name.removesuffix(".dist-info").split("-") for path in site.glob("*.dist-info"))
