"""HTTP requests, by the system's certificates and proxy settings."""

import functools
import ssl
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import orjson

from grader.core.text import one_line
from grader.errors import GraderError, UsageError

FAILURES = (httpx.HTTPError, httpx.InvalidURL, ImportError, OSError, ValueError)
_TIMEOUT_SECONDS = 60
_system_trust = functools.cache(ssl.create_default_context)
"""httpx's own list of authorities lacks those that a university or a company installs."""


class Away(GraderError):
    """The server did not answer, or not as a grader does."""


def server_address(text: str) -> str:
    """Scheme, host and port alone, so that any of the site's addresses will do."""
    try:
        parts = urlsplit(text.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return f"{parts.scheme}://{parts.netloc.lower()}"
    except ValueError:
        pass
    raise UsageError("Give the server as https://HOST or http://HOST:PORT.")


def client_settings(address: str, token: str | None) -> dict[str, Any]:
    """httpx's keywords. No redirect is followed: it would take the token elsewhere, and turn an upload into a GET."""
    scheme, _, host = address.partition("://")
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token.strip()}"} if token else {})
    # httpx's own reading of these variables fails on a SOCKS proxy in ALL_PROXY, or on an IPv6 range in NO_PROXY.
    proxy = None if proxy_bypass(host) else getproxies().get(scheme)
    proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
    return {"headers": headers, "verify": _system_trust(), "proxy": proxy, "trust_env": False}


def send(address: str, path: str, token: str | None, limit: int, **body: Any) -> tuple[httpx.Response, bytes]:
    """The reply, and up to `limit` bytes of it. With a `body`, in httpx's keywords, the request is a POST."""
    try:
        with (
            httpx.Client(**client_settings(address, token)) as client,
            client.stream("POST" if body else "GET", address + path, timeout=_TIMEOUT_SECONDS, **body) as reply,
        ):
            return reply, next(reply.iter_raw(limit), b"")
    except FAILURES as error:
        raise away(address, error) from None


def away(address: str, error: Exception) -> Away:
    return Away(f"Cannot reach {one_line(address)}: {one_line(str(error) or type(error).__name__).rstrip('.')}.")


def json_object(data: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}
