"""What a user subclasses. Every tensor has a leading axis B, with a row for each copy of the env.

A state is a `NamedTuple` or a dict of tensors. The functions return new tensors, change none that
they are given, and treat each row by itself.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array


class Random:
    """Each copy's own random numbers. Every method gives [B, *shape], and new numbers each time."""

    def __init__(self, take: Callable[[int], Tensor]) -> None:
        self._take = take  # the next so many uniform numbers of each copy

    @classmethod
    def of(cls, noise: Tensor) -> "Random":
        """Hands out the columns of uniform numbers [B, Z], each once."""
        starts = [0]

        def take(count: int) -> Tensor:
            starts.append(starts[-1] + count)
            if starts[-1] > noise.shape[1]:
                raise RlcoreError(
                    "It asked for more random numbers than it did at first. Draw equally many at "
                    "every step, and use torch.where to leave some unused."
                )
            return noise[:, starts[-2] : starts[-1]]

        return cls(take)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        numbers = self._take(math.prod(shape))
        numbers = numbers.unflatten(1, shape) if shape else numbers.squeeze(1)
        return low + (high - low) * numbers

    def normal(self, *shape: int) -> Tensor:
        """Standard normal numbers, by the Box-Muller transform."""
        radius = (-2 * (1 - self.uniform(*shape)).log()).sqrt()
        return radius * self.uniform(*shape, high=2 * math.pi).cos()

    def integers(self, count: int, *shape: int) -> Tensor:
        """From 0 to `count` - 1, as int64."""
        return self.uniform(*shape, high=count).floor().clamp(max=count - 1).long()


class Rules(ABC):
    """What envs and games share. The constructor takes `env.kwargs`."""

    observation_space: Space
    action_space: Space
    max_episode_steps: int | None = None  # after which an episode is truncated
    frames_per_second: float = 30
    critic_only: Sequence[str] = ()  # keys of the observation that no policy may see
    head_names: Mapping[str, Sequence[str]] = MappingProxyType({})  # for what-if values

    @abstractmethod
    def reset(self, count: int, random: Random) -> Any:
        """The first states of `count` episodes."""

    def picture(self, state: Any) -> Array:
        """One state, whose tensors have no batch axis, drawn as [height, width, 3] uint8."""
        raise NotImplementedError


class TorchEnv(Rules):
    """An env for one player."""

    adapter = "pytorch"  # the choice of `env` that runs it

    @abstractmethod
    def step(self, state: Any, action: Any, random: Random) -> tuple[Any, ...]:
        """The next state, the reward [B], and whether the episode has terminated [B].

        A dict of extras [B, ...], such as the terms of the reward, may follow.
        """

    @abstractmethod
    def observe(self, state: Any) -> Any:
        """A batch of members of `observation_space`."""

    def action_mask(self, state: Any) -> Any:
        """The legal actions, [B, M] or nested, unless all are or the observation has them."""
        return None


class TorchGame(Rules):
    """A game of P players, who all have the same spaces. A seat is an index into `players`."""

    adapter = "pytorch_game"
    players: Sequence[str]
    teams: str | Sequence[Sequence[str]] = "auto"  # as for `env.teams`

    @abstractmethod
    def step(self, state: Any, action: Any, random: Random) -> tuple[Any, ...]:
        """The next state, the rewards [B, P], and who has terminated: [B, P], or [B] for all.

        `action` is [B, P, ...], and means nothing for a seat that is not to move. A dict of
        extras [B, P, ...] may follow the rest.
        """

    @abstractmethod
    def observe(self, state: Any, seat: int) -> Any:
        """A batch of members of `observation_space`."""

    def action_mask(self, state: Any, seat: int) -> Any:
        """The legal actions, [B, M] or nested, unless all are or the observation has them."""
        return None

    def to_move(self, state: Any) -> Tensor | None:
        """Whose turn it is, [B, P]. By default all move at once, until they terminate."""
        return None

    def critic_state(self, state: Any) -> Tensor | None:
        """Numbers [B, S] that a critic sees beside a player's observation, and the policy not."""
        return None

    def script(self, obs: Any, mask: dict[str, Tensor], random: Random) -> Any:
        """The actions [B, ...] of `env.opponent=script`, from what one seat observes.

        `mask` has each head's legal values by its name: [B, size], or [B, rows, size] for a table.
        """
        raise NotImplementedError


def pick(flags: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    """For each row [B, ...], by flags [B]."""
    for _ in range(if_true.ndim - 1):
        flags = flags.unsqueeze(1)
    return torch.where(flags, if_true, if_false)
