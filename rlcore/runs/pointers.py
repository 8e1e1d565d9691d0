"""As a new run starts, finds the heads that choose one of a list of units.

Taking a head for a pointer by mistake would leave it unable to learn, and so would missing one. So
sizes alone decide only where chance is unlikely to have made them equal.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcore.agents.reading import lists_in_sight, with_critic_only
from rlcore.errors import RlcoreError
from rlcore.games import RandomPlayer, SeatedGame
from rlcore.interfaces import Array, BatchEnv
from rlcore.keys.spelling import spelled
from rlcore.layouts import ActionLayout, UnitList
from rlcore.native.random import streams
from rlcore.runs.build import Config
from rlcore.spaces import ActionCodec, ObservationCodec
from rlcore.spaces.observations import float_columns
from rlcore.spaces.seats import Seats

LEAST_ROWS, LEAST_STEPS, MOST_ENVS = 500, 60, 16  # of random play
MOST_MOVES = 9  # a head of up to so many values may well be a list of moves
_POINTS = re.compile(r"target|unit|entity|enemy", re.IGNORECASE)


def with_pointers_of(env: BatchEnv, config: Config) -> tuple[Config, list[str]]:
    """The config with `network.pointers`, and notes for the log."""
    network = config["network"]
    layout = with_critic_only(
        ObservationCodec(env.observation_space), network.get("critic_only", ())
    )
    notes = [
        f"{units.name} is a list of up to {units.slots} units, in no order."
        for units in layout.units
        if units.presence.role in (0, None) and not units.presence.critic_only
    ]
    actions = ActionCodec(env.action_space)
    if "pointers" in network or not (layout.units and actions.layout.heads):
        return config, list(dict.fromkeys(notes))

    seats: Seats | None = getattr(env, "seats", None)
    roles = [role.actions for role in seats.roles] if seats else [actions]
    rows, masks = _random_play(env, actions.layout)
    columns, pointers, head = float_columns(rows, layout), {}, 0
    for role, codec in enumerate(roles):
        lists = lists_in_sight(layout, role)
        own = seats.role_of_rows(rows) == role if seats and len(roles) > 1 else slice(None)
        for name in codec.head_names:
            table = masks[own, actions.layout.mask_columns(head)]
            legal: Any = table.reshape(len(table), -1, actions.layout.heads[head]).any(1)
            if target := _target(name, legal, lists, columns[own]):
                pointers[name] = target
            head += 1
    for name, target in pointers.items():
        notes.append(f"The head {name} chooses among {spelled(target)}; see network.pointers.")
    return config | {"network": network | {"pointers": pointers}}, notes


def _target(head: str, legal: Array, lists: list[UnitList], columns: Any) -> Any:
    """As `network.pointers` has it, or None. `legal` is [B, the head's size]."""
    presence: list[Any] = [units.present(columns) for units in lists]
    shown = [
        [offset, units.name] if offset else units.name
        for units, present in zip(lists, presence, strict=True)
        for offset in _offsets_that_follow(legal, present)
    ]
    size = legal.shape[1]
    by_size = [
        units.name
        for units, present in zip(lists, presence, strict=True)
        if units.slots == size and (legal.all() or not (legal & ~present).any())
    ]
    options = shown or by_size
    if len(options) == 1 and (shown or size > MOST_MOVES or _POINTS.search(head)):
        return options[0]
    if not options:
        return None
    raise RlcoreError(
        f"The head {head} may choose among {' or '.join(map(spelled, options))}, or have {size} "
        f"values by chance. Type 'network.pointers={spelled({head: options[0]})}' if it does, or "
        "'network.pointers={}' if no head points at units."
    )


def _offsets_that_follow(legal: Array, present: Array) -> Iterator[int]:
    """Each value of a head from which on its mask is seen to rule out the empty slots."""
    size, slots = legal.shape[1], present.shape[1]
    count = min(size, slots)
    present = present[:, :count]
    for offset in range(size - count + 1):
        own = legal[:, offset : offset + count]
        if size == slots:
            follows = not (own & ~present).any() and own.any()
        else:
            follows = (own == present).all()
        if follows and not present.all():
            yield offset


def _random_play(env: BatchEnv, actions: ActionLayout) -> tuple[Array, Array]:
    """Rows [B, W] and masks [B, M]. The run resets the env afterwards."""
    if isinstance(env, SeatedGame):
        return env.survey.obs, env.survey.mask
    player, rng = RandomPlayer(actions), streams(0, env.num_envs)
    rows, masks = [], []
    env.reset(0)
    for _ in range(max(LEAST_ROWS // env.num_envs, LEAST_STEPS)):
        rows.append(env.obs[:MOST_ENVS].copy())
        masks.append(env.mask[:MOST_ENVS].copy())
        env.step(player.choose(env.obs, env.mask, rng, False))
    return np.concatenate(rows), np.concatenate(masks)
