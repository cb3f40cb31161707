import json
import math

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from crossfix.choices import Runtime
from crossfix.encoders.backbone import Pooled
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.encoder import Encoder
from crossfix.errors import ModelError

WIDTH = 128
SATELLITE = {"mean": [0.430, 0.411, 0.296], "std": [0.213, 0.156, 0.143]}
PIXELS = np.random.default_rng(0).integers(0, 255, (48, 80, 3), dtype=np.uint8)
# The first pooled features that timm 1.0.32 computes from `weights` and `PIXELS`.
TIMM = {
    "vit_small_patch16_dinov3": [-2.57559, 0.45652, 0.38212, -1.03993],
    "vit_small_patch16_dinov3_qkvb": [-1.48557, 0.45248, -2.92374, -2.621],
    "vit_small_plus_patch16_dinov3": [-1.5465, 0.45558, -0.4538, -3.21526],
    "vit_small_plus_patch16_dinov3_qkvb": [-1.40718, 0.45512, -2.03739, -0.77842],
}


def weights(variant):
    """Two blocks, with timm's names and shapes."""
    layers = {"norm1": (WIDTH,), "norm2": (WIDTH,), "attn.proj": (WIDTH, WIDTH)}
    firsts = ["mlp.fc1_g", "mlp.fc1_x"] if "plus" in variant else ["mlp.fc1"]
    layers |= dict.fromkeys(firsts, (4 * WIDTH, WIDTH)) | {"mlp.fc2": (WIDTH, 4 * WIDTH)}
    vectors = ["gamma_1", "gamma_2", *(["attn.q_bias", "attn.v_bias"] if "qkvb" in variant else [])]
    block = dict.fromkeys(vectors, (WIDTH,)) | {"attn.qkv.weight": (3 * WIDTH, WIDTH)}
    block |= with_biases(layers)
    shapes = {"cls_token": (1, 1, WIDTH), "reg_token": (1, 4, WIDTH)}
    shapes |= with_biases({"patch_embed.proj": (WIDTH, 3, 16, 16), "norm": (WIDTH,)})
    shapes |= {f"blocks.{n}.{name}": shape for n in (0, 1) for name, shape in block.items()}
    random = np.random.default_rng(0)
    return {
        name: torch.tensor(random.uniform(-2, 2, shape) / math.prod(shape[1:]) ** 0.5).float()
        for name, shape in shapes.items()
    }


def with_biases(layers):
    biases = {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    return {f"{name}.weight": shape for name, shape in layers.items()} | biases


def saved(folder, architecture, tensors):
    config = {"architecture": architecture, "pretrained_cfg": SATELLITE}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "model.safetensors")
    return Checkpoint.find(folder)


@pytest.mark.parametrize("variant", TIMM)
def test_features_equal_timms(tmp_path, variant):
    model = Pooled(saved(tmp_path, variant, weights(variant)))
    with torch.no_grad():
        pooled = model(torch.tensor(PIXELS)[None])
    assert pooled[0, :4].tolist() == pytest.approx(TIMM[variant], abs=1e-4)


def test_it_runs_as_int8(tmp_path):
    variant = "vit_small_plus_patch16_dinov3"
    checkpoint, picture = saved(tmp_path, variant, weights(variant)), Image.fromarray(PIXELS)
    fast, exact = (Encoder(checkpoint, runtime) for runtime in (Runtime.INT8, Runtime.FLOAT32))
    assert fast.pooled(picture, (80, 48)) @ exact.pooled(picture, (80, 48)) > 0.99


@pytest.mark.parametrize("lost", ["cls_token", "blocks.1.gamma_2"])
def test_a_missing_weight_is_refused(tmp_path, lost):
    tensors = weights(variant := "vit_small_patch16_dinov3")
    del tensors[lost]
    with pytest.raises(ModelError, match="fetch it again"):
        Pooled(saved(tmp_path, variant, tensors))


def test_timms_other_models_are_refused(tmp_path):
    with pytest.raises(ModelError, match="not a DINOv2 or DINOv3 ViT"):
        saved(tmp_path, "convnext_tiny", weights(""))
