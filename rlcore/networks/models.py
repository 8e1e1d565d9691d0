"""The actor, the critic and the Q-network: each a torso and one linear head."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.errors import RlcoreError
from rlcore.functional.distributions import categorical, gaussian
from rlcore.functional.heads import dueling
from rlcore.interfaces import ActionLayout, ObservationLayout
from rlcore.networks.torsos import orthogonal

MakeTorso = Callable[[ObservationLayout], nn.Module]


class Network(nn.Module):
    """Maps the inputs [B, ...] that `ObservationNormalizer` prepares to [B, outputs]."""

    def __init__(
        self, layout: ObservationLayout, make_torso: MakeTorso, outputs: int, gain: float
    ) -> None:
        super().__init__()
        self.layout = layout
        self.torso = make_torso(layout)
        images = [torch.zeros(2, *image.shape) for image in layout.images]
        with torch.no_grad():
            shape = self.torso.eval()(torch.zeros(2, layout.features), *images).shape
        if len(shape) != 2 or shape[0] != 2:
            raise RlcoreError(
                f"The network {type(self.torso).__name__} must return [batch, width]; "
                f"for a batch of 2 it returned {list(shape)}."
            )
        self.head = orthogonal(nn.Linear(shape[1], outputs), gain)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.layout.images:
            return self.head(self.torso(*self._unpack(inputs)))
        return self.head(self.torso(inputs))

    def _unpack(self, inputs: Tensor) -> list[Tensor]:
        """Images stay bytes until they are here, on the device."""
        sizes = [4 * self.layout.features, *(image.nbytes for image in self.layout.images)]
        features, *pixels = inputs.split(sizes, 1)
        parts = [_as_floats(features) if sizes[0] else features.float()]
        for image, raw in zip(self.layout.images, pixels, strict=True):
            values = raw.float() if np.dtype(image.dtype) == np.uint8 else _as_floats(raw)
            scaled = (values - image.low) / (image.high - image.low)
            parts.append(scaled.view(-1, *image.shape))
        return parts


def _as_floats(raw: Tensor) -> Tensor:
    return raw.flatten().clone().view(torch.float32).view(len(raw), -1)


class ActorCritic(nn.Module):
    """Separate networks, so that neither loss disturbs the other's features."""

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        make_torso: MakeTorso,
        initial_log_std: float,
    ) -> None:
        super().__init__()
        self.heads = actions.heads
        # A small gain starts the policy near uniform.
        self.actor = Network(observations, make_torso, actions.continuous or sum(self.heads), 0.01)
        self.critic = Network(observations, make_torso, 1, 1.0)
        if actions.continuous:
            self.log_std = nn.Parameter(torch.full((actions.continuous,), float(initial_log_std)))

    def forward(self, inputs: Tensor, mask: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        """The action's log-probability, the policy's entropy and the value, each [B]."""
        scores = self.actor(inputs)
        if self.heads:
            log_prob, entropy = categorical(scores, mask, action, self.heads)
        else:
            log_prob, entropy = gaussian(scores, self.log_std, action)
        return log_prob, entropy, self.critic(inputs).squeeze(1)


class QNetwork(Network):
    """One output for each value of each head, [B, M]. Q(s, a) is their sum over the heads."""

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        make_torso: MakeTorso,
        dueling: bool,
    ) -> None:
        super().__init__(observations, make_torso, sum(actions.heads) + dueling, 0.1)
        self.heads = actions.heads
        self.dueling = dueling

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = super().forward(inputs)
        return dueling(outputs[:, -1:], outputs[:, :-1], self.heads) if self.dueling else outputs
