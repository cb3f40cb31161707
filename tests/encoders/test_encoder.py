import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModel

from crossfix.arrays import normalize
from crossfix.choices import DEFAULT_MODEL, Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.encoder import Encoder
from crossfix.encoders.runtime import load
from crossfix.errors import ModelError
from crossfix.images.read import read_image

FAMILIES = ["dinov2", "dinov2_with_registers", "dinov3_vit"]


@pytest.fixture
def photo(town):
    return read_image(town / "photos" / "0001.jpg")


@pytest.mark.parametrize("family", FAMILIES)
def test_both_readings_equal_what_transformers_computes(tiny_backbone, photo, family):
    checkpoint = Checkpoint.find(tiny_backbone(family))
    encoder = Encoder(checkpoint, Runtime.FLOAT32)
    pixels = encoder.pixels(photo, (140, 96))
    count = pixels.size // 3 // checkpoint.patch**2
    plain, values = AutoModel.from_pretrained(tiny_backbone(family)).eval(), []
    for name, module in plain.named_modules():
        if name.endswith(("v_proj", "value")):
            module.register_forward_hook(lambda _, __, output: values.append(output))
    scaled = torch.tensor((pixels / 255 - checkpoint.mean) / checkpoint.std).float()
    with torch.no_grad():
        tokens = plain(scaled.permute(2, 0, 1)[None]).last_hidden_state[0, -count:].numpy()

    assert encoder.pooled(photo, (140, 96)) == pytest.approx(normalize(tokens.mean(0)), abs=1e-4)
    ours = load(checkpoint, "PatchValues", Runtime.FLOAT32)(
        pixels=pixels[None], kept=np.arange(count)
    )
    assert ours[0] == pytest.approx(values[-2][0, -count:].numpy(), abs=1e-4)


@pytest.mark.parametrize("family", [*FAMILIES, None])
@pytest.mark.parametrize("size", [(448, 336), (200, 500)])
def test_int8_agrees_with_float32(tiny_backbone, photo, family, size):
    checkpoint = Checkpoint.find(tiny_backbone(family) if family else DEFAULT_MODEL)
    fast, exact = (Encoder(checkpoint, runtime) for runtime in (Runtime.INT8, Runtime.FLOAT32))
    one, other = (encoder.patches(photo.resize(size), 150) for encoder in (fast, exact))
    assert (normalize(one.features) * normalize(other.features)).sum(axis=1).mean() > 0.97
    if family:
        assert fast.pooled(photo, size) @ exact.pooled(photo, size) > 0.99


def test_int8_survives_one_huge_token(tiny_backbone, photo, tmp_path):
    """As in dinov2-base: one MLP unit fires a thousand times as high, for a few tokens."""
    model = AutoModel.from_pretrained(tiny_backbone())
    mlp = model.encoder.layer[0].mlp
    with torch.no_grad():
        mlp.fc2.weight *= 30
        mlp.fc2.weight[:, 0] = 0
        model.embeddings.cls_token[..., 0] = 100
        mlp.fc1.weight[0], mlp.fc1.bias[0] = 300 * torch.eye(64)[0], -1500
    model.save_pretrained(tmp_path)
    fast, exact = (
        Encoder(Checkpoint.find(tmp_path), runtime).patches(photo, 150).features
        for runtime in (Runtime.INT8, Runtime.FLOAT32)
    )
    assert (normalize(fast) * normalize(exact)).sum(axis=1).mean() > 0.99


@pytest.mark.parametrize("corner", range(4))
def test_drift_comes_from_positions_alone(tiny_backbone, photo, tmp_path, corner):
    model = AutoModel.from_pretrained(tiny_backbone())
    model.embeddings.position_embeddings.data[:] = 0
    model.save_pretrained(tmp_path)
    for folder, drifts in (tiny_backbone(), True), (tmp_path, False):
        encoder = Encoder(Checkpoint.find(folder), Runtime.FLOAT32)
        drift = encoder.drift(photo, encoder.patches(photo, 150), corner)
        assert (np.abs(drift).max() > 1e-4) == drifts


def test_features_that_are_no_numbers_are_refused(tiny_backbone, photo, tmp_path):
    model = AutoModel.from_pretrained(tiny_backbone())
    model.embeddings.cls_token.data[:] = float("inf")
    model.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="no numbers"):
        Encoder(Checkpoint.find(tmp_path), Runtime.FLOAT32).patches(photo, 150)


def test_plain_sky_is_left_out(tiny_backbone):
    pixels = np.random.default_rng(0).integers(0, 255, (238, 322, 3), dtype=np.uint8)
    pixels[:119] = 200
    patches = Encoder(Checkpoint.find(tiny_backbone())).patches(Image.fromarray(pixels), 150)
    assert patches.grid == (23, 17)
    assert patches.centres[:, 1].min() >= 0.5


@pytest.mark.parametrize("size", [(4000, 32), (32, 4000), (32, 32)])
def test_any_shape_gives_all_its_patches(tiny_backbone, photo, size):
    patches = Encoder(Checkpoint.find(tiny_backbone())).patches(photo.resize(size), 232)
    assert patches.features.shape == (232, 64)


def test_changed_weights_are_noticed(tiny_backbone, tmp_path):
    shutil.copytree(tiny_backbone(), tmp_path / "model")
    checkpoint = Checkpoint.find(tmp_path / "model")
    shutil.copy(tiny_backbone(seed=1) / "model.safetensors", tmp_path / "model")
    with pytest.raises(ModelError, match="not those that were used"):
        checkpoint.folder()


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ModelError, match="not a DINOv2 or DINOv3"):
        Checkpoint.find(tmp_path)


def test_without_network_or_cache_the_message_says_what_to_do(flat_table, tmp_path):
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "crossfix",
            "gallery",
            "build",
            tmp_path / "g",
            "--street",
            flat_table(),
        ],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "connect once" in done.stderr
    assert "Traceback" not in done.stderr


def test_telemetry_is_off_before_onnx_runtime_loads():
    script = (
        "import os, sys, crossfix.encoders.runtime;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).split() == [
        b"1",
        b"False",
    ]
