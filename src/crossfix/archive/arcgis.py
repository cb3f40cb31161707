"""The layers of an ArcGIS FeatureServer as tables of text."""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.archive.attachments import download
from crossfix.archive.service import Json, Service
from crossfix.errors import ServiceError
from crossfix.http import address, shown
from crossfix.tables.grids import TEXT, cell_text
from crossfix.tables.headers import column_names

MAX_FEATURES = 2_000_000  # in a layer

_PAGE = 2_000  # features asked for at a time, unless the layer allows fewer
_BATCH = 100  # ids in one address, which keeps it under 2,000 characters
_STALE = 20  # pages in a row without a new feature before paging counts as broken


def read_layers(
    url: str, token: str, attachments: Path | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The address and the table of the layer at `url`, or of each layer of the service there."""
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
            layers = [number] if number else [f"/{at['id']}" for at in service.ask(root)["layers"]]
            for layer in layers:
                yield root + layer, _table(service, root + layer, name, attachments)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ServiceError(
                f"{root} does not answer as a feature layer does ({error!r}): check the address."
            ) from None


def _table(service: Service, url: str, name: str, attachments: Path | None) -> pd.DataFrame:
    layer = service.ask(url)
    fields = layer.get("fields") or []
    kinds = {field.get("type"): field["name"] for field in fields}
    key = layer.get("objectIdField") or kinds["esriFieldTypeOID"]
    global_key = layer.get("globalIdField") or kinds.get("esriFieldTypeGlobalID", "GlobalID")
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
        images = download(service, url, layer, list(features), folder)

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
    """A coded field gives its label, and its code beside it for when the label is unfamiliar."""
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
    features: dict[int, Json] = {}
    offset = stale = 0
    while stale < _STALE:
        page = _query(service, url, orderByFields=key, resultOffset=offset, resultRecordCount=size)
        before = len(features)
        features |= _keyed(page, key)
        _check_count(url, len(features))
        if not any(at.get("exceededTransferLimit") for at in (page, page.get("properties") or {})):
            return features
        # A short page may be capped or thinned out. Overlapping the next one is safe for both.
        stale = stale + 1 if len(features) == before else 0
        offset += size if stale else len(page["features"])
    return _by_ids(service, url, key, size)


def _by_ids(service: Service, url: str, key: str, size: int) -> dict[int, Json]:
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
