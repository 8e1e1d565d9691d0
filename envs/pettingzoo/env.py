"""Any two-player PettingZoo game as a `Game`."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pettingzoo import AECEnv
from pydantic import BeforeValidator

from rlcore.collect.attributes import get_from_each, set_on_each
from rlcore.collect.info import ExtrasReader
from rlcore.errors import RlcoreError
from rlcore.games import Game, PoolKeys, opponent_key, points
from rlcore.games.pool import Pool
from rlcore.interfaces import Array, State, Step
from rlcore.native.random import derive_seed, streams
from rlcore.spaces import ActionCodec, ObservationCodec

from .chance import has_chance_or_secrets
from .making import find_maker, layers, make_game, shared_spaces
from .turns import Simultaneous, TurnBased, Turns
from .views import Views

MOST_MOVES_IN_A_ROW = 100_000  # of the opponent
MOST_MATCHES_WITHOUT_A_MOVE = 1000  # of the agent, in a row


def _module_name(game_id: object) -> object:
    if not game_id:
        raise ValueError("a game's module, such as pettingzoo.classic.tictactoe_v3 or my_game")
    return game_id.removesuffix(".py") if isinstance(game_id, str) else game_id


class PettingZooGame(Game):
    """Takes the keys of `configs/env/pettingzoo.yaml`.

    A step's reward is all that the agent was paid from its move until its next turn. What it is
    paid before its first turn is owed to no move, so training leaves that out, along with matches
    that end before that turn. Evaluation counts both, in the first step.
    """

    stat_names = ("win_rate", "loss_rate", "draw_rate")
    restores_episodes = False  # only pickle could save a game that we know nothing of
    may_be_deterministic = True

    def __init__(
        self,
        num_envs: int,
        id: Annotated[str, BeforeValidator(_module_name)],
        kwargs: dict[str, Any],
        opponent: Annotated[str, opponent_key()],
        opponent_greedy: bool,
        side: Literal["first", "second", "random"],
        pool: PoolKeys,
        render_mode: str | None,
        extras: Sequence[str] = (),
    ) -> None:
        self.name, self.num_envs, self._side = id, num_envs, side
        maker = find_maker(id)
        kwargs = kwargs | ({"render_mode": render_mode} if render_mode else {})
        with self._named():
            games = [make_game(maker, kwargs)]
            self.observation_space, self.action_space = shared_spaces(games[0])
            self._observations = ObservationCodec(self.observation_space)
            self._actions = ActionCodec(self.action_space)
            games += [make_game(maker, kwargs) for _ in range(num_envs - 1)]
            if num_envs > 1 and games[0] is games[1]:
                raise RlcoreError("It returned the same game twice, and must make a new one.")
        kind = TurnBased if isinstance(games[0], AECEnv) else Simultaneous
        self._matches: list[Turns] = [kind(game) for game in games]
        self.frames_per_second = getattr(games[0], "metadata", {}).get("render_fps") or 2
        self._filmed, self._training = render_mode == "rgb_array", False
        self._ending: Array | None = None
        self.seat_opponent(opponent, opponent_greedy, pool)

        self.seats = [0] * num_envs  # the agent's, in each match
        self._collected = [0.0] * num_envs  # how much of the agent's total has been a reward yet
        self._view = Views(num_envs, self._observations, self._actions)
        self._opponent_view = Views(num_envs, self._observations, self._actions)
        self.obs, self.mask = self._view.obs, self._view.mask
        self._opponent_actions = np.zeros((num_envs, self._actions.layout.width), np.float32)
        arrays: dict[str, Array] = {}
        self._extras_reader = ExtrasReader(extras, num_envs, arrays)
        self._result = Step.blank(self.obs, self.mask, len(self.stat_names), arrays)

    @classmethod
    def identity(cls, keys: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return keys["id"], keys["kwargs"]

    @classmethod
    def evaluation_copies(cls, keys: dict[str, Any]) -> int:
        """A user's game may hold a port, or step through its deals in order, so it gets one."""
        return 50 if keys["id"].startswith(("pettingzoo.", "classic/")) else 1

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        if keys["opponent"] == "random":  # a change, so that a training env is never borrowed
            return {"": {"opponent": "random"}}
        if cls.saved_opponent(keys):
            return {"opponent": {}, "random": {"opponent": "random"}}
        return super().evaluation_variants(keys)

    def training_variants(self) -> dict[str, dict[str, Any]]:
        if not isinstance(self.opponent, Pool):
            return {}
        return {"earlier": {"opponent": self.opponent.versions[::-1], "opponent_greedy": False}}

    def needs_mixed_play(self) -> bool:
        """Against a fixed opponent, some greedy policy is always among the best."""
        if self._pool_keys is None:
            return False
        with self._named():
            return has_chance_or_secrets(self._matches[0], self._observations, self._actions)

    def start_training(self) -> None:
        self._training = True

    def reset(self, seed: int) -> None:
        self.opponent.reset(seed)
        self._start_afresh(seed)

    def step(self, actions: Array, active: Array | None = None) -> Step:
        envs = list(range(self.num_envs)) if active is None else np.flatnonzero(active).tolist()
        actions, result = actions.reshape(self.num_envs, -1), self._result
        for outcome in (result.reward, result.terminated, result.truncated):
            outcome.fill(0)
        with self._named():
            self._play(envs, actions)
            self._opponent_moves(envs)
            self._show_agent(envs)
            result.next_obs[...], result.next_mask[...] = self.obs, self.mask
            for n in envs:
                self._write_outcome(n)
            ended = np.flatnonzero(result.terminated | result.truncated)
            self.opponent.record(ended, points(result.stats[ended]))
            if self._filmed and 0 in ended:
                self._ending = self.render()
            if len(ended):
                self._begin(ended.tolist())
        return result

    def set_attr(self, name: str, value: Any) -> None:
        with self._named():
            set_on_each([layers(match.game) for match in self._matches], name, value)

    def get_attr(self, name: str) -> list[Any]:
        with self._named():
            return get_from_each([layers(match.game) for match in self._matches], name)

    def state_dict(self) -> State:
        return {"opponent": self.opponent.state_dict(), "rng": int(self._opponent_rng["rng"][0])}

    def load_state_dict(self, state: State) -> None:
        self.opponent.load_state_dict(state["opponent"])
        self._start_afresh(state["rng"])

    def render(self) -> Array:
        picture = self._matches[0].game.render()
        if np.ndim(picture) != 3:
            raise RlcoreError(f"{self.name} does not draw pictures with render_mode='rgb_array'.")
        return np.array(picture[..., :3], np.uint8)

    def render_ending(self) -> Array | None:
        return self._ending

    def close(self) -> None:
        for match in self._matches:
            match.game.close()

    def _start_afresh(self, seed: int) -> None:
        self._seat_rng = np.random.default_rng(derive_seed(seed, 1))
        self._opponent_rng = streams(derive_seed(seed, 2), self.num_envs)
        # 31 bits, because many games hand their seed to C or to NumPy's legacy generator.
        seeds = np.random.SeedSequence(seed).generate_state(self.num_envs) >> 1
        with self._named():
            self._begin(list(range(self.num_envs)), seeds.tolist())

    def _begin(self, envs: list[int], seeds: list[int] | None = None) -> None:
        """Start new matches, and play each up to the agent's first turn."""
        unstarted = envs
        for _ in range(MOST_MATCHES_WITHOUT_A_MOVE):
            draws = self._seat_rng.integers(2, size=len(unstarted)).tolist()
            for n, drawn in zip(unstarted, draws, strict=True):
                self.seats[n] = drawn if self._side == "random" else self.sides.index(self._side)
                self._matches[n].reset(seeds[n] if seeds else None)
            self.opponent.memory[unstarted] = 0
            self._opponent_moves(unstarted)
            unstarted = [n for n in unstarted if self._matches[n].mover is None]
            seeds = None  # or the same match would be dealt again
            if not (unstarted and self._training):
                break
        else:
            raise RlcoreError("Its matches end before the agent gets a turn.")
        for n in envs:
            self._collected[n] = self._matches[n].totals[self.seats[n]] if self._training else 0.0
        self._show_agent(envs)

    def _opponent_moves(self, envs: list[int]) -> None:
        """Play on in these matches until it is the agent's turn, or the match is over."""
        view, actions = self._opponent_view, self._opponent_actions
        for _ in range(MOST_MOVES_IN_A_ROW):
            envs = [n for n in envs if self._matches[n].mover == 1 - self.seats[n]]
            if not envs:
                return
            for n in envs:
                view.put(n, self._matches[n], 1 - self.seats[n])
            view.flush()
            asked = np.zeros(self.num_envs, bool)
            asked[envs] = True
            self.opponent.choose(view.obs, view.mask, self._opponent_rng, asked, actions)
            self._play(envs, actions)
        raise RlcoreError(
            f"One player moved {MOST_MOVES_IN_A_ROW:,} times in a row. Give the game a time limit."
        )

    def _show_agent(self, envs: list[int]) -> None:
        for n in envs:
            self._view.put(n, self._matches[n], self.seats[n])
        self._view.flush()

    def _play(self, envs: list[int], actions: Array) -> None:
        for n, action in zip(envs, self._actions.decode_each(actions[envs]), strict=True):
            if self._matches[n].mover is not None:
                self._matches[n].play(action)

    def _write_outcome(self, n: int) -> None:
        match, seat, result = self._matches[n], self.seats[n], self._result
        own, other = match.totals[seat], match.totals[1 - seat]
        result.reward[n] = own - self._collected[n]
        self._collected[n] = own
        if self._training:
            self._extras_reader.read(n, match.infos[seat] or {})
        if match.mover is None:
            result.terminated[n] = match.terminated[seat]
            result.truncated[n] = not match.terminated[seat]
            result.stats[n] = own > other, own < other, own == other

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        """Put the game's name on whatever fault is found in it."""
        try:
            yield
        except RlcoreError as error:
            raise RlcoreError(f"{self.name}: {error}") from error
