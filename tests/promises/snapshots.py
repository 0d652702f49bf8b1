"""A folder as one text file, with its modes, times and links, so that it can be put back anywhere."""

import base64
import hashlib
import json
import os
import stat
import zlib
from pathlib import Path

ROOT = "<ROOT>"


def _paths(folder):
    return sorted(path for path in folder.rglob("*") if "__pycache__" not in path.parts)


def _content(data, root):
    """JSON stays readable, with the root's path taken out. All else is compressed."""
    if data.startswith(b"{"):
        return {"text": data.decode().replace(str(root), ROOT)}
    return {"packed": base64.b64encode(zlib.compress(data, 9)).decode()}


def save(folder, file):
    entries, first_names = [], {}
    for path in _paths(folder):
        status, name = path.lstat(), path.relative_to(folder).as_posix()
        entry = {"path": name, "mode": stat.S_IMODE(status.st_mode)}
        if path.is_symlink():
            entry["symlink"] = os.readlink(path)
        elif path.is_file() and first_names.setdefault(status.st_ino, name) != name:
            entry["link"] = first_names[status.st_ino]
        elif path.is_file():
            entry |= {"time": status.st_mtime_ns, **_content(path.read_bytes(), folder.parent)}
        entries.append(json.dumps(entry))
    file.write_text("[\n" + ",\n".join(entries) + "\n]\n")


def restore(file, root):
    """Returns the folder, which has the file's name."""
    folder = Path(root, file.stem)
    folder.mkdir(0o700)
    for entry in json.loads(file.read_text()):
        path = folder / entry["path"]
        if "symlink" in entry:
            path.symlink_to(entry["symlink"])
            continue
        if "link" in entry:
            os.link(folder / entry["link"], path)
        elif "time" in entry:
            if "text" in entry:
                path.write_text(entry["text"].replace(ROOT, str(root)), encoding="utf-8")
            else:
                path.write_bytes(zlib.decompress(base64.b64decode(entry["packed"])))
            os.utime(path, ns=(entry["time"], entry["time"]))
        else:
            path.mkdir()
        path.chmod(entry["mode"])
    return folder


def digests(folder):
    """Every name in the folder, with a digest if it is a file."""
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        if path.is_file()
        else ""
        for path in _paths(folder)
    }
