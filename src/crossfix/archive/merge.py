"""Several sources as one table, in which a record that two of them hold appears once."""

import pandas as pd

from crossfix.archive.store import COLUMNS


def merge(tables: list[pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The records, and the rows that a later source replaced, with that as their `problem`.

    A record keeps the id and the place in the order that it first had. Rows that one source
    repeats all stay, to be marked as duplicates.
    """
    rows = pd.concat(
        [table.assign(nth=table.groupby("record").cumcount()) for table in tables],
        ignore_index=True,
    )
    rows = rows.reindex(columns=[*COLUMNS, "nth"])
    texts = [name for name in COLUMNS if name not in ("lat", "lon", "year", "line")]
    rows[texts] = rows[texts].astype("string").fillna("").astype(str)
    rows["slot"] = rows.groupby(["record", "nth"], sort=False).ngroup()

    replaced = rows.duplicated("slot", keep="last")
    kept = rows[~replaced].set_index("slot").sort_index()
    earlier = rows[replaced]
    kept.update(earlier.drop_duplicates("slot").set_index("slot")[["id"]])
    pictured = earlier[earlier["image"].ne("")].drop_duplicates("slot", keep="last")
    kept.update(pictured.set_index("slot")[["image"]], filter_func=lambda image: image == "")

    later = kept.loc[earlier["slot"]].set_axis(earlier.index)
    where = later["source"] + ", line " + later["line"].astype(str)
    earlier = earlier.assign(problem="The same record is taken from " + where + ".")
    return kept.assign(id=_unique(kept["id"])).reset_index(drop=True), earlier


def _unique(ids: "pd.Series[str]") -> "pd.Series[str]":
    """A second 7 becomes 7~2."""
    while (repeated := ids.duplicated()).any():
        nth = ids.groupby(ids).cumcount() + 1
        ids = ids.mask(repeated, ids + "~" + nth.astype(str))
    return ids
