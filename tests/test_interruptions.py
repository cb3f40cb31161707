"""A full disk, Ctrl-C or a kill leaves the earlier output whole."""

import os
import signal
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from crossfix import Evaluation
from crossfix.demo.dataset import write_town
from crossfix.errors import OutputError
from crossfix.report.longitudinal import counts, page


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def export(lat):
    rows = pd.DataFrame({"id": range(40), "lat": [99 + lat, *[lat] * 39], "lon": -95, "vetted": 1})
    rows.assign(year=1990 + lat).to_csv("export.csv", index=False)


@pytest.fixture
def fails_whole(run, full_disk):
    """Runs a command with room for all but the end of one file."""

    def check(size, *command):
        before = contents()
        with full_disk(size - 200):
            code, _, messages = run(*command)
        assert (code, messages.count("Error: ")) == (1, 1)
        assert "cannot be written" in messages.splitlines()[-1]
        assert contents() == before

    return check


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.geojson", "a.gpkg"])
def test_an_archive_and_its_refused_rows(run, fails_whole, name):
    export(30)
    command = "archive", "import", "export.csv", "-o", name, "--replace"
    assert run(*command)[0] == 0
    export(31)
    fails_whole(Path(name).stat().st_size, *command)


def test_a_report(run, fails_whole, monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", [counts.totals_section])  # drawing is slow
    for lat in 30, 31:
        export(lat)
        run("archive", "import", "export.csv", "-o", f"{lat}.csv")
    assert run("report", "30.csv", "-o", "out")[0] == 0
    fails_whole(Path("out/index.html").stat().st_size, "report", "31.csv", "-o", "out")


def test_a_review(run, fails_whole):
    Image.new("RGB", (40, 40)).save("a.png")
    Path("triplets.csv").write_text("id,photo,street,lat,lon\na,a.png,a.png,1,1")
    Path("scores.csv").write_text("id,indicator,score\na,1,2")
    sample = "review", "sample", "triplets.csv", "scores.csv", "-o", "review"
    fails_whole(1000, *sample)
    assert run(*sample)[0] == 0
    sheet = pd.read_csv("review/experts/A/A.csv")
    sheet.head(1).assign(score=1).to_csv("review/experts/A/A.csv", index=False)
    assert run("review", "compare", "review")[0] == 0
    sheet.head(1).assign(score=2).to_csv("review/experts/A/A.csv", index=False)
    fails_whole(Path("review/scores/A.csv").stat().st_size + 190, "review", "compare", "review")
    fails_whole(300, "review", "merge", "review", "-o", "scores.csv")


def test_an_evaluation_and_its_photos(full_disk):
    def save(rank):
        row = {"system": "fused", "rank": rank, "error_m": 5, "confidence": 1, "verdict": "likely"}
        Evaluation(pd.DataFrame([row]), places=9).save("recall.csv")

    save(1)
    before = contents()
    with full_disk(len(before[Path("recall.photos.csv")])), pytest.raises(OutputError):
        save(2)
    assert contents() == before


def test_the_demos_pictures(full_disk):
    write_town(Path(), places=1)
    before = contents()
    with full_disk(1000), pytest.raises(OutputError):
        write_town(Path(), places=1)
    assert contents() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing(run, monkeypatch, number):
    export(30)
    run(*(command := ["archive", "import", "export.csv", "-o", "a.csv", "--replace"]))
    export(31)
    before, notes, synced = contents(), [], []

    def signal_at_the_second_file(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            signal.raise_signal(number)

    handlers = {one: signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM)}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", signal_at_the_second_file)
        patch.setattr("crossfix.cli.stopping._say", notes.append)
        assert run(*command) == (130, "", "")
    assert len(notes) == 1 and contents() == before
    assert {one: signal.getsignal(one) for one in handlers} == handlers
