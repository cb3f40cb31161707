import io
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from transformers import AutoModel, AutoTokenizer

from crossfix import fema
from crossfix.arrays import normalize
from crossfix.encoders import siglip
from crossfix.encoders.runtime import load
from crossfix.errors import ModelError
from crossfix.images.read import read_image
from crossfix.triage import PictureKind, Triage, prompts
from crossfix.triage.assess import suggest


def favouring(*captions):
    assert set(captions) <= set(prompts.CAPTIONS)
    return np.array([20.0 * (caption in captions) for caption in prompts.CAPTIONS])


def test_without_merging_the_logits_are_those_of_transformers(tiny_siglip, town, monkeypatch):
    monkeypatch.setattr(siglip, "_MERGED", {})
    photo = read_image(town / "photos" / "0001.jpg")
    pixels = torch.tensor(np.asarray(photo.resize((96, 96), Image.BILINEAR))) / 127.5 - 1
    tokens = AutoTokenizer.from_pretrained(tiny_siglip)(
        prompts.CAPTIONS, padding="max_length", max_length=64, return_tensors="pt"
    )
    plain = AutoModel.from_pretrained(tiny_siglip)
    with torch.no_grad():
        expected = plain(tokens.input_ids, pixels.permute(2, 0, 1)[None]).logits_per_image[0]
        expected -= plain.logit_bias
    ours = Triage(tiny_siglip, "float32").logits(photo)
    assert ours == pytest.approx(expected.numpy(), abs=1e-4)


@torch.no_grad()
def test_merging_equal_patches_changes_nothing(tiny_siglip):
    tower = siglip.picture_tower(tiny_siglip)
    tower.embeddings.position_embedding.weight.zero_()
    image = torch.ones(1, 3, 96, 96)
    image[..., :16, :48] = torch.randn(3, 16, 48, generator=torch.Generator().manual_seed(0))
    lengths = []
    tower.post_layernorm.register_forward_hook(lambda _, __, out: lengths.append(out.shape[1]))
    merged, whole = siglip.picture_vector(tower, image), tower(image).pooler_output
    assert lengths == [17, 36]
    assert merged.numpy() == pytest.approx(whole.numpy(), abs=1e-4)


def test_int8_agrees_with_float32(tiny_siglip, town):
    pixels = np.asarray(read_image(town / "photos" / "0001.jpg").resize((96, 96)))[None]
    fast, exact = (
        normalize(load(Triage(tiny_siglip).checkpoint, "ImageEmbedding", runtime)(pixels=pixels)[0])
        for runtime in ("int8", "float32")
    )
    assert fast @ exact > 0.99


def test_threads_paths_and_bytes_give_the_same(tiny_siglip, town):
    triage, photo = Triage(tiny_siglip), town / "photos" / "0001.jpg"
    with ThreadPoolExecutor(3) as pool:
        seen = set(pool.map(triage.assess, [photo, str(photo), photo.read_bytes()]))
    assert len(seen) == 1
    assert triage.assess(town / "photos" / "0002.jpg") not in seen


def test_a_later_run_loads_neither_torch_nor_transformers(tiny_siglip, town):
    Triage(tiny_siglip, "int8").assess(photo := town / "photos" / "0001.jpg")
    script = (
        "import sys; from crossfix.triage import Triage;"
        "Triage(sys.argv[1], 'int8').assess(sys.argv[2]);"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tiny_siglip, photo], text=True)
    assert printed.strip() == "set()"


def test_without_network_or_cache_the_message_says_what_to_do(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "crossfix", "triage", "photo.jpg"],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "connect once" in done.stderr
    assert "Traceback" not in done.stderr


def test_other_and_damaged_models_are_refused(tiny_backbone, tiny_siglip, town, tmp_path):
    with pytest.raises(ModelError, match="not a SigLIP"):
        Triage(tiny_backbone())
    shutil.copytree(tiny_siglip, tmp_path / "cut")
    (tmp_path / "cut" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="fetch it again"):
        Triage(tmp_path / "cut").assess(town / "photos" / "0001.jpg")


def test_a_clear_picture_gets_suggestions_and_a_doubtful_one_none():
    clear = suggest(favouring("a photo of houses surrounded by flood water"))
    assert clear.relevant > 0.99
    assert (clear.hazard, clear.lifeline) == ("Flood", "Food, Hydration, Shelter")
    assert suggest(favouring("a photo of burned ruins after a fire")).damage is None
    torn = suggest(favouring("a photo of a flood", "a photo of a wildfire", "a photo of a tornado"))
    assert (torn.kind, torn.hazard, torn.lifeline, torn.damage) == (
        PictureKind.PHOTO,
        None,
        None,
        None,
    )
    assert suggest(favouring("a photo of a landslide")).hazard is None


def test_a_map_of_a_flood_has_no_hazard():
    seen = suggest(favouring("a map", "a weather forecast map", "a photo of a flooded street"))
    assert seen.relevant == pytest.approx(1 / 3, abs=1e-3)
    assert (seen.kind, seen.hazard, seen.lifeline) == (PictureKind.MAP, None, None)


def test_answers_are_in_the_one_vocabulary():
    assert set(prompts.DISASTERS) == set(fema.HAZARDS)
    assert set(prompts.LIFELINES) == {*fema.LIFELINES, None}


@given(arrays(np.float32, len(prompts.CAPTIONS), elements=st.floats(-120, 120, width=32)))
def test_relevance_is_a_share_whatever_the_logits(logits):
    seen = suggest(logits)
    assert 0 <= seen.relevant <= 1
    assert seen.relevant >= 0.5 or seen.hazard is None


@pytest.mark.skipif(not os.environ.get("CROSSFIX_SLOW"), reason="converts 1.5 GB of weights")
def test_the_real_model_knows_a_flood_a_fire_and_a_portrait(shared):
    triage = Triage()
    seen = [triage.assess(shared / "social" / "photos" / f"{n}.jpg") for n in (176, 140, 172)]
    assert [(one.kind, one.hazard) for one in seen] == [
        (PictureKind.PHOTO, "Flood"),
        (PictureKind.PHOTO, "Wildfire"),
        (PictureKind.PORTRAIT, None),
    ]


def test_a_screenshot_is_judged_by_its_picture_and_named_by_its_page(
    tiny_siglip, town, monkeypatch
):
    page = Image.new("RGB", (500, 1000), "white")
    page.paste(read_image(town / "photos" / "0001.jpg").resize((440, 330)), (30, 300))
    page.save(file := io.BytesIO(), "PNG")
    triage = Triage(tiny_siglip)
    for inside, kind in ("a photo of a flood", "photo"), ("a photo of food", "screenshot"):
        scores = {True: favouring(inside), False: favouring("a screenshot of text")}
        monkeypatch.setattr(triage, "logits", lambda image, s=scores: s[image.height < 400])
        seen = triage.assess(file.getvalue())
        assert (seen.kind, seen.relevant > 0.5) == (kind, kind == "photo")
