"""One pair of spaces for all the seats of a game, so that one agent can play any of them.

Seats with the same spaces have one role. A joint row has a place for each role's observation, of
which a seat fills only its own, then the game's state for the critic, and the seat's number.
A joint action has the heads of every role. The mask leaves those of other roles no choice.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, ObservationLayout
from rlcore.spaces.actions import ActionCodec
from rlcore.spaces.observations import ObservationCodec, float_columns
from rlcore.spaces.seated_space import SeatedSpace

_FLOAT = 4  # bytes


class Seats:
    """The players of a game, and where each one's observations and actions lie in joint rows."""

    def __init__(self, players: Sequence[str], observations: Space, actions: Space) -> None:
        self.players = tuple(players)
        self.observations, self.actions = ObservationCodec(observations), ActionCodec(actions)
        self.is_seated = isinstance(observations, SeatedSpace)  # or else all see the same space
        self.role_of: tuple[int, ...] = (0,) * len(players)
        self.state_size, self.shows_seat = 0, False
        views = [observations]
        if isinstance(observations, SeatedSpace):
            self.role_of, views = observations.role_of, observations.views
            self.state_size, self.shows_seat = observations.state_size, observations.shows_seat
        own_actions: Any = actions if len(views) > 1 else [actions]
        self.roles: list[Role] = []
        for view, action in zip(views, own_actions, strict=True):
            self.roles.append(Role(view, action, self))

    @classmethod
    def of_game(
        cls,
        players: Sequence[str],
        own_spaces: Sequence[tuple[Space, Space]],
        state_size: int = 0,
        show_seat: bool = True,
    ) -> "Seats":
        """`own_spaces` has each player's observation space and action space."""
        kinds: list[tuple[Space, Space]] = []
        for pair in own_spaces:
            if pair not in kinds:
                kinds.append(pair)
        views, actions = zip(*kinds, strict=True)
        is_uniform = len(kinds) == 1
        show_seat = (show_seat and len(players) > 1) or not is_uniform
        if not show_seat and not state_size:
            return cls(players, *kinds[0])
        role_of = [kinds.index(pair) for pair in own_spaces]
        joint = SeatedSpace(players, role_of, views, state_size, show_seat)
        return cls(players, joint, actions[0] if is_uniform else spaces.Tuple(actions))

    @property
    def unknown(self) -> int:
        """The number that a row has in place of its seat's, when the policy is not told that."""
        return len(self.players)

    def seat_of(self, player: Any) -> int:
        """The number that the policy is shown for that player, or for None."""
        if player is None and len(self.roles) > 1:
            raise self.player_needed("have different spaces")
        if player is not None and str(player) not in self.players:
            raise RlcoreError(f"There is no player {player!r}. Choose from: {self._listed()}.")
        if player is None or not self.shows_seat:
            return self.unknown
        return self.players.index(str(player))

    def player_needed(self, reason: str) -> RlcoreError:
        return RlcoreError(
            f"The seats of this game {reason}, so say whose turn it is, as in "
            f"player={self.players[0]!r}. The players are {self._listed()}."
        )

    def role_at(self, seat: int) -> "Role":
        return self.roles[0 if seat == self.unknown else self.role_of[seat]]

    def blank_rows(self, *shape: int) -> Array:
        layout = self.observations.layout
        return np.zeros((*shape, layout.width), layout.dtype)

    def seat_column(self, rows: Array) -> Array:
        """A view [...] of the seat's number in joint rows [..., W]."""
        layout = self.observations.layout
        return self.columns(rows)[..., layout.numbers + len(layout.categories) - 1]

    def state_columns(self, rows: Array) -> Array:
        """A view [..., state_size] of the game's state in joint rows [..., W]."""
        end = self.observations.layout.numbers
        return self.columns(rows)[..., end - self.state_size : end]

    def columns(self, rows: Array) -> Array:
        """A view [..., C] of the float32 columns of joint rows [..., W]."""
        return float_columns(rows, self.observations.layout)

    def with_every_role(self, rows: Array) -> Array:
        """Joint rows [B, W] in which each role's empty places repeat that role's real rows.

        Statistics of these are each role's own. Empty if some role has no row to repeat.
        """
        role_of_row = self.role_of_rows(rows)
        filled = rows.copy()
        for index, role in enumerate(self.roles):
            real = np.flatnonzero(role_of_row == index)
            if not len(real):
                return rows[:0]
            role.place(role.take(rows[np.resize(real, len(rows))]), filled)
        return filled

    def masked_roles(self, rows: Array, masks: Array) -> set[int]:
        """The roles to which masks [..., M] forbid any action of their own, in rows [..., W]."""
        role_of_row = self.role_of_rows(rows)
        own = (masks[role_of_row == n][:, role.mask_columns] for n, role in enumerate(self.roles))
        return {index for index, legal in enumerate(own) if not legal.all()}

    def role_of_rows(self, rows: Array) -> Array:
        return np.take((*self.role_of, 0), self.seat_column(rows).astype(np.int64))

    def _listed(self) -> str:
        return f"{', '.join(self.players):.300}"


class Role:
    """The codecs of some seats' own spaces, and their place after the earlier roles of `seats`."""

    def __init__(self, observations: Space, actions: Space, seats: Seats) -> None:
        self.observations, self.actions = ObservationCodec(observations), ActionCodec(actions)
        seen = [role.observations.layout for role in seats.roles]
        self.spans = _spans(self.observations.layout, seen, seats.observations.layout)
        in_row = np.concatenate([np.arange(shared.start, shared.stop) for _, shared in self.spans])
        # Which of a joint row's float32 columns each of the role's own is.
        self.columns = in_row[: _FLOAT * self.observations.layout.columns : _FLOAT] // _FLOAT

        own, joint = self.actions.layout, seats.actions.layout
        done = [role.actions.layout for role in seats.roles]
        first_head = sum(len(layout.heads) for layout in done)
        first_value = len(joint.heads) + sum(layout.continuous for layout in done)
        first_flag = sum(layout.mask_width for layout in done)
        self.action_columns = np.concatenate(
            [first_head + np.arange(len(own.heads)), first_value + np.arange(own.continuous)]
        )
        self.mask_columns = slice(first_flag, first_flag + own.mask_width)
        first_score = sum(joint.heads[:first_head])
        self.score_columns = slice(first_score, first_score + sum(own.heads))
        self.idle_mask = np.zeros(joint.mask_width, bool)  # each head has only its first value
        self.idle_mask[np.cumsum((0, *joint.mask_sizes))[:-1]] = True

    def place(self, rows: Array, joint: Array, where: Any = ...) -> None:
        """Write the role's own rows [B, w] into the joint rows that `where` picks."""
        source, target = rows.view(np.uint8), joint.view(np.uint8)
        for own, shared in self.spans:
            target[where, shared] = source[..., own]

    def take(self, joint: Array) -> Array:
        """The role's own rows [B, w] from joint rows [B, W]."""
        source = joint.view(np.uint8)
        parts = [source[:, shared] for _, shared in self.spans]
        return np.concatenate(parts, 1).view(self.observations.layout.dtype)

    def joint_masks(self, masks: Array) -> Array:
        """[B, M] from the role's own masks [B, m]."""
        if masks.shape[1] == len(self.idle_mask):
            return masks
        joint = np.tile(self.idle_mask, (len(masks), 1))
        joint[:, self.mask_columns] = masks
        return joint


def _spans(
    own: ObservationLayout, earlier: list[ObservationLayout], joint: ObservationLayout
) -> list[tuple[slice, slice]]:
    """Each stretch of the bytes of a role's row, in order, and where a joint row has it."""
    numbers_before = sum(layout.numbers for layout in earlier)
    categories_before = sum(len(layout.categories) for layout in earlier)
    pixels_before = sum(image.nbytes for layout in earlier for image in layout.images)
    remainders_at = joint.numbers + len(joint.categories)
    stretches = [  # the start in the joint row, and the size
        (_FLOAT * numbers_before, _FLOAT * own.numbers),
        (_FLOAT * (joint.numbers + categories_before), _FLOAT * len(own.categories)),
        (_FLOAT * (remainders_at + numbers_before), _FLOAT * own.numbers * own.precise),
        (_FLOAT * joint.columns + pixels_before, sum(image.nbytes for image in own.images)),
    ]
    spans, done = [], 0
    for start, size in stretches:
        if size:
            spans.append((slice(done, done + size), slice(start, start + size)))
        done += size
    return spans
