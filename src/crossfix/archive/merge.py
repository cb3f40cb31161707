"""Merge sources into one table, field by field, and list where they disagree.

The rows that describe one record share a slot. For each field, the row with the greatest weight
gives the value, and among equals the last one does. So a later source updates what it states, and
leaves alone what it lacks.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfix.archive.hazards import explicitness
from crossfix.archive.records import given_ids, record_digests
from crossfix.archive.store import COLUMNS, is_corrected
from crossfix.geo import distance
from crossfix.tables.cells import TEXT, first_filled, joined_labels

CONFLICT_COLUMNS = (
    "id", "field", "value", "source", "line", "other_value", "other_source", "other_line", "note",
)  # fmt: skip
MAY_HAVE_MOVED = "The id may have moved"

# These are the weights. A hazard adds to _STATED how explicit its evidence is.
_ABSENT, _IMPLIED, _STATED, _CORRECTED = 0, 1, 2, 100

# The columns of each field are taken from one row together.
_FIELDS = {
    "position": ["lat", "lon"],
    "state": ["state", "snapped_m"],
    "date": ["date", "year"],
    "hazard": ["hazard", "hazard_evidence"],
    "duplicate_of": ["duplicate_of", "duplicate_by"],
    **{
        name: [name]
        for name in (
            "status", "lifeline", "damage", "precision", "tags", "incident", "removal_reason",
            "image", "label",
        )
    },
}  # fmt: skip
# Crossfix derives the first two, and one record often has several images.
_NEVER_IN_CONFLICT = ("state", "duplicate_of", "image")
_NEARBY = 1_000  # Within this many metres, one id at two positions is more than a coincidence.
# An archive's rows lack some of these columns, and an export's rows lack the others.
_DEFAULTS: dict[str, str | bool] = {
    "corrected": "", "label": "", "state": "", "snapped_m": "", "duplicate_of": "",
    "duplicate_by": "", "moved": False, "has_status_column": True, "status_is_stated": True,
}  # fmt: skip


class Merged(NamedTuple):
    """What merging gives."""

    records: pd.DataFrame  # `needs_state` marks those that a source gave or that a person moved.
    repeated: pd.DataFrame  # These rows were merged into later ones, as their `problem` says.
    conflicts: pd.DataFrame  # It has the `CONFLICT_COLUMNS`.


def slot_keys(rows: pd.DataFrame) -> pd.MultiIndex:
    """Identify each row of one source by its record, and by how often that came before."""
    return pd.MultiIndex.from_arrays([rows["record"], _occurrences(rows["record"])])


def follow_corrections(rows: pd.DataFrame, archive: pd.DataFrame) -> pd.DataFrame:
    """Match rows to the archive's records that were imported under another position or id.

    A source may have caught up with a point that a person moved. And an earlier crossfix took
    "7.0" for another id than "7".
    """
    changed = archive[is_corrected(archive, "position") | archive["id"].str.contains(r"\.0")]
    if changed.empty:
        return rows
    aliases = changed["record"].set_axis(record_digests(changed, given_ids(changed)))
    taken = archive["record"][archive["record"].isin(aliases.index)]
    aliases = aliases[~aliases.index.isin(taken) & ~aliases.index.duplicated()]
    return rows.assign(record=rows["record"].map(aliases).fillna(rows["record"]))


def merge(tables: list[pd.DataFrame]) -> Merged:
    """Merge tables of records, in which `is_stored` marks the rows of an archive.

    A record keeps the id and the place in the order that it first had. Rows that one source
    repeats all stay, to be marked as duplicates.
    """
    rows = pd.concat(
        [
            table.assign(
                occurrence=_occurrences(table["record"]),
                **{name: value for name, value in _DEFAULTS.items() if name not in table},
            )
            for table in tables
        ],
        ignore_index=True,
    )
    rows["needs_state"] = rows["moved"] | ~rows["is_stored"]
    rows["slot"] = rows.groupby(["record", "occurrence"], sort=False).ngroup()
    is_replaced = rows["slot"].duplicated(keep="last")
    records = rows[~is_replaced].set_index("slot").sort_index()

    shared = rows[rows["record"].duplicated(keep=False)]
    conflicts = [_moved_ids(rows)]
    if len(shared):
        conflicts += _update(records, shared)
    later = records.loc[rows["slot"][is_replaced]].set_axis(rows.index[is_replaced])
    where = later["source"] + ", line " + later["line"].astype(TEXT).fillna("")
    repeated = rows[is_replaced].assign(problem="The same record is also in " + where + ".")

    records["id"] = _unique(records["id"])
    listed = pd.concat(conflicts).sort_values("slot", kind="stable")
    listed["id"] = records["id"].loc[listed["slot"]].to_numpy()
    kept = [*COLUMNS, "corrected", "occurrence", "needs_state"]
    return Merged(records[kept].reset_index(drop=True), repeated, listed[list(CONFLICT_COLUMNS)])


def _occurrences(records: pd.Series[str]) -> pd.Series[int]:
    return records.groupby(records, sort=False).cumcount()


def _update(records: pd.DataFrame, rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Give each slot of `records` the best value among its `rows`, and return the conflicts."""
    firsts = rows.drop_duplicates("slot").set_index("slot")
    slots = firsts.index
    records.loc[slots, "id"] = firsts["id"]
    records.loc[slots, "needs_state"] = rows.groupby("slot")["needs_state"].any()
    conflicts, corrected = [], {}
    first_of_record = rows.groupby("record", sort=False)["slot"].transform("idxmin")
    for field, columns in _FIELDS.items():
        corrected[field] = is_corrected(rows, field).groupby(rows["slot"]).any().loc[slots]
        # In most updates, most fields are the same in all rows of a record.
        if rows[columns].equals(rows[columns].loc[first_of_record].set_axis(rows.index)):
            continue
        values = _values(rows, field)
        weighed = rows[["slot", "record", "source", "line", "is_stored", *columns]].assign(
            weight=_weights(rows, field, values), value=values
        )
        winners = weighed.sort_values("weight", kind="stable").drop_duplicates("slot", keep="last")
        chosen = winners.set_index("slot").loc[slots]
        for name in columns:
            records.loc[slots, name] = chosen[name]
        if field not in _NEVER_IN_CONFLICT:
            conflicts.append(_conflicts(weighed, winners, field))
    records.loc[slots, "corrected"] = joined_labels(corrected)

    # What was concluded from an earlier value goes when that value changes.
    now = records.loc[slots]
    reinstated = firsts["status"].eq("rejected") & now["status"].ne("rejected")
    reinstated &= now["removal_reason"].eq(firsts["removal_reason"]) & ~corrected["removal_reason"]
    records.loc[slots[reinstated], "removal_reason"] = ""
    new_image = now["image"].ne(firsts["image"]) & now["duplicate_by"].eq("image")
    records.loc[slots[new_image & ~corrected["duplicate_of"]], _FIELDS["duplicate_of"]] = ""
    return conflicts


def _values(rows: pd.DataFrame, field: str) -> pd.Series[str]:
    """Return the text by which a field is compared and listed."""
    if field == "position":
        lat, lon = (rows[axis].round(6).astype(TEXT) for axis in ("lat", "lon"))
        return lat + ", " + lon
    if field == "date":
        return first_filled([rows["date"], rows["year"].astype(TEXT).fillna("")])
    return rows[field]


def _weights(rows: pd.DataFrame, field: str, values: pd.Series[str]) -> pd.Series[int]:
    """Rate how firmly each row gives a field."""
    weights = values.ne("") * _STATED
    if field == "position":
        # A digest holds the imported position, so an archive that differs from it was corrected.
        weights += rows["is_stored"] & rows["record"].str.startswith("r")
    elif field == "status":
        weights = weights.mask(~rows["status_is_stated"], _IMPLIED)
        weights = weights.mask(rows["is_stored"] & values.eq("pending"), _IMPLIED)
        weights = weights.mask(~rows["has_status_column"], _ABSENT)
    elif field == "date":
        weights = weights.mask(values.ne("") & rows["date"].eq(""), _IMPLIED)
    elif field == "damage":
        weights = weights.mask(values.eq("Unknown"), _IMPLIED)
    elif field == "hazard":
        rank = explicitness(rows["hazard"], rows["hazard_evidence"])
        weights = (_STATED + rank).where(rank > 0, _ABSENT)
    return weights.mask(is_corrected(rows, field), _CORRECTED)


def _conflicts(rows: pd.DataFrame, winners: pd.DataFrame, field: str) -> pd.DataFrame:
    """List stated values that lost in their slot, and repeats of a record that contradict it."""
    losers = rows[~rows.index.isin(winners.index) & rows["weight"].ge(_STATED)]
    kept = winners.set_index("slot").loc[losers["slot"]]
    notes = np.where(
        kept["weight"].eq(_CORRECTED),
        "The correction made in the archive is kept.",
        "The other value is not kept.",
    )
    stated = winners[winners["weight"].ge(_STATED)].sort_values("slot")
    repeats = stated[stated["record"].duplicated() & ~stated["is_stored"]]
    originals = stated.drop_duplicates("record").set_index("record").loc[repeats["record"]]
    pairs = pd.concat(
        [
            _side_by_side(kept.reset_index(), losers, field, notes),
            _side_by_side(originals, repeats, field, "One source repeats the record: both stay."),
        ]
    )
    return pairs[pairs["value"].ne(pairs["other_value"])]


def _moved_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """List new records whose id an earlier record has at another position.

    Two teams both count from 1, so records that are far apart and differ in date or image are
    taken to be different ones.
    """
    rows = rows.drop_duplicates("record")
    ids = given_ids(rows)
    rows = rows[ids.duplicated(keep=False)]
    rows = rows.assign(value=_values(rows, "position"))
    before = rows.index.to_series().groupby(ids[rows.index]).shift().dropna().astype(int)
    new, old = rows.loc[before.index], rows.loc[before].set_axis(before.index)
    metres = pd.Series(distance(new["lat"], new["lon"], old["lat"], old["lon"]), new.index)
    differs = pd.Series(False, index=new.index)
    for name in "date", "image":
        differs |= new[name].ne(old[name]) & new[name].ne("") & old[name].ne("")
    listed = ~new["is_stored"] & (metres.lt(_NEARBY) | ~differs)
    notes = [f"{MAY_HAVE_MOVED} by {gap:,.0f} m: both records stay." for gap in metres[listed]]
    return _side_by_side(new[listed], old[listed], "position", notes)


def _side_by_side(
    rows: pd.DataFrame, others: pd.DataFrame, field: str, notes: object
) -> pd.DataFrame:
    shown = ["value", "source", "line"]
    left = rows[["slot", *shown]].reset_index(drop=True)
    right = others[shown].reset_index(drop=True).add_prefix("other_")
    pairs = left.join(right).assign(field=field)
    pairs["note"] = pd.Series(notes, index=pairs.index, dtype=TEXT)
    return pairs


def _unique(ids: pd.Series[str]) -> pd.Series[str]:
    """Number repeated ids, so that a second 7 becomes 7~2."""
    while (repeated := ids.duplicated()).any():
        ids = ids.mask(repeated, ids + "~" + (_occurrences(ids) + 1).astype(str))
    return ids
