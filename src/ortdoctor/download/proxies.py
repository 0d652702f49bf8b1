"""Sends each request by way of the proxy that pip would pick for its address, or directly."""

from __future__ import annotations

import ssl
import threading
from urllib.parse import unquote

import httpx
from requests.utils import get_environ_proxies, select_proxy

from ortdoctor.errors import InputError
from ortdoctor.redact import safe_address
from ortdoctor.trace import log

_PROXY = "ortdoctor_proxy"


class Routes(httpx.BaseTransport):
    """httpx would itself prepare every proxy that is set, and fail on one that no request needs."""

    def __init__(self, certificates: ssl.SSLContext, pips_proxy: str | None) -> None:
        self._certificates, self._pips_proxy = certificates, pips_proxy
        self._routes: dict[str, tuple[str | None, httpx.HTTPTransport]] = {}
        self._lock = threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        with self._lock:
            if origin not in self._routes:
                proxy = self._pips_proxy or select_proxy(origin, get_environ_proxies(origin))
                shown = safe_address(proxy) if proxy else None
                way = f"through the proxy {shown}" if shown else "direct"
                log.debug("route to %s is %s", safe_address(str(request.url)), way)
                self._routes[origin] = shown, self._transport(proxy)
            request.extensions[_PROXY], transport = self._routes[origin]
        return transport.handle_request(request)

    def _transport(self, proxy: str | None) -> httpx.HTTPTransport:
        try:
            return httpx.HTTPTransport(self._certificates, proxy=self._parse(proxy) if proxy else None)
        except (ValueError, ImportError, httpx.InvalidURL):
            # Not chained, since httpx's message may quote the password.
            advice = "Give an http:// or https:// proxy in HTTPS_PROXY, HTTP_PROXY or pip's proxy setting."
            raise InputError(f"The proxy setting {safe_address(proxy or '')} cannot be used. {advice}") from None

    def _parse(self, proxy: str) -> httpx.Proxy:
        """The scheme may be left out, and the password need not be escaped."""
        scheme, _, rest = proxy.strip().partition("://") if "://" in proxy else ("http", "", proxy.strip())
        login, _, place = rest.rpartition("@")
        user, _, password = login.partition(":")
        url = httpx.URL(f"{scheme}://{place}")
        if not url.host:
            raise ValueError("no host")
        return httpx.Proxy(
            url,
            auth=(unquote(user), unquote(password)) if login else None,
            ssl_context=self._certificates if url.scheme == "https" else None,
        )

    def close(self) -> None:
        with self._lock:
            for _, transport in self._routes.values():
                transport.close()


def proxy_of(request: httpx.Request) -> str | None:
    """The proxy by which a request went, in a form that may be shown."""
    proxy: str | None = request.extensions.get(_PROXY)
    return proxy
