"""What every agent offers: to users one observation at a time, and to the framework in batches."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import Space

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Rollout, State
from rlcore.native.choose import Rule, choose_all
from rlcore.native.random import streams
from rlcore.spaces import ActionCodec, ObservationCodec


class Agent(ABC):
    """Batch methods take rows, obs [B, W] and mask [B, M], and answer in the env's reward units."""

    # True if scores are Q-values and the policy is greedy in them; false if they are logits.
    value_based = False
    # True if values are those of the agent's own policy; false if they aim at the optimal ones.
    on_policy = True
    # Set by the compiled learner: collects whole rollouts of a compiled env in one call.
    compiled_rollouts: Any = None

    def __init__(self, observation_space: Space, action_space: Space, gamma: float) -> None:
        self.observations = ObservationCodec(observation_space)
        self.actions = ActionCodec(action_space)
        self.gamma = gamma
        self.heads = np.array(self.actions.layout.heads, np.int64)
        self.std = np.zeros(self.actions.layout.continuous, np.float32)
        self.greedy = True  # how `act` chooses unless it is told
        self.summary: dict[str, Any] = {}  # of the run that trained it
        self._rng = streams(0, 1)

    def act(self, obs: Any, mask: Any = None, greedy: bool | None = None) -> Any:
        """The action, as the env takes it, for one observation as the env gives it."""
        greedy = self.greedy if greedy is None else greedy
        return self.actions.decode(self.choose(*self._rows(obs, mask), self._rng, greedy)[0])

    def value(self, obs: Any, mask: Any = None) -> float:
        """The expected discounted return from one observation."""
        return float(self.values(*self._rows(obs, mask))[0])

    def q_values(self, obs: Any, mask: Any = None) -> Array:
        """Q for each action, [M]. With several heads, each entry has the others at their best."""
        return self.action_values(*self._rows(obs, mask))[0]

    def new_memory(self, count: int) -> Array:
        """What the agent remembers at the start of `count` episodes, [count, S]."""
        return np.zeros((count, 0), np.float32)

    @abstractmethod
    def scores(self, obs: Array) -> Array:
        """Float32 preferences that ignore masks, [B, M]; for continuous actions, means [B, H]."""

    @abstractmethod
    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """V(s), [B]."""

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """Q(s, .), [B, M]."""
        raise RlcoreError("This agent has no Q-values: only DQN and tabular agents do.")

    def rule(self, greedy: bool, epsilon: float = 0.0) -> Rule:
        return Rule(self.heads, self.std, not (greedy or self.value_based), float(epsilon))

    def choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool = False,
        epsilon: float = 0.0,
        log_prob: Array | None = None,
        memory: Array | None = None,
    ) -> Array:
        """Legal actions [B, H]. Advances the streams `rng` [B] and fills `log_prob` [B]."""
        actions = np.empty((len(obs), self.actions.layout.width), np.float32)
        if log_prob is None:
            log_prob = np.empty(len(obs), np.float32)
        choose_all(self.rule(greedy, epsilon), self.scores(obs), mask, rng, actions, log_prob)
        return actions

    def action_probabilities(
        self, obs: Array, mask: Array, greedy: bool = False, memory: Array | None = None
    ) -> Array:
        """The chance that `choose` picks each value of each discrete head, [B, M] float64."""
        heads = []
        for scores in self.split(np.where(mask, self.scores(obs).astype(np.float64), -np.inf)):
            if greedy or self.value_based:
                weights = np.eye(scores.shape[1])[scores.argmax(1)]
            else:
                weights = np.exp(scores - scores.max(1, keepdims=True))
            heads.append(weights / weights.sum(1, keepdims=True))
        return np.concatenate(heads, axis=1)

    def split(self, joined: Array) -> list[Array]:
        """Cut [..., M] into one array for each head."""
        return np.split(joined, np.cumsum(self.heads)[:-1], axis=-1)

    def before_update(self, rollout: Rollout) -> None:  # noqa: B027
        """Adapt to new experience before the algorithm learns from it."""

    def after_update(self, rollout: Rollout) -> None:  # noqa: B027
        """Adapt in ways that had to wait, because they change the policy that collected it."""

    def episodes_restarted(self) -> None:  # noqa: B027
        """Forget the episodes in progress, as the env could not be restored."""

    def is_finite(self) -> bool:
        """False once learning has diverged."""
        return True

    @abstractmethod
    def state_dict(self) -> State:
        """A copy of all that acting needs."""

    @abstractmethod
    def load_state_dict(self, state: State) -> None: ...

    def _rows(self, obs: Any, mask: Any) -> tuple[Array, Array]:
        if mask is None:
            mask = self.observations.embedded_mask(obs)
        return self.observations.encode(obs)[None], self.actions.encode_mask(mask)[None]
