"""Symmetric InfoNCE, and the batches that it learns from."""

import numpy as np
import torch
from torch import Tensor

from crossfix.arrays import Floats, Ints
from crossfix.geo import metres

SAME_SPOT = 25  # metres within which two examples are never each other's negatives

_POOL = 2048  # examples among which look-alikes are sought, so that the cost stays linear
_LOOK_ALIKES = 4  # to a group


def similarities(photos: Tensor, references: Tensor) -> Tensor:
    """Average each photo vector's best cosine. Both sides are (examples, vectors, length)."""
    return torch.einsum("pad,rbd->prab", photos, references).max(dim=3).values.mean(dim=2)


def same_spot(xyz: Floats) -> Tensor:
    """Mark the pairs of different examples that show one spot."""
    return torch.from_numpy(metres(xyz[:, None], xyz) <= SAME_SPOT).fill_diagonal_(False)


def info_nce(logits: Tensor, ignored: Tensor, smoothing: float) -> Tensor:
    """Give the mean cross-entropy of rows and columns, whose right answers are on the diagonal."""
    counted = (~ignored).float()
    uniform = counted / counted.sum(dim=1, keepdim=True)
    targets = (1 - smoothing) * torch.eye(len(logits), device=logits.device) + smoothing * uniform
    logits = logits.float().masked_fill(ignored, -1e4)
    cross_entropy = torch.nn.functional.cross_entropy
    return (cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2


def hard_order(embeddings: Floats, xyz: Floats, rng: np.random.Generator) -> Ints:
    """Order the examples in small groups that look alike but show different spots."""
    order: list[int] = []
    for pool in np.array_split(rng.permutation(len(xyz)), -(-len(xyz) // _POOL)):
        alike = embeddings[pool] @ embeddings[pool].T
        free, groups = np.ones(len(pool), dtype=bool), []
        while free.any():
            group: list[int] = []
            open_to_it = free.copy()
            while open_to_it.any() and len(group) < _LOOK_ALIKES:
                likeness = alike[group[0]] if group else 0
                group.append(int(np.where(open_to_it, likeness, -np.inf).argmax()))
                open_to_it &= metres(xyz[pool], xyz[pool[group[-1]]]) > SAME_SPOT
            free[group] = False
            groups.append(pool[group])
        order += [example for at in rng.permutation(len(groups)) for example in groups[at]]
    return np.array(order)
