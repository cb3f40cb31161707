"""Which columns of a source hold what. Columns that are not named here are never looked at."""

from collections.abc import Mapping

import pandas as pd

from crossfix.tables.grids import TEXT
from crossfix.tables.headers import snake_case

# In order of preference, row by row. Case, spaces and underscores do not matter.
FIELDS = {
    "id": ("parent_global_id", "id", "record_id", "uuid", "global_id", "photo_id", "object_id"),
    "lat": ("lat", "y"),
    "lon": ("lon", "x"),
    "position": ("position", "coordinates", "lat_lon", "lat_long", "wkt", "geometry", "usng"),
    "date": (
        "creation_date", "date", "created", "created_at", "created_date", "date_time", "timestamp",
        "date_taken", "taken", "captured_at", "observed", "event_date", "photo_date",
        "incident_date", "date_reported", "time", "year",
    ),
    "status": ("vetted", "share_vetted", "review_status", "approved", "verified", "status"),
    "hazard": ("hazard", "hazard_type", "disaster", "event_type"),
    "incident": ("incident", "incident_name", "event", "event_name", "activation"),
    "lifeline": ("community_lifelines", "community_lifeline", "lifeline", "lifelines"),
    "damage": ("damage_score", "damage", "damage_level", "severity"),
    "precision": ("precise_location", "precision", "location_precision"),
    "tags": ("photo_categories", "tags", "categories"),
    "title": ("title", "caption"),
    "description": ("description", "details", "summary"),
    "image": ("save_relative_path", "image", "photo", "picture", "photo_path", "image_file"),
}  # fmt: skip
POSITION_NAMES = ("lat", "lon", "x", "y", "point_lat", "point_lon", *FIELDS["position"])

# The start of a PhotoMappers export. Some rows have a hazard pushed in before these.
_LEADING = (
    "url_name", "parent_object_id", "attachment_id", "global_id", "attachment_name",
    "content_type", "size_bytes", "keywords", "exif_info", "download_url", "save_relative_path",
    "status", "error_message",
)  # fmt: skip


class Columns:
    """A source's columns by meaning. `chosen` maps further column names to one of `FIELDS`."""

    def __init__(self, table: pd.DataFrame, chosen: Mapping[str, str]) -> None:
        self._columns = {_key(str(name)): column for name, column in table.items()}
        self._chosen = chosen
        self.empty = pd.Series("", index=table.index, dtype=TEXT)
        self.leftmost = table.iloc[:, 0]
        self.shifted = self._unshift()

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._columns

    def __getitem__(self, name: str) -> "pd.Series[str]":
        return self._columns.get(_key(name), self.empty)

    def names(self, field: str) -> list[str]:
        """The columns that can hold a field, best first."""
        usual = list(FIELDS[field])
        if field == "status" and ("download_url" in self or "error_message" in self):
            usual.remove("status")  # that of the download
        if field == "id" and "parent_global_id" in self:
            usual.remove("global_id")  # that of the attachment, and not unique
        chosen = [name for name, meaning in self._chosen.items() if meaning == field]
        return [name for name in (*chosen, *usual) if name in self]

    def first(self, field: str) -> "pd.Series[str]":
        """Each row's first cell for a field that is not empty."""
        return first([self.empty, *(self[name] for name in self.names(field))])

    def copies(self, name: str) -> list["pd.Series[str]"]:
        """Every column that is spelt like this, which the reader has numbered."""
        return [
            cells for key, cells in self._columns.items() if key.rstrip("0123456789") == _key(name)
        ]

    def _unshift(self) -> "pd.Series[bool]":
        media = r"(?:image|video|application)/"
        shifted = self["size_bytes"].str.match(media) & ~self["content_type"].str.match(media)
        shifted |= self["error_message"].eq("success") & self["status"].ne("success")
        shifted &= "url_name" in self
        for name, following in zip(_LEADING, (*_LEADING[1:], ""), strict=True):
            if name in self:
                self._columns[_key(name)] = self[name].mask(shifted, self[following])
        return shifted


def first(columns: list["pd.Series[str]"]) -> "pd.Series[str]":
    """Row by row, the first text that is not empty."""
    found = columns[0]
    for column in columns[1:]:
        found = found.where(found.ne(""), column)
    return found


def _key(name: str) -> str:
    return snake_case(name).replace("_", "") or "_"
