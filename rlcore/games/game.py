"""What a two-player game implements, to get self-play, saved opponents and tournaments."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import AfterValidator
from typing_extensions import TypedDict

from rlcore.errors import RlcoreError
from rlcore.games.players import Opponent, Player, RandomPlayer
from rlcore.games.pool import Pool
from rlcore.interfaces import Array, BatchEnv
from rlcore.keys.types import Count
from rlcore.spaces import ActionCodec

if TYPE_CHECKING:
    from rlcore.agents.base import Agent


class PoolKeys(TypedDict):
    size: Count
    snapshot_steps: Count
    tables: Count


class Game(BatchEnv):
    """N matches as one side sees them. A step is one move of that side, and the replies to it.

    A game takes the keys `opponent`, `opponent_greedy` and `pool`, which it hands to
    `seat_opponent`, and `side`, which is one of `sides` or "random". It asks `self.opponent` for
    the other side's moves, and calls that one's `reset`, `record` and state methods from its own.
    Its first two statistics are `win_rate` and `loss_rate`.
    """

    sides: ClassVar[tuple[str, str]] = ("first", "second")
    scripts: ClassVar[tuple[str, ...]] = ()  # the names of its own players; see `script`
    # The fixed players that self-play is evaluated against. The first gives the run's score, and
    # is the zero of a tournament's ratings.
    baselines: ClassVar[tuple[str, ...]] = ("random",)
    # If so, two greedy players may repeat one match, so agents in a tournament sample by default.
    may_be_deterministic: ClassVar[bool] = False

    _opponent: Opponent | None = None

    @classmethod
    def identity(cls, keys: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The game's name, and the keys that change its rules."""
        return cls.name, {}

    @classmethod
    def saved_opponent(cls, keys: dict[str, Any]) -> str | None:
        """The path in `opponent`, if it holds one. The constructor is given that run's agent."""
        opponent = keys["opponent"]
        is_path = isinstance(opponent, str) and opponent not in (*cls.scripts, "random", "self")
        return opponent if is_path else None

    @classmethod
    def frozen_keys(cls, keys: dict[str, Any]) -> dict[str, Any]:
        path = cls.saved_opponent(keys)
        return keys | {"opponent": str(Path(path).expanduser().resolve())} if path else keys

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """A score against itself says nothing, so self-play is measured against the baselines."""
        if keys["opponent"] != "self":
            return {"": {}}
        return {name: {"opponent": name} for name in cls.baselines}

    def script(self, name: str) -> Player:
        """The player that goes by one of `scripts`."""
        raise NotImplementedError

    def player(self, entrant: str | Player) -> Player:
        """The player of that name. One that is given is checked against the game's spaces."""
        if entrant == "random":
            return RandomPlayer(ActionCodec(self.action_space).layout)
        if isinstance(entrant, str):
            return self.script(entrant)
        if hasattr(entrant, "observations") and not self.fits(entrant):
            raise RlcoreError(
                f"A saved agent cannot play {self.name}: it was trained on an env with other "
                "observations or actions."
            )
        return entrant

    def fits(self, agent: Any) -> bool:
        spaces = agent.observations.space, agent.actions.space
        return spaces == (self.observation_space, self.action_space)

    def seat_opponent(
        self, opponent: str | Player | list[Player], greedy: bool, pool: PoolKeys
    ) -> None:
        """Call this once `num_envs` and the spaces are set. A list shares the matches."""
        self._pool_keys = pool if opponent == "self" else None
        if self._pool_keys is None:
            entrants = opponent if isinstance(opponent, list) else [opponent]
            self._opponent = Opponent(self.num_envs, list(map(self.player, entrants)), greedy)

    def attach(self, agent: "Agent") -> None:
        if self._pool_keys:
            self._opponent = Pool(self.num_envs, agent, **self._pool_keys)

    @property
    def opponent(self) -> Opponent:
        if self._opponent is None:
            raise RlcoreError(
                "env.opponent=self needs an agent in training. Play against "
                f"{', '.join((*self.scripts, 'random'))} or a run folder instead."
            )
        return self._opponent


def opponent_key(*scripts: str) -> AfterValidator:
    """The check of a game's `opponent` key, as in `Annotated[str, opponent_key()]`."""
    names = (*scripts, "random", "self")

    def check(opponent: str) -> str:
        if opponent not in names and not (opponent and Path(opponent).expanduser().exists()):
            raise ValueError(f"{', '.join(names)}, or a run folder that exists")
        return opponent

    return AfterValidator(check)


def points(stats: Array) -> Array:
    """1 for a win, a half for a draw and 0 for a loss, from a game's statistics [..., K]."""
    return (1 + stats[..., 0] - stats[..., 1]) / 2
