"""One round of a user's rules, with its time limit, resets and rows, as one function to compile.

An env for one player is a game with one seat. Shapes are as in `rlcore.games.matches`.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlcore.games import Seats
from rlcore.spaces.tensors import Decoder, Encoder, flat_mask

from .checks import Findings, decode, fields_of, given_mask, like
from .rules import Random, TorchGame, pick

FIELD = "state."  # begins the name of each column of a batch that is a field of the state
SHOWN = 5  # how many results of `_show` come before any images


class Sight(NamedTuple):
    columns: Tensor  # [N, P, C]: the float32 columns of the rows
    mask: Tensor  # [N, P, M]
    is_stuck: Tensor  # [N, P]: some head has no legal value, and so the mask allows all
    images: list[Tensor]  # each [N, P, channels, height, width]


class RoundFunction:
    def __init__(self, rules: Any, seats: Seats, findings: Findings) -> None:
        self.rules, self.is_game = rules, isinstance(rules, TorchGame)
        self.example = findings.state
        self.names = list(fields_of(self.example))
        self.seats, self.role = seats, seats.roles[0]
        self.count = len(seats.players)
        self.encoder, self.decoder = Encoder(self.role.observations), Decoder(self.role.actions)
        self.layout, self.extras = self.role.observations.layout, findings.extras
        actions = self.role.actions.layout
        self.mask_sizes = actions.mask_sizes
        self.has_table = [
            parent is not None for parent in actions.parents or [None] * len(actions.heads)
        ]

    def begin(self, noise: Tensor) -> tuple[Tensor, ...]:
        """The first state's fields and what `_show` makes of it."""
        state = self.rules.reset(len(noise), Random.of(noise))
        playing = torch.ones(len(noise), self.count, dtype=torch.bool)
        fields = fields_of(state)
        return *(fields[name] for name in self.names), *self._show(state, playing)

    def play(self, batch: SimpleNamespace, _: object) -> tuple[Tensor, ...]:
        """As `begin`, then the fields of a `Round`, any last images and extras, and the rest.

        That is the clock, and the state before any reset.
        """
        rules, random = self.rules, Random.of(batch.noise)
        state = like(self.example, {name: getattr(batch, FIELD + name) for name in self.names})
        action = decode(self.decoder, batch.action, self.is_game)
        moved, reward, terminated, *given = rules.step(state, action, random)
        reward = reward.float() if self.is_game else reward.float().unsqueeze(1)
        if terminated.ndim == 1:
            terminated = terminated.unsqueeze(1).expand_as(reward)

        clock, over = batch.clock + 1, terminated.all(1)
        if rules.max_episode_steps is not None:
            over = over | (clock >= rules.max_episode_steps)
        truncated = over.unsqueeze(1) & ~terminated
        last = self._see(moved)

        ending, fresh = fields_of(moved), fields_of(rules.reset(len(over), random))
        fields = {name: pick(over, fresh[name], ending[name]) for name in self.names}
        is_sound = reward.isfinite().all(1) & self._is_sound(last)
        shown = self._show(like(self.example, fields), over.unsqueeze(1) | ~terminated, is_sound)
        extras = [given[0][name].float() for name in self.extras]
        extras = extras if self.is_game else [values.unsqueeze(1) for values in extras]
        outcome = (
            reward,
            terminated,
            truncated,
            over,
            last.columns,
            last.mask,
            *last.images,
            *extras,
        )
        return *fields.values(), *shown, *outcome, torch.where(over, 0, clock), *ending.values()

    def _show(self, state: Any, playing: Tensor, is_sound: Any = True) -> tuple[Tensor, ...]:
        """Whether all is sound [N], who is stuck and who is to move, the mask, and the rows."""
        sight = self._see(state)
        turn = self.rules.to_move(state) if self.is_game else None
        to_move = playing if turn is None else playing & turn
        is_stuck = sight.is_stuck & to_move
        is_sound = self._is_sound(sight) & ~is_stuck.any(1) & is_sound
        return is_sound, is_stuck, to_move, sight.mask, sight.columns, *sight.images

    def _see(self, state: Any) -> Sight:
        hidden = self.rules.critic_state(state) if self.seats.state_size else None
        rows, masks, stuck, images = [], [], [], []
        for seat in range(self.count):
            whose = (seat,) if self.is_game else ()
            obs = self.rules.observe(state, *whose)
            columns, own_images = self.encoder(obs)
            rows.append(self._joint(columns, hidden))
            images.append(own_images)
            mask, is_stuck = self._legal(given_mask(self.rules, state, whose, obs), len(columns))
            masks.append(mask)
            stuck.append(is_stuck)
        stacks = [torch.stack(list(each), 1) for each in zip(*images, strict=True)]
        return Sight(torch.stack(rows, 1), torch.stack(masks, 1), torch.stack(stuck, 1), stacks)

    def _joint(self, columns: Tensor, hidden: Tensor | None) -> Tensor:
        """A player's own columns [N, c] as those of a joint row, with the seat left at 0."""
        if not self.seats.is_seated:
            return columns
        numbers = self.layout.numbers
        choices = numbers + len(self.layout.categories)
        state = [] if hidden is None else [hidden.float()]
        seat = torch.zeros(len(columns), 1)
        parts = [columns[:, :numbers], *state, columns[:, numbers:choices], seat]
        if self.layout.precise:
            parts += [columns[:, choices:], *map(torch.zeros_like, state)]
        return torch.cat([part for part in parts if part.shape[1]], 1)

    def _legal(self, given: Any, count: int) -> tuple[Tensor, Tensor]:
        if given is None:
            anything = torch.ones(count, sum(self.mask_sizes), dtype=torch.bool)
            return anything, torch.zeros(count, dtype=torch.bool)
        heads, empty = list(flat_mask(self.role.actions.space, given).split(self.mask_sizes, 1)), []
        for index, head in enumerate(heads):
            if not self.has_table[index]:  # a row of zeros only leaves its head unused
                empty.append(~head.any(1, keepdim=True))
                heads[index] = head | empty[-1]
        return torch.cat(heads, 1), torch.cat(empty, 1).any(1)

    def _is_sound(self, sight: Sight) -> Tensor:
        """Whether all numbers are finite, and each category is one of its space's, [N]."""
        is_sound = sight.columns.isfinite().flatten(1).all(1)
        for image in sight.images:
            is_sound = is_sound & image.isfinite().flatten(1).all(1)
        first = self.layout.numbers + self.seats.state_size
        for column, size in enumerate(self.layout.categories, first):
            index = sight.columns[:, :, column]
            is_sound = is_sound & ((index >= 0) & (index < size)).all(1)
        return is_sound
