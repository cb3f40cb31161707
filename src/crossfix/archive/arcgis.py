"""Read the layers of an ArcGIS FeatureServer as tables of text, and download their pictures."""

import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import pandas as pd

from crossfix.errors import ServiceError
from crossfix.files import replacing
from crossfix.http import Busy, Client, address, shown
from crossfix.tables.cells import TEXT, cell_text
from crossfix.tables.headers import column_names
from crossfix.work import log, progress

Json = dict[str, Any]

MAX_FEATURES = 2_000_000  # This limit is for one layer.

_PAGE = 2_000  # A request asks for this many features, unless the layer allows fewer.
_BATCH = 100  # This many ids keep an address under 2,000 characters.
_STALE = 20  # Paging counts as broken after this many pages in a row without a new feature.
_ATTACHMENT_BATCH = 25  # A server cuts a longer list of attachments short without notice.
_GIVE_UP = 10  # Downloading stops after this many failures in a row.


class BadToken(ServiceError):
    """The server refuses the token, so no further request can succeed."""


class Service(Client):
    """A client for ArcGIS, which sends its errors with the status HTTP 200."""

    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, token, header="X-Esri-Authorization")
        self._name = shown(url)

    def ask(self, url: str, **params: str | int) -> Json:
        """Request an answer in JSON."""
        answer = _json(self.request(url, {**params, "f": "json"}, check=self._check))
        if answer is None:
            raise ServiceError(f"{shown(url)} does not answer in JSON: check the address.")
        return answer

    def fetch(self, url: str) -> bytes:
        """Download a file."""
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


def read_layers(
    url: str, token: str, attachments: Path | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the address and table of the layer at `url`, or of each layer of the service there."""
    found = re.fullmatch(
        r"(.*/([^/]+)/(?:Feature|Map)Server)(/\d+)?(?:/query)?/?", shown(url), re.IGNORECASE
    )
    if not found:
        raise ServiceError(
            f"{shown(url)} is not an ArcGIS layer: give an address that ends in /FeatureServer/0, "
            "or download the file first."
        )
    if "token" in address(url).params:
        raise ServiceError("A token in an address can leak: put it in ARCGIS_TOKEN instead.")
    root, name, number = found.groups()
    with Service(root, token) as service:
        try:
            layers = [number]
            if not number:
                layers = [f"/{layer['id']}" for layer in service.ask(root)["layers"]]
            for layer in layers:
                yield root + layer, _table(service, root + layer, name, attachments)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ServiceError(
                f"{root} does not answer as a feature layer does ({error!r}): check the address."
            ) from None


def _table(service: Service, url: str, name: str, attachments: Path | None) -> pd.DataFrame:
    layer = service.ask(url)
    fields = layer.get("fields") or []
    by_type = {field.get("type"): field["name"] for field in fields}
    key = layer.get("objectIdField") or by_type["esriFieldTypeOID"]
    global_key = layer.get("globalIdField") or by_type.get("esriFieldTypeGlobalID", "GlobalID")
    paged = (layer.get("advancedQueryCapabilities") or {}).get("supportsPagination", True)
    size = min(layer.get("maxRecordCount") or _PAGE, _PAGE)
    features = (_by_pages if paged else _by_ids)(service, url, key, size)

    labels = {
        field["name"]: {cell_text(value["code"]): str(value["name"]) for value in values}
        for field in fields
        if (values := (field.get("domain") or {}).get("codedValues"))
    }
    images: dict[int, list[Path]] = {}
    if attachments and layer.get("hasAttachments"):
        folder = attachments / uuid.uuid5(uuid.NAMESPACE_URL, url).hex[:8]
        images = _download(service, url, layer, list(features), folder)

    rows, lines = [], []
    for number, feature in features.items():
        row = _row(feature, labels) | {"url_name": name}
        row["parent_global_id"] = row.get(global_key) or str(
            uuid.uuid5(uuid.NAMESPACE_URL, f"{url}/{number}")
        )
        for image in [str(path.absolute()) for path in images.get(number, [])] or [""]:
            rows.append(row | {"save_relative_path": image} if image else row)
            lines.append(number)
    table = pd.DataFrame(rows, index=lines, columns=None if rows else ["lat", "lon"], dtype=TEXT)
    table.columns = pd.Index(column_names(list(table.columns)))
    return table.loc[:, ~table.columns.duplicated(keep="last")].fillna("")


def _row(feature: Json, labels: dict[str, dict[str, str]]) -> dict[str, str]:
    """Return a feature's cells. A coded field gives its label, and its code in NAME_code."""
    geometry = feature.get("geometry") or {}
    x, y = geometry.get("x"), geometry.get("y")
    if geometry.get("type") == "Point":
        x, y = geometry["coordinates"][:2]
    values = _attributes(feature) | {"point_lat": y, "point_lon": x}
    row = {name: cell_text(value).strip() for name, value in values.items() if value is not None}
    row = dict.fromkeys(values, "") | row
    for name in labels.keys() & row.keys():
        row[f"{name}_code"], row[name] = row[name], labels[name].get(row[name], row[name])
    return row


def _by_pages(service: Service, url: str, key: str, size: int) -> dict[int, Json]:
    """Fetch all features page by page, or by their ids if paging stops making progress."""
    features: dict[int, Json] = {}
    offset = stale = 0
    while stale < _STALE:
        page = _query(service, url, orderByFields=key, resultOffset=offset, resultRecordCount=size)
        before = len(features)
        features |= _keyed(page, key)
        _check_count(url, len(features))
        if not (page | (page.get("properties") or {})).get("exceededTransferLimit"):
            return features
        # A short page may be capped or thinned out. Overlapping the next one is safe for both.
        stale = stale + 1 if len(features) == before else 0
        offset += size if stale else len(page["features"])
    return _by_ids(service, url, key, size)


def _by_ids(service: Service, url: str, key: str, size: int) -> dict[int, Json]:
    """Fetch the list of ids, and then the features in batches."""
    ids = sorted(_query(service, url, returnIdsOnly="true")["objectIds"] or [])
    _check_count(url, len(ids))
    features: dict[int, Json] = {}
    size = min(size, _BATCH)
    for start in range(0, len(ids), size):
        wanted = ids[start : start + size]
        while wanted:
            features |= _keyed(_query(service, url, objectIds=",".join(map(str, wanted))), key)
            if not features.keys() & set(wanted):
                raise ServiceError(f"{url} lists features that it does not send: try again later.")
            wanted = [number for number in wanted if number not in features]
    return features


def _check_count(url: str, features: int) -> None:
    if features > MAX_FEATURES:
        raise ServiceError(
            f"{url} is over the limit of {MAX_FEATURES:,} features: export it in parts."
        )


def _query(service: Service, url: str, **params: str | int) -> Json:
    return service.ask(f"{url}/query", where="1=1", outFields="*", outSR=4326, **params)


def _keyed(page: Json, key: str) -> dict[int, Json]:
    return {int(_attributes(feature)[key]): feature for feature in page["features"]}


def _attributes(feature: Json) -> dict[str, Any]:
    return dict(feature.get("attributes") or feature["properties"])


def _download(
    service: Service, url: str, layer: Json, features: list[int], folder: Path
) -> dict[int, list[Path]]:
    """Download each feature's pictures, except those that an earlier run finished.

    A file that fails is named in a warning and still listed, so that a later run fills it in.
    """
    wanted = [
        (feature, info)
        for feature, infos in _listed(service, url, layer, features).items()
        for info in sorted(infos, key=lambda info: int(info["id"]))
        if (info.get("contentType") or "image/").startswith(("image/", "application/octet"))
    ]
    paths: dict[int, list[Path]] = {}
    failures = 0
    for feature, info in progress(wanted, len(wanted), "Downloading"):
        number = int(info["id"])
        path = folder / f"{feature}_{number}_{safe_name(str(info.get('name')))}"
        paths.setdefault(feature, []).append(path)
        try:
            _save(service, f"{url}/{feature}/attachments/{number}", path, info.get("size"))
            failures = 0
        except ServiceError as error:
            failures += 1
            if isinstance(error, BadToken) or failures == _GIVE_UP:
                raise
            log.warning("%s is missing. %s", path.name, error)
    return paths


def safe_name(name: str) -> str:
    """Return a file name that is valid on any system, whatever the server called the file."""
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[-80:].strip("._") or "photo"


def _listed(service: Service, url: str, layer: Json, features: list[int]) -> dict[int, list[Json]]:
    listed: dict[int, list[Json]] = {}
    abilities = layer | (layer.get("advancedQueryCapabilities") or {})
    if abilities.get("supportsQueryAttachments"):
        for start in range(0, len(features), _ATTACHMENT_BATCH):
            ids = ",".join(map(str, features[start : start + _ATTACHMENT_BATCH]))
            for group in service.ask(f"{url}/queryAttachments", objectIds=ids)["attachmentGroups"]:
                listed[int(group["parentObjectId"])] = group["attachmentInfos"]
    for feature in features:
        if feature not in listed:
            listed[feature] = service.ask(f"{url}/{feature}/attachments")["attachmentInfos"]
    return listed


def _save(service: Service, url: str, path: Path, size: int | None) -> None:
    if path.is_file() and (not size or path.stat().st_size == size):
        return
    content = service.fetch(url)
    if len(content) < (size or 1):
        raise ServiceError(f"{url} was cut short: run the import again.")
    with replacing(path) as scratch:
        scratch.write_bytes(content)
