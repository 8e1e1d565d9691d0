"""A network of PyTorch's own attention: the features become tokens, which attend to each other.

rlcore-train --config-dir configs env=cartpole network=transformer
"""

import torch
from torch import Tensor, nn

from rlcore.interfaces import ObservationLayout


class Transformer(nn.Module):
    def __init__(self, layout: ObservationLayout, tokens: int, width: int, heads: int) -> None:
        super().__init__()
        self.embed = nn.Linear(layout.features, tokens * width)
        self.position = nn.Parameter(0.1 * torch.randn(tokens, width))
        self.layer = nn.TransformerEncoderLayer(
            width, heads, dim_feedforward=2 * width, dropout=0.0, batch_first=True
        )

    def forward(self, features: Tensor) -> Tensor:
        """Normalised features [B, F] to [B, width]."""
        tokens = self.embed(features).unflatten(1, self.position.shape) + self.position
        return self.layer(tokens).mean(1)
