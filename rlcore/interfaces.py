"""The types that the parts share.

Shapes: N envs, T steps, B samples, W the width of an observation row, H the width of an action row,
M the width of a mask (0 for continuous actions), K episode statistics. See also layouts.py.
"""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.layouts import ActionLayout as ActionLayout
from rlcore.layouts import ObservationLayout as ObservationLayout

if TYPE_CHECKING:
    from gymnasium import Space
    from torch import Tensor, nn

    from rlcore.agents.base import Agent
    from rlcore.tabular.mdp import FiniteMDP

Array = np.ndarray
# One element of a structured array. Compiled code reads and writes its fields as attributes.
Record = np.record
# Nested dicts and lists of NumPy arrays (no structured or object dtypes), tensors and JSON scalars.
State = dict[str, Any]
# An extra that evaluations add up in place of the reward, as in a game: the team's mean reward.
SCORE = "rlcore/score"


class Extras(dict[str, Array]):
    """A rollout's extras by name, each a float32 array [T, N, ...].

    Like the rollout's other fields it can be copied, indexed, and given to `np.concatenate` or
    `np.stack`, each of which applies to all its arrays.
    """

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return super().__getitem__(key)
        return Extras({name: array[key] for name, array in self.items()})

    def __missing__(self, name: str) -> Array:
        raise RlcoreError(
            f"The rollout has no extra {name!r}: its extras are {list(self)}. An env supplies "
            f"those that env.extras names, as in env.extras=[{name}]."
        )

    def copy(self) -> Extras:
        return Extras({name: array.copy() for name, array in self.items()})

    def __array_function__(
        self, function: Callable[..., Array], types: object, args: tuple, kwargs: dict[str, Any]
    ) -> Extras:
        if function not in (np.concatenate, np.stack):
            return NotImplemented
        parts, *rest = args
        return Extras({name: function([p[name] for p in parts], *rest, **kwargs) for name in self})


class Step(NamedTuple):
    """One step of N envs. The arrays are valid until the next step."""

    reward: Array  # [N] float32
    terminated: Array  # [N] bool: a true ending, which stops bootstrapping
    truncated: Array  # [N] bool: a cut, such as a time limit
    next_obs: Array  # [N, W], from before any reset
    next_mask: Array  # [N, M] bool, from before any reset; may be all false when terminated
    stats: Array  # [N, K] float32, meaningful where the episode ended
    # Numbers or flags [N, ...] about this step, from before any reset. Every step gives the same
    # names and shapes.
    extras: Mapping[str, Array] = MappingProxyType({})

    @classmethod
    def blank(
        cls, obs: Array, mask: Array, statistics: int, extras: Mapping[str, Array] | None = None
    ) -> Step:
        """Arrays to fill in, for envs that show `obs` [N, W] and `mask` [N, M]."""
        return cls(
            reward=np.zeros(len(obs), np.float32),
            terminated=np.zeros(len(obs), bool),
            truncated=np.zeros(len(obs), bool),
            next_obs=obs.copy(),
            next_mask=mask.copy(),
            stats=np.zeros((len(obs), statistics), np.float32),
            extras={} if extras is None else extras,
        )


class Rollout(NamedTuple):
    """T steps of N envs: what the agent saw and did, and the fields of `Step`."""

    obs: Array  # [T, N, W]
    mask: Array  # [T, N, M]
    action: Array  # [T, N, H]
    log_prob: Array  # [T, N] of the action, if it was sampled from a policy; otherwise 0
    reward: Array
    terminated: Array
    truncated: Array
    next_obs: Array
    next_mask: Array
    stats: Array
    memory: Array  # [T, N, S]: what a recurrent agent remembered when it saw `obs`
    next_memory: Array  # and when it would see `next_obs`
    extras: Extras = Extras()  # [T, N, ...] by name, such as those that `env.extras` asks for

    def arrays(self) -> list[Array]:
        """All its arrays [T, N, ...], those of the extras last."""
        return [*self[:-1], *self.extras.values()]

    def mapped(self, function: Callable[[Array], Array]) -> Rollout:
        """With `function` applied to each of its arrays."""
        extras = Extras({name: function(array) for name, array in self.extras.items()})
        return Rollout._make([*map(function, self[:-1]), extras])

    def as_state(self) -> State:
        return self._asdict() | {"extras": dict(self.extras)}

    @classmethod
    def from_state(cls, state: State) -> Rollout:
        return cls(**state)._replace(extras=Extras(state["extras"]))


class Estimates(NamedTuple):
    """What a learner believes about recent experience, in the env's reward units."""

    obs: Array  # [B, W]
    action: Array  # [B, H]
    advantage: Array  # [B], before any normalisation
    value: Array  # [B], the prediction that is being fitted
    target: Array  # [B], what it is being fitted to

    @classmethod
    def of(cls, rollout: Rollout, advantage: Array, value: Array, target: Array) -> Estimates:
        """From arrays [T, N], which have a value for every step of the rollout."""
        obs, action = rollout.obs.reshape(value.size, -1), rollout.action.reshape(value.size, -1)
        return cls(obs, action, advantage.ravel(), value.ravel(), target.ravel())


class EnvKernel(NamedTuple):
    """A compiled env as raw memory, so that compiled code can step it without Python."""

    functions: Array  # [3] int64: the addresses of its reset, observe and step
    params: Array  # [bytes] uint8
    states: Array  # [N, bytes] uint8
    endings: Array  # likewise: the state in which each env's last episode ended


class BatchKernel(NamedTuple):
    """The compiler's code for one step of N envs, and the arrays that it reads and fills."""

    entry: tuple[int, int, int]  # the code's address, its table's and its arena's
    rng: Array  # [N] streams, which fill `noise` with uniform numbers before each step
    rng_before: Array  # [N] uint64: room to keep them
    noise: Array  # [N, Z]
    action: Array  # [N, H]
    carry: Array  # [K, 3] int64: from where, to where and how many bytes to copy after each step
    is_sound: Array  # [N] bool; unless all are, the step must be taken again by `BatchEnv.step`
    reward: Array  # these are as in `Step`
    terminated: Array
    truncated: Array
    next_obs: Array
    next_mask: Array


@dataclass(frozen=True)
class Setup:
    """The facts of a run that an algorithm is built around."""

    observation_space: Space
    action_space: Space
    gamma: float
    seed: int
    num_envs: int
    total_steps: int
    make_torso: Callable[[ObservationLayout], nn.Module]
    normalize_observations: bool = True
    normalize_rewards: bool = True
    device: str = "cpu"
    threads: int = 1
    compiled: bool | Literal["auto"] = "auto"
    pretrained: bool = False  # the agent came from `init`, and so is worth following from the start
    mdp: FiniteMDP | None = None  # the env's, if it has one; None when only an agent is loaded
    rank: int = 0  # of this process, among the run's `ranks`; `num_envs` are its own
    ranks: int = 1
    all_reduce: Callable[[Tensor], None] | None = None  # sums a tensor over the ranks, in place
    precision: Literal["float32", "bfloat16"] = "float32"  # of the products in a gradient step
    # The keys network.critic_only, normalize.skip and network.pointers.
    critic_only: Sequence[str] = ()
    unstandardized: Sequence[str] = ()
    pointers: Mapping[str, Any] = field(default_factory=dict)


class BatchEnv(ABC):
    """N copies of a task. Each starts its next episode by itself, within the step that ends one.

    A subclass is built as `Env(num_envs, **keys)`, with the keys under `env` in the config.

    Required: the six attributes from `name` to `mask`, and the methods `reset` and `step`. All the
    rest is optional, and has a default that suits an env which knows nothing of it. The most useful
    are `state_dict` with `load_state_dict`, which make resuming exact, `render` for videos, and
    `max_evaluation_envs` for quicker evaluations.

    A run calls `audit`, `attach`, `start_training` and `reset` once, in that order, then `step`
    many times, and `close` at the end. Evaluation builds a second env, and calls only `attach`,
    `reset`, `step` and `close` on it.
    """

    # Required.

    name: str  # for messages
    num_envs: int
    observation_space: Space  # of one copy, as its users know it
    action_space: Space
    # What each copy shows now, in rows as `rlcore.spaces` encodes them. `reset` and `step` fill
    # these two arrays in place.
    obs: Array  # [N, W]
    mask: Array  # [N, M] bool: the legal values of each head

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Start every copy afresh, each on its own random stream derived from `seed`."""

    @abstractmethod
    def step(self, actions: Array, active: Array | None = None) -> Step:
        """Take actions [N, H], and update `obs` and `mask`.

        A copy whose episode ends is reset at once. The `Step` then has the old episode's last
        observation, and `obs` has the new one's first. Copies with `active` [N] false stand still
        and report no ending.
        """

    # Optional: what the env reports, and how it is stepped.

    # The columns of `Step.stats`. Names with a slash, such as "reward/kill", are only charted. The
    # rest are also reported in evaluations.
    stat_names: tuple[str, ...] = ()
    mdp: FiniteMDP | None = None  # if the env is one; `obs[:, 0]` is then the state's index
    # If true, the step after an ending may only reset that copy. It is reported as truncated, with
    # a reward of NaN, and the collector leaves it out.
    has_filler_steps = False
    # If true, it cannot show a NaN or an infinity, or else refuses one, so a run need not look.
    has_finite_observations = False
    critic_only: Sequence[str] = ()  # keys of the observation that a policy must not see
    kernel: EnvKernel | None = None  # set if stepping it is all that `step` does
    kernel_extras: Sequence[str] = ()  # what the kernel writes after the statistics, at each step

    def batch_kernel(self) -> BatchKernel | None:
        """Code that does all that `step` does for the next rollout, if the compiler has made it."""
        return None

    # Optional: the course of a run.

    @classmethod
    def frozen_keys(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """The keys as a new run stores them: with the contents of any file that they name."""
        return keys

    def audit(self) -> list[str]:
        """As a new run starts, refuse what would be silently wrong. Returns notes for its log."""
        return []

    def needs_mixed_play(self) -> bool:
        """As a new run starts: whether an opponent could exploit a policy that never varies."""
        return False

    def found_keys(self) -> dict[str, Any]:
        """As a new run starts: keys that it has worked out, for the run to store."""
        return {}

    def kind_of_task(self) -> str | None:
        """As a new run starts: which of the presets `any_KIND` suits it, whatever it shows."""
        return None

    def describe_backend(self) -> str | None:
        """Which code steps it, and why, if that is worth a line in the log."""
        return None

    def played_by(self, player: Any, greedy: bool) -> None:  # noqa: B027
        """Before a `reset`: who will act here, for a game in which it has teammates to play."""

    def attach(self, agent: Agent) -> None:  # noqa: B027
        """Meet the agent that is about to act here, for envs that are built around it."""

    def start_training(self) -> None:  # noqa: B027
        """Called on the env that is learned from, and on no other."""

    def set_attr(self, name: str, value: Any) -> None:
        """Set an attribute of every copy. One that the env does not have is an `RlcoreError`."""
        self.get_attr(name)
        try:
            setattr(self, name, value)
        except AttributeError as error:
            raise RlcoreError(f"{self.name}: Its attribute {name!r} cannot be set.") from error

    def get_attr(self, name: str) -> list[Any]:
        """The attribute's value in each of the N copies."""
        if not hasattr(self, name):
            raise RlcoreError(f"{self.name}: {no_such_attribute(name, vars(self))}")
        return [getattr(self, name)] * self.num_envs

    def close(self) -> None:  # noqa: B027
        """Release processes and windows."""

    # Optional: resuming. Without a state, a resumed run starts new episodes.

    restores_episodes = True  # false if loading its `state_dict` starts new episodes too

    def state_dict(self) -> State | None:
        """Everything needed to carry on exactly, or None if that cannot be saved safely."""
        return None

    def load_state_dict(self, state: State) -> None:
        """Go back to a state that `state_dict` gave, `obs` and `mask` included."""
        raise NotImplementedError

    # Optional: evaluation.

    # How many copies may be evaluated side by side. More than one is right only if their episodes
    # depend on the seed alone: copies that each read a data set in order would repeat its start.
    max_evaluation_envs = 1
    # True if the copies are one simulator: they may differ, and a second one may be impossible. It
    # is then scored as it is trained, on all its copies, and evaluation borrows it from training.
    indivisible = False
    # If true, a run keeps its evaluation env, and calls `renew` to use it again.
    has_processes = False

    @classmethod
    def evaluation_copies(cls, keys: dict[str, Any]) -> int:
        """`max_evaluation_envs`, for a class whose keys decide what it plays."""
        return cls.max_evaluation_envs

    @classmethod
    def builds_indivisible(cls, keys: dict[str, Any]) -> bool:
        """`indivisible`, for a class whose keys decide what it plays."""
        return cls.indivisible

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """What a run is evaluated on, as labelled changes to `keys`. The first gives its score."""
        return {"": {}}

    def training_variants(self) -> dict[str, dict[str, Any]]:
        """More evaluation variants, which only the env that is being trained on can supply."""
        return {}

    def renew(self) -> None:  # noqa: B027
        """Become as if newly built, without starting any process."""

    # Optional: what-if values, videos and replays.

    # Each head's name and the names of its choices, where the env has them.
    head_names: Mapping[str, Sequence[str]] = MappingProxyType({})

    def arrays(self) -> dict[str, Array] | None:
        """The very arrays [N, ...] that hold all there is to each copy, or None if there are none.

        Writing one copy's rows into another must make them the same. Any field `rng` in them is a
        random stream, and an array "clock" only counts up to a time limit.
        """
        return None

    def record(self, ended: bool = False) -> Record:
        """The state of the first copy, or that in which it last `ended`, if it has `arrays`."""
        raise NotImplementedError

    frames_per_second: float = 30
    # If the env has a viewer: a class method from a `what_if.Episode` to the text of a web page.
    replay_page: Any = None

    def render(self) -> Array:
        """The first copy as a picture, [height, width, 3] uint8."""
        raise NotImplementedError

    def render_ending(self) -> Array | None:
        """The last picture of the episode that the first copy has just ended, if it keeps that."""
        return None


def no_such_attribute(name: str, known: Iterable[str] = ()) -> RlcoreError:
    nearest = difflib.get_close_matches(name, list(known), n=1)
    hint = f" The nearest is {nearest[0]!r}." if nearest else ""
    return RlcoreError(f"It has no attribute {name!r}.{hint}")
