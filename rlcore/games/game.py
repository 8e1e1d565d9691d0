"""What the framework asks of a game, for self-play, saved opponents and tournaments."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NotRequired

from pydantic import AfterValidator
from typing_extensions import TypedDict

from rlcore.errors import RlcoreError
from rlcore.games.players import Opponent, Player, RandomPlayer
from rlcore.games.pool import Pool
from rlcore.games.table import Table
from rlcore.interfaces import BatchEnv
from rlcore.keys.types import Count, Fraction
from rlcore.spaces import ActionCodec, are_alike

if TYPE_CHECKING:
    from rlcore.agents.base import Agent


class PoolKeys(TypedDict):
    size: Count
    snapshot_steps: Count
    tables: Count
    mirror: NotRequired[Fraction]


class Game(BatchEnv):
    """N matches as one seat sees them. A step is one move of that seat, and the replies to it.

    A game takes the keys `opponent`, `opponent_greedy` and `pool`, which it hands to
    `seat_opponent`, and `side`, which is one of `sides` or "random". In a contest, its first two
    statistics are `win_rate` and `loss_rate`.

    `SeatedGame` makes one of any `Matches`. A game that has a quicker way to play one seat, as
    lane has, gives its own `reset` and `step`. Those ask `self.opponent` for the other side's
    moves, and call that one's `reset`, `record` and state methods.
    """

    table: Table | None = None  # if it is set, training plays through it, and not through `step`
    seat_count = 1  # the rows that `opponent` has for each match
    sides: ClassVar[tuple[str, str]] = ("first", "second")
    scripts: ClassVar[tuple[str, ...]] = ()  # the names of its own players; see `script`
    # The fixed players that self-play is evaluated against. The first gives the run's score, and
    # is the zero of a tournament's ratings.
    baselines: ClassVar[tuple[str, ...]] = ("random",)
    # If so, two greedy players may repeat one match, so agents in a tournament sample by default.
    may_be_deterministic: ClassVar[bool] = False

    _opponent: Opponent | None = None
    _pool_keys: PoolKeys | None = None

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
        return are_alike(spaces, (self.observation_space, self.action_space))

    def seat_opponent(
        self, opponent: str | Player | list[Player], greedy: bool, pool: PoolKeys
    ) -> None:
        """Call this once `num_envs` and the spaces are set. A list shares the matches."""
        self._pool_keys = pool if opponent == "self" else None
        if self._pool_keys is None:
            entrants = opponent if isinstance(opponent, list) else [opponent]
            players = list(map(self.player, entrants))
            self._opponent = Opponent(self.num_envs, players, greedy, self.seat_count)

    @property
    def mirror(self) -> float:
        """The share of the training matches in which the agent plays every team."""
        return float(self._pool_keys.get("mirror", 0)) if self._pool_keys else 0.0

    def attach(self, agent: "Agent") -> None:
        if self.mirror and self.table is None:
            raise RlcoreError(f"env.pool.mirror must be 0, since {self.name} shows only one seat.")
        if keys := self._pool_keys:
            sizes = keys["size"], keys["snapshot_steps"], keys["tables"], self.seat_count
            self._opponent = Pool(self.num_envs, agent, *sizes)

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
