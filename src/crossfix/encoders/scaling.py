"""Keep a transformer's few huge tokens from rounding all others to zero in int8."""

from typing import Any

from torch import Tensor, nn


class ScaledByToken(nn.Module):
    """A linear layer that gives the same output, but whose input has one scale for each token."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, tokens: Tensor) -> Tensor:
        scales = tokens.abs().amax(dim=-1, keepdim=True).clamp(min=1)
        outputs = nn.functional.linear(tokens / scales, self.weight) * scales
        return outputs if self.bias is None else outputs + self.bias


def scale_dino(vit: Any) -> None:
    """Scale the last layer of each MLP by token, since that is where the huge tokens arrive.

    DINOv2's small model has no such tokens, and is left as it is.
    """
    if vit.config.model_type == "dinov2" and vit.config.hidden_size == 384:
        return
    for parent in list(vit.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and layer.in_features > layer.out_features:
                setattr(parent, name, ScaledByToken(layer))
