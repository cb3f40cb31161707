"""Tell which column of a source holds which field. No other column is ever copied."""

from collections.abc import Mapping

import pandas as pd

from crossfix.tables.cells import TEXT, first_filled
from crossfix.tables.headers import name_key

# The names are in order of preference, row by row. Case, spaces and underscores do not matter.
FIELDS = {
    "id": ("parent_global_id", "id", "record_id", "uuid", "global_id", "photo_id", "object_id"),
    "date": (
        "creation_date", "date", "created", "created_at", "created_date", "date_time", "timestamp",
        "date_taken", "taken", "captured_at", "observed", "event_date", "photo_date",
        "incident_date", "date_reported", "time", "begin", "year",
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

# A PhotoMappers export starts with these. Some rows have a hazard pushed in before them.
_LEADING = (
    "url_name", "parent_object_id", "attachment_id", "global_id", "attachment_name",
    "content_type", "size_bytes", "keywords", "exif_info", "download_url", "save_relative_path",
    "status", "error_message",
)  # fmt: skip

# Names that a shapefile cut to ten letters are completed to the first of these that fits.
KNOWN_NAMES = (
    "community_lifelines", "community_impact",
    *(name for names in FIELDS.values() for name in names),
    *_LEADING, "damage_scale", "disaster_type", "incident_type", "removal_reason",
)  # fmt: skip


class Columns:
    """A source's columns, by name or by field. `chosen` maps further names to one of `FIELDS`."""

    def __init__(self, table: pd.DataFrame, chosen: Mapping[str, str]) -> None:
        self._columns = {name_key(str(name)): column for name, column in table.items()}
        self._chosen = chosen
        self.empty = pd.Series("", index=table.index, dtype=TEXT)
        self.shifted = self._unshift()

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._columns

    def __getitem__(self, name: str) -> pd.Series[str]:
        return self._columns.get(name_key(name), self.empty)

    @property
    def are_suggestions(self) -> bool:
        """Whether the rows are the output of `locate`, which no person has decided on."""
        has_verdicts = self["verdict"].str.fullmatch("(?i)likely|review|no_match").any()
        return bool(has_verdicts) or all(name in self for name in ("photo", "rank", "confidence"))

    def names(self, field: str) -> list[str]:
        """Return the columns that can hold a field, best first."""
        usual = list(FIELDS[field])
        if field == "status" and ("download_url" in self or "error_message" in self):
            usual.remove("status")  # It is the status of the download.
        if field == "id" and "parent_global_id" in self:
            usual.remove("global_id")  # It belongs to the attachment, and is not unique.
        chosen = [name for name, meaning in self._chosen.items() if meaning == field]
        return [name for name in (*chosen, *usual) if name in self]

    def first(self, field: str) -> pd.Series[str]:
        """Return each row's first cell for a field that is not empty."""
        return first_filled([self.empty, *(self[name] for name in self.names(field))])

    def copies(self, name: str) -> list[pd.Series[str]]:
        """Return every column with this name. The table reader numbers all but the first."""
        return [
            cells
            for key, cells in self._columns.items()
            if key.rstrip("0123456789") == name_key(name)
        ]

    def _unshift(self) -> pd.Series[bool]:
        """Move the leading cells of shifted PhotoMappers rows back, and return those rows."""
        media = r"(?:image|video|application)/"
        shifted = self["size_bytes"].str.match(media) & ~self["content_type"].str.match(media)
        shifted |= self["error_message"].eq("success") & self["status"].ne("success")
        shifted &= "url_name" in self
        for name, following in zip(_LEADING, (*_LEADING[1:], ""), strict=True):
            if name in self and shifted.any():
                self._columns[name_key(name)] = self[name].mask(shifted, self[following])
        return shifted
