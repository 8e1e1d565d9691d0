"""Another optimiser: A2C with RMSprop, as it was first published.

rlcore-train algo=rmsprop.RMSpropA2C env=cartpole
"""

import torch

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.a2c import A2C
from rlcore.interfaces import Setup


class RMSpropA2C(A2C):
    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.learner.optimizer = torch.optim.RMSprop(self.parameters(), lr=self.lr, eps=1e-5)
