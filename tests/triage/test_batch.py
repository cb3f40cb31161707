import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import crossfix
from crossfix.errors import CrossfixError, OutputError
from crossfix.images.read import read_image
from crossfix.tables import read_table, write_table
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


@pytest.mark.parametrize("name", ["seen.csv", "seen.json", "seen.parquet"])
def test_an_output_that_is_also_earlier_keeps_its_rows(run, photos, tiny_siglip, name):
    seen = photos / name
    first = crossfix.triage_photos(photos / "a.jpg", model=tiny_siglip)
    write_table(first.drop(columns="seconds").assign(**{"My notes": "=checked"}), seen)
    (photos / "a.jpg").unlink()
    for _ in range(2):
        code, _, err = run("triage", photos, "--earlier", seen, "-o", seen, "--model", tiny_siglip)
        table = read_table(seen)
        assert (code, "1 reposts" in err) == (0, True)
        assert [Path(photo).name for photo in table.photo] == ["a.jpg", "b.jpg", "c.png", "d.jpg"]
        assert table.fingerprint.iloc[0] == first.fingerprint[0]
        assert float(table.relevant.iloc[0]) == first.relevant[0]
        assert table.duplicate_of.tolist() == ["", "", str(photos / "a.jpg"), ""]
        assert table.my_notes.tolist() == ["=checked", "", "", ""]
    assert b"My notes" in seen.read_bytes()


def test_a_photo_is_never_overwritten(photos, tiny_siglip):
    misnamed = (photos / "a.jpg").rename(photos / "a.json")
    content = misnamed.read_bytes()
    with pytest.raises(OutputError, match="is an input"):
        crossfix.triage_photos(misnamed, output=misnamed, model=tiny_siglip)
    assert misnamed.read_bytes() == content


def test_a_video_is_triaged_and_its_copies_and_stills_are_reposts(town, tiny_siglip, tmp_path):
    stills = [read_image(town / "photos" / f"{n:04}.jpg").resize((320, 240)) for n in range(1, 8)]

    def film(name, frames):
        frames[0].save(tmp_path / name, save_all=True, append_images=frames[1:], duration=500)

    film("a.gif", stills[:4])
    film("b.webp", [still.resize((280, 210)) for still in stills[:4]])
    film("c.gif", [stills[0], *stills[4:]])  # only its opening is the same
    stills[2].save(tmp_path / "d.jpg")
    (tmp_path / "e.txt").write_text("notes")
    table = crossfix.triage_photos(tmp_path, model=tiny_siglip)
    original = str(tmp_path / "a.gif")
    assert table.duplicate_of.fillna("").tolist() == ["", original, "", original, ""]
    assert table.seconds.notna().tolist() == [True, True, True, False, False]
    assert "e.txt is not a picture" in table.error[4]
    again = crossfix.triage_photos(tmp_path / "b.webp", earlier=original, model=tiny_siglip)
    assert again.duplicate_of[0] == original


def test_a_table_of_posts_keeps_its_rows_and_columns(photos, tiny_siglip, tmp_path):
    names = ["photos/a.jpg", "", "photos/c.png", "gone.jpg", ""]
    posts = pd.DataFrame({"photo": names, "caption": list("vwxyz"), "hazard": "mine", "post": "7"})
    posts.to_csv(path := tmp_path / "posts.csv", index=False)
    table = crossfix.triage_photos(path, model=tiny_siglip, output=tmp_path / "seen.csv")
    assert table.photo.fillna("").tolist() == names
    assert table[["caption", "post_hazard", "post"]].to_numpy().tolist() == [
        [caption, "mine", "7"] for caption in "vwxyz"
    ]
    assert table.duplicate_of.fillna("").tolist() == ["", "", "photos/a.jpg", "", ""]
    assert table.error.notna().tolist() == [False, False, False, True, False]

    posts.assign(caption=list("vwxy!")).to_csv(path, index=False)
    seen = tmp_path / "seen.csv"
    crossfix.triage_photos(path, model=tiny_siglip, earlier=seen, output=seen)
    assert pd.read_csv(seen).caption.tolist() == list("vwxyz!")
