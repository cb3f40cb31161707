import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from crossfix import measure_agreement
from crossfix.errors import TableError
from crossfix.evaluation.agreement import agreement_table, group_means, indicator_groups, membership
from crossfix.evaluation.intervals import resample_indices
from crossfix.evaluation.scores import read_scores
from crossfix.reasoning.indicators import load_indicators

INDICATORS = load_indicators()
ANSWERS = st.sampled_from([0, 1, 2, np.nan])


def scikit_kappa(a, b):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return cohen_kappa_score(a, b, labels=[0, 1, 2], weights="quadratic")


def one_indicator(a, b, **options):
    grids = (pd.DataFrame({"1": scores, "decision": np.nan}) for scores in (a, b))
    return agreement_table(*grids, INDICATORS[:1], **options).iloc[0]


def saved(path, *lines, header="id,indicator,score"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header, *lines]), encoding="utf-8")
    return path


@settings(max_examples=40)
@given(st.lists(st.tuples(ANSWERS, ANSWERS), max_size=12), st.integers(0, 2), st.integers(0, 2))
def test_kappa_and_agreement_equal_scikit_learns(pairs, first, second):
    pairs = np.array([*pairs, (first, second)], dtype=float)
    row = one_indicator(*pairs.T, resamples=1)
    a, b = pairs[~np.isnan(pairs).any(axis=1)].T
    assert row["kappa"] == pytest.approx(scikit_kappa(a, b), nan_ok=True)
    assert (row["n"], row["agreement"]) == pytest.approx((len(a), 100 * np.mean(a == b)))


def test_intervals_equal_a_loop_over_the_same_resamples():
    a, b = np.random.default_rng(1).integers(3, size=(2, 25))
    row = one_indicator(a, b, resamples=30, seed=4)
    kappas = [scikit_kappa(a[photos], b[photos]) for photos in resample_indices(25, 30, seed=4)]
    assert [row["kappa_low"], row["kappa_high"]] == pytest.approx(
        np.percentile(kappas, [2.5, 97.5])
    )
    assert one_indicator(a, b, resamples=30, seed=5)["kappa_low"] != row["kappa_low"]


def test_the_papers_indicators_give_its_groups(shared):
    alone = pd.read_csv(shared / "paper/table6_indicators.csv", index_col="no").iloc[:, 1:]
    paper = pd.read_csv(shared / "paper/table5_groups.csv", index_col="group")
    groups = [group for group in indicator_groups(INDICATORS) if group.level != "indicator"]
    ours = group_means(alone.to_numpy().T, membership(list(alone.index.astype(str)), groups)).T
    assert [group.key for group in groups] == [*paper.index[:-1], "overall"]
    np.testing.assert_allclose(ours, paper, atol=0.01)  # each table is rounded to half of that


def test_an_undefined_kappa_is_shown_and_skipped(tmp_path, run):
    zeros = ["a,1,0", "b,1,0", "c,1,0"]
    first = saved(tmp_path / "first.csv", *zeros, "a,2,0", "b,2,2", "c,2,2")
    second = saved(tmp_path / "second.csv", *zeros, "a,2,0", "b,2,2", "c,2,1")
    _, out, _ = run("agreement", first, second)
    line = next(line for line in out.splitlines() if "Building type" in line)
    assert line.split()[5:8] == ["3", "undefined", "100.0"]
    run("agreement", first, second, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", index_col="group")
    assert np.isnan(table.loc["1", "kappa"])
    assert table.loc["overall", "kappa"] == table.loc["2", "kappa"] == pytest.approx(0.8)
    assert table.loc["overall", "agreement"] == pytest.approx(250 / 3)
    assert (
        table.loc["overall", "note"] == "kappa skips 1 undefined of 30; 28 of 30 not scored by both"
    )
    assert run("agreement", first, second, "-o", first)[0] == 1


def test_every_pair_is_compared_and_every_photo_accounted_for(tmp_path):
    header = "id,indicator,score,decision,status"
    rows = ["a,1,2,match,ok", "b,1,0,no_match,ok", "c,1,1,match,ok", "d,1,1,,ok"]
    measured = measure_agreement(
        saved(tmp_path / "reference.csv", *rows, header=header),
        saved(tmp_path / "x/run.csv", "b,1,0,Yes,", "a,1,2,yes,", "c,1,0,,failed", header=header),
        saved(tmp_path / "y/run.csv", "d,1,1", "e,1,1"),
    )
    assert list(map(str, measured.comparisons)) == [
        "x/run.csv against reference: 2 photos. Left out: 1 failed or unscored, "
        "1 only in reference.",
        "y/run.csv against reference: 1 photo. Left out: 1 only in y/run.csv, 3 only in reference.",
        "x/run.csv against y/run.csv: 0 photos. Left out: 1 failed or unscored, "
        "2 only in x/run.csv, 2 only in y/run.csv.",
    ]
    table = measured.to_frame().set_index(["rater", "group"])[["n", "kappa", "agreement"]]
    assert table.loc["x/run.csv", "overall"].tolist() == [2, 1, 100]
    assert table.loc["x/run.csv", "decision"].tolist() == [2, 0, 50]


def test_raters_with_other_ids_are_refused(tmp_path):
    with pytest.raises(TableError, match="no score in common"):
        measure_agreement(saved(tmp_path / "a.csv", "7,1,2"), saved(tmp_path / "b.csv", "07,1,2"))


def test_scores_are_read_as_people_save_them(tmp_path):
    lines = ["a;1;", "a;01;2,0", "a;1.0;2", "a;road type and width;1", "b;1;NA"]
    scores = read_scores(saved(tmp_path / "s.csv", *lines, header="ID;Indicator;Score"), INDICATORS)
    assert scores.grid.loc["a"].dropna().to_dict() == {"1": 2, "7": 1}
    assert list(scores.unscored) == ["b"]


@pytest.mark.parametrize("spell", [str.upper, "{}.".format, lambda word: word.replace("a", "ａ")])
def test_names_and_statuses_are_read_however_they_are_typed(tmp_path, spell):
    lines = [f"a,{spell('Road type and width')},2,ok", f"b,1,0,{spell('failed')}"]
    path = saved(tmp_path / "s.csv", *lines, header="id,indicator,score,status")
    assert read_scores(path, INDICATORS).answers().dropna().to_dict() == {("a", "7"): 2}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("b,1,3,", "line 3, has '3' for score"),
        ("b,1,1.5,", "line 3, has '1.5' for score"),
        ("b,1,two,", "line 3, has 'two' for score"),
        ("b,31,1,", "line 3, has '31' for indicator"),
        (",1,1,", "line 3, has nothing for id"),
        ("b,1,1,maybe", "line 3, has 'maybe' for decision"),
        ("a,1,1,", "line 3, gives 'a' another score for indicator 1 than line 2"),
        ("a,2,1,no", "line 3, gives 'a' another decision than line 2"),
    ],
)
def test_an_impossible_row_is_named(tmp_path, line, complaint):
    path = saved(tmp_path / "s.csv", "a,1,2,match", line, header="id,indicator,score,decision")
    with pytest.raises(TableError, match=complaint):
        read_scores(path, INDICATORS)
