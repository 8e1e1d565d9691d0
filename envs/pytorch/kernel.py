"""Lends the compiled round of a one-player env to compiled rollouts."""

import operator
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from rlcore.compiler.cpu.program import Program
from rlcore.games import RandomPlayer
from rlcore.interfaces import Array, BatchKernel
from rlcore.native.random import streams

if TYPE_CHECKING:
    from .matches import TorchMatches


class KernelSource:
    """The kernel steps the arrays of `matches` in place, and with them `obs` and `mask`."""

    def __init__(self, matches: "TorchMatches", obs: Array, mask: Array) -> None:
        self._matches, self._obs, self._mask = matches, obs, mask
        layout = matches.seats.actions.layout
        self._action = np.zeros((len(obs), 1, layout.width), np.float32)
        self._player, self._rng = RandomPlayer(layout), streams(0, len(obs))  # for the audit
        self._made_for: tuple[object, ...] = ()

    def kernel(self) -> BatchKernel | None:
        matches = self._matches
        if matches.seats.observations.layout.images or matches.extras:
            return None
        batch = matches.batch(self._action)
        variant = matches.round.standalone(batch, SimpleNamespace(), self._choose_at_random)
        if variant is None or variant.program.work.parts(len(self._obs)) > 1:
            return None
        variant.refresh()
        made_for = variant.program, matches.obs, *vars(batch).values()
        if not self._made_for or not all(map(operator.is_, made_for, self._made_for)):
            self._made_for, self._program = made_for, variant.program.copy()
            self._kernel = self._bound(self._program, batch)
        return self._kernel

    def _choose_at_random(self) -> None:
        self._action[:, 0] = self._player.choose(self._obs, self._mask, self._rng, False)

    def _bound(self, program: Program, batch: SimpleNamespace) -> BatchKernel:
        matches = self._matches
        program.bind(list(vars(batch).values()), [])
        self._results = program.prepare(len(self._obs))
        held, shown, outcome, matches.ending = matches.split(self._results)
        is_sound, _, _, mask, obs = shown
        reward, terminated, truncated, _, next_obs, next_mask = outcome

        moves = [(values, getattr(batch, name)) for name, values in held.items()]
        moves += [(obs, matches.obs), (obs, self._obs), (mask, matches.mask), (mask, self._mask)]
        carry = [(old.ctypes.data, new.ctypes.data, old.nbytes) for old, new in moves]
        return BatchKernel(
            entry=(program.code.address, program.table_address, program.private),
            rng=matches.rng,
            rng_before=matches.rng["rng"].copy(),
            noise=batch.noise,
            action=self._action.squeeze(1),
            carry=np.array(carry, np.int64),
            is_sound=is_sound,
            reward=reward.squeeze(1),
            terminated=terminated.squeeze(1),
            truncated=truncated.squeeze(1),
            next_obs=next_obs.squeeze(1),
            next_mask=next_mask.squeeze(1),
        )
