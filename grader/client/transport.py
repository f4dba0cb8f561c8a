"""One HTTP request, by the system's certificates and proxy settings."""

import functools
import ssl
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

from grader.core.text import one_line
from grader.errors import GraderError

_TIMEOUT_SECONDS = 60
_system_trust = functools.cache(ssl.create_default_context)
"""httpx's own list of authorities lacks those that a university or a company installs."""


class Away(GraderError):
    """The server did not answer, or not as a grader does."""


def send(address: str, path: str, token: str | None, limit: int, **body: Any) -> tuple[httpx.Response, bytes]:
    """The reply, and up to `limit` bytes of it. With a `body`, in httpx's keywords, the request is a POST.

    No redirect is followed: it would take the token to another host, and turn an upload into a GET.
    """
    scheme, _, host = address.partition("://")
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token.strip()}"} if token else {})
    # httpx's own reading of these variables fails on a SOCKS proxy in ALL_PROXY, or on an IPv6 range in NO_PROXY.
    proxy = None if proxy_bypass(host) else getproxies().get(scheme)
    proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
    try:
        with (
            httpx.Client(headers=headers, verify=_system_trust(), proxy=proxy, trust_env=False) as client,
            client.stream("POST" if body else "GET", address + path, timeout=_TIMEOUT_SECONDS, **body) as reply,
        ):
            return reply, next(reply.iter_raw(limit), b"")
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, OSError, ValueError) as error:
        raise Away(f"Cannot reach {one_line(address)}: {one_line(str(error)).rstrip('.')}.") from None
