"""Taking names and secrets out of text that is meant to be shared."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

_HIDDEN = "****"
_USER = "<user>"
_HOST = "<host>"

# The password may itself hold an unescaped "@", so the last one before the path ends it.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/]{1,2000}|[^\s/:@]{1,200}:(?!\d+/)[^\s@]{1,2000})@")
_SECRET_PARAMETER = re.compile(
    r"([?&;#][\w.-]{0,40}(?:token|key|secret|passw(?:or)?d|pwd|sig|signature|credentials?|auth|jwt)=)[^\s&#'\"]+",
    re.IGNORECASE,
)
_TOKEN_IN_PATH = re.compile(r"(://[^\s/]{1,255}/t/)[\w-]{16,}")  # The form that conda channels use.
_TOKEN = re.compile(r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|pypi-(?=Ag))[\w-]{20,}")
_AUTHORIZATION = re.compile(r"(authorization['\"]?[:=] ?['\"]?(?:bearer|basic|token) )[\w.+/=~-]+", re.IGNORECASE)

# A Windows user name may hold spaces and apostrophes; it is known to go on only if a separator ends it.
_WINDOWS_NAME = r"(?:[^\\/\r\n:;*?\"<>|]{1,64}(?=[\\/])|[^\\/\s:;,*?\"'<>|)\]]+)"
_WINDOWS_HOME = re.compile(
    rf"((?:\b[a-z]:|/mnt/[a-z]|/cygdrive/[a-z]|(?<![\w.])/[a-z])[\\/]{{1,4}}"
    rf"(?:Users|Documents and Settings)[\\/]{{1,4}})(?!Public\b){_WINDOWS_NAME}",
    re.IGNORECASE,
)
_POSIX_HOME = re.compile(r"((?:/home|/Users|(?<![\w.])(?:/run)?/media|\\home)[/\\])(?!Public\b)[^\s/\\:;,'\"<>)\]]+")
_HOST_FIELD = re.compile(r"(\b(?:host_?name|computer_?name|userdomain)['\"]? ?[=:] ?['\"]?)[^\s;,'\"<]+", re.IGNORECASE)
_USER_FIELD = re.compile(r"(\b(?:user_?name|logname|(?-i:USER))=['\"]?)[^\s;,&'\"<]+", re.IGNORECASE)
_NETWORK_SHARE = re.compile(r"(?<![^\s'\"=(])\\\\[\w-][\w.-]*(?=\\\w)")
_SHELL_PROMPT = re.compile(r"(?<![\w.-])[\w.-]{1,32}@[\w.-]{1,64}(?=:[~/])")

# Accounts and hosts that identify nobody, and whose names are words that a report needs.
_IMPERSONAL = frozenset(
    {"admin", "administrator", "app", "cuda", "debian", "dev", "fedora", "gpu", "home", "host", "linux", "localhost"}
    | {"nvidia", "onnx", "ortdoctor", "python", "root", "runner", "server", "test", "ubuntu", "user", "windows"}
)


def redact_url(url: str) -> str:
    """Hide the user name, password and tokens of each address in the text, and keep its host and path."""
    url = _CREDENTIALS.sub(f"{_HIDDEN}@", url)
    url = _TOKEN_IN_PATH.sub(rf"\1{_HIDDEN}", url)
    return _SECRET_PARAMETER.sub(rf"\1{_HIDDEN}", url)


def redact(text: str) -> str:
    """Hide credentials, and the user and host names of this computer or of the one that the text came from."""
    text = _TOKEN.sub(_HIDDEN, _AUTHORIZATION.sub(rf"\1{_HIDDEN}", redact_url(text)))
    text = _WINDOWS_HOME.sub(rf"\1{_USER}", text)
    text = _POSIX_HOME.sub(rf"\1{_USER}", text)
    text = _USER_FIELD.sub(rf"\1{_USER}", text)
    text = _HOST_FIELD.sub(rf"\1{_HOST}", text)
    text = _NETWORK_SHARE.sub(rf"\\\\{_HOST}", text)
    text = _SHELL_PROMPT.sub(f"{_USER}@{_HOST}", text)
    return _without_own_names(text)


def _without_own_names(text: str) -> str:
    home = Path(os.path.expanduser("~"))
    if len(home.parts) > 1 and home != Path("/root"):  # A home folder may be anywhere, but these two are no secret.
        text = re.sub(rf"(?<![\w.>-]){re.escape(str(home))}(?![\w.-])", "~", text)
    host = platform.node()
    names = {host: _HOST, host.partition(".")[0]: _HOST}
    names |= {os.environ.get(variable, ""): _USER for variable in ("USER", "LOGNAME", "USERNAME")}
    for name in sorted(names, key=len, reverse=True):
        if len(name) > 2 and name.lower() not in _IMPERSONAL:
            text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", names[name], text, flags=re.IGNORECASE)
    return text
