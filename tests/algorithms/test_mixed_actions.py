import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from tests.helpers import train


class Bet(gymnasium.Env):
    """Ten steps. Each shows a coin, and pays the amount bet if the coin is named. Best 10."""

    observation_space = Box(0, 10, (2,))
    action_space = Dict(side=Discrete(2), amount=Box(0, 1, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.toss(), {}

    def toss(self):
        self.coin = self.np_random.integers(2)
        return np.array([self.coin, self.steps], np.float32)

    def step(self, action):
        reward = (action["side"] == self.coin) * action["amount"].item()
        self.steps += 1
        return self.toss(), reward, self.steps == 10, False, {}


@pytest.mark.parametrize("algo", ["ppo", "a2c", "reinforce"])
def test_a_choice_and_an_amount_are_learned_together(tmp_path, algo):
    settings = f"algo={algo} gamma=0.5 total_steps=4800 algo.rollout_steps=10 algo.lr=0.01"
    summary = train(tmp_path, settings, factory=Bet)
    assert summary["eval"]["return_mean"] > 9.5  # either part alone gives 5
    assert summary["learner"] == "compiled"
