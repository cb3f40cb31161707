"""Translate a source's status, lifeline, damage, precision and tags into the shared vocabulary."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from crossfix import fema
from crossfix.archive.columns import FIELDS, Columns
from crossfix.errors import TableError
from crossfix.tables import read_table
from crossfix.tables.cells import first_filled
from crossfix.tables.headers import column_names
from crossfix.work import log

_IMPACT_IS_LIFELINE = 2026  # Before this year, the column Community_Impact holds tags.

# No official source says what these codes mean. A user's table overrides any of them.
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
    """Make a function that gives the name which a text spells, or ""."""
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
    "column": _one_of((*FIELDS, "lat", "lon", "position")),
}


class Meanings:
    """What a source's codes and column names mean.

    `path` is the user's table of `field`, `value` and `meaning`, which overrides the defaults.
    """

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
        """Return the proper name for a cell's value, or "" if it is not understood."""
        return self.given(field, value) or _VOCABULARY[field](value)

    def given(self, field: str, value: str) -> str:
        """Return the meaning of a code from `INFERRED` or the user's table, or ""."""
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
    """Return the same text for 1, 1.0 and 1,0, and for any spelling of a name."""
    with suppress(ValueError):
        return str(float(value.replace(",", ".")))
    return fema.spelling(value)


def labels(columns: Columns, year: pd.Series[int], meanings: Meanings, source: str) -> pd.DataFrame:
    """Return each row's labels, and warn of values that are not understood.

    Merging also needs `has_status_column`, `status_is_stated`, and `label`. That holds the text of
    a damage or label column that has no translation, so that rows which disagree are still noticed.
    """

    def translate(field: str, names: list[str]) -> pd.Series[str]:
        cells = [columns[name + end] for name in names for end in ("", "_code")]
        translations = [_translated(column, partial(meanings.of, field)) for column in cells]
        found = first_filled([columns.empty, *translations])
        _warn(source, field, first_filled([columns.empty, *cells])[found.eq("")])
        return found

    def read(field: str) -> pd.Series[str]:
        return translate(field, columns.names(field))

    status = read("status")
    is_stated = status.ne("")
    status = status.mask(columns.first("status").eq(""), meanings.of("status", ""))
    if columns.are_suggestions:
        status = status.where(is_stated, "pending")
    elif not columns.names("status"):
        log.warning("%s has no status column, so its new records count as approved.", source)
        status[:] = "approved"

    impact = columns["community_impact"]
    impact_tags = _translated(impact, partial(_tags, meanings))
    impact_tags = impact_tags.where(year < _IMPACT_IS_LIFELINE, "")
    impact_lifeline = _translated(impact, partial(meanings.of, "lifeline"))
    tags = columns.first("tags")
    parts = {part for cell in tags.unique() for part in _parts(cell)}
    unknown_tags = sorted(part for part in parts if not meanings.of("tags", part))
    _warn(source, "tags", pd.Series(unknown_tags, dtype=str))
    damage = first_filled([read("damage"), translate("damage_scale", ["damage_scale"])])
    reasons = _translated(columns["removal_reason"], partial(meanings.of, "removal_reason"))
    untranslated = first_filled([columns.first("damage"), columns["label"]])
    return pd.DataFrame(
        {
            "status": status.replace("", "pending"),
            "has_status_column": bool(columns.names("status")) or columns.are_suggestions,
            "status_is_stated": is_stated,
            "lifeline": first_filled(
                [read("lifeline"), impact_lifeline.where(impact_tags.eq(""), "")]
            ),
            "damage": damage,
            "label": untranslated.where(damage.eq(""), "").str.lower().str[:40],
            "precision": read("precision"),
            "tags": first_filled([_translated(tags, partial(_tags, meanings)), impact_tags]),
            "removal_reason": reasons,
        }
    )


def _translated(cells: pd.Series[str], meaning: Callable[[str], str]) -> pd.Series[str]:
    """Translate a column, looking up each distinct text once. Empty cells stay empty."""
    codes, values = cells.factorize()
    found = pd.Series([meaning(value) if value else "" for value in values], dtype=cells.dtype)
    return found.take(codes).set_axis(cells.index)


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split(r"[;|]|(?<!Oil),", cell) if part.strip()]


def _tags(meanings: Meanings, cell: str) -> str:
    names = (meanings.of("tags", part) for part in _parts(cell))
    return "; ".join(dict.fromkeys(filter(None, names)))


def _warn(source: str, field: str, cells: pd.Series[str]) -> None:
    if values := [value for value in cells.unique() if value]:
        listed = ", ".join(repr(value[:40]) for value in values[:5])
        more = f" and {len(values) - 5} more" if len(values) > 5 else ""
        log.warning(
            "%s has values for %s that are not understood (%s%s): explain them with --meanings.",
            source, field, listed, more,
        )  # fmt: skip
