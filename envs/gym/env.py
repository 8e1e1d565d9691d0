"""Any Gymnasium env, or vector env, as a `BatchEnv`."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from pydantic import AfterValidator

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, BatchEnv, Step
from rlcore.keys.types import Natural
from rlcore.spaces import Structure, without_text
from rlcore.spaces.sequences import DEFAULT_MAX_ITEMS
from rlcore.spaces.structure import DependsOnKey, MaxItems, UnitsKey

from .adapting import adapting_wrapper
from .audit import unbounded_actions
from .base import Stepper
from .group import Group
from .making import is_only_vector, is_stock, plan
from .masks import first_masks
from .vector import VectorStepper
from .workers import Workers

if TYPE_CHECKING:
    from rlcore.agents.base import Agent
    from rlcore.tabular.mdp import FiniteMDP

T = TypeVar("T")

_SMALLEST_PICTURE = 160


def _names_a_class(wrapper: str | dict[str, Any]) -> str | dict[str, Any]:
    if isinstance(wrapper, dict) and not isinstance(wrapper.get("_target_"), str):
        raise ValueError(f"the wrapper {wrapper} needs a _target_ that names its class")
    return wrapper


Wrappers = Sequence[Annotated[str | dict[str, Any], AfterValidator(_names_a_class)]]


def _is_cheap_to_copy(
    env_id: str | None, kwargs: dict[str, Any] | None, wrappers: Wrappers | None
) -> bool:
    """Whether a second vector env of any size plays the same task, and starts no processes."""
    return is_stock(env_id, wrappers or ()) and (kwargs or {}).get("vectorization_mode") != "async"


class GymEnv(BatchEnv):
    """Takes the keys of `configs/env/gym.yaml`. A `factory` of envs takes the place of `id`.

    It has no `state_dict`: only pickle could save an env that we know nothing of, and even that
    silently loses the state of Box2D and MuJoCo.
    """

    has_finite_observations = True
    _vector = False
    _value_based = False  # of the agent

    def __init__(
        self,
        num_envs: int,
        id: str | None = None,
        kwargs: dict[str, Any] | None = None,
        wrappers: Wrappers = (),
        atari_preprocessing: bool | Literal["auto"] = "auto",
        info_stats: Sequence[str] = (),
        workers: Natural = 0,
        render_mode: str | None = None,
        factory: Callable[..., Any] | None = None,
        extras: Sequence[str] = (),
        max_items: MaxItems = DEFAULT_MAX_ITEMS,
        units: UnitsKey = None,
        depends_on: DependsOnKey = None,
    ) -> None:
        source = factory or id
        if not source:
            name = "vector" if self._vector else "gym"
            raise RlcoreError(
                f"env={name} needs an id, such as env.id=CartPole-v1 or module:MyEnv-v0."
            )
        kwargs = dict(kwargs or {})
        if render_mode:
            kwargs["render_mode"] = render_mode
        self._recipe = recipe = plan(source, kwargs, wrappers, atari_preprocessing, self._vector)
        first = recipe.make(num_envs)
        self.name = getattr(first.unwrapped.spec, "id", None) or type(first.unwrapped).__name__
        self.stat_names, self._extras = tuple(info_stats), tuple(extras)
        self.frames_per_second = first.metadata.get("render_fps") or self.frames_per_second
        self._first = first  # for its wrappers, so it may have been closed
        self._has_table = hasattr(first.unwrapped, "P") and not isinstance(first, VectorEnv)

        self.stepper: Stepper
        with contextlib.ExitStack() as open_envs:  # closes them if anything here fails
            open_envs.callback(first.close)
            if isinstance(first, VectorEnv):
                given, actions = first.single_observation_space, first.single_action_space
            else:
                given, actions = first.observation_space, first.action_space
            observations, self._text = without_text(given)
            spaces, asked = (observations, actions), Structure(max_items, units, depends_on)
            structure = self._call(asked.found_in, [spaces], lambda _: first_masks(first))
            self._found_keys = structure.keys_found_for(asked)
            if isinstance(first, VectorEnv):
                if workers:
                    raise RlcoreError("env.workers does not apply to a vector env.")
                self.stepper = self._call(VectorStepper, first, info_stats, structure)
            else:
                self._has_table &= isinstance(observations, gymnasium.spaces.Discrete)
                if workers:
                    open_envs.close()  # the first env only showed its spaces
                    spec = gymnasium.registry.get(self.name) if factory else None
                    self.stepper = self._call(
                        Workers, recipe, spec, num_envs, spaces, info_stats, structure, workers
                    )
                else:
                    others = recipe.make_many(num_envs - 1)
                    for env in others:
                        open_envs.callback(env.close)
                    self.stepper = self._call(Group, [first, *others], info_stats, structure)
            open_envs.pop_all()
        stepper = self.stepper
        self.num_envs, self.has_filler_steps = stepper.count, stepper.has_filler_steps
        self.has_processes = isinstance(stepper, Workers)
        if isinstance(stepper, VectorStepper):
            self.indivisible = bool(factory) or not _is_cheap_to_copy(id, kwargs, wrappers)
        self.observation_space = stepper.observations.space
        self.action_space = stepper.actions.space
        self.obs, self.mask = stepper.obs, stepper.mask

    @classmethod
    def evaluation_copies(cls, keys: dict[str, Any]) -> int:
        return 10 if is_stock(keys.get("id"), keys.get("wrappers") or ()) else 1

    @classmethod
    def builds_indivisible(cls, keys: dict[str, Any]) -> bool:
        env_id = keys.get("id")
        if not env_id or _is_cheap_to_copy(env_id, keys.get("kwargs"), keys.get("wrappers")):
            return False
        return cls._vector or is_only_vector(env_id)

    def audit(self) -> list[str]:
        wrapper = adapting_wrapper(self._first)
        if wrapper:
            raise RlcoreError(
                f"{self.name}: drop the wrapper {wrapper}. Its running statistics "
                "would be neither saved nor shared with evaluation. rlcore normalises observations "
                "and rewards itself, and reports scores in the env's own units."
            )
        self._call(self.stepper.watch)
        text = [f"{name} is text, so it is left out of what the agent sees." for name in self._text]
        return text + unbounded_actions(self.stepper.actions)

    def found_keys(self) -> dict[str, Any]:
        return self._found_keys

    def attach(self, agent: "Agent") -> None:
        self._value_based = agent.value_based

    def start_training(self) -> None:
        self.stepper.needs_last_masks = self._value_based
        if self._extras:  # only now, so that evaluation neither pays for them nor fails on them
            self._call(self.stepper.read_extras, self._extras)

    def reset(self, seed: int) -> None:
        # 31 bits, because many envs hand their seed to C or to NumPy's legacy generator.
        seeds = np.random.SeedSequence(seed).generate_state(4 * self.num_envs) >> 1
        own, spare = np.split(seeds, [3 * self.num_envs])
        self._call(self.stepper.reset, np.column_stack([own.reshape(-1, 3), spare]))

    def step(self, actions: Array, active: Array | None = None) -> Step:
        self._call(self.stepper.step, actions.reshape(self.num_envs, -1), active)
        return self.stepper.result

    def set_attr(self, name: str, value: Any) -> None:
        self._call(self.stepper.set_attr, name, value)

    def get_attr(self, name: str) -> list[Any]:
        return self._call(self.stepper.get_attr, name)

    def render(self) -> Array:
        try:
            return self._as_frame(np.asarray(self._call(self.stepper.render)))
        except (NotImplementedError, gymnasium.error.DependencyNotInstalled) as error:
            raise RlcoreError(f"{self.name} cannot draw itself. {error}".strip()) from error

    def render_ending(self) -> Array | None:
        picture = self._call(self.stepper.render_ending)
        return None if picture is None else self._as_frame(picture)

    def renew(self) -> None:
        if isinstance(self.stepper, Workers):
            self._call(self.stepper.build)

    def close(self) -> None:
        self.stepper.close()

    @functools.cached_property
    def mdp(self) -> "FiniteMDP | None":  # type: ignore[override]
        """Read it before `reset`: checking the table means playing the env."""
        if not self._has_table:
            return None
        from rlcore.tabular.gymnasium_table import mdp_from_gymnasium

        if isinstance(self.stepper, Group):
            return mdp_from_gymnasium(self.stepper.envs[0])
        with self._recipe.make() as spare:
            return mdp_from_gymnasium(spare)

    def _as_frame(self, picture: Array) -> Array:
        if picture.ndim != 3 or picture.shape[2] not in (3, 4):
            raise RlcoreError(f"{self.name} does not draw pictures with render_mode='rgb_array'.")
        if picture.dtype.kind == "f" and picture.max() <= 1:
            picture = 255 * picture
        zoom = max(1, _SMALLEST_PICTURE // min(picture.shape[:2]))
        return picture[..., :3].astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)

    def _call(self, function: Callable[..., T], *arguments: object) -> T:
        """Put the env's name on whatever fault is found in it."""
        try:
            return function(*arguments)
        except RlcoreError as error:
            raise RlcoreError(f"{self.name}: {error}") from error


class GymVectorEnv(GymEnv):
    """Takes the keys of `configs/env/vector.yaml`: an id stands for the env's `VectorEnv`."""

    _vector = True

    def __init__(
        self,
        num_envs: int,
        id: str | None = None,
        kwargs: dict[str, Any] | None = None,
        wrappers: Wrappers = (),
        info_stats: Sequence[str] = (),
        render_mode: str | None = None,
        factory: Callable[..., Any] | None = None,
        extras: Sequence[str] = (),
        max_items: MaxItems = DEFAULT_MAX_ITEMS,
        units: UnitsKey = None,
        depends_on: DependsOnKey = None,
    ) -> None:
        super().__init__(
            num_envs,
            id,
            kwargs,
            wrappers,
            atari_preprocessing=False,
            info_stats=info_stats,
            render_mode=render_mode,
            factory=factory,
            extras=extras,
            max_items=max_items,
            units=units,
            depends_on=depends_on,
        )
