"""A record's status, lifeline, damage, precision and tags, in the one vocabulary."""

import re
from collections.abc import Callable
from functools import partial

import pandas as pd

from crossfix.archive.columns import Columns, first
from crossfix.archive.meanings import Meanings
from crossfix.work import log

_IMPACT_IS_LIFELINE = 2026  # before this year, Community_Impact holds tags


def labels(
    columns: Columns, year: "pd.Series[int]", meanings: Meanings, source: str
) -> pd.DataFrame:
    def read(field: str, names: list[str] | None = None) -> "pd.Series[str]":
        names = columns.names(field) if names is None else names
        cells = [columns.empty, *(columns[name + end] for name in names for end in ("", "_code"))]
        found = first([_each(each, partial(meanings.of, field)) for each in cells])
        _warn(source, field, first(cells)[found.eq("")])
        return found

    status = read("status")
    unmarked = columns.first("status").eq("")
    status = status.mask(unmarked, meanings.of("status", "")).replace("", "pending")
    if not columns.names("status"):
        log.warning("%s has no status column, so its records count as approved.", source)
        status[:] = "approved"

    impact = columns["community_impact"]
    impact_tags = _each(impact, partial(_tags, meanings))
    impact_tags = impact_tags.where(year < _IMPACT_IS_LIFELINE, "")
    impact_lifeline = _each(impact, partial(meanings.of, "lifeline")).where(impact_tags.eq(""), "")
    tags = columns.first("tags")
    strange = {
        part for cell in tags.unique() for part in _parts(cell) if not meanings.of("tags", part)
    }
    _warn(source, "tags", pd.Series(sorted(strange), dtype=str))
    return pd.DataFrame(
        {
            "status": status,
            "lifeline": first([read("lifeline"), impact_lifeline]),
            "damage": first([read("damage"), read("damage_scale", ["damage_scale"])]),
            "precision": read("precision"),
            "tags": first([_each(tags, partial(_tags, meanings)), impact_tags]),
            "removal_reason": _each(
                columns["removal_reason"], partial(meanings.of, "removal_reason")
            ),
        }
    )


def _each(cells: "pd.Series[str]", meaning: Callable[[str], str]) -> "pd.Series[str]":
    """Looks each different text up once. Empty cells stay empty."""
    codes, values = cells.factorize()
    found = pd.Series([meaning(value) if value else "" for value in values], dtype=cells.dtype)
    return found.take(codes).set_axis(cells.index)


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split(r"[;|]|(?<!Oil),", cell) if part.strip()]


def _tags(meanings: Meanings, cell: str) -> str:
    names = (meanings.of("tags", part) for part in _parts(cell))
    return "; ".join(dict.fromkeys(filter(None, names)))


def _warn(source: str, field: str, cells: "pd.Series[str]") -> None:
    if values := [value for value in cells.unique() if value]:
        listed = ", ".join(repr(value[:40]) for value in values[:5])
        more = f" and {len(values) - 5} more" if len(values) > 5 else ""
        log.warning(
            "%s has values for %s that are not understood (%s%s): explain them with --meanings.",
            source, field, listed, more,
        )  # fmt: skip
