"""The one HTTP client. It retries what may pass, and keeps a token to the server it is for."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from email.utils import mktime_tz, parsedate_tz
from ipaddress import ip_address
from time import monotonic, sleep, time
from typing import Any, Self

import httpx
import stamina

from crossfix.errors import ServiceError

MAX_BYTES = 200_000_000
MAX_WAIT = 60.0  # seconds between attempts, whatever a server asks for

Check = Callable[[httpx.Response], None]

logging.getLogger("stamina").addHandler(logging.NullHandler())

# These log whole addresses and headers, keys and all. Other code's requests are still logged.
_asking = ContextVar("asking", default=False)
for _logger in "httpx", "httpcore.http11", "httpcore.proxy":
    logging.getLogger(_logger).addFilter(lambda _: not _asking.get())


class Busy(ServiceError):
    """A failure that another attempt may not meet. `wait` is the seconds the server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Refused(ServiceError):
    """A reply whose status says that asking again is of no use."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Oversized(ServiceError):
    """A reply that is longer than was allowed."""


class Client:
    """`token` goes in `header`, to the server of `base` and to no other, even on a redirect.

    `name` stands for every address in messages, for when a path may hold a key. Threads can share
    a client, and then share its `per_second` requests.
    """

    def __init__(
        self,
        base: str,
        token: str = "",
        *,
        header: str = "Authorization",
        scheme: str = "Bearer",
        timeout: float = 60,
        attempts: int = 5,
        name: str = "",
        per_second: float = float("inf"),
        max_bytes: int = MAX_BYTES,
    ) -> None:
        self._name, self._max_bytes = name, max_bytes
        self._pause, self._turn, self._queue = 1 / per_second, 0.0, threading.Lock()
        self._home, self._token, self._attempts = address(base), token.strip(), attempts
        self._header, self._scheme = header, scheme
        if not (self._token.isascii() and self._token.isprintable()):
            raise ServiceError("The token holds characters that no token has: copy it again.")
        if self._token and self._home.scheme != "https" and not is_local(self._home.host):
            raise ServiceError(f"A token is not sent unencrypted: use https for {shown(base)}.")
        self._http = httpx.Client(
            timeout=timeout,
            follow_redirects=True,
            limits=httpx.Limits(max_connections=100, max_keepalive_connections=100),
            headers={"User-Agent": "crossfix"},
            event_hooks={"request": [self._sign]},
            trust_env=not is_local(self._home.host),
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
        headers: Mapping[str, str] | None = None,
        check: Check | None = None,
    ) -> httpx.Response:
        """GET, or POST `json`. `check` sees each reply first, and may raise `Busy` for a retry."""
        retrying = stamina.retry(
            on=_backoff, attempts=self._attempts, timeout=None, wait_initial=0.5, wait_max=20
        )

        def attempt() -> httpx.Response:
            self._wait_for_turn()
            asking = _asking.set(True)
            try:
                return self._attempt(url, check, params=params, json=json, headers=headers)
            except ServiceError as error:
                if self._token:  # a server may quote it back
                    error.args = (str(error).replace(self._token, "…"),)
                raise error from None
            finally:
                _asking.reset(asking)

        return retrying(attempt)()

    def _wait_for_turn(self) -> None:
        with self._queue:
            wait = max(self._turn - monotonic(), 0)
            self._turn = monotonic() + wait + self._pause
        sleep(wait)

    def _attempt(self, url: str, check: Check | None, **parts: Any) -> httpx.Response:
        method, body = "GET" if parts["json"] is None else "POST", bytearray()
        name = self._name or shown(url)
        try:
            with self._http.stream(method, address(url), **parts) as streamed:
                for chunk in streamed.iter_bytes():
                    body += chunk
                    if len(body) > self._max_bytes:
                        raise Oversized(f"{name} sends too much: ask for less at a time.")
        except httpx.HTTPError as error:
            kind = Busy if isinstance(error, httpx.TransportError) else ServiceError
            raise kind(
                f"{name} cannot be reached ({type(error).__name__}): "
                "check the address and the connection."
            ) from None
        streamed.headers.pop("Content-Encoding", None)
        reply = httpx.Response(streamed.status_code, headers=streamed.headers, content=bytes(body))
        if check:
            check(reply)
        answered = f"{name} answered {reply.status_code} {reply.reason_phrase}"
        if reply.status_code in (408, 429) or reply.is_server_error:
            raise Busy(f"{answered}: try again later.", _retry_after(reply))
        if not reply.is_success:
            raise Refused(
                f"{answered}: check the address and your access to it.", reply.status_code
            )
        return reply

    def _sign(self, request: httpx.Request) -> None:
        if self._token and same_server(request.url, self._home):
            request.headers[self._header] = f"{self._scheme} {self._token}"
        elif self._token:
            request.headers.pop(self._header, None)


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


def origin(url: str) -> str:
    """The server alone, for an address whose path may hold a secret too."""
    return shown(str(address(url).copy_with(path="/")))


def is_local(host: str) -> bool:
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
