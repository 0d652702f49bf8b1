"""The ways in which a log is changed between a program and its reader. Each takes text and gives bytes."""

import json


def each_line(change):
    return lambda text: "\n".join(map(change, text.split("\n"))).encode()


def wrapped(text, width, prefix="", pad=False):
    pieces = [line[start : start + width] for line in text.split("\n") for start in range(0, len(line) or 1, width)]
    return "".join(prefix + piece.ljust(width + 5 if pad else 0) + "\n" for piece in pieces).encode()


DAMAGE = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "wide among narrow lines": lambda text: b"starting up\n" + text.encode("utf-16-le") + b"\ndone\n",
    "wide, redirected by PowerShell": lambda text: "\0".join(text).encode("utf-16"),
    "spaces between letters": each_line(" ".join),
    "carets for NULs": each_line("^@".join),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "colours": each_line(lambda line: "\x1b[1;31m" + line.replace(": ", ":\x1b[0m \x1b[0;93m") + "\x1b[m"),
    "colours without their escape": each_line(lambda line: f"[1;31m{line}[m"),
    "wide colours with spaces": each_line(lambda line: " ".join(f"\x1b[1;31m{line}\x1b[m")),
    "wrapped at 80": lambda text: wrapped(text, 80),
    "wrapped at 37 and padded": lambda text: wrapped(text, 37, pad=True),
    "wrapped in a container": lambda text: wrapped(text, 61, "my-app-1  | 2026-01-02T03:04:05.123456789Z "),
    "wrapped in the journal": lambda text: wrapped(text, 53, "Jan  2 03:04:05 box app[812]: "),
    "wrapped in a quotation": lambda text: b"```\n" + wrapped(text, 72, "> > ") + b"```\n",
    "wrapped in a frame": lambda text: wrapped(text, 49, "│ ", pad=True).replace(b"\n", " │\n".encode()),
    "time stamps": each_line(lambda line: f"[2026-01-02 03:04:05.678] {line}"),
    "escaped Markdown": lambda text: text.replace("_", "\\_").encode(),
    "typographic quotes": lambda text: text.replace("'", "’").replace('"', "”").encode(),
    "json lines": each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"}, ensure_ascii=False)),
    "after a progress bar": lambda text: f" 10%|█  | 1/10\r 20%|██ | 2/10{text}".encode(),
}
