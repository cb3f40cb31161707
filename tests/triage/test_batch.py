import shutil

import pandas as pd
import pytest
from PIL import Image

import crossfix
from crossfix.errors import CrossfixError
from crossfix.triage import Triage


@pytest.fixture
def photos(town, tmp_path):
    """Two photos, a crop of the first, and a file that is no picture."""
    (folder := tmp_path / "photos").mkdir()
    shutil.copy(town / "photos" / "0001.jpg", folder / "a.jpg")
    shutil.copy(town / "photos" / "0007.jpg", folder / "b.jpg")
    with Image.open(folder / "a.jpg") as first:
        first.crop((30, 20, first.width - 20, first.height)).save(folder / "c.png")
    (folder / "d.jpg").write_text("not found")
    return folder


def test_every_file_gets_a_row(run, photos, tiny_siglip, tmp_path):
    code, out, err = run("triage", photos, "--model", tiny_siglip, "-o", tmp_path / "t.csv")
    table = pd.read_csv(tmp_path / "t.csv")
    assert (code, out) == (0, "")
    assert "d.jpg is not a picture" in err
    assert table.photo.tolist() == [str(path) for path in sorted(photos.iterdir())]
    assert table.duplicate_of.fillna("").tolist() == ["", "", str(photos / "a.jpg"), ""]
    assert table.relevant.between(0, 1).tolist() == [True, True, True, False]
    assert table.error.notna().tolist() == [False, False, False, True]


def test_the_printed_table(run, photos, tiny_siglip):
    code, out, _ = run("triage", photos, "--model", tiny_siglip)
    header, _, _, crop, broken = out.splitlines()
    assert code == 0
    assert header.split()[:2] == ["photo", "relevant"]
    assert crop.endswith("a.jpg")
    assert broken.split()[1:] == ["unreadable"]


def test_a_batch_resumes_and_changes_no_answer(photos, tiny_siglip, monkeypatch):
    alone = Triage(tiny_siglip).assess(photos / "b.jpg")
    crossfix.triage_photos([photos / "a.jpg", photos / "b.jpg"], model=tiny_siglip)
    monkeypatch.setattr(Triage, "logits", lambda *_: pytest.fail("assessed again"))
    [row] = crossfix.triage_photos(photos / "b.jpg", model=tiny_siglip).itertuples()
    assert (row.relevant, row.kind) == (pytest.approx(alone.relevant, abs=1e-6), alone.kind)


def test_a_file_that_changed_is_assessed_again(photos, tiny_siglip):
    before = crossfix.triage_photos(photos / "a.jpg", model=tiny_siglip)
    shutil.copy(photos / "b.jpg", photos / "a.jpg")
    after = crossfix.triage_photos(photos / "a.jpg", model=tiny_siglip)
    assert before.fingerprint[0] != after.fingerprint[0]


@pytest.mark.parametrize("name", ["old.csv", "old.json", "old.parquet"])
def test_an_earlier_output_is_enough(run, photos, tiny_siglip, tmp_path, name):
    old = [photos / "a.jpg", photos / "d.jpg"]
    run("triage", *old, "--model", tiny_siglip, "-o", tmp_path / name)
    (photos / "a.jpg").unlink()
    table = crossfix.triage_photos(photos, earlier=tmp_path / name, model=tiny_siglip)
    assert table.duplicate_of.fillna("").tolist() == ["", str(photos / "a.jpg"), ""]
    assert table.duplicate_in[1] == str(tmp_path / name)


def test_an_earlier_folder_may_hold_the_batch_too(photos, tiny_siglip):
    batch = [photos / "b.jpg", photos / "c.png"]
    table = crossfix.triage_photos(batch, earlier=photos, model=tiny_siglip)
    assert table.duplicate_of.fillna("").tolist() == ["", str(photos / "a.jpg")]


def test_mistakes_are_explained(photos, tiny_siglip, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.csv").write_text("photo,fingerprint\na.jpg,AAAA\n")
    for given, earlier, message in [
        (tmp_path / "empty", [], "no photo to triage"),
        (photos / "d.jpg", [], "no readable photo"),
        (photos, tmp_path / "empty", "no earlier photo"),
        (photos, tmp_path / "missing", "does not exist"),
        (photos, tmp_path / "cut.csv", "line 2"),
    ]:
        with pytest.raises(CrossfixError, match=message):
            crossfix.triage_photos(given, earlier=earlier, model=tiny_siglip)
