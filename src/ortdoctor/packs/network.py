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

import httpcore
import httpx
import truststore

from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, error
from ortdoctor.packs.pip_settings import PipSettings
from ortdoctor.redact import redact_url
from ortdoctor.version import __version__

STALL_SECONDS = 15.0
TRY_AGAIN = "Check the connection and try again. What has arrived is kept."
SIGN_IN = "Open a browser and sign in to the network, then try again."

# httpx has no setting for this, and at its 64 kB a download costs more than twice the processor time.
httpcore.HTTP11Connection.READ_NUM_BYTES = 2**19


class Hiccup(Exception):
    """A failure that may pass. `final` is what to raise if it does not."""

    def __init__(self, final: FindingError, retry_after: float | None = None) -> None:
        super().__init__(str(final))
        self.final, self.retry_after = final, retry_after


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
            shown = redact_url(text) if "://" in text else redact_url(f"://{text}").removeprefix("://")
            raise InputError(f"{shown!r} is not an http, https or file address.")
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
        return redact_url(str(self.url))


def _netrc_login(host: str) -> tuple[str, str] | None:
    try:
        # Not `authenticators`, whose `default` entry would send a password to any host at all.
        entry = netrc.netrc(os.environ.get("NETRC")).hosts.get(host)
    except (OSError, ValueError, netrc.NetrcParseError):
        return None
    return (entry[0], entry[2] or "") if entry else None


def _certificates(settings: PipSettings) -> ssl.SSLContext:
    """Trusts the system's certificates, as pip does, and any bundle that pip or the environment names."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    bundle = settings.cert or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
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
    context = _certificates(settings)
    proxy = settings.proxy and (settings.proxy if "://" in settings.proxy else f"http://{settings.proxy}")
    try:
        return httpx.Client(
            verify=context,
            proxy=proxy,
            follow_redirects=True,  # httpx drops credentials when a redirect leaves their origin.
            timeout=settings.timeout or STALL_SECONDS,
            headers={"User-Agent": f"ortdoctor/{__version__}"},
        )
    except (ValueError, ImportError, httpx.InvalidURL) as failure:
        raise InputError("The proxy setting cannot be used. Give an http:// or https:// proxy.") from failure


def failed(summary: str, *evidence: str, remedy: str = TRY_AGAIN) -> FindingError:
    return FindingError(error(Cause.DOWNLOAD_FAILED, summary, *map(redact_url, evidence), remedy=remedy))


def transport_failure(failure: httpx.HTTPError, where: Location, what: str) -> Exception:
    evidence = f"{where!r}: {str(failure) or type(failure).__name__}"
    if "certificate" in str(failure).lower():
        remedy = (
            "If your network inspects HTTPS, add its certificate to the system's store or name it in PIP_CERT. "
            "On public Wi-Fi, sign in first."
        )
        return failed(f"The certificate of the server for {what} is not trusted.", evidence, remedy=remedy)
    if isinstance(failure, httpx.ProxyError):
        remedy = "Check HTTPS_PROXY or pip's proxy setting, and its password."
        return failed(f"The proxy refused the request for {what}.", evidence, remedy=remedy)
    if isinstance(failure, httpx.TooManyRedirects | httpx.UnsupportedProtocol | httpx.DecodingError):
        return failed(f"The server gave no usable answer for {what}.", evidence)
    if isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout):
        remedy = "Check the connection and any proxy. With no network, use: ortdoctor packs import FILE"
        return Hiccup(failed(f"The server for {what} cannot be reached.", evidence, remedy=remedy))
    verb = "stalled" if isinstance(failure, httpx.TimeoutException) else "was cut off"
    return Hiccup(failed(f"The download of {what} {verb}.", evidence))


def check_status(response: httpx.Response, where: Location, what: str) -> None:
    status = response.status_code
    if response.is_success:
        return
    evidence = f"{where!r}: HTTP {status} {response.reason_phrase}"
    if status == 511:
        raise failed("The network wants you to sign in.", evidence, remedy=SIGN_IN)
    if status in (401, 403, 407):
        remedy = "Put a valid user name and password in the index or proxy address, or in your .netrc file."
        raise failed(f"Access to {what} was refused: it needs credentials.", evidence, remedy=remedy)
    if status in (408, 429) or status >= 500:
        final = failed(f"The server for {what} is overloaded or failing.", evidence, remedy="Try again later.")
        raise Hiccup(final, _retry_after(response.headers.get("Retry-After", "")))
    raise failed(f"The server does not have {what}.", evidence, remedy="Check the address, or use another index.")


def _retry_after(header: str) -> float | None:
    try:
        return float(int(header)) if header.isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
