"""Migrations for Gymnasium envs and their spaces."""

import math

import numpy as np

from rlcore.interfaces import Array, ObservationLayout, State
from rlcore.spaces import ActionCodec, ObservationCodec, space_from_data
from rlcore.spaces.actions import Range


def config_from_1(config: State) -> None:
    """Under Atari's preprocessing, `max_episode_steps` counted frames. Now it counts steps."""
    env = config.get("env", {})
    kwargs, preprocessing = env.get("kwargs") or {}, env.get("atari_preprocessing")
    if preprocessing == "auto":
        is_atari = any(mark in str(env["id"]) for mark in ("ALE/", "NoFrameskip"))
        preprocessing = is_atari and not env["wrappers"] and kwargs.get("obs_type") != "ram"
    if preprocessing and kwargs.get("max_episode_steps"):
        kwargs["max_episode_steps"] = math.ceil(
            kwargs["max_episode_steps"] / kwargs.get("frameskip", 4)
        )


def checkpoint_from_1(saved: State) -> None:
    if "log_std" in saved["agent"].get("model", {}):
        ranges = ActionCodec(space_from_data(saved["action_space"])).ranges
        _rescale_actor(saved["agent"]["model"], ranges)
    layout = ObservationCodec(space_from_data(saved["observation_space"])).layout
    replay = saved.get("training", {}).get("algorithm", {}).get("replay")
    if layout.precise and replay:
        _add_remainders(replay, layout)


def checkpoint_from_2(saved: State) -> None:
    for rank in (saved, *saved.get("other_ranks", ())):
        if "training" in rank:
            episodes = rank["training"]["monitor"]["episodes"]
            episodes["part_way"] = np.zeros(len(episodes["running"]), bool)


def _rescale_actor(model: State, ranges: list[Range]) -> None:
    """Wide bounds are no longer spanned by -1..1, so the actor's last layer takes on the scale."""
    centre, radius = np.concatenate([[part.centre, part.radius] for part in ranges], axis=1)
    old_centre, old_radius = np.concatenate([_range_in_1(part) for part in ranges], axis=1)
    changed = np.flatnonzero(~np.isclose([old_centre, old_radius], [centre, radius]).all(axis=0))
    for index in changed:
        scale = old_radius[index] / radius[index]
        model["actor.head.weight"][index] *= scale
        model["actor.head.bias"][index] *= scale
        model["actor.head.bias"][index] += (old_centre[index] - centre[index]) / radius[index]
        model["log_std"][index] += math.log(scale)


def _range_in_1(part: Range) -> list[Array]:
    """The centre and the radius of -1..1. Only a dtype's limits meant "no bound"."""
    limit = 2**31 - 1 if part.whole else 1e30
    has_low, has_high = part.low > -limit, part.high < limit
    low, high = part.low - 0.5 * part.whole, part.high + 0.5 * part.whole
    low = np.where(has_low, low, np.where(has_high, high - 2, -1))
    high = np.where(has_high, high, low + 2)
    return [(low + high) / 2, (high - low) / 2]


def _add_remainders(replay: State, layout: ObservationLayout) -> None:
    """Rows of wide dtypes have gained a column for each number. In stored rows it is zero."""
    if "frames" not in replay:
        for name in ("obs", "next_obs"):
            replay[name] = np.pad(replay[name], ((0, 0), (0, layout.numbers)))
    elif len(replay["frames"]["rows"]):
        frames = replay["frames"]
        planes = np.split(frames["bytes"], frames["ends"][:-1])
        # A row's first plane holds its columns. An image's plane may share it, so it is copied.
        used, first = np.unique(frames["rows"][:, 0], return_inverse=True)
        frames["rows"][:, 0] = len(planes) + first
        planes += [np.pad(planes[number], (0, 4 * layout.numbers)) for number in used]
        frames["bytes"] = np.concatenate(planes)
        frames["ends"] = np.cumsum([len(plane) for plane in planes], dtype=np.int64)
