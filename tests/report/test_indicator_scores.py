from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from crossfix.archive.store import COLUMNS, read_archive, write_archive
from crossfix.reasoning.indicators import load_indicators
from crossfix.report.longitudinal import indicator_scores, page
from crossfix.report.longitudinal.inputs import read_ratings
from crossfix.report.longitudinal.study import Study

NAME = r"<b>$\frac$ roofs"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The rater copies the reference in 2020 and 2022, and says the opposite in 2021."""
    folder = tmp_path_factory.mktemp("evidence")
    ids, years = [f"synthetic-{n}" for n in range(85)], np.repeat([2020, 2021, 2022], [40, 40, 5])
    archive = pd.DataFrame({"id": ids, "year": years, "lat": 30, "lon": -97, "status": "approved"})
    archive = archive.assign(line=1).reindex(columns=COLUMNS).astype("string").fillna("")
    write_archive(archive, folder / "archive.csv")
    asked = pd.DataFrame(
        {"number": [1, 2], "name": [NAME, "Coast"], "dimension": ["Looks", "Land"]}
    )
    asked.assign(cue="Town", question="?").to_csv(folder / "asked.csv", index=False)
    varied = pd.DataFrame({"id": ids, "indicator": 1, "score": np.arange(85) % 2 * 2})
    zeros = varied.assign(indicator=2, score=0)
    pd.concat([varied, zeros]).to_csv(folder / "reference.csv", index=False)
    varied.loc[years == 2021, "score"] = 2 - varied["score"]
    rater = pd.concat([varied, zeros]).assign(lifeline="transport").drop(0)
    rater.to_csv(folder / "rater.csv", index=False)
    return folder


def section_of(folder, *names):
    archive = read_archive(folder / "archive.csv")
    ratings = read_ratings(
        [folder / name for name in names], archive, load_indicators(folder / "asked.csv")
    )
    return indicator_scores.section(Study(archive, None, True, None, ratings))


def test_agreement_is_broken_down_with_its_cautions(folder):
    section = section_of(folder, "reference.csv", "rater.csv")
    numbers = {exhibit.name: exhibit.numbers for exhibit in section.exhibits}
    curve = numbers["agreement-by-year"].query("dimension == 'Looks'")
    assert curve[["n", "kappa", "agreement", "thin"]].values.tolist() == [
        [39, 1, 100, False],
        [40, -1, 0, False],
        [5, 1, 100, True],
    ]
    cells = numbers["indicator-agreement-by-lifeline"].set_index(["lifeline", "indicator"])
    row = cells.loc["Transportation", "1"]
    assert row["agreement_low"] < row["agreement"] == round(4400 / 84, 4) < row["agreement_high"]
    said = " ".join(caution.text for caution in section.cautions)
    for text in "2021 (year): the kappa", "2022 (5)", "1 only in reference", "undefined for Coast":
        assert text in said


def test_one_file_gives_the_mean_scores(folder):
    section = section_of(folder, "reference.csv")
    (exhibit,) = section.exhibits
    assert exhibit.numbers["score"].tolist() == [1, 0, 1, 0, 0.8, 0]
    assert any("No scored photo has a lifeline" in caution.text for caution in section.cautions)


def test_the_command_draws_several_files_after_one_flag(folder, run, monkeypatch):
    def two_figures(study):
        whole = indicator_scores.section(study)
        wanted = "agreement-by-year", "indicator-kappa-by-year"
        return replace(
            whole, exhibits=[exhibit for exhibit in whole.exhibits if exhibit.name in wanted]
        )

    monkeypatch.setattr(page, "SECTIONS", [two_figures])  # drawing is slow
    monkeypatch.chdir(folder)
    scores = "--scores", "reference.csv", "rater.csv"
    assert run("report", "archive.csv", *scores, "--indicators", "asked.csv", "-o", "out")[0] == 0
    texts = set(ElementTree.parse("out/indicator-kappa-by-year.svg").getroot().itertext())
    assert {f"1. {NAME} · Looks", "undefined", "−1.00", "n = 5†", "SYNTHETIC DATA"} <= texts
    html = (folder / "out/index.html").read_text()
    assert "&lt;b&gt;$" in html and NAME not in html and "synthetic-1" not in html
