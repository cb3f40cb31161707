import json
import subprocess
import sys

import pandas as pd
import pytest


@pytest.fixture
def gallery(town_gallery):
    return town_gallery.store.folder


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "crossfix", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "torch", "PIL", "onnxruntime"}


def test_locating_imports_neither_torch_nor_pandas(gallery, town, tmp_path):
    photo, page = town / "photos" / "0000.jpg", tmp_path / "result.html"
    command = [sys.executable, "-X", "importtime", "-m", "crossfix", "locate", gallery, photo]
    done = subprocess.run([*command, "-o", page], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"torch", "pandas", "huggingface_hub"}
    assert "Synthetic town" in page.read_text()


def test_every_format_holds_the_same_candidates(run, gallery, town, tmp_path):
    photo = town / "photos" / "0000.jpg"
    for name in "a.csv", "a.json", "a.geojson":
        assert run("locate", gallery, photo, "--top", 2, "-o", tmp_path / name)[:2] == (0, "")
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table)[:6] == ["photo", "rank", "lat", "lon", "confidence", "verdict"]
    assert table["rank"].tolist() == [1, 2]
    assert pd.read_json(tmp_path / "a.json").lat.tolist() == pytest.approx(table.lat, abs=1e-7)
    feature = json.loads((tmp_path / "a.geojson").read_text())["features"][0]
    assert feature["geometry"]["coordinates"] == [table.lon[0], table.lat[0]]
    assert table.usng[0] in run("locate", gallery, photo)[1]


def test_a_batch_names_unreadable_files_and_finishes(run, gallery, town, tmp_path):
    photo = town / "photos" / "0000.jpg"
    (cut := tmp_path / "cut.jpg").write_bytes(photo.read_bytes()[:2000])
    code, _, errors = run("locate", gallery, cut, photo, "-o", tmp_path / "a.csv")
    assert code == 0
    assert "cut.jpg is truncated" in errors
    assert set(pd.read_csv(tmp_path / "a.csv").photo) == {str(photo)}


def test_evaluate_writes_the_summary_and_each_photo(run, gallery, flat_table, tmp_path):
    table = flat_table(slice(4), hazard="Flood")
    code, printed, _ = run("evaluate", gallery, table, "--radius", "1km", "-o", tmp_path / "e.csv")
    summary = pd.read_csv(tmp_path / "e.csv")
    assert (code, list(summary)[:5]) == (0, ["system", "R@1", "R@5", "R@10", "R@1%"])
    assert summary[["system", "R@1", "n"]].to_numpy().tolist() == [
        [system, 100, 4] for system in ("street", "fused", "fused+sinkhorn")
    ]
    assert "100.0 (51.0–100.0)" in printed
    assert pd.read_csv(tmp_path / "e.photos.csv").hazard.tolist() == ["Flood"] * 12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("locate nowhere {photo}", "not a gallery"),
        ("locate {gallery} {photo} -o result.docx", "end its name in"),
        ("locate {gallery} {photo} --near somewhere", "somewhere"),
        ("locate {gallery} {photo} --top 0", "1 to 100"),
        ("gallery build new --street missing.csv", "does not exist"),
        ("evaluate {gallery} {photo}", "0000.jpg"),
        ("demo {gallery}", "name a new folder"),
    ],
)
def test_a_mistake_gets_one_sentence(run, gallery, town, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    paths = {"gallery": gallery, "photo": town / "photos" / "0000.jpg"}
    code, printed, errors = run(*(word.format(**paths) for word in arguments.split()))
    assert (code, printed, errors.count("\n")) == (1, "", 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())
