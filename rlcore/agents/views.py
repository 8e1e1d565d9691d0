"""Between the observations and actions that users hold, and the rows that an agent works on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.layouts import Part
from rlcore.spaces import ActionCodec, ObservationCodec
from rlcore.spaces.leaves import Leaf, lowest, replaced
from rlcore.spaces.seats import Seats


class View:
    """For an agent whose spaces are the env's own. One observation makes a batch of one row."""

    score_columns = slice(None)  # of the values of the agent's heads, those that are the user's

    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, hidden: Sequence[Part] = ()
    ) -> None:
        """`hidden` are the parts that only a critic sees."""
        self.observations, self.actions = observations, actions
        keys = [part.key for part in hidden]
        fields = zip(observations.layout.fields, observations.field_leaves, strict=True)
        self.hidden = [leaf for part, leaf in fields if part.key in keys]
        self.shown = [leaf for leaf in observations.leaves if leaf not in self.hidden]

    def for_policy(self, obs: Any, keep_given: bool, is_batch: bool = False) -> Any:
        """With stand-ins for what only a critic sees. One with memory wants to `keep_given`."""
        if not self.hidden:
            return obs
        batch = [self.observations.batch_size(obs, self.shown)] if is_batch else []
        padding = self.observations.padding
        for leaf in self.hidden:
            sequence = padding.sequence_around(leaf)
            if keep_given and _has(obs, sequence or leaf):
                continue
            if sequence is None:
                obs = replaced(obs, leaf.path, lowest(leaf.space, *batch))
            else:
                obs = replaced(obs, sequence.path, ((),) * batch[0] if batch else ())
        return obs

    def suits_critic(self, obs: Any, state: Any) -> bool:
        """Whether these hold all that a critic sees."""
        around = self.observations.padding.sequence_around
        return all(_has(obs, around(leaf) or leaf) for leaf in self.hidden)

    def rows(self, obs: Any) -> Array:
        return self.observations.encode(obs)[None]

    def masks(self, mask: Any) -> Array:
        return self.actions.encode_mask(mask)[None]

    def action(self, rows: Array) -> Any:
        return self.actions.decode(rows[0])

    def batch_rows(self, obs: Any) -> Array:
        return self.observations.encode_batch(obs)

    def batch_masks(self, masks: Any, count: int) -> Array:
        return self.actions.encode_masks(masks, count)

    def batch_actions(self, rows: Array) -> Any:
        return self.actions.decode_batch(rows)

    def add_state(self, rows: Array, state: Any) -> None:
        """Write a game's state into the rows, if they have a place for it."""


class SeatView(View):
    """For one seat of a game, whose agent works on joint rows."""

    def __init__(self, seats: Seats, seat: int, hidden: Sequence[Part]) -> None:
        self.seats, self.seat, self.role = seats, seat, seats.role_at(seat)
        self.role_index, self.score_columns = seats.roles.index(self.role), self.role.score_columns
        own = [part for part in hidden if part.role == self.role_index]
        super().__init__(self.role.observations, self.role.actions, own)

    def suits_critic(self, obs: Any, state: Any) -> bool:
        lacks_state = state is None and self.seats.state_size > 0
        return not lacks_state and super().suits_critic(obs, state)

    def rows(self, obs: Any) -> Array:
        return self._joint(super().rows(obs))

    def masks(self, mask: Any) -> Array:
        return self.role.joint_masks(super().masks(mask))

    def action(self, rows: Array) -> Any:
        return super().action(rows[:, self.role.action_columns])

    def batch_rows(self, obs: Any) -> Array:
        return self._joint(super().batch_rows(obs))

    def batch_masks(self, masks: Any, count: int) -> Array:
        return self.role.joint_masks(super().batch_masks(masks, count))

    def batch_actions(self, rows: Array) -> Any:
        return super().batch_actions(rows[:, self.role.action_columns])

    def add_state(self, rows: Array, state: Any) -> None:
        size = self.seats.state_size
        if not size:
            return
        if state is None or np.size(state) != size:
            raise RlcoreError(
                f"This agent's critic sees the game's state, of {size:,} numbers. Pass it, as in "
                "agent.value(obs, player=player, state=game.state())."
            )
        self.seats.state_columns(rows)[...] = np.ravel(state)

    def _joint(self, own: Array) -> Array:
        rows = self.seats.blank_rows(len(own))
        self.role.place(own, rows)
        self.seats.seat_column(rows)[...] = self.seat
        return rows


def _has(obs: Any, leaf: Leaf) -> bool:
    try:
        return leaf.find(obs) is not None
    except RlcoreError:
        return False
