"""The one HTTP client. It retries passing failures, and sends a token only to its own server."""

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

# These loggers write whole addresses and headers, which can hold keys. They are silenced during
# this client's requests only.
_in_request = ContextVar("in_request", default=False)
for _logger in "httpx", "httpcore.http11", "httpcore.proxy":
    logging.getLogger(_logger).addFilter(lambda _: not _in_request.get())


class Busy(ServiceError):
    """A failure that may pass. `wait` is the number of seconds that the server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Refused(ServiceError):
    """A reply whose status says that trying again will not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Oversized(ServiceError):
    """A reply that is longer than was allowed."""


class Client:
    """An HTTP client for one service, which threads can share.

    Args:
        base: The service's address.
        token: Sent in `header` after `scheme`, to the server of `base` alone, even on a redirect.
        timeout: Seconds to wait for the server at each step of an attempt.
        attempts: How often a request is tried while it fails with `Busy`.
        name: Stands for every address in messages, for when a path may hold a key.
        per_second: The most requests a second, for all threads together.
        max_bytes: The longest reply that is accepted.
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
        self._interval, self._next_request = 1 / per_second, 0.0
        self._rate_lock = threading.Lock()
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
        data: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        check: Check | None = None,
    ) -> httpx.Response:
        """Send a GET request, or a POST request if there is `json` or the form `data`.

        `check` sees each reply first, and may raise `Busy` to have it tried again.

        Raises:
            ServiceError: The request failed, or its reply is an error or too long.
        """
        retrying = stamina.retry(
            on=_backoff, attempts=self._attempts, timeout=None, wait_initial=0.5, wait_max=20
        )

        def attempt() -> httpx.Response:
            self._throttle()
            context = _in_request.set(True)
            try:
                return self._attempt(
                    url, check, params=params, json=json, data=data, headers=headers
                )
            except ServiceError as error:
                if self._token:  # a server may quote it back
                    error.args = (str(error).replace(self._token, "…"),)
                raise error from None
            finally:
                _in_request.reset(context)

        return retrying(attempt)()

    def _throttle(self) -> None:
        with self._rate_lock:
            wait = max(self._next_request - monotonic(), 0)
            self._next_request = monotonic() + wait + self._interval
        sleep(wait)

    def _attempt(self, url: str, check: Check | None, **parts: Any) -> httpx.Response:
        method = "GET" if parts["json"] is None and parts["data"] is None else "POST"
        body = bytearray()
        name = self._name or shown(url)
        try:
            with self._http.stream(method, address(url), **parts) as streamed:
                for chunk in streamed.iter_bytes():
                    body += chunk
                    if len(body) > self._max_bytes:
                        raise Oversized(f"{name} sends too much: ask for less at a time.")
        except httpx.HTTPError as error:
            error_type = Busy if isinstance(error, httpx.TransportError) else ServiceError
            raise error_type(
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
        """Add the token to a request for its own server, and remove it from any other."""
        if self._token and same_server(request.url, self._home):
            request.headers[self._header] = f"{self._scheme} {self._token}"
        elif self._token:
            request.headers.pop(self._header, None)


def address(url: str) -> httpx.URL:
    """Parse an http or https address, or raise ServiceError."""
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise ServiceError("That is not a web address: give one such as https://example.org/path.")


def same_server(first: httpx.URL, second: httpx.URL) -> bool:
    """Whether two addresses have the same scheme, host and port."""
    return (first.scheme, first.host, first.port) == (second.scheme, second.host, second.port)


def shown(url: str) -> str:
    """The address without the parts that can hold a secret."""
    return str(address(url).copy_with(userinfo=b"", query=None, fragment=None))


def origin(url: str) -> str:
    """The server alone, for an address whose path may hold a secret too."""
    return shown(str(address(url).copy_with(path="/")))


def is_local(host: str) -> bool:
    """Whether a host is this computer."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _backoff(error: BaseException) -> bool | float:
    """Tell stamina whether to retry, or how many seconds to wait first."""
    if not isinstance(error, Busy):
        return False
    return True if error.wait is None else min(max(error.wait, 0.01), MAX_WAIT)


def _retry_after(reply: httpx.Response) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    value = reply.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return mktime_tz(date) - time() if date else None
