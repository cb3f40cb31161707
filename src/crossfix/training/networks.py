"""The networks that can be trained. Each embeds the photos and the references of a batch."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from crossfix.arrays import Floats, evenly_spaced
from crossfix.encoders.backbone import Pooled
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.compression import PatchCompressor
from crossfix.encoders.model import Branch, Side, head_forward
from crossfix.files import write_text
from crossfix.gallery.store import ImageryType
from crossfix.training.examples import Example

_HEAD_WIDTH = 256
_DROPOUT = 0.3
_PATCHES_PER_STEP = 64


class Network(nn.Module):
    def __init__(self, checkpoint: Checkpoint, logit_scale: float = 1 / 0.07) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        self.log_logit_scale = nn.Parameter(torch.tensor(logit_scale).log())

    def forward(self, batch: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
        """Embed both sides as (examples, vectors, length), and give the inverse temperature."""
        device = self.log_logit_scale.device
        photos, references = self.encode(
            [torch.tensor(example.photo(), device=device) for example in batch],
            [torch.tensor(example.reference(), device=device) for example in batch],
        )
        logit_scale = self.log_logit_scale.exp().clamp(max=100)
        return normalize(photos.float(), dim=-1), normalize(references.float(), dim=-1), logit_scale

    def encode(self, photos: list[Tensor], references: list[Tensor]) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def branch(self, scratch: Path) -> Branch:
        """Export the trained branch, whose weights may lie in `scratch` until it is saved."""
        raise NotImplementedError


class VectorHead(Network):
    """A head for each side. Both start as the same rotation, which keeps untrained cosines."""

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Example]) -> None:
        super().__init__(checkpoint, logit_scale=10)
        sample = [examples[at] for at in evenly_spaced(len(examples), 2000)]
        length = sample[0].photo().shape[-1]
        start = {
            "direct": nn.init.orthogonal_(torch.empty(length, _HEAD_WIDTH), gain=0.3),
            "in": torch.randn(length, _HEAD_WIDTH) / length**0.5,
            "bias": torch.zeros(_HEAD_WIDTH),
            "out": torch.zeros(_HEAD_WIDTH, _HEAD_WIDTH),
        }
        self.head = nn.ParameterDict()
        for side in "photo", "reference":
            vectors = torch.tensor(
                np.concatenate([getattr(pair, side)() for pair in sample])
            ).float()
            scale = vectors.std(dim=0, correction=0)
            fixed = {"mean": vectors.mean(dim=0), "scale": scale + 0.01 * scale.mean() + 1e-6}
            for name, value in (start | fixed).items():
                self.head[f"{side}_{name}"] = nn.Parameter(value.clone(), name in start)

    def encode(self, photos: list[Tensor], references: list[Tensor]) -> tuple[Tensor, Tensor]:
        def through(side: Side, vectors: list[Tensor]) -> Tensor:
            drop = partial(dropout, p=_DROPOUT, training=self.training)
            return torch.as_tensor(head_forward(dict(self.head), side, torch.stack(vectors), drop))

        return through("photo", photos), through("reference", references)

    def branch(self, scratch: Path) -> Branch:
        return Branch(self.checkpoint, {name: _array(value) for name, value in self.head.items()})


class PatchHead(Network):
    """The patch compressor's projection, which starts as an untrained gallery's whitening."""

    mean: Tensor
    whitening: Tensor

    def __init__(
        self, checkpoint: Checkpoint, examples: Sequence[Example], drifts: Sequence[Floats]
    ) -> None:
        super().__init__(checkpoint, logit_scale=60)
        sample = [examples[at].reference() for at in evenly_spaced(len(examples), 256)]
        features = np.concatenate(sample, dtype=np.float32)
        start = PatchCompressor.fit(features, drifts)
        # Steps are taken in whitened space, where they are alike in size in every direction.
        variances, directions = np.linalg.eigh(np.cov(features.T))
        whitening = directions / np.sqrt(
            variances + 0.3 * variances[-start.projection.shape[1]] + 1e-9
        )
        self.register_buffer("mean", torch.tensor(start.mean))
        self.register_buffer("whitening", torch.tensor(whitening).float())
        self.mix = nn.Parameter(torch.tensor(np.linalg.solve(whitening, start.projection)).float())

    def encode(self, photos: list[Tensor], references: list[Tensor]) -> tuple[Tensor, Tensor]:
        count = len(photos[0])
        chosen = (
            torch.randperm(count)
            if self.training
            else torch.tensor(evenly_spaced(count, _PATCHES_PER_STEP))
        )
        sides = torch.stack(photos)[:, chosen[:_PATCHES_PER_STEP]], torch.stack(references)
        first, second = ((side - self.mean) @ (self.whitening @ self.mix) for side in sides)
        return first, second

    def branch(self, scratch: Path) -> Branch:
        projection = _array(self.whitening @ self.mix)
        return Branch(self.checkpoint, {"mean": _array(self.mean), "projection": projection})


class FineTuning(Network):
    """The paper's way: one backbone for both sides, with flips and rotations."""

    def __init__(self, checkpoint: Checkpoint, kind: ImageryType) -> None:
        super().__init__(checkpoint)
        self.kind, self.backbone = kind, Pooled(checkpoint)
        self.backbone.vit.activation_checkpointing_enable({"use_reentrant": False})

    def encode(self, photos: list[Tensor], references: list[Tensor]) -> tuple[Tensor, Tensor]:
        if self.training:
            pairs = [self._augmented(*pair) for pair in zip(photos, references, strict=True)]
            photos, references = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        pictures = [*photos, *references]
        vectors: dict[int, Tensor] = {}
        for shape in dict.fromkeys(picture.shape for picture in pictures):
            alike = [at for at, picture in enumerate(pictures) if picture.shape == shape]
            pooled = self.backbone(torch.stack([pictures[at] for at in alike]))
            vectors |= dict(zip(alike, pooled, strict=True))
        both = torch.stack([vectors[at] for at in range(len(pictures))])[:, None]
        return both[: len(photos)], both[len(photos) :]

    def _augmented(self, photo: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
        """Mirror both or neither. Turn a tile by right angles, and a panorama about its axis."""
        if torch.rand(()) < 0.5:
            photo, reference = photo.flip(1), reference.flip(1)
        quarters, (height, width, _) = int(torch.randint(4, ())), reference.shape
        if self.kind == "aerial":
            return photo, reference.rot90(quarters)
        return photo, reference.roll(quarters * width // 4 if width > height else 0, dims=1)

    def branch(self, scratch: Path) -> Branch:
        try:
            self.backbone.vit.save_pretrained(scratch)
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(f"{scratch} cannot be written ({error})") from error
        colours = {"image_mean": self.checkpoint.mean, "image_std": self.checkpoint.std}
        write_text(scratch / "preprocessor_config.json", json.dumps(colours))
        return Branch(Checkpoint.find(scratch))


def _array(tensor: Tensor) -> Floats:
    return np.ascontiguousarray(tensor.detach().cpu())
