"""pip's configuration, so that a company's mirror, proxy and certificates work here as they do for pip."""

from __future__ import annotations

import configparser
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ortdoctor.errors import InputError
from ortdoctor.standalone.platforms import filesystem
from ortdoctor.text_files import read_text

_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}


@dataclass(frozen=True)
class PipSettings:
    index_url: str | None = None
    extra_index_urls: tuple[str, ...] = ()
    proxy: str | None = None
    cert: str | None = None
    client_cert: str | None = None
    timeout: float | None = None
    no_index: bool = False
    find_links: tuple[str, ...] = ()


def read_pip_settings(environment: Mapping[str, str] = os.environ, *, prefix: Path | None = None) -> PipSettings:
    """As `pip install` sees them: its files from the weakest on, [global] under [install], then PIP_* variables.

    `prefix` is the Python environment whose own file counts; by default, the one that we run in.
    """
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _files(environment, prefix or Path(sys.prefix)):
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
        try:
            parser.read_string(read_text(path, 2**20))
        except OSError:
            continue
        except (configparser.Error, ValueError):
            # The parser's own message quotes the line, which may hold a password.
            raise InputError(f"pip's configuration file {path} is not a valid INI file.") from None
        for name, values in sections.items():
            if parser.has_section(name):
                values |= _normalised(dict(parser.items(name)))
    variables = {name[4:]: value for name, value in environment.items() if name.startswith("PIP_")}
    found = sections["global"] | sections["install"] | _normalised(variables)
    try:
        timeout = float(found["timeout"]) if "timeout" in found else None
    except ValueError as failure:
        raise InputError(f"pip's timeout setting is not a number: {found['timeout']!r}.") from failure
    if timeout is not None and not 0 <= timeout < 1e9:
        raise InputError(f"pip's timeout setting is not a usable number of seconds: {found['timeout']!r}.")
    return PipSettings(
        found.get("index-url"),
        tuple(found.get("extra-index-url", "").split()),
        found.get("proxy"),
        os.path.expanduser(found.get("cert", "")) or None,
        os.path.expanduser(found.get("client-cert", "")) or None,
        timeout,
        is_on(found.get("no-index", "")),
        tuple(os.path.expanduser(place) for place in found.get("find-links", "").split()),
    )


def is_on(value: str) -> bool:
    return value.lower() in ("1", "y", "yes", "t", "true", "on")


def _normalised(values: Mapping[str, str]) -> dict[str, str]:
    named = {
        name.lower().replace("_", "-").removeprefix("--"): value.strip("\"' \t\n") for name, value in values.items()
    }
    return {_ALIASES.get(name, name): value for name, value in named.items() if value}


def _files(environment: Mapping[str, str], prefix: Path) -> list[Path]:
    named = environment.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    shared = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    folders = [*shared, *filesystem.PIP_SYSTEM_FOLDERS]
    if not (named and os.path.exists(named)):
        folders.append(os.path.expanduser(f"~/{filesystem.PIP_FOLDER_IN_HOME}"))
        with suppress(RuntimeError):  # The user has no home folder.
            folders.append(platformdirs.user_config_dir("pip", False, roaming=True))
    return [Path(folder, filesystem.PIP_FILE) for folder in (*folders, str(prefix))] + ([Path(named)] if named else [])
