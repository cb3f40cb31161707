import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import crossfix
from crossfix.choices import Runtime
from crossfix.cli import app
from crossfix.encoders.describer import PatchDescriber
from crossfix.encoders.encoder import Encoder
from crossfix.encoders.model import Model
from crossfix.errors import ModelError, OutputError
from crossfix.geo import offset
from crossfix.sources.labelled import Labelled
from crossfix.training.examples import FeatureCache, patch_views
from crossfix.training.trainer import Trainer

FAMILIES = "dinov2", "dinov3_vit"


@pytest.fixture(scope="module")
def learnable(tmp_path_factory):
    """Triplets whose tiles are their photos in other colours, which a head can learn to undo."""
    folder, rng = tmp_path_factory.mktemp("learnable"), np.random.default_rng(0)
    lat, lon = offset(27, -85, *(30 * np.array(np.divmod(range(64), 8))))
    table = pd.DataFrame({"id": [f"place-{at}" for at in range(64)], "lat": lat, "lon": lon})
    table = table.assign(photo=table.id + "-photo.png", aerial=table.id + "-tile.png")
    for row in table.itertuples():
        colours = np.tile(rng.integers(0, 256, (1, 3, 3), dtype=np.uint8), (3, 1, 1))
        Image.fromarray(colours).resize((96, 96)).save(folder / row.photo)
        Image.fromarray(255 - colours).resize((96, 96)).save(folder / row.aerial)
    table["split"] = ["train"] * 40 + ["val"] * 12 + ["test"] * 12
    table.to_csv(folder / "learnable.csv", index=False)
    return folder / "learnable.csv"


@pytest.fixture
def town_table(town):
    table = pd.read_csv(town / "triplets.csv")
    return table.assign(**{role: town / table[role] for role in ("photo", "street", "aerial")})


def aerial_recall(triplets, **options):
    return crossfix.evaluate_triplets(triplets, **options).rates()["aerial"]["R@1"].percent


def test_training_teaches_the_aerial_branch(learnable, tiny_backbone, tmp_path):
    options = {"model": tiny_backbone(), "recipe": "paper"}
    model = crossfix.train(learnable, tmp_path / "model", epochs=60, batch=8, **options)
    assert aerial_recall(learnable, model=model) >= aerial_recall(learnable, **options) + 30


def test_from_triplets_to_table_4_and_a_gallery(run, town, tiny_backbone, tmp_path):
    triplets, model = town / "triplets.csv", tmp_path / "model"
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

    crossfix.Gallery.build(tmp_path / "g", aerial=town / "aerial.csv", model=model)
    shutil.rmtree(model)
    gallery = crossfix.Gallery.open(tmp_path / "g")
    assert gallery.info().training.startswith("laptop mode")
    assert gallery.locate(town / "photos" / "0000.jpg").best.aerial


def test_the_test_split_decides_nothing(learnable, tiny_backbone, tmp_path, caplog):
    table = pd.read_csv(learnable).iloc[np.r_[24:46, 60:64]]
    table.to_csv(whole := learnable.with_name("whole.csv"), index=False)
    table[table.split != "test"].to_csv(without := learnable.with_name("without.csv"), index=False)
    models = [
        Model.find(
            crossfix.train(one, tmp_path / one.stem, model=tiny_backbone(), epochs=8, batch=8)
        )
        for one in (whole, without)
    ]
    assert models[0].aerial.head
    assert (
        len({(one.fingerprint, one.aerial_weight, *one.calibration.values()) for one in models})
        == 1
    )
    table.tail(6).assign(split="test").to_csv(without, index=False)
    crossfix.evaluate_triplets(without, model=tmp_path / "without")
    assert "trained on 2 of these 6 test photos" in caplog.text


def test_a_photo_is_encoded_once_for_both_branches(
    town_table, tiny_backbone, tmp_path, monkeypatch
):
    seen, patches = [], Encoder.patches

    def counted(self, image, count):
        seen.append(image.tobytes())
        return patches(self, image, count)

    monkeypatch.setattr(Encoder, "patches", counted)
    features = FeatureCache(
        PatchDescriber(Model.find(tiny_backbone()), Runtime.FLOAT32), tmp_path, patch_views
    )
    labelled = Labelled.from_triplets(town_table.head(1))
    assert len(features.street(labelled)) == len(features.aerial(labelled)) == 1
    assert len(seen) == len(set(seen)) == 1 + 8 + 1  # the photo, the views and the tile


def test_full_fine_tuning_on_two_processes(town_table, tiny_backbone, tmp_path, two_processes):
    table = town_table.head(4).assign(street=town_table.photo)
    table.loc[0, "street"] = town_table.street[0]  # a panorama among the flat pictures
    table.assign(image=table.aerial).to_csv(tmp_path / "aerial.csv", index=False)
    table = pd.concat([table.assign(split=name, id=table.id + name) for name in ("train", "val")])
    table.to_csv(tmp_path / "triplets.csv", index=False)
    backbones = map(tiny_backbone, FAMILIES)
    subprocess.run([*two_processes, __file__, tmp_path, *backbones], check=True, timeout=300)

    for family in FAMILIES:
        curve = pd.read_csv(tmp_path / family / "loss.csv")
        assert curve.groupby("branch").loss.count().to_dict() == {"aerial": 2, "street": 2}
        model = Model.find(tmp_path / family)
        start = Model.find(tiny_backbone(family), model.recipe)
        for branch, rows in curve.groupby("branch"):
            has_changed = getattr(model, branch).fingerprint != start.street.fingerprint
            assert has_changed == (rows.validation.argmax() > 0)
        assert model.fingerprint != start.fingerprint
        sources = {"aerial": tmp_path / "aerial.csv", "model": tmp_path / family}
        gallery = crossfix.Gallery.build(tmp_path / f"g-{family}", **sources, runtime="float32")
        assert gallery.info().recipe == "paper"


def test_a_full_disk_leaves_no_model_and_the_run_resumes(
    run, full_disk, learnable, tiny_backbone, tmp_path
):
    pd.read_csv(learnable).iloc[36:42].to_csv(few := learnable.with_name("few.csv"), index=False)
    options = "--model", tiny_backbone(), "--recipe=paper", "--runtime=float32", "--epochs=1"
    with full_disk(100_000):  # room for the features, but not for the trainer's state
        code, _, messages = run("train", few, "-o", tmp_path, *options)
    assert code == 1 and "aerial.safetensors cannot be written" in messages.splitlines()[-1]
    with pytest.raises(ModelError, match="unfinished"):
        Model.find(tmp_path)
    assert run("train", few, "-o", tmp_path, *options)[0] == 0


def test_folders_that_are_no_finished_model(learnable, tiny_backbone, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(OutputError, match="name a new folder"):
        crossfix.train(learnable, tmp_path, model=tiny_backbone())
    (tmp_path / ".training").mkdir()
    with pytest.raises(ModelError, match="unfinished"):
        Model.find(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ModelError, match="unknown format"):
        Model.find(tmp_path)


if __name__ == "__main__":  # both families in one launch, because starting takes longest
    validate = Trainer._validate

    def aerial_improves(self, examples):
        return validate(self, examples) + len(self.history) * (self.network.kind == "aerial")

    Trainer._validate = aerial_improves
    folder, *backbones = map(Path, sys.argv[1:])
    for family, backbone in zip(FAMILIES, backbones, strict=True):
        options = "--mode=full", "--epochs=2", "--batch=4", "--runtime=float32"
        paths = str(folder), f"--output={folder / family}", f"--model={backbone}"
        app(["train", *paths, *options], standalone_mode=False)
