"""A head: a small trained network for each side of a branch, on top of the backbone's vectors."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from crossfix.arrays import Arrays, Floats, unit

Side = Literal["photo", "reference"]


def embed(head: Arrays, side: Side, vectors: Floats) -> Floats:
    """Vectors whose dot products are the branch's similarities."""
    return unit(forward(head, side, vectors) if head else vectors)


def forward(
    head: Mapping[str, Any], side: Side, vectors: Any, dropout: Callable[[Any], Any] = lambda x: x
) -> Any:
    """Works on NumPy arrays and on PyTorch tensors, so searching and training share it."""
    inputs = dropout((vectors - head[f"{side}_mean"]) / head[f"{side}_scale"])
    hidden = dropout((inputs @ head[f"{side}_in"] + head[f"{side}_bias"]).clip(0))
    return inputs @ head[f"{side}_direct"] + hidden @ head[f"{side}_out"]
