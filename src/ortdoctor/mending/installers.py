"""Has an environment's own installer lay verified wheels out in a staging folder. The environment is not touched."""

from __future__ import annotations

import csv
import io
import math
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

from ortdoctor import children, files
from ortdoctor.host.target.facts import Interpreter, Target
from ortdoctor.mending.shelf import project_of, version_of
from ortdoctor.packs.archives import refused
from ortdoctor.packs.members import BadArchive, read_members
from ortdoctor.packs.sources import Source
from ortdoctor.packs.spec import Archive
from ortdoctor.packs.unpack import safe_name
from ortdoctor.progress import Progress

_DATA = re.compile(r"[^/]+\.data/(purelib/|platlib/)?")


def stage_wheels(
    target: Target, python: Interpreter, wheels: Mapping[Archive, Source], folder: Path, progress: Progress
) -> Path:
    """Install into the new `folder`, and return the site-packages in it.

    Where the environment has no installer that can run here, as with a Windows folder seen from Linux, the wheels are
    unpacked. That leaves out only their console scripts.
    """
    prefix, links = folder / "prefix", folder / "wheels"
    for name, command in () if target.foreign else _installers(target, python, folder):
        progress.step("install", f"Installing with {name}")
        _write_out(wheels, links)
        # By name, since a wheel given by its path would be recorded as coming from that path.
        wanted = [f"{project_of(archive)}=={version_of(archive)}" for archive in wheels]
        options = ["--no-deps", "--no-index", "--find-links", links.as_uri(), "--prefix", str(prefix), *wanted]
        if _succeeds([*command, *options], folder, progress) and (record := _any_record(prefix)):
            files.remove_tree(links)
            return record.parent.parent
        files.remove_tree(folder)
    progress.step("install", "Unpacking the wheels")
    for archive, source in wheels.items():
        try:
            _unpack(archive, source, prefix)
        except BadArchive as reason:
            raise refused(archive.filename, reason) from reason
    return prefix


def _any_record(prefix: Path) -> Path | None:
    return next(prefix.glob("**/*-packages/*.dist-info/RECORD"), None)


def _installers(target: Target, python: Interpreter, folder: Path) -> Iterator[tuple[str, list[str]]]:
    found = []
    if target.distribution("pip"):
        # Without --ignore-installed, pip would remove the old release from the environment itself.
        quiet = ["--quiet", "--disable-pip-version-check", "--no-warn-script-location", "--no-cache-dir"]
        install = ["--isolated", "install", "--ignore-installed", "--no-compile", "--no-user", *quiet]
        found.append(("pip", [str(python.executable), "-B", "-m", "pip", *install]))
    if (python.installer == "uv" or not found) and (uv := find_uv()):
        # A cache of its own: the user's would keep gigabytes that are filed under a path which will be gone.
        settings = ["--quiet", "--no-config", "--offline", "--cache-dir", str(folder / "cache")]
        found.insert(0, ("uv", [uv, "pip", "install", *settings, "--python", str(python.executable)]))
    yield from found


def find_uv() -> str | None:
    """On PATH, where its own installers put it, or beside this Python."""
    usual = [os.path.expanduser(folder) for folder in ("~/.local/bin", "~/.cargo/bin")]
    folders = [os.environ.get("PATH", ""), *usual, os.path.dirname(sys.executable)]
    found = shutil.which("uv", path=os.pathsep.join(filter(None, folders)))
    return found and os.path.abspath(found)


def _write_out(wheels: Mapping[Archive, Source], folder: Path) -> None:
    files.make_folder(folder)
    for archive, source in wheels.items():
        with source.open() as reader, open(folder / archive.filename, "wb") as file:
            shutil.copyfileobj(reader, file, 2**20)


def _succeeds(command: list[str], folder: Path, progress: Progress) -> bool:
    # Settings such as UV_LINK_MODE=symlink or PIP_TARGET would send the files elsewhere.
    settings = children.child_environment().items()
    environment = {name: value for name, value in settings if not name.startswith(("UV_", "PIP_"))}
    environment |= {"PIP_CONFIG_FILE": os.devnull} | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
    request = {"command": command}
    run = children.run_helper(
        "installer", request, timeout=math.inf, environment=environment, cwd=folder, progress=progress
    )
    return run.status == 0


def _installed_name(member: str) -> str | None:
    data = _DATA.match(member)
    return member if data is None else member[data.end() :] if data[1] else None


def _unpack(archive: Archive, source: Source, site: Path) -> None:
    record = None
    with closing(read_members(source, archive.filename, archive.unpacked)) as members:
        for member in members:
            name = _installed_name(safe_name(member.name))
            if name is None or member.target is not None:
                continue
            path = files.long_path(site / name)
            files.make_folder(path.parent)
            with open(path, "wb") as file:
                file.writelines(member.chunks)
            if member.executable:
                path.chmod(0o755)
            record = name if re.fullmatch(r"[^/]+\.dist-info/RECORD", name) else record
    if record is None:
        raise BadArchive("it has no RECORD, and so is no wheel")
    rows = [row for row in csv.reader((site / record).read_text("utf-8", "replace").splitlines()) if row]
    kept = [[name, *row[1:]] for row in rows if (name := _installed_name(row[0]))]
    installer, text = record.replace("/RECORD", "/INSTALLER"), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*kept, [installer, "", ""]])
    (site / installer).write_bytes(b"ortdoctor\n")
    (site / record).write_bytes(text.getvalue().encode())
