"""Level-Based Foraging in PettingZoo form: python train.py env=pettingzoo env.id=examples.foraging

It needs `pip install lbforaging`, whose envs take a tuple of actions and give a tuple of views.
"""

import gymnasium
from pettingzoo import ParallelEnv


class Foraging(ParallelEnv):
    metadata = {"teams": "together"}  # noqa: RUF012

    def __init__(self, task="Foraging-8x8-2p-2f-v3"):
        self.game = gymnasium.make(f"lbforaging:{task}", disable_env_checker=True)
        self.possible_agents = [f"forager_{seat}" for seat in range(len(self.game.action_space))]

    def observation_space(self, agent):
        return self.game.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent):
        return self.game.action_space[self.possible_agents.index(agent)]

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        views, _ = self.game.reset(seed=seed)
        return self.by_player(views), {agent: {} for agent in self.agents}

    def step(self, actions):
        views, rewards, over, _, _ = self.game.step([actions[agent] for agent in self.agents])
        is_eaten = not self.game.unwrapped.field.any()  # it reports its time limit as an ending too
        terminations = dict.fromkeys(self.agents, is_eaten)
        truncations = dict.fromkeys(self.agents, over and not is_eaten)
        infos = {agent: {} for agent in self.agents}
        self.agents = [] if over else self.agents
        return self.by_player(views), self.by_player(rewards), terminations, truncations, infos

    def by_player(self, values):
        return dict(zip(self.possible_agents, values, strict=True))


def parallel_env(**kwargs):
    return Foraging(**kwargs)
