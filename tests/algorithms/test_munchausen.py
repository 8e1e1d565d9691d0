"""DQN with a temperature: its preferences widen the gaps, and its values stay plain."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import rlcore
from tests.helpers import train

SETTINGS = (
    "algo=dqn algo.temperature=0.1 gamma=0.9 num_envs=4 total_steps=6000 normalize.rewards=false"
    " network.hidden=[] algo.lr=0.03 algo.learning_starts=16 algo.target_sync_steps=32"
    " algo.epsilon_end=0.5 algo.n_step=1"
)


class Fork(gymnasium.Env):
    """Two steps. Action 0 pays 1 and action 1 pays 0.95; action 2 is illegal at the second."""

    observation_space, action_space = Discrete(2), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.second = False
        return 0, {"action_mask": [1, 1, 1]}

    def step(self, action):
        over, self.second = self.second, True
        assert action < 2 or not over
        mask = [0, 0, 0] if over else [1, 1, 0]
        return 1, [1, 0.95, 0][action], over, False, {"action_mask": mask}


def test_values_keep_their_meaning_while_the_gaps_widen(tmp_path):
    train(tmp_path, SETTINGS, factory=Fork)
    agent = rlcore.load(tmp_path)
    assert agent.q_values(0) == pytest.approx([1.9, 1.85, 0.9], abs=0.01)
    assert agent.value(1, [1, 1, 0]) == pytest.approx(1, abs=0.01)
    assert agent.value(1, [0, 1, 0]) == pytest.approx(0.95, abs=0.01)
    # A weight of 0.9 multiplies the gap of 0.05 by 1 / (1 - 0.9).
    best, second, illegal = agent.probabilities(1, [1, 1, 0])
    assert 0.1 * np.log(best / second) == pytest.approx(0.5, abs=0.03)
    assert illegal == 0
