"""A PyTorch module for each output that crossfix takes from a vision transformer."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, GradientCheckpointingLayer
from transformers.utils import logging

from crossfix.encoders import siglip, timm_layout
from crossfix.encoders.checkpoint import Checkpoint, in_timm_layout

_LONGEST_SIDE = 96  # patches


class Backbone(nn.Module):
    """A transformers ViT that takes uint8 pixels shaped (batch, height, width, 3)."""

    mean: Tensor
    std: Tensor

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        logging.disable_progress_bar()
        self.vit = self.load(checkpoint.folder())
        self.prefix = 1 + getattr(self.vit.config, "num_register_tokens", 0)
        self.register_buffer("mean", 255 * torch.tensor(checkpoint.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(checkpoint.std).view(3, 1, 1))

    def load(self, folder: Path) -> Any:
        vit = (
            timm_layout.load(folder)
            if in_timm_layout(folder)
            else AutoModel.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)
        )
        if hasattr(vit.embeddings, "interpolate_pos_encoding"):
            _resize_positions_by_matrix(vit)
        return vit

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.std


class Pooled(Backbone):
    """The mean of the last layer's patch tokens, as in the paper."""

    def forward(self, pixels: Tensor) -> Tensor:
        tokens: Tensor = self.vit(self.normalised(pixels)).last_hidden_state
        return tokens[:, self.prefix :].mean(dim=1)


class PatchValues(Backbone):
    """The value projections of the last block but one, for the `kept` patches alone.

    Those match across viewpoints better than any layer's output. Patches that are left out and
    blocks that come later cost nothing.
    """

    def depth(self, blocks: int) -> int:
        """Give the number of the block that is read, counted from 1."""
        return max(1, blocks - 1)

    def forward(self, pixels: Tensor, kept: Tensor) -> Tensor:
        image = self.normalised(pixels)
        tokens = self.vit.embeddings(image)
        tokens = torch.cat([tokens[:, : self.prefix], tokens[:, kept + self.prefix]], dim=1)
        extra = {}
        if rotary := _named(self.vit, "rotary_emb", "rope_embeddings"):
            extra["position_embeddings"] = tuple(part[kept] for part in rotary(image))
        blocks: list[Any] = [
            module for module in self.modules() if isinstance(module, GradientCheckpointingLayer)
        ]
        *before, tapped = blocks[: self.depth(len(blocks))]
        for block in before:
            tokens = block(tokens, **extra)
        values: Tensor = _named(tapped, "v_proj", "value")(tapped.norm1(tokens[:, self.prefix :]))
        return values


class EarlierPatchValues(PatchValues):
    """The same, five sixths of the way through. A large backbone matches best there."""

    def depth(self, blocks: int) -> int:
        return round(blocks * 5 / 6)


class MiddlePatchValues(PatchValues):
    """The same, two thirds of the way through. Aerial pictures match as well there, and sooner."""

    def depth(self, blocks: int) -> int:
        return round(blocks * 2 / 3)


class ImageEmbedding(Backbone):
    """SigLIP's embedding of a whole picture, which can be compared with text embeddings."""

    def load(self, folder: Path) -> Any:
        return siglip.picture_tower(folder)

    def forward(self, pixels: Tensor) -> Tensor:
        return siglip.picture_vector(self.vit, self.normalised(pixels))


def _named(module: nn.Module, *names: str) -> Any:
    """Find the first submodule with one of these names, which vary with transformers' version."""
    parts = (part for path, part in module.named_modules() if path.split(".")[-1] in names)
    return next(parts, None)


def _resize_positions_by_matrix(vit: Any) -> None:
    """Resize DINOv2's position grid with two small products that equal its bicubic resize.

    ONNX Runtime's own bicubic resize takes a quarter of the whole encoder's time.
    """
    embeddings, patch = vit.embeddings, vit.config.patch_size
    side = round((embeddings.position_embeddings.shape[1] - 1) ** 0.5)
    matrices = torch.zeros(_LONGEST_SIDE + 1, _LONGEST_SIDE, side)
    for size in range(1, _LONGEST_SIDE + 1):
        matrices[size, :size] = nn.functional.interpolate(
            torch.eye(side)[None, None],
            size=(size, side),
            mode="bicubic",
            antialias=vit.config.model_type == "dinov2_with_registers",
        )
    embeddings.register_buffer("resizers", matrices, persistent=False)

    def positions(_: Tensor, height: int, width: int) -> Tensor:
        down, across = (embeddings.resizers[n // patch][: n // patch] for n in (height, width))
        first, grid = embeddings.position_embeddings.split([1, side * side], dim=1)
        rows = (down @ grid.reshape(side, -1)).reshape(-1, side, grid.shape[-1])
        return torch.cat([first, (across @ rows).flatten(0, 1)[None]], dim=1)

    embeddings.interpolate_pos_encoding = positions
