"""The built-in envs. Importing this registers their Gymnasium forms, and compiles nothing."""

from typing import TYPE_CHECKING

import gymnasium

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv

for _id, _name in (("Lane-v0", "lane"), ("LastHit-v0", "last_hit"), ("Maze-v0", "maze")):
    gymnasium.register(
        f"rlcore/{_id}",
        entry_point="rlcore.envs.gymnasium_form:GymnasiumForm",
        kwargs={"config_name": _name},
    )


def lane_parallel_env(
    render_mode: str | None = None, reward: dict[str, float] | None = None
) -> "ParallelEnv":
    """The two-player PettingZoo form of lane. `reward` changes weights, as `env.reward` does."""
    from .lane.parallel import LaneParallelEnv

    return LaneParallelEnv(render_mode, reward or {})
