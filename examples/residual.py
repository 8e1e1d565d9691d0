"""A custom network: a torso, on which rlcore puts the policy, value or Q head.

rlcore-train --config-dir configs env=cartpole network=residual network.blocks=2
"""

from torch import Tensor, nn

from rlcore.interfaces import ObservationLayout


class Residual(nn.Module):
    def __init__(self, layout: ObservationLayout, width: int, blocks: int) -> None:
        super().__init__()
        self.embed = nn.Linear(layout.features, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())
            for _ in range(blocks)
        )

    def forward(self, features: Tensor) -> Tensor:
        """Normalised features [B, F] to [B, width]."""
        hidden = self.embed(features)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return hidden
