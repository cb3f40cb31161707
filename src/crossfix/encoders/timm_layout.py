"""DINOv3 weights as timm publishes them, read into a transformers model without timm."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossfix.errors import ModelError

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import DINOv3ViTConfig

_ARCHITECTURE = re.compile(r"vit_\w+_patch(\d+)_dinov3(_qkvb)?")
_RENAMED = {
    r"^cls_token": "embeddings.cls_token",
    r"^reg_token": "embeddings.register_tokens",
    r"^patch_embed\.proj": "embeddings.patch_embeddings",
    r"^blocks": "layer",
    r"attn\.([qv])_bias": r"attention.\1_proj.bias",
    r"attn\.proj": "attention.o_proj",
    r"gamma_(\d)": r"layer_scale\1.lambda1",
    r"fc1_g": "gate_proj",
    r"fc1(_x)?": "up_proj",
    r"fc2": "down_proj",
}


def translated(config: dict[str, Any]) -> dict[str, Any]:
    """What timm's config.json says, in the words of transformers. Empty for any other model."""
    named = _ARCHITECTURE.fullmatch(str(config.get("architecture")))
    if not named:
        return {}
    trained = config.get("pretrained_cfg", {})
    colours = {f"image_{key}": trained[key] for key in ("mean", "std") if key in trained}
    return {"model_type": "dinov3_vit", "patch_size": int(named[1]), **colours}


def load(folder: Path) -> Any:
    """The `DINOv3ViTModel` that computes what timm would with these weights."""
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file
    from transformers import DINOv3ViTModel

    refusal = ModelError(
        f"{folder} lacks a whole model.safetensors of one of timm's DINOv3 ViTs: fetch it again."
    )
    try:
        weights = _renamed(load_file(folder / "model.safetensors"))
        loaded: Any = DINOv3ViTModel.from_pretrained(
            None,
            config=_config(weights),
            state_dict=weights,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise refusal from error
    model, report = loaded
    if any(report.values()):  # a weight left random or unused would spoil results in silence
        raise refusal
    return model


def _renamed(timm: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {"embeddings.mask_token": timm["cls_token"] * 0}  # for pretraining only
    for name, tensor in timm.items():
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        if "attn.qkv" in name:
            for letter, third in zip("qkv", tensor.chunk(3), strict=True):
                weights[name.replace("attn.qkv", f"attention.{letter}_proj")] = third.clone()
        elif not name.startswith("head."):
            weights[name] = tensor
    return weights


def _config(weights: dict[str, Tensor]) -> DINOv3ViTConfig:
    from transformers import DINOv3ViTConfig

    width, _, patch, _ = weights["embeddings.patch_embeddings.weight"].shape
    return DINOv3ViTConfig(
        hidden_size=width,
        patch_size=patch,
        intermediate_size=len(weights["layer.0.mlp.up_proj.weight"]),
        num_hidden_layers=sum(name.endswith("norm1.weight") for name in weights),
        num_attention_heads=min(width // 64, 32),  # only the 7B model has heads wider than 64
        num_register_tokens=weights["embeddings.register_tokens"].shape[1],
        query_bias=(biased := "layer.0.attention.q_proj.bias" in weights),
        value_bias=biased,
        use_gated_mlp=(gated := "layer.0.mlp.gate_proj.weight" in weights),
        hidden_act="silu" if gated else "gelu",
        pos_embed_rescale=None,  # timm does not jitter positions in training
    )
