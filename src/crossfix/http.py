"""The one HTTP client. It retries what may pass, and keeps a token to the server it is for."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from ipaddress import ip_address
from time import time
from typing import Any, Self

import httpx
import stamina

from crossfix.errors import ServiceError

MAX_BYTES = 200_000_000
MAX_WAIT = 60.0  # seconds between attempts, whatever a server asks for

Check = Callable[[httpx.Response], None]

logging.getLogger("stamina").addHandler(logging.NullHandler())


class Busy(ServiceError):
    """A failure that another attempt may not meet. `wait` is the seconds the server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Client:
    """`token` goes in `header`, to the server of `base` and to no other, even on a redirect."""

    def __init__(
        self,
        base: str,
        token: str = "",
        *,
        header: str = "Authorization",
        scheme: str = "Bearer",
        timeout: float = 60,
        attempts: int = 5,
    ) -> None:
        self._home, self._token, self._attempts = address(base), token.strip(), attempts
        self._header, self._scheme = header, scheme
        if not (self._token.isascii() and self._token.isprintable()):
            raise ServiceError("The token holds characters that no token has: copy it again.")
        if self._token and self._home.scheme != "https" and not _is_local(self._home.host):
            raise ServiceError(f"A token is not sent unencrypted: use https for {shown(base)}.")
        self._http = httpx.Client(
            timeout=timeout,
            follow_redirects=True,
            headers={"User-Agent": "crossfix"},
            event_hooks={"request": [self._sign]},
            trust_env=not _is_local(self._home.host),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def request(
        self,
        url: str,
        params: Mapping[str, str | int] | None = None,
        *,
        json: Any = None,
        check: Check | None = None,
    ) -> httpx.Response:
        """GET, or POST `json`. `check` sees each reply first, and may raise `Busy` for a retry."""
        retrying = stamina.retry(
            on=_backoff, attempts=self._attempts, timeout=None, wait_initial=0.5, wait_max=20
        )
        try:
            return retrying(lambda: self._attempt(url, params, json, check))()
        except ServiceError as error:
            if self._token:  # a server may quote it back
                error.args = (str(error).replace(self._token, "…"),)
            raise error from None

    def _attempt(
        self, url: str, params: Mapping[str, str | int] | None, json: Any, check: Check | None
    ) -> httpx.Response:
        method, body = "GET" if json is None else "POST", bytearray()
        try:
            with self._http.stream(method, url, params=params, json=json) as streamed:
                for chunk in streamed.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise ServiceError(f"{shown(url)} sends too much: ask for less at a time.")
        except httpx.HTTPError as error:
            kind = Busy if isinstance(error, httpx.TransportError) else ServiceError
            raise kind(
                f"{shown(url)} cannot be reached ({type(error).__name__}): "
                "check the address and the connection."
            ) from None
        streamed.headers.pop("Content-Encoding", None)
        reply = httpx.Response(streamed.status_code, headers=streamed.headers, content=bytes(body))
        if check:
            check(reply)
        answered = f"{shown(url)} answered {reply.status_code} {reply.reason_phrase}"
        if reply.status_code in (408, 429) or reply.is_server_error:
            raise Busy(f"{answered}: try again later.", _retry_after(reply))
        if not reply.is_success:
            raise ServiceError(f"{answered}: check the address and your access to it.")
        return reply

    def _sign(self, request: httpx.Request) -> None:
        request.headers.pop(self._header, None)
        if self._token and same_server(request.url, self._home):
            request.headers[self._header] = f"{self._scheme} {self._token}"


def address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise ServiceError("That is not a web address: give one such as https://example.org/path.")


def same_server(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def shown(url: str) -> str:
    """The address without the parts that can hold a secret."""
    return str(address(url).copy_with(userinfo=b"", query=None, fragment=None))


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _backoff(error: BaseException) -> bool | float:
    if not isinstance(error, Busy):
        return False
    return True if error.wait is None else min(max(error.wait, 0.01), MAX_WAIT)


def _retry_after(reply: httpx.Response) -> float | None:
    value = reply.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return mktime_tz(date) - time() if date else None
