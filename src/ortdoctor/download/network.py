"""The HTTP client, and what each way of failing means."""

from __future__ import annotations

import netrc
import os
import ssl
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.request import url2pathname

import certifi
import httpx
import truststore

from ortdoctor.actions import Action, Command
from ortdoctor.download.pip_settings import PipSettings
from ortdoctor.download.proxies import Routes, proxy_of
from ortdoctor.download.sources import ANOTHER_INDEX
from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.redact import redact_url, safe_address
from ortdoctor.standalone.platforms import desktop
from ortdoctor.trace import log
from ortdoctor.version import __version__

STALL_SECONDS = 15.0
TRY_AGAIN = "Check the connection and try again. What has arrived is kept."
SIGN_IN = "Open a browser and sign in to the network, then try again."
_CHECK_PROXY = "Check the proxy's address, user name and password."
_SET_PROXY = Action(Command.SET_PROXY, purpose="To give a proxy")
_SET_LOGIN = Action(Command.SET_INDEX, purpose="To give the index with its user name and password")
_LOGGED_HEADERS = ("Content-Range", "Content-Length", "Retry-After")


class Hiccup(FindingError):
    """A failure that may pass, and so is worth another try."""

    def __init__(self, finding: Finding, retry_after: float | None = None) -> None:
        super().__init__(finding)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Location:
    """An address, with the credentials for its host kept apart so that no log or message can show them."""

    url: httpx.URL
    auth: tuple[str, str] | None = None

    @classmethod
    def parse(cls, text: str, referrer: Location | None = None) -> Location:
        try:
            url = httpx.URL(Path(text).absolute().as_uri() if "://" not in text and os.path.isdir(text) else text)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme != "file" and (url.scheme not in ("http", "https") or not url.host):
            raise InputError(f"{safe_address(text)!r} is not a valid http, https or file address, nor a folder.")
        if url.userinfo:
            return cls(url.copy_with(username=None, password=None), (url.username, url.password))
        if referrer and (url.scheme, url.netloc) == (referrer.url.scheme, referrer.url.netloc):
            return cls(url, referrer.auth)
        return cls(url, _netrc_login(url.host))

    @property
    def local_path(self) -> Path | None:
        if self.url.scheme != "file":
            return None
        share = f"//{self.url.host}" if self.url.host not in ("", "localhost") else ""
        return Path(url2pathname(share + self.url.raw_path.decode()))

    def __repr__(self) -> str:
        return safe_address(str(self.url))


def _netrc_login(host: str) -> tuple[str, str] | None:
    try:
        # Not `authenticators`, whose `default` entry would send a password to any host at all.
        entry = netrc.netrc(os.environ.get("NETRC")).hosts.get(host)
    except (OSError, ValueError, netrc.NetrcParseError):
        return None
    return (entry[0], entry[2] or "") if entry else None


def _certificates(settings: PipSettings) -> ssl.SSLContext:
    """Trusts the system's certificates and certifi's, as pip does, and any bundle that pip or the environment names."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where())
    named = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"))
    bundle = settings.cert or next(filter(None, named), None)
    log.debug("certificates: the system's, certifi's and %s", bundle or "no others")
    try:
        if bundle:
            is_folder = os.path.isdir(bundle)
            context.load_verify_locations(None if is_folder else bundle, bundle if is_folder else None)
        if settings.client_cert:
            context.load_cert_chain(settings.client_cert)
    except OSError as failure:
        files = " or ".join(filter(None, (bundle, settings.client_cert)))
        raise InputError(f"The certificate file {files} cannot be used: {failure.strerror}.") from failure
    return context


def make_client(settings: PipSettings) -> httpx.Client:
    return httpx.Client(
        transport=Routes(_certificates(settings), settings.proxy),
        trust_env=False,
        follow_redirects=True,  # httpx drops credentials when a redirect leaves their origin.
        timeout=settings.timeout or STALL_SECONDS,
        headers={"User-Agent": f"ortdoctor/{__version__}"},
    )


def describe(response: httpx.Response) -> str:
    """For the debug log."""
    told = (f"{name} {response.headers[name]}" for name in _LOGGED_HEADERS if name in response.headers)
    return ", ".join((f"HTTP {response.status_code} from {Location(response.url)!r}", *told))


def _route(where: Location, request: httpx.Request) -> str:
    """Where a request was meant to go, where it was sent on to, and by which proxy."""
    first, last, proxy = repr(where), repr(Location(request.url)), proxy_of(request)
    return first + (f" to {last}" if last != first else "") + (f" through the proxy {proxy}" if proxy else "")


def failed(summary: str, *evidence: str, remedy: str = TRY_AGAIN, action: Action = ANOTHER_INDEX) -> FindingError:
    return FindingError(error(Cause.DOWNLOAD_FAILED, summary, *map(redact_url, evidence), remedy=remedy, action=action))


def transport_failure(failure: httpx.HTTPError, where: Location, what: str) -> FindingError:
    evidence = f"{_route(where, failure.request)}: {str(failure) or type(failure).__name__}"
    if "certificate" in str(failure).lower():
        remedy = (
            "If your network inspects HTTPS, add its certificate to the system's store or name it in PIP_CERT. "
            "On public Wi-Fi, sign in first."
        )
        return failed(f"The certificate of the server for {what} is not trusted.", evidence, remedy=remedy)
    if isinstance(failure, httpx.ProxyError):
        return failed(f"The proxy refused the request for {what}.", evidence, remedy=_CHECK_PROXY, action=_SET_PROXY)
    if isinstance(failure, httpx.TooManyRedirects | httpx.UnsupportedProtocol | httpx.DecodingError):
        return failed(f"The server gave no usable answer for {what}.", evidence)
    if isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout):
        remedy = "Check the connection and any proxy."
        if not proxy_of(failure.request) and desktop.has_proxy_script():
            remedy = (
                "Windows picks its proxy with a setup script (PAC), which cannot be used for this download. "
                "Use the proxy that the script names, or ask your administrator for it."
            )
        offline = Action(Command.PACKS_IMPORT, purpose="With no network")
        way = " through the proxy" if proxy_of(failure.request) else ""
        unreached = failed(f"The server for {what} cannot be reached{way}.", evidence).finding
        return Hiccup(unreached.advising(remedy, _SET_PROXY, offline))
    verb = "stalled" if isinstance(failure, httpx.TimeoutException) else "was cut off"
    return Hiccup(failed(f"The download of {what} {verb}.", evidence).finding)


def check_status(response: httpx.Response, where: Location, what: str) -> None:
    status = response.status_code
    if response.is_success:
        return
    evidence = f"{_route(where, response.request)}: HTTP {status} {response.reason_phrase}"
    if status == 511:
        raise failed("The network wants you to sign in.", evidence, remedy=SIGN_IN)
    if status == 407:
        summary = f"The proxy refused the request for {what}: it needs credentials."
        raise failed(summary, evidence, remedy=_CHECK_PROXY, action=_SET_PROXY)
    if status == 403 and "WWW-Authenticate" not in response.headers:
        remedy = "Try again later: some mirrors limit large downloads."
        if "Authorization" in response.request.headers:
            remedy = "Check that the credentials for this index are valid and allow it."
        raise failed(f"The server refused to give {what}.", evidence, remedy=remedy)
    if status in (401, 403):
        remedy = "It takes a valid user name and password, with the index's address or in your .netrc file."
        raise failed(f"Access to {what} was refused: it needs credentials.", evidence, remedy=remedy, action=_SET_LOGIN)
    if status in (408, 429) or status >= 500:
        final = failed(f"The server for {what} is overloaded or failing.", evidence, remedy="Try again later.")
        raise Hiccup(final.finding, _retry_after(response.headers.get("Retry-After", "")))
    raise failed(f"The server does not have {what}.", evidence, remedy="Check the address.")


def _retry_after(header: str) -> float | None:
    try:
        return float(int(header)) if header.isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
