"""Any Gymnasium env as a `BatchEnv`."""

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import gymnasium
import numpy as np
from pydantic import AfterValidator

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, BatchEnv, Step
from rlcore.keys.types import Natural

from .group import Group
from .making import plan
from .workers import Workers

_SMALLEST_PICTURE = 160


def _names_a_class(wrapper: str | dict[str, Any]) -> str | dict[str, Any]:
    if isinstance(wrapper, dict) and not isinstance(wrapper.get("_target_"), str):
        raise ValueError(f"the wrapper {wrapper} needs a _target_ that names its class")
    return wrapper


class GymEnv(BatchEnv):
    """Takes the keys of `configs/env/gym.yaml`. A `factory` of envs takes the place of `id`.

    It has no `state_dict`: only pickle could save an env that we know nothing of, and even that
    silently loses the state of Box2D and MuJoCo.
    """

    def __init__(
        self,
        num_envs: int,
        id: str | None = None,
        kwargs: dict[str, Any] | None = None,
        wrappers: Sequence[Annotated[str | dict[str, Any], AfterValidator(_names_a_class)]] = (),
        atari_preprocessing: bool | Literal["auto"] = "auto",
        info_stats: Sequence[str] = (),
        workers: Natural = 0,
        render_mode: str | None = None,
        factory: Callable[[], gymnasium.Env] | None = None,
    ) -> None:
        source = factory or id
        if not source:
            raise RlcoreError("env=gym needs an id, such as env.id=CartPole-v1 or module:MyEnv-v0.")
        kwargs = dict(kwargs or {}) | ({"render_mode": render_mode} if render_mode else {})
        self._recipe = recipe = plan(source, kwargs, wrappers, atari_preprocessing)
        first = recipe.make()
        spec = first.unwrapped.spec
        self.name = spec.id if spec else type(first.unwrapped).__name__
        self.num_envs, self.stat_names = num_envs, tuple(info_stats)
        self.observation_space, self.action_space = first.observation_space, first.action_space
        self.frames_per_second = first.metadata.get("render_fps") or self.frames_per_second
        self._has_table = hasattr(first.unwrapped, "P")
        self._everyone = np.ones(num_envs, bool)

        self.group: Group | Workers
        if workers:
            first.close()
            spec = gymnasium.registry.get(self.name) if factory else None
            self.group = self._call(Workers, recipe, spec, num_envs, workers, info_stats)
        else:
            others = [recipe.make() for _ in range(num_envs - 1)]
            self.group = self._call(Group, [first, *others], info_stats)
        self.obs, self.mask = self.group.obs, self.group.mask

    def reset(self, seed: int) -> None:
        # 31 bits, because many envs hand their seed to C or to NumPy's legacy generator.
        seeds = np.random.SeedSequence(seed).generate_state(3 * self.num_envs) >> 1
        self._call(self.group.reset, seeds.reshape(-1, 3))

    def step(self, actions: Array, active: Array | None = None) -> Step:
        active = self._everyone if active is None else active
        self._call(self.group.step, actions.reshape(self.num_envs, -1), active)
        return self.group.result

    def render(self) -> Array:
        return self._as_frame(np.asarray(self._call(self.group.render)))

    def render_ending(self) -> Array | None:
        picture = self._call(self.group.render_ending)
        return None if picture is None else self._as_frame(picture)

    def close(self) -> None:
        self.group.close()

    @functools.cached_property
    def mdp(self) -> Any:
        if not self._has_table:
            return None
        from rlcore.tabular.gymnasium_table import mdp_from_gymnasium

        with self._recipe.make() as spare:  # checking the table means playing the env
            return mdp_from_gymnasium(spare)

    def _as_frame(self, picture: Array) -> Array:
        if picture.ndim != 3 or picture.shape[2] not in (3, 4):
            raise RlcoreError(f"{self.name} does not draw pictures with render_mode='rgb_array'.")
        if picture.dtype.kind == "f" and picture.max() <= 1:
            picture = 255 * picture
        zoom = max(1, _SMALLEST_PICTURE // min(picture.shape[:2]))
        return picture[..., :3].astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Put the env's name on whatever fault is found in it."""
        try:
            return function(*arguments)
        except RlcoreError as error:
            raise RlcoreError(f"{self.name}: {error}") from error
