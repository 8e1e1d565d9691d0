"""The two-player PettingZoo form of the lane game."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces import ActionCodec

from ..builtin import env_keys
from ..gymnasium_form import JoinedMaskActions, check_render_mode, stats_info
from .constants import HEAD_SIZES, SIDES
from .env import LaneEnv
from .match import Match
from .picture import draw
from .rules import STAT_NAMES
from .seats import lane_spaces


class LaneParallelEnv(ParallelEnv):
    """The agents are "blue" and "red". Each sees and acts exactly as in the one-player form."""

    metadata = {  # noqa: RUF012
        "name": "rlcore_lane_v0",
        "render_modes": ["rgb_array"],
        "render_fps": LaneEnv.frames_per_second,
    }

    def __init__(self, render_mode: str | None, reward: dict[str, float]) -> None:
        check_render_mode(render_mode)
        self.render_mode = render_mode
        self.possible_agents = list(SIDES)
        self.agents: list[str] = []
        self._spaces = {
            side: (lane_spaces()[0], JoinedMaskActions(list(HEAD_SIZES))) for side in SIDES
        }
        self._actions = ActionCodec(self.action_space("blue"))
        self._reward = env_keys("lane", reward=reward)["reward"]
        self._seeds = np.random.default_rng()

    def observation_space(self, agent: str) -> Space:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Space:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        self.match = Match(self._reward, int(self._seeds.integers(2**63)))
        self.agents = list(SIDES)
        return _by_side(self.match.obs), self._infos()

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise ResetNeeded("No match is under way: call reset() before step().")
        if actions.keys() != set(SIDES):
            raise RlcoreError(f"A step needs actions for 'blue' and 'red', not {list(actions)}.")
        rows = np.stack([self._actions.encode(actions[side]) for side in SIDES])
        rewards, terminated, truncated = self.match.step(rows)
        infos = self._infos()
        if terminated or truncated:
            self.agents = []
            for side, stats in _by_side(self.match.stats).items():
                infos[side] |= stats_info(STAT_NAMES, stats)
        endings = dict.fromkeys(SIDES, terminated), dict.fromkeys(SIDES, truncated)
        return _by_side(self.match.obs), _by_side(rewards.tolist()), *endings, infos

    def render(self) -> Array | None:
        return draw(self.match.state[0]) if self.render_mode else None

    def _infos(self) -> dict[str, dict[str, Any]]:
        return _by_side([{"action_mask": mask} for mask in self.match.mask.astype(np.int8)])


def _by_side(values: Iterable[Any]) -> dict[str, Any]:
    return dict(zip(SIDES, values, strict=True))
