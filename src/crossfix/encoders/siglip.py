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
from crossfix.encoders.scaling import ScaledByToken
from crossfix.errors import ModelError

_BATCH = 16  # captions
# The share of the patches that is merged away, by the number of blocks still to come. Merging
# earlier would save more, but the model could then no longer read the text of a meme.
_MERGED = {3: 0.4, 2: 0.16}


def picture_tower(folder: Path) -> Any:
    tower = _whole(folder).vision_model
    for block in tower.encoder.layers:
        block.mlp.fc1, block.mlp.fc2 = ScaledByToken(block.mlp.fc1), ScaledByToken(block.mlp.fc2)
    return tower


def picture_vector(tower: Any, image: Tensor) -> Tensor:
    """What the tower gives for a batch of one, nearly: patches that look alike go on as one token.

    This is token merging (Bolya et al., ICLR 2023), and saves an eighth of the work.
    """
    tokens = tower.embeddings(image)
    sizes = torch.ones_like(tokens[0, :, :1])  # how many patches each token stands for
    blocks = tower.encoder.layers
    for done, block in enumerate(blocks):
        if count := int(_MERGED.get(len(blocks) - done, 0) * tower.embeddings.num_patches):
            groups = _alike(block.self_attn.k_proj(block.layer_norm1(tokens))[0], count)
            with torch.autocast("cuda", enabled=False):  # the sums can overflow half precision
                tokens, sizes = groups @ (tokens * sizes) / (groups @ sizes), groups @ sizes
        tokens = block(tokens, sizes.log().T[None, None])
    head, tokens = tower.head, tower.post_layernorm(tokens)
    pooled, _ = head.attention(head.probe, tokens, tokens, attn_mask=sizes.log().T)
    vector: Tensor = pooled + head.mlp(head.layernorm(pooled))
    return vector[0]


def _alike(keys: Tensor, count: int) -> Tensor:
    """Which tokens (columns) make up each new one (rows): `count` even ones join an odd one."""
    keys, own = nn.functional.normalize(keys.float()), torch.eye(len(keys), device=keys.device)
    likeness, partners = (keys[::2] @ keys[1::2].T).max(dim=1)
    order = likeness.argsort(descending=True)
    leaving, staying = order[:count], order[count:]
    joined = own[2 * partners[leaving] + 1].T @ own[2 * leaving]
    return torch.cat([own[2 * staying], (own + joined.float())[1::2]])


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
