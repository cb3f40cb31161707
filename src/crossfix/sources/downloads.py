"""Helpers of the online sources: caching, reading replies, and telling a gap from a failure."""

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import httpx

from crossfix.arrays import evenly_spaced
from crossfix.errors import ImageError, ServiceError
from crossfix.http import Client, Refused, address, is_local, origin
from crossfix.images.read import open_image
from crossfix.sources.picture import Gap

MAX_IMAGE_BYTES = 50_000_000
CACHE_BYTES = 64_000_000

_SAMPLES = 5
_SECRET_PARAMETERS = re.compile(
    r"(?<=[?&])(?:[^=&]*(?:key|token|sig|secret|expires)[^=&]*|x-amz-[^=&]*|s[ekt]\w*(?==\d{4}-))"
    r"=[^&]*|(?<=//)[^/]*@",
    re.IGNORECASE,
)


class Downloads[Key: Hashable]:
    """Calls `fetch`, and tells the failure of one file from the failure of its service.

    A failure becomes an ImageError, which skips one image, if the service still delivers the last
    file that it delivered or, at first, any of the `samples`. Otherwise the ServiceError stands.
    """

    def __init__(self, fetch: Callable[[Key], bytes], samples: Sequence[Key]) -> None:
        self._fetch, self._samples = fetch, samples

    def __call__(self, key: Key) -> bytes:
        try:
            content = self._fetch(key)
        except ServiceError as error:
            if any(map(self._delivers, self._samples)):
                raise ImageError(str(error)) from None
            raise
        self._samples = [key]
        return content

    def _delivers(self, key: Key) -> bool:
        with suppress(ServiceError, ImageError):
            self._fetch(key)
            self._samples = [key]
            return True
        return False


def sample[Item](items: Sequence[Item]) -> list[Item]:
    """A few of the items, evenly spread."""
    return [items[at] for at in evenly_spaced(len(items), _SAMPLES)]


class Cache[Key: Hashable]:
    """Keeps the latest downloads in memory, with b"" for a gap.

    Threads that ask for the same key share one request.
    """

    def __init__(self, fetch: Callable[[Key], bytes]) -> None:
        self._fetch, self._lock, self._bytes = fetch, threading.Lock(), 0
        self._pending: dict[Key, Future[bytes]] = {}
        self._contents: OrderedDict[Key, bytes] = OrderedDict()

    def __call__(self, key: Key) -> bytes:
        future: Future[bytes] = Future()
        with self._lock:
            if key in self._contents:
                self._contents.move_to_end(key)
                return self._contents[key]
            pending = self._pending.setdefault(key, future)
        if pending is not future:
            return pending.result()
        try:
            content = b""
            with suppress(Gap):
                content = self._fetch(key)
        except BaseException as error:
            with self._lock:
                del self._pending[key]
            future.set_exception(error)
            raise
        with self._lock:
            del self._pending[key]
            self._contents[key] = content
            self._bytes += len(content) + 200
            while self._bytes > CACHE_BYTES:
                self._bytes -= len(self._contents.popitem(last=False)[1]) + 200
        future.set_result(content)
        return content


def download_image(client: Client, url: str) -> bytes:
    """Download a picture. A missing one raises `Gap`, and anything else is a ServiceError."""
    try:
        reply = client.request(url)
    except Refused as error:
        if error.status in (404, 410):
            raise Gap(f"{origin(url)} has no such picture.") from None
        raise
    if reply.status_code == 204:
        raise Gap(f"{origin(url)} has no such picture.")
    try:
        with open_image(reply.content):
            return reply.content
    except ImageError:
        raise ServiceError(
            f"{origin(url)} sent something that is no picture: check the address and your access."
        ) from None


def json_object(reply: httpx.Response) -> dict[str, Any]:
    """The reply's JSON object, or an empty one."""
    with suppress(ValueError):
        if isinstance(content := reply.json(), dict):
            return content
    return {}


def json_list(content: dict[str, Any], name: str, base: str) -> Sequence[Any]:
    """The list of that name in a reply. A reply without it is a failure, not an empty list."""
    if not isinstance(found := content.get(name), list):
        raise ServiceError(
            f"{origin(base)} answered with something other than a list of images: check the "
            "address, or try again later."
        )
    return found


def json_value(record: Any, *path: str) -> Any:
    """The value at a path through JSON objects, or None."""
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def checked_link(link: object, base: str) -> str:
    """Accept a link from the service at `base`, unless it leads from the web to this computer."""
    target, home = address(str(link)), address(base)
    if not is_local(home.host) and (
        is_local(target.host) or target.scheme not in ("https", home.scheme)
    ):
        raise ServiceError(f"{origin(base)} links to {origin(str(link))}, which is not followed.")
    return str(link)


def fingerprint(url: str) -> str:
    """A name for an address that reveals no key, and stays the same when a key is renewed."""
    digest = hashlib.sha256(_SECRET_PARAMETERS.sub("", url).encode()).hexdigest()
    return f"{address(url).host} {digest[:12]}"
