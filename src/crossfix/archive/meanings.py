"""What codes mean, where no official source says so. A user's table overrides any of it."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from crossfix import fema
from crossfix.archive.columns import FIELDS
from crossfix.errors import TableError
from crossfix.tables import read_table
from crossfix.tables.headers import column_names

INFERRED = {
    "status": {"1": "approved", "2": "rejected", "0": "pending", "": "pending"},
    "damage": {
        "0": "No Damage", "1": "Affected", "2": "Minor", "3": "Major", "4": "Destroyed",
        "99": "Unknown",
    },
    "damage_scale": {"0": "No Damage", "1": "Minor", "2": "Major", "99": "Unknown"},
}  # fmt: skip

_STATUS_WORDS = {
    "approved": "approved|accepted|verified|vetted|confirmed|published|yes|true",
    "rejected": "rejected|removed|declined|denied",
    "pending": "pending|new|submitted|in review|unverified|not vetted|no|false",
}
_REASONS = ("Duplicate", "Not relevant", "Inaccurate location")


def _one_of(names: Collection[str]) -> Callable[[str], str]:
    return lambda text: next((name for name in names if _key(name) == _key(text)), "")


def _status(text: str) -> str:
    known = (name for name, words in _STATUS_WORDS.items() if _one_of(words.split("|"))(text))
    return next(known, "")


_VOCABULARY: dict[str, Callable[[str], str]] = {
    "status": _status,
    "damage": fema.damage,
    "damage_scale": fema.damage,
    "lifeline": fema.lifeline,
    "precision": fema.precision,
    "tags": fema.tag,
    "hazard": fema.hazard,
    "incident": fema.hazard,
    "removal_reason": _one_of(_REASONS),
    "column": _one_of(FIELDS),
}


class Meanings:
    """`path` is a table of `field`, `value` and `meaning`."""

    def __init__(self, path: Path | None = None) -> None:
        self.columns: dict[str, str] = {}
        self._given = {
            (field, _key(value)): meaning
            for field, values in INFERRED.items()
            for value, meaning in values.items()
        }
        if path:
            self._override(path)

    def of(self, field: str, value: str) -> str:
        """The proper name for a cell, or ""."""
        return self.given(field, value) or _VOCABULARY[field](value)

    def given(self, field: str, value: str) -> str:
        return self._given.get((field, _key(value)), "")

    def _override(self, path: Path) -> None:
        names = ["field", "value", "meaning"]
        for line, name, value, text in read_table(path, required=names)[names].itertuples():
            if not (field := _one_of(_VOCABULARY)(name)):
                raise TableError(
                    f"{path}, line {line}, has the field {name!r}: "
                    f"use one of {', '.join(_VOCABULARY)}."
                )
            if not (meaning := _VOCABULARY[field](text) or (text if field == "tags" else "")):
                raise TableError(
                    f"{path}, line {line}: {text!r} is no known meaning for {field}, "
                    "so use a name from the manual's list."
                )
            if field == "column":
                self.columns[column_names([value])[0]] = meaning
            self._given[field, _key(value.removeprefix("CrowdsourcedPhoto"))] = meaning


def _key(value: str) -> str:
    """The same for 1, 1.0 and 1,0, and for any spelling of a name."""
    with suppress(ValueError):
        return str(float(value.replace(",", ".")))
    return fema.spelling(value)
