import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import crossfix
from crossfix.demo.dataset import write_town
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError, ModelError, OutputError
from crossfix.training import adapt


@pytest.fixture(scope="module")
def bigger(tmp_path_factory):
    write_town(folder := tmp_path_factory.mktemp("bigger"), places=64, seed=5)
    return folder


@pytest.fixture(scope="module")
def learnable(bigger):
    """Triplets whose tiles are their photos in other colours, which a head can learn to undo."""
    table = pd.read_csv(bigger / "triplets.csv")
    rng = np.random.default_rng(0)
    for row in table.itertuples():
        colours = np.tile(rng.integers(0, 256, (1, 3, 3), dtype=np.uint8), (3, 1, 1))
        Image.fromarray(colours).resize((96, 96)).save(bigger / f"{row.id}-photo.png")
        Image.fromarray(255 - colours).resize((96, 96)).save(bigger / f"{row.id}-tile.png")
    table = table.assign(photo=table.id + "-photo.png", aerial=table.id + "-tile.png", street="")
    table["split"] = ["train"] * 40 + ["val"] * 12 + ["test"] * 12
    table.to_csv(bigger / "learnable.csv", index=False)
    return bigger / "learnable.csv"


def aerial_recall(triplets, **options):
    return crossfix.evaluate_triplets(triplets, **options).rates()["aerial"]["R@1"].percent


def test_training_teaches_the_aerial_branch(learnable, tiny_backbone, tmp_path):
    options = {"model": tiny_backbone(), "recipe": "paper"}
    model = crossfix.train(learnable, tmp_path / "model", epochs=60, batch=8, **options)
    assert aerial_recall(learnable, model=model) >= aerial_recall(learnable, **options) + 30


def test_from_triplets_to_table_4_and_a_gallery(run, bigger, tiny_backbone, tmp_path):
    triplets, model = bigger / "triplets.csv", tmp_path / "model"
    training = "train", triplets, "-o", model, "--model", tiny_backbone(), "--epochs", 2
    assert run(*training)[0] == 0
    assert {path.suffix for path in model.rglob("*") if path.is_file()} == {
        ".json",
        ".safetensors",
        ".csv",
        ".png",
    }
    assert "already trained" in run(*training)[2]
    assert "another model" in run(*training, "--seed", 1)[2]

    assert (
        run("evaluate", "--triplets", triplets, "--model", model, "-o", tmp_path / "t.csv")[0] == 0
    )
    assert pd.read_csv(tmp_path / "t.csv").system.tolist() == [
        "aerial",
        "street",
        "fused",
        "fused+sinkhorn",
    ]
    photos, splits = pd.read_csv(tmp_path / "t.photos.csv"), pd.read_csv(model / "splits.csv")
    assert set(photos.id) == set(splits.id[splits.split == "test"])
    assert {"year", "hazard", "lifeline", "rank", "error_m"} <= set(photos)

    crossfix.Gallery.build(tmp_path / "g", aerial=bigger / "aerial.csv", model=model)
    shutil.rmtree(model)
    gallery = crossfix.Gallery.open(tmp_path / "g")
    assert gallery.info().training.startswith("laptop mode")
    assert gallery.locate(bigger / "photos" / "0000.jpg").best.aerial


def test_the_test_split_decides_nothing(learnable, tiny_backbone, tmp_path, caplog):
    table = pd.read_csv(learnable)
    table[table.split != "test"].to_csv(without := learnable.with_name("without.csv"), index=False)
    models = [
        Model.find(
            crossfix.train(one, tmp_path / one.stem, model=tiny_backbone(), epochs=8, batch=8)
        )
        for one in (learnable, without)
    ]
    assert models[0].aerial.head
    assert len({(one.fingerprint, one.aerial_weight, *one.calibration) for one in models}) == 1
    table.assign(split="test").to_csv(without, index=False)
    crossfix.evaluate_triplets(without, model=tmp_path / "without")
    assert "trained on 52 of these 64 test photos" in caplog.text


@pytest.mark.parametrize("family", ["dinov2", "dinov3_vit"])
def test_full_fine_tuning_on_two_processes(bigger, tiny_backbone, tmp_path, two_processes, family):
    table = pd.read_csv(bigger / "triplets.csv").head(8)
    table = pd.concat([table.assign(split=name, id=table.id + name) for name in ("train", "val")])
    table.loc[0, "street"] = "photos/0000.jpg"  # a flat picture among the panoramas
    table.to_csv(triplets := bigger / f"{family}.csv", index=False)
    options = ["--mode=full", "--epochs=3", "--batch=4", f"--model={tiny_backbone(family)}"]
    command = [*two_processes, "-m", "crossfix", "train", triplets, "-o", tmp_path / "m", *options]
    subprocess.run(command, check=True, timeout=300)
    curve = pd.read_csv(tmp_path / "m" / "loss.csv")
    assert curve.groupby("branch").loss.count().to_dict() == {"aerial": 3, "street": 3}
    model, start = Model.find(tmp_path / "m"), Model.find(tiny_backbone(family))
    for branch, rows in curve.groupby("branch"):
        has_changed = getattr(model, branch).fingerprint != start.street.fingerprint
        assert has_changed == (rows.validation.argmax() > 0)
    assert model.fingerprint != Model.find(tiny_backbone(family), model.recipe).fingerprint
    gallery = crossfix.Gallery.build(
        tmp_path / "g", aerial=bigger / "aerial.csv", model=tmp_path / "m"
    )
    assert gallery.info().recipe == "paper"


def test_folders_that_are_no_finished_model(learnable, tiny_backbone, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(OutputError, match="name a new folder"):
        crossfix.train(learnable, tmp_path, model=tiny_backbone())
    (tmp_path / ".training").mkdir()
    with pytest.raises(ModelError, match="unfinished"):
        Model.find(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ModelError, match="unknown format"):
        Model.find(tmp_path)


@pytest.mark.parametrize(("won", "kept"), [(3, False), (12, True)])
def test_adapting_is_kept_only_after_a_clear_win(
    bigger, tiny_backbone, tmp_path, monkeypatch, won, kept
):
    sources = {"street": bigger / "street.csv", "aerial": bigger / "aerial.csv"}
    gallery = crossfix.Gallery.build(tmp_path, **sources, model=tiny_backbone(), recipe="paper")
    before, outcomes = gallery.model.fingerprint, iter([np.zeros(20, bool), np.arange(20) < won])
    monkeypatch.setattr(adapt, "_hits", lambda *_: next(outcomes))
    assert gallery.adapt().kept == kept
    again = crossfix.Gallery.build(tmp_path, **sources, model=tiny_backbone())
    assert (again.model.fingerprint != before) == kept
    assert again.locate(bigger / "photos" / "0000.jpg").best.reference


def test_a_small_gallery_is_not_adapted(town_gallery):
    with pytest.raises(GalleryError, match="needs 60 street images"):
        town_gallery.adapt()
