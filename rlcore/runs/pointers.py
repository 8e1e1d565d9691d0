"""As a new run starts, finds the heads that choose one of a list of units.

Taking a head for a pointer by mistake would leave it unable to learn, and so would missing one. So
its mask decides, or else a size or a name that is unlikely to be chance, or else the user.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from rlcore.agents.reading import lists_in_sight, with_critic_only
from rlcore.errors import RlcoreError
from rlcore.games import RandomPlayer, SeatedGame
from rlcore.interfaces import Array, BatchEnv
from rlcore.keys.spelling import spelled
from rlcore.layouts import ActionLayout, ObservationLayout
from rlcore.native.random import streams
from rlcore.runs.build import Config
from rlcore.spaces import ActionCodec, ObservationCodec
from rlcore.spaces.observations import float_columns

LEAST_ROWS, LEAST_STEPS, MOST_ENVS = 500, 60, 16  # of random play
MOST_MOVES = 9  # a head of up to so many values may well be a list of moves
# A mask follows a list if it never allows an empty slot, where chance would have so many times.
LEAST_SURPRISE = 10
_POINTS = re.compile(r"target|unit|entity|enemy", re.IGNORECASE)


class _Seen(NamedTuple):
    """One list, in B observations."""

    name: str
    present: Array  # [B, slots] bool


def with_pointers_of(env: BatchEnv, config: Config) -> tuple[Config, list[str]]:
    """The config with `network.pointers`, and notes for the log."""
    network, codec = config["network"], ObservationCodec(env.observation_space)
    layout = with_critic_only(codec, network.get("critic_only", ()))
    lists = {one.name: one.slots for one in layout.units if not one.presence.critic_only}
    if not lists:
        return config, []
    pointers = network["pointers"] if "pointers" in network else _found(env, layout)
    notes = [f"{name} is a list of up to {slots} units." for name, slots in lists.items()]
    heads = [f"The head {head} chooses among {spelled(x)}" for head, x in (pointers or {}).items()]
    notes += [f"{head}; see network.pointers." for head in heads or ["No head chooses a unit"]]
    return config | {"network": network | {"pointers": pointers}}, notes


def _found(env: BatchEnv, layout: ObservationLayout) -> dict[str, Any]:
    joint = ActionCodec(env.action_space)
    if not joint.layout.heads:
        return {}
    rows, masks = _random_play(env, joint.layout)
    roles, role_of_row = [joint], np.zeros(len(rows))
    if isinstance(env, SeatedGame) and len(env.seats.roles) > 1:
        roles, role_of_row = (
            [role.actions for role in env.seats.roles],
            env.seats.role_of_rows(rows),
        )

    pointers = {}
    heads = [(role, name) for role, codec in enumerate(roles) for name in codec.head_names]
    for head, (role, name) in enumerate(heads):
        columns: Any = float_columns(rows, layout)[role_of_row == role]
        table = masks[role_of_row == role, joint.layout.mask_columns(head)]
        size = joint.layout.heads[head]
        legal: Any = table.reshape(len(table), table.shape[1] // size, size).any(1)
        # Where a head has nothing to choose, envs allow all its values, or only its first.
        legal[legal.all(1) | ~legal[:, 1:].any(1)] = False
        lists = lists_in_sight(layout, role)
        seen = [_Seen(units.name, np.asarray(units.present(columns))) for units in lists]
        if target := _by_mask(name, legal, seen) or _by_size(name, legal, seen):
            pointers[name] = target
    return pointers


def _by_mask(head: str, legal: Array, lists: list[_Seen]) -> Any:
    """The lists whose empty slots legal [B, size] rules out, as `network.pointers` has them."""
    starts = [(start, one) for one in lists for start in _starts_that_follow(legal, one.present)]
    targets: list[int | str] = []
    done = 0
    for start, one in sorted(starts, key=lambda pair: pair[0]):
        if start < done:
            raise _in_doubt(head, [one.name for _, one in starts])
        targets += [start - done, one.name] if start > done else [one.name]
        done = start + one.present.shape[1]
    return targets[0] if len(targets) == 1 else targets


def _starts_that_follow(legal: Array, present: Array) -> list[int]:
    count = min(legal.shape[1], present.shape[1])
    empty, starts = ~present[:, :count], []
    for start in range(legal.shape[1] - count + 1):
        own = legal[:, start : start + count]
        by_chance = own.sum(0) @ empty.sum(0) / max(len(own), 1)
        if by_chance >= LEAST_SURPRISE and not (own & empty).any():
            starts.append(start)
    return starts


def _by_size(head: str, legal: Array, lists: list[_Seen]) -> str | None:
    """For a head whose mask, which is false where it says nothing, does not settle it."""
    size, is_named = legal.shape[1], bool(_POINTS.search(head))
    equal, roomy = [], []
    for name, present in lists:
        if present.shape[1] == size and not (legal & ~present).any():
            equal.append(name)
        elif (
            present.shape[1] > size > MOST_MOVES and not legal.any() and not present[:, size:].any()
        ):
            roomy.append(name)  # as a Sequence may be, with more slots than it needs
    if len(equal) == 1 and (size > MOST_MOVES or is_named):
        return equal[0]
    if options := equal or roomy or [one.name for one in lists if is_named]:
        raise _in_doubt(head, options)
    return None


def _in_doubt(head: str, lists: list[str]) -> RlcoreError:
    return RlcoreError(
        f"The head {head} may or may not choose among {' or '.join(dict.fromkeys(lists))}. Type "
        f"'network.pointers={spelled({head: lists[0]})}' if it does, or 'network.pointers={{}}' if "
        "no head chooses a unit."
    )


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
