"""Requests to ArcGIS, which sends its errors as HTTP 200."""

from contextlib import suppress
from typing import Any

import httpx

from crossfix.errors import ServiceError
from crossfix.http import Busy, Client, shown

Json = dict[str, Any]


class BadToken(ServiceError):
    """No further request can succeed."""


class Service(Client):
    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, token, header="X-Esri-Authorization")
        self._name = shown(url)

    def ask(self, url: str, **params: str | int) -> Json:
        answer = _json(self.request(url, {**params, "f": "json"}, check=self._check))
        if answer is None:
            raise ServiceError(f"{shown(url)} does not answer in JSON: check the address.")
        return answer

    def fetch(self, url: str) -> bytes:
        reply = self.request(url, check=self._check)
        if reply.headers.get("Content-Type", "").startswith("text/html"):
            raise ServiceError(f"{shown(url)} sent a page, not a file: check your access to it.")
        return reply.content

    def _check(self, reply: httpx.Response) -> None:
        error = (_json(reply) or {}).get("error")
        if not isinstance(error, dict):
            return
        code = str(error.get("code"))
        said = f"{self._name} answered {code} ({str(error.get('message')).rstrip('.')})"
        if code in ("401", "498", "499"):
            raise BadToken(f"{said}: put a valid token in ARCGIS_TOKEN.")
        if code not in ("429", "500", "502", "503", "504"):
            raise ServiceError(f"{said}: check the address and your access to it.")
        if reply.is_success:
            raise Busy(f"{said}: try again later.")


def _json(reply: httpx.Response) -> Json | None:
    with suppress(ValueError):
        if reply.content.lstrip().startswith(b"{"):
            return dict(reply.json())
    return None
