"""SigLIP's two towers in PyTorch: one for pictures, and one for captions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from crossfix.arrays import Floats
from crossfix.errors import ModelError

_BATCH = 16  # captions


class _ScaledByToken(nn.Module):
    """A linear layer that gives the same output, but survives int8.

    A few of SigLIP's tokens are a hundred times as large as the rest, which one scale for the
    whole picture would round to zero.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, tokens: Tensor) -> Tensor:
        scales = tokens.abs().amax(dim=-1, keepdim=True).clamp(min=1)
        return nn.functional.linear(tokens / scales, self.weight) * scales + self.bias


def picture_tower(folder: Path) -> Any:
    tower = _whole(folder).vision_model
    for block in tower.encoder.layers:
        block.mlp.fc1, block.mlp.fc2 = _ScaledByToken(block.mlp.fc1), _ScaledByToken(block.mlp.fc2)
    return tower


@torch.inference_mode()
def caption_vectors(folder: Path, captions: Sequence[str]) -> Floats:
    """A row for each caption, whose product with a picture's unit vector is a logit."""
    model = _whole(folder)
    with _loading(folder):
        tokens = AutoTokenizer.from_pretrained(folder)(
            [caption.lower() for caption in captions],  # lower case and padded, as in training
            padding="max_length",
            max_length=model.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        ).input_ids
    vectors = torch.cat([model.text_model(batch).pooler_output for batch in tokens.split(_BATCH)])
    scaled: Floats = (nn.functional.normalize(vectors) * model.logit_scale.exp()).numpy()
    return scaled


def _whole(folder: Path) -> Any:
    """Weights are mapped from their file, so a tower that is not used takes no memory."""
    logging.disable_progress_bar()
    with _loading(folder):
        return AutoModel.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # transformers warns of token numbers that SigLIP never uses
    try:
        yield
    except Exception as error:  # safetensors', the tokenizer's and transformers' own
        raise ModelError(
            f"The model in {folder} is incomplete or damaged ({type(error).__name__}): delete it "
            "and fetch it again, with its tokenizer."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
