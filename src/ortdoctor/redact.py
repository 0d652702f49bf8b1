"""Taking names and secrets out of text that is meant to be shared."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

from ortdoctor.standalone.providers import particulars

_HIDDEN = "****"
_USER = "<user>"
_HOST = "<host>"

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]{0,20}://", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(?:[\w.-]{1,255}|\[[0-9a-f:.]{2,45}\])(?::\d{1,5})?", re.IGNORECASE)
_LOCAL_PATH = re.compile(r"file:/|(?:[/.~]|\\\\|[a-z]:[\\/])[^@]*$", re.IGNORECASE)
# An address in running text ends at a space, unless that is inside its password.
_LOGIN_WITH_SPACES = r"[^\s/@:\[]{1,200}:(?!\d{1,5}(?:[/,.:;)]|\s|$)|\s)(?:(?!://)[^@\n]){0,200}@"
_ADDRESS = re.compile(rf"\b{_SCHEME.pattern}(?:{_LOGIN_WITH_SPACES})?\S*[^\s.,;:)>'\"]", re.IGNORECASE)
_BARE_LOGIN = re.compile(r"(?<![^\s='\"])[^\s='\"/]{1,200}:(?!//)\S{1,200}@(?=[\w.-]{1,255}:\d)")
# The pages that our remedies and ONNX Runtime's messages point to.
_PUBLIC_PAGE = re.compile(rf"https?://(?:aka\.ms|onnxruntime\.ai|{particulars.PUBLIC_HOSTS})/[\w./#-]*")
ADDRESS_SETTING = re.compile(r"(HTTPS?|ALL|PIP)_PROXY|(PIP|UV)_(EXTRA_|DEFAULT_)?INDEX(_URL)?", re.IGNORECASE)
_TOKEN = re.compile(r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|pypi-(?=Ag))[\w-]{20,}")
_AUTHORIZATION = re.compile(r"(authorization['\"]?[:=] ?['\"]?(?:bearer|basic|token) )[\w.+/=~-]+", re.IGNORECASE)

# A user's name may hold spaces. Where no separator ends it, it is taken to go on up to a word that is no name.
_NO_NAME = (
    "a|and|are|as|at|because|but|by|can|cannot|could|does|exists|failed|for|from|has|holds|if|in|instead|into|is|not"
    "|on|or|so|that|then|to|was|when|which|with"
)
_WORD = r"[^\\/\s:;,*?\"'<>|()\]=]{1,64}+(?:'\w+)?+"
_NAME = rf"{_WORD}(?:,? (?!(?-i:{_NO_NAME})\b)(?=\w){_WORD}(?!=|:[\\/])){{0,5}}"
_WINDOWS_NAME = rf"(?:[^\\/\r\n:;*?\"<>|]{{1,64}}(?=[\\/])|{_NAME})"
_WINDOWS_HOME = re.compile(
    rf"((?:\b[a-z]:|/mnt/[a-z]|/cygdrive/[a-z]|(?<![\w.])/[a-z])[\\/]{{1,4}}"
    rf"(?:Users|Documents and Settings)[\\/]{{1,4}})(?!Public\b){_WINDOWS_NAME}",
    re.IGNORECASE,
)
_POSIX_HOME = re.compile(rf"((?:/home|/Users|(?<![\w.])(?:/run)?/media|\\home)[/\\])(?!Public\b){_NAME}")
_HOST_FIELD = re.compile(r"(\b(?:host_?name|computer_?name|userdomain)['\"]? ?[=:] ?['\"]?)[^\s;,'\"<]+", re.IGNORECASE)
_USER_FIELD = re.compile(r"(\b(?:user_?name|logname|(?-i:USER))=['\"]?)[^\s;,&'\"<]+", re.IGNORECASE)
_NETWORK_SHARE = re.compile(r"(?<![^\s'\"=(])\\\\[\w-][\w.-]*(?=\\\w)")
_SHELL_PROMPT = re.compile(r"(?<![\w.-])[\w.-]{1,32}@[\w.-]{1,64}(?=:[~/])")

# Accounts and hosts that identify nobody, and whose names are words that a report needs.
_IMPERSONAL = particulars.COMMON_WORDS.union(
    {"admin", "administrator", "app", "debian", "dev", "fedora", "gpu", "home", "host", "linux", "localhost"}
    | {"onnx", "ortdoctor", "python", "root", "runner", "server", "test", "ubuntu", "user", "windows"}
)


def safe_address(address: str) -> str:
    """Of one address, however it is written, its scheme, host and port. Any other part may be a secret."""
    address = address.strip().strip("\"'")
    if not address or _LOCAL_PATH.match(address):
        return address
    scheme = found[0] if (found := _SCHEME.match(address)) else ""
    rest = address.removeprefix(scheme)
    login, at, after = rest.rpartition("@")
    # An unescaped "/" in a password looks just like an "@" in a path, and then either host may be part of a secret.
    unclear = _authority(login) != login and _HOST_AND_PORT.fullmatch(_authority(login).rpartition("@")[2])
    if unclear or not _HOST_AND_PORT.fullmatch(host := _authority(after)):
        return scheme + _HIDDEN
    return f"{scheme}{_HIDDEN}@{host}" if at else scheme + host


def _authority(text: str) -> str:
    return re.split(r"[/?#]", text, maxsplit=1)[0]


def safe_setting(value: str) -> str:
    """As `safe_address`, for a setting that may list several, and name them as uv's do."""
    addresses = re.split(rf"(?:^|\s+)(?:[\w.-]+=)?(?={_SCHEME.pattern})", value.strip())
    return " ".join(safe_address(address) for address in addresses if address)


def redact_url(text: str) -> str:
    """Cut each address in the text down to its scheme, host and port."""
    for name, value in os.environ.items():  # Where these end is known, whatever they hold.
        if ADDRESS_SETTING.fullmatch(name) and f"{_HIDDEN}@" in safe_address(value):
            text = text.replace(value.rpartition("@")[0].rpartition("://")[2] + "@", f"{_HIDDEN}@")
    text = _ADDRESS.sub(lambda found: found[0] if _PUBLIC_PAGE.fullmatch(found[0]) else safe_address(found[0]), text)
    return _BARE_LOGIN.sub(f"{_HIDDEN}@", text)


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
