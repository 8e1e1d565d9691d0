"""The lane game for one player, in batches. The other side is a script or an agent."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array, State, Step
from rlcore.native.jit import jit
from rlcore.native.kernel import copy
from rlcore.native.random import STREAM, uniform

from ..runner import CompiledEnv
from . import constants as c
from .keys import NAMED_OPPONENTS, Opponent, PoolKeys, Reward
from .rules import STAT_NAMES, begin, play, points, reward, write_stats
from .scripts import STYLE, STYLES, Script, decide
from .self_play import Pool
from .state import MATCH, OBSERVATION_NAMES, REWARD_TERMS, flat

_PARAMS = np.dtype(
    [
        ("weights", "f8", (len(REWARD_TERMS),)),
        ("side", "i8"),  # the player's; -1 draws it for each match
        ("scripted", "i8"),  # if 0, the opponent's action is written into the state before a step
        ("style", STYLE),
    ]
)


def lane_spaces() -> tuple[spaces.Box, spaces.MultiDiscrete]:
    """The observation and action spaces. Entries pass 1 only slightly: gold, and a stray bolt."""
    observations = spaces.Box(-3.0, 3.0, (len(OBSERVATION_NAMES),), np.float32)
    return observations, spaces.MultiDiscrete(list(c.HEAD_SIZES))


class LaneEnv(CompiledEnv):
    """`opponent` is a script's name, "self", a run's path, or an `Agent` or `Script` itself.

    `states` [N] holds a `MATCH` record for each env, with the opponent's random stream in it.
    """

    name = "lane"
    stat_names = STAT_NAMES
    head_names = c.HEADS
    max_evaluation_envs = 1000
    frames_per_second = 2 * c.STEPS_PER_SECOND

    def __init__(
        self,
        num_envs: int,
        opponent: Opponent,
        opponent_greedy: bool,
        side: Literal["blue", "red", "random"],
        reward: Reward,
        pool: PoolKeys,
    ) -> None:
        self.observation_space, self.action_space = lane_spaces()
        params = np.zeros(1, _PARAMS)
        params["weights"] = [dict(reward)[term] for term in REWARD_TERMS]
        params["side"] = -1 if side == "random" else c.SIDES.index(side)
        functions, layout = (_reset, _observe, _step), ActionLayout(c.HEAD_SIZES)
        super().__init__(num_envs, functions, params, MATCH, len(OBSERVATION_NAMES), layout)

        self._opponent_name = opponent if opponent in NAMED_OPPONENTS else "opponent"
        self._opponent_greedy = opponent_greedy
        self._opponent: Any = None
        self._opponent_inputs = self.obs.copy(), self.mask.copy(), np.zeros(num_envs, STREAM)
        self._pool: Pool | None = None
        if opponent in STYLES:
            params["scripted"], params["style"] = 1, STYLES[opponent]
            if type(self).step is LaneEnv.step:  # which adds nothing against a script
                self.kernel = self._kernel
        elif opponent == "self":
            self._opponent = self._pool = Pool(num_envs, **pool)
        else:
            self._opponent = load_player(opponent) if isinstance(opponent, str) else opponent

    @classmethod
    def frozen_keys(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """A saved opponent's path is made absolute, so that the run works from any folder."""
        if keys["opponent"] in NAMED_OPPONENTS:
            return keys
        return {**keys, "opponent": str(Path(keys["opponent"]).expanduser().resolve())}

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """A score against itself says nothing, so self-play is measured against the scripts."""
        if keys["opponent"] != "self":
            return {"": {}}
        return {name: {"opponent": name} for name in ("normal", "hard", "easy")}

    def attach(self, agent: Any) -> None:
        if self._pool:
            self._pool.attach(agent)

    def reset(self, seed: int) -> None:
        super().reset(seed)
        if self._pool:
            self._pool.reset(seed)

    def step(self, actions: Array, active: Array | None = None) -> Step:
        if self._opponent:
            self._opponent_decides(self._everyone if active is None else active)
        step = super().step(actions, active)
        if self._pool:
            ended = np.flatnonzero(step.terminated | step.truncated)
            self._pool.record({env: points(step.stats[env]) for env in ended.tolist()})
        return step

    def state_dict(self) -> State:
        state = super().state_dict()
        # A saved opponent is kept too, since its own run may have trained on by the next resume.
        if hasattr(self._opponent, "state_dict"):
            state["opponent"] = self._opponent.state_dict()
        return state

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if "opponent" in state:
            self._opponent.load_state_dict(state["opponent"])

    def picture(self, state: Any) -> Array:
        from .picture import draw

        names = ("agent", str(self._opponent_name))
        return draw(state, names[::-1] if state["side"] else names)

    def _opponent_decides(self, active: Array) -> None:
        obs, mask, rng = self._opponent_inputs
        _show_opponents(self.states, obs, mask, rng)
        actions = self._opponent.choose(obs, mask, rng, self._opponent_greedy)
        _instruct_opponents(self.states, actions, rng, active)


def load_player(path: str | Path) -> Any:
    """The script of that name, or else the agent of a run folder or a checkpoint file."""
    if path in STYLES:
        return Script(str(path))
    from rlcore.runs.loading import open_run

    agent = open_run(Path(path).expanduser()).agent
    if (agent.observations.space, agent.actions.space) != lane_spaces():
        raise RlcoreError(f"The agent in {path} cannot play lane: it was trained on another env.")
    return agent


@jit
def _reset(params: Any, match: Any) -> None:
    drawn = int(uniform(match) * 2)
    match.side = drawn if params.side < 0 else params.side
    begin(match)


@jit
def _observe(params: Any, match: Any, obs: Array, mask: Array) -> None:
    copy(flat(match.teams[match.side].obs).row, obs)
    copy(match.teams[match.side].mask, mask)


@jit
def _step(params: Any, match: Any, action: Array, stats: Array) -> tuple[float, bool, bool]:
    team, foe = match.teams[match.side], match.teams[1 - match.side]
    copy(action, team.action)
    if params.scripted:
        decide(params.style, foe.obs, foe.mask, match.whims[1 - match.side], foe.action)
    terminated, truncated = play(match)
    if terminated or truncated:
        write_stats(team, params.weights, stats)
    return reward(team, params.weights), terminated, truncated


@jit
def _show_opponents(states: Array, obs: Array, mask: Array, rng: Array) -> None:
    for n in range(len(states)):
        match, side = states[n], 1 - states[n].side
        copy(flat(match.teams[side].obs).row, obs[n])
        copy(match.teams[side].mask, mask[n])
        rng[n].rng = match.whims[side].rng


@jit
def _instruct_opponents(states: Array, actions: Array, rng: Array, active: Array) -> None:
    for n in range(len(states)):
        if active[n]:
            match, side = states[n], 1 - states[n].side
            copy(actions[n], match.teams[side].action)
            match.whims[side].rng = rng[n].rng
