"""The lane game for one player, in batches. The other side is a script or an agent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.games import Game, Player, PoolKeys, points
from rlcore.games.table import Deal, Table
from rlcore.interfaces import ActionLayout, Array, Record, State, Step
from rlcore.native.jit import jit
from rlcore.native.kernel import copy
from rlcore.native.random import STREAM, uniform

from ..runner import CompiledEnv
from . import constants as c
from .keys import OpponentKey, Reward, RewardTerms
from .rules import STAT_NAMES, STATISTICS, begin, play, reward, write_stats
from .scripts import STYLE, STYLES, Script, decide
from .seats import LaneMatches, lane_spaces
from .state import MATCH, OBSERVATION_NAMES, REWARD_TERMS, flat

if TYPE_CHECKING:
    from rlcore.what_if.episode import Episode

_PARAMS = np.dtype(
    [
        ("weights", "f8", (len(REWARD_TERMS),)),
        ("side", "i8"),  # the player's; -1 draws it for each match
        ("scripted", "i8"),  # if 0, the opponent's action is written into the state before a step
        ("style", STYLE),
        ("extras", "i8", (len(REWARD_TERMS),)),  # the index of each term that was asked for
    ]
)


class LaneEnv(CompiledEnv, Game):
    """`opponent` is a script's name, "random", "self", or a `Player` such as a saved agent.

    `states` [N] holds a `MATCH` record for each env, with the opponent's random stream in it.
    `step` plays one side in one compiled call. An agent that learns from both, in mirror matches,
    plays the same records through `LaneMatches`.
    """

    name = "lane"
    sides = c.SIDES
    scripts = tuple(STYLES)
    baselines = ("normal", "hard", "easy")
    stat_names = STAT_NAMES
    head_names = c.HEADS
    max_evaluation_envs = 1000
    has_finite_observations = True
    frames_per_second = 2 * c.STEPS_PER_SECOND

    def __init__(
        self,
        num_envs: int,
        opponent: OpponentKey,
        opponent_greedy: bool,
        side: Literal["blue", "red", "random"],
        reward: Reward,
        pool: PoolKeys,
        extras: RewardTerms = (),
    ) -> None:
        self.observation_space, self.action_space = lane_spaces()
        params = np.zeros(1, _PARAMS)
        params["weights"] = [dict(reward)[term] for term in REWARD_TERMS]
        params["side"] = -1 if side == "random" else c.SIDES.index(side)
        self.kernel_extras = tuple(dict.fromkeys(extras))
        for index, term in enumerate(self.kernel_extras):
            params["extras"][0, index] = REWARD_TERMS.index(term)
        functions, layout = (_reset, _observe, _step), ActionLayout(c.HEAD_SIZES)
        super().__init__(num_envs, functions, params, MATCH, len(OBSERVATION_NAMES), layout)

        if opponent == "self" and pool.get("mirror"):
            self.seat_count = len(c.SIDES)
            deal = Deal(int(params["side"][0]), float(pool["mirror"]))
            matches = LaneMatches(self.states, params["weights"][0], self.kernel_extras)
            self.table = Table(matches, np.arange(self.seat_count), STATISTICS, deal)
        self.seat_opponent(opponent, opponent_greedy, pool)
        self.opponent_name = opponent if isinstance(opponent, str) else "opponent"
        self._opponent_inputs = self.obs.copy(), self.mask.copy(), np.zeros(num_envs, STREAM)
        self._opponent_actions = np.zeros(self._action_shape, np.float32)
        self._scripted = self.opponent_name in STYLES
        if self._scripted:
            params["scripted"], params["style"] = 1, STYLES[opponent]
            if type(self).step is LaneEnv.step:  # which adds nothing against a script
                self.kernel = self._kernel

    @classmethod
    def replay_page(cls, episode: "Episode") -> str:
        from .viewer.page import replay_page

        return replay_page(episode)

    def script(self, name: str) -> Player:
        return Script(name)

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self.opponent.reset(seed)

    def step(self, actions: Array, active: Array | None = None) -> Step:
        if self._scripted:
            return super().step(actions, active)
        self._opponent_decides(self._everyone if active is None else active)
        step = super().step(actions, active)
        ended = np.flatnonzero(step.terminated | step.truncated)
        self.opponent.record(ended, points(step.stats[ended]))
        return step

    def set_attr(self, name: str, value: Any) -> None:
        """Change from one scripted `opponent` to another, in the matches under way too."""
        self._require_settable(name)
        if not (self._scripted and isinstance(value, str) and value in STYLES):
            raise RlcoreError(
                f"lane: Its opponent cannot change from {self.opponent_name} to {value!s:.80}, "
                f"only from one of the scripts {', '.join(STYLES)} to another."
            )
        self.opponent_name, self.params["style"] = value, STYLES[value]

    def get_attr(self, name: str) -> list[Any]:
        self._require_settable(name)
        return [self.opponent_name] * self.num_envs

    def _settable_params(self) -> Sequence[str]:
        return ("opponent",)

    def state_dict(self) -> State:
        table = {"table": self.table.state_dict()} if self.table else {}
        return super().state_dict() | {"opponent": self.opponent.state_dict()} | table

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.opponent.load_state_dict(state["opponent"])
        if self.table:
            assert isinstance(self.table.matches, LaneMatches)
            self.table.matches.look()
            self.table.load_state_dict(state["table"])

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"opponent": self.opponent.memory}

    def picture(self, state: Record) -> Array:
        from .picture import draw

        names = ("agent", self.opponent_name)
        return draw(state, names[::-1] if state["side"] else names)

    def _opponent_decides(self, active: Array) -> None:
        obs, mask, rng = self._opponent_inputs
        _show_opponents(self.states, obs, mask, rng)
        self.opponent.choose(obs, mask, rng, active, self._opponent_actions)
        _instruct_opponents(self.states, self._opponent_actions, rng, active)


@jit
def _reset(params: Record, match: Record) -> None:
    drawn = int(uniform(match) * 2)
    match.side = drawn if params.side < 0 else params.side
    begin(match)


@jit
def _observe(params: Record, match: Record, obs: Array, mask: Array) -> None:
    copy(flat(match.teams[match.side].obs).row, obs)
    copy(match.teams[match.side].mask, mask)


@jit
def _step(params: Record, match: Record, action: Array, stats: Array) -> tuple[float, bool, bool]:
    team, foe = match.teams[match.side], match.teams[1 - match.side]
    copy(action, team.action)
    if params.scripted:
        decide(params.style, foe.obs, foe.mask, match.choices[1 - match.side], foe.action)
    terminated, truncated = play(match)
    if terminated or truncated:
        write_stats(team, params.weights, stats)
    for index in range(len(stats) - STATISTICS):
        term = params.extras[index]
        stats[STATISTICS + index] = params.weights[term] * flat(team.tally).row[term]
    return reward(team, params.weights), terminated, truncated


@jit
def _show_opponents(states: Array, obs: Array, mask: Array, rng: Array) -> None:
    for n in range(len(states)):
        match, side = states[n], 1 - states[n].side
        copy(flat(match.teams[side].obs).row, obs[n])
        copy(match.teams[side].mask, mask[n])
        rng[n].rng = match.choices[side].rng


@jit
def _instruct_opponents(states: Array, actions: Array, rng: Array, active: Array) -> None:
    for n in range(len(states)):
        if active[n]:
            match, side = states[n], 1 - states[n].side
            copy(actions[n], match.teams[side].action)
            match.choices[side].rng = rng[n].rng
