import numpy as np
import pandas as pd
import pytest
from scipy.spatial import cKDTree

from crossfix.choices import SplitBy
from crossfix.demo.town import plan_town
from crossfix.errors import TableError
from crossfix.evaluation.splits import GAP, leaks, split
from crossfix.geo import offset, to_xyz

SETS = ["train", "validation", "test"]


def rows_at(east, north, lon=-85, **columns):
    lat, lon = offset(27, lon, east, north)
    return pd.DataFrame({"lat": lat, "lon": lon, "split": "", **columns})


def town_rows(places, seed=0):
    east, north, _ = np.transpose([place.position for place in plan_town(places, seed).places])
    return rows_at(east, north)


def with_photos(rows, folder):
    for at in range(len(rows)):
        (folder / f"{at}.jpg").write_text(f"{at:05}")
    ids = [str(at) for at in range(len(rows))]
    return rows.assign(id=ids, photo=[folder / f"{name}.jpg" for name in ids])


def shares(rows):
    return rows.split[rows.split != "gap"].value_counts(normalize=True)[SETS].tolist()


def least_gap(rows):
    xyz = [
        np.unique(to_xyz(*rows[rows.split == name][["lat", "lon"]].T.values), axis=0)
        for name in SETS
    ]
    return min(cKDTree(xyz[at - 1]).query(xyz[at])[0].min() for at in range(3))


@pytest.mark.parametrize("lon", [-85, 179.99])
def test_scattered_clusters_stay_whole(lon):
    rng = np.random.default_rng(0)
    cluster = rng.integers(0, 100, 600)
    east, north = 2000 * np.array(divmod(cluster, 10)) + rng.uniform(0, 60, (2, 600))
    rows = split(rows_at(east, north, lon, cluster=cluster))
    assert set(rows.split) == set(SETS)
    assert rows.groupby("cluster").split.nunique().max() == 1
    assert shares(rows) == pytest.approx([0.7, 0.1, 0.2], abs=0.02)


@pytest.mark.parametrize(("places", "kept"), [(150, 0.5), (500, 0.7), (1500, 0.82)])
def test_a_town_is_cut_into_regions(places, kept, caplog):
    rows = split(town_rows(places))
    assert least_gap(rows) >= GAP
    assert (rows.split != "gap").mean() > kept
    assert shares(rows) == pytest.approx([0.7, 0.1, 0.2], abs=0.03)
    assert not caplog.text


@pytest.mark.parametrize("places", [12, 36])
def test_a_small_town_narrows_the_gap_and_says_so(places, caplog):
    rows = split(town_rows(places))
    assert 25 <= int(caplog.text.split("the gap is ")[1].split()[0]) <= least_gap(rows) < GAP
    assert (rows.split != "gap").mean() >= 2 / 3
    assert shares(rows) == pytest.approx([0.7, 0.1, 0.2], abs=0.1)


@pytest.mark.parametrize("by", SplitBy)
def test_the_order_of_rows_does_not_matter(by):
    rows = town_rows(200)
    rows = rows.assign(year=(rows.index // 20 + 2015).astype(str), event=rows.index // 15)
    assert split(rows.sample(frac=1, random_state=0), by).sort_index().equals(split(rows, by))
    assert (rows.split == "").all()


def test_thousands_of_rows_may_share_a_spot():
    east, north = np.random.default_rng(0).uniform(0, 3000, (2, 30_000))
    east[:9000], north[:9000] = 1500, 1500
    rows = split(rows_at(east, north))
    assert rows.split[:9000].nunique() == 1
    assert least_gap(rows) >= GAP
    assert shares(rows) == pytest.approx([0.7, 0.1, 0.2], abs=0.03)


@pytest.mark.parametrize("column", ["year", "creation_date"])
def test_the_latest_years_are_the_test(column):
    east, years = 500.0 * np.arange(101), [*np.arange(2015, 2025).repeat(10), ""]
    east[0] = east[99] + 50
    rows = split(rows_at(east, 0, **{column: [f"{year}-06-01" for year in years]}), SplitBy.YEAR)
    expected = ["gap", *["train"] * 69, *["validation"] * 10, *["test"] * 20, "gap"]
    assert rows.split.tolist() == expected


@pytest.mark.parametrize("by", [SplitBy.EVENT, SplitBy.YEAR])
@pytest.mark.parametrize("sizes", [[20] * 10, [5, 5, 90], [90, 5, 5], [30, 30, 30], [60, 20]])
def test_groups_stay_whole_and_no_set_is_empty(by, sizes):
    groups = (2000 + np.arange(len(sizes))).repeat(sizes).astype(str)
    rows = split(rows_at(500 * np.arange(len(groups)), 0, incident=groups, year=groups), by)
    assert set(rows.split) == set(SETS)
    apart = rows.split if len(sizes) > 2 else rows.split == "test"
    assert apart.groupby(groups).nunique().max() == 1


def test_a_given_split_is_kept_and_its_leaks_are_reported(tmp_path, caplog):
    given = ["train", "train", "validation", "test", "test", "gap"]
    rows = with_photos(rows_at([0, 1000, 2000, 99, 1101, 2001], 0, split=given), tmp_path)
    rows.photo[2].write_bytes(rows.photo[1].read_bytes())
    near, copied = leaks(rows)
    assert near.startswith("1 of 2 test rows lie within 100 m of a train row")
    assert copied.startswith("2 rows, such as id 1, have the same photo")
    assert split(rows).split.tolist() == given
    assert caplog.messages == [near, copied]


def test_validation_is_carved_out_of_given_training_rows(tmp_path):
    rows = with_photos(town_rows(300), tmp_path)
    rows.loc[:59, "lat"] += 1
    rows = split(rows.assign(split=["test"] * 60 + ["train"] * 240))
    assert (rows.split == "test").tolist() == [True] * 60 + [False] * 240
    assert shares(rows)[1] == pytest.approx(0.1, abs=0.02)
    assert leaks(rows) == []


def test_all_test_stays_so_and_blanks_train_where_they_are_far(tmp_path):
    rows = with_photos(rows_at([0, 50, 1000, 2000], 0), tmp_path)
    assert split(rows.assign(split="test")).split.tolist() == ["test"] * 4
    partly = rows.assign(split=["test", "", "", "validation"])
    assert split(partly).split.tolist() == ["test", "gap", "train", "validation"]


@pytest.mark.parametrize(
    ("rows", "by", "message"),
    [
        (rows_at(range(11), 0), SplitBy.DISTANCE, "11 triplets are too few"),
        (rows_at([0, 500] * 10, 0), SplitBy.DISTANCE, "too few different spots"),
        (rows_at(range(20), 0), SplitBy.EVENT, "no column event"),
        (rows_at(range(20), 0, year="2020"), SplitBy.YEAR, "fewer than two years"),
    ],
)
def test_what_cannot_be_split_is_an_error(rows, by, message):
    with pytest.raises(TableError, match=message):
        split(rows, by)
