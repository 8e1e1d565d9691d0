"""A game's own `script`, as a player. It is given a seat's row, and so can see nothing more."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.function import Compiled
from rlcore.errors import RlcoreError
from rlcore.games import Player
from rlcore.interfaces import Array
from rlcore.native.random import draw_noise
from rlcore.spaces.leaves import assemble

from .checks import ROWS, require_tensor
from .matches import TorchMatches
from .rules import Random, TorchGame

_NO_TERMS = SimpleNamespace()


def has_script(rules: Any) -> bool:
    return rules.script is not TorchGame.script


class Script(Player):
    def __init__(self, matches: TorchMatches) -> None:
        self._matches, self._role = matches, matches.seats.roles[0]
        self._rules: Any = matches.rules
        if not has_script(type(self._rules)):
            raise RlcoreError("It has no method script. Type env.opponent=self, or random.")
        self._observations, self._actions = self._role.observations, self._role.actions
        self._inputs = [f"part {index}" for index in range(len(self._observations.leaves))]
        self._leaves = [part.leaf for part, _ in self._actions.parts]
        self._draws = self._try_out(matches.obs[:, 0], matches.mask[:, 0])
        self._compiled: Compiled | None = None

    def choose(
        self, obs: Array, mask: Array, rng: Array, greedy: bool, *, memory: Array | None = None
    ) -> Array:
        if self._compiled is None:  # by now the run has said whether to compile
            options = self._matches.round.options
            self._compiled = Compiled(self._play, options, "its script", by_row=True)
        batch = self._batch(obs, mask)
        batch.noise = np.zeros((len(obs), self._draws), np.float32)
        draw_noise(rng, batch.noise, 0, True, 0.0)
        members = assemble(self._actions.space, iter(self._compiled(batch, _NO_TERMS)))
        return self._actions.encode_batch(members, len(obs))

    def _batch(self, obs: Array, mask: Array) -> SimpleNamespace:
        parts = self._observations.leaf_values(self._role.take(obs))
        return SimpleNamespace(mask=mask, **dict(zip(self._inputs, parts, strict=True)))

    def _play(self, batch: SimpleNamespace, _: object) -> tuple[Tensor, ...]:
        return self._ask(batch, Random.of(batch.noise))

    def _ask(self, batch: SimpleNamespace, random: Random) -> tuple[Tensor, ...]:
        parts = [getattr(batch, name) for name in self._inputs]
        obs = assemble(self._observations.padding.space, iter(parts))
        layout, legal = self._actions.layout, {}
        for head, name in enumerate(self._actions.head_names):
            flags = batch.mask[:, layout.mask_columns(head)]
            is_table = bool(layout.ancestors(head))
            legal[name] = flags.unflatten(1, (-1, layout.heads[head])) if is_table else flags
        action = self._rules.script(obs, legal, random)
        return tuple(leaf.find(action) for leaf in self._leaves)

    def _try_out(self, obs: Array, mask: Array) -> int:
        """Checks what it returns, and counts its random numbers."""
        rows, taken = np.zeros(ROWS, np.int64), []

        def take(count: int) -> Tensor:
            taken.append(count)
            return torch.full((ROWS, count), 0.5)

        fields = vars(self._batch(obs[rows], mask[rows]))
        batch = SimpleNamespace(**{name: torch.tensor(x) for name, x in fields.items()})
        with torch.random.fork_rng([]), torch.no_grad():
            for leaf, value in zip(self._leaves, self._ask(batch, Random(take)), strict=True):
                require_tensor(value, f"The script's {leaf.name}", (ROWS, *leaf.space.shape))
        return sum(taken)
