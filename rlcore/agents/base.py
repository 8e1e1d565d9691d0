"""What every agent offers: to users in the env's own forms, and to the framework in rows."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from rlcore.agents.origin import Origin
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Rollout, State
from rlcore.native.random import streams
from rlcore.secrets import without_secrets
from rlcore.spaces import ActionCodec, ObservationCodec, space_to_data
from rlcore.storage.checkpoint import write_checkpoint
from rlcore.storage.contents import AgentCheckpoint
from rlcore.storage.outputs import writable_agent_file


class Agent(ABC):
    """Batch methods take rows, obs [B, W] and mask [B, M], and answer in the env's reward units.

    An agent with memory also takes `memory` [B, S], from `new_memory` at an episode's start.
    """

    value_based = False  # true if it has Q-values, and acts by them
    # True if values are those of the agent's own policy; false if they aim at the optimal ones.
    on_policy = True
    memory_size = 0
    noise_size = 0  # how many random numbers `choose` can be handed for each row

    def __init__(self, observation_space: Space, action_space: Space, gamma: float) -> None:
        self.observations = ObservationCodec(observation_space)
        self.actions = ActionCodec(action_space)
        self.gamma = gamma
        self.heads = self.actions.layout.heads
        self.greedy = True  # how `act` chooses unless it is told
        self.met_masks = False  # whether training ever ruled an action out
        self.summary: dict[str, Any] = {}  # of the run that trained it
        self.origin: Origin | None = None  # that run's config and place
        self._rng = streams(0, 1)
        self._memory: Array | None = None  # of the episodes that the user is playing

    def act(self, obs: Any, mask: Any = None, greedy: bool | None = None) -> Any:
        """The action, as the env takes it, for one observation as the env gives it."""
        return self.actions.decode(self._act(*self._rows(obs, mask), greedy)[0])

    def act_batch(self, obs: Any, mask: Any = None, greedy: bool | None = None) -> Any:
        """Actions for a batch of observations, as a Gymnasium vector env takes and gives them."""
        rows = self.observations.encode_batch(obs)
        masks = self.actions.encode_masks(self._given_mask(obs, mask, True), len(rows))
        return self.actions.decode_batch(self._act(rows, masks, greedy))

    def reset(self, ended: Any = None) -> None:
        """Clear the memory before an episode: of all envs, or of those that `ended` [B] marks."""
        if ended is None or self._memory is None:
            self._memory = None
        else:
            self._memory[np.asarray(ended, bool)] = 0

    def probabilities(self, obs: Any, mask: Any = None) -> Array:
        """The chance of each value of each discrete head when the agent samples, [M]."""
        if not len(self.heads):
            raise RlcoreError("This agent's actions are continuous, so they have no probabilities.")
        return self.action_probabilities(*self._rows(obs, mask), memory=self._remembered(1))[0]

    def value(self, obs: Any, mask: Any = None) -> float:
        """The expected discounted return from one observation."""
        return float(self.values(*self._rows(obs, mask, self.value_based), self._remembered(1))[0])

    def q_values(self, obs: Any, mask: Any = None) -> Array:
        """Q for each action, [M]. With several heads, each entry has the others at their best."""
        return self.action_values(*self._rows(obs, mask, len(self.heads) > 1))[0]

    def save(self, path: str | Path) -> None:
        """Write the agent as it is now to a file, which `rlcore.load` and `init` take."""
        write_checkpoint(writable_agent_file(path), self.checkpoint())

    def checkpoint(self) -> AgentCheckpoint:
        origin = self.require_origin()
        return {
            "config": without_secrets(origin.config),
            "steps": origin.steps,
            "observation_space": space_to_data(self.observations.space),
            "action_space": space_to_data(self.actions.space),
            "env_from_factory": origin.env_from_factory,
            "agent": self.state_dict(),
            "greedy": bool(self.greedy),
        }

    def require_origin(self) -> Origin:
        if self.origin is None:
            raise RlcoreError("This agent comes from no run. Use one from rlcore.train or load.")
        return self.origin

    def new_memory(self, count: int) -> Array:
        """What the agent remembers at the start of `count` episodes, [count, S]."""
        return np.zeros((count, self.memory_size), np.float32)

    def choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool = False,
        epsilon: float = 0.0,
        log_prob: Array | None = None,
        memory: Array | None = None,
        noise: Array | None = None,
    ) -> Array:
        """Legal actions [B, H]. Fills `log_prob` [B], and advances `memory` in place.

        It draws from the streams `rng` [B], unless it is handed `noise`.
        """
        actions, log_probs = self._choose(obs, mask, rng, greedy, epsilon, memory, noise)
        if log_prob is not None:
            log_prob[:] = log_probs
        return actions

    @abstractmethod
    def _choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool,
        epsilon: float,
        memory: Array | None,
        noise: Array | None,
    ) -> tuple[Array, Any]:
        """The actions and their log-probabilities."""

    @abstractmethod
    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """V(s), [B]."""

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """Q(s, .), [B, M]."""
        raise RlcoreError("This agent has no Q-values: only DQN, PQN and tabular agents do.")

    def action_probabilities(
        self, obs: Array, mask: Array, greedy: bool = False, memory: Array | None = None
    ) -> Array:
        """The chance that `choose` picks each value of each discrete head, [B, M] float64."""
        memory = memory if memory is None else memory.copy()
        action = self.choose(obs, mask, streams(0, len(obs)), True, memory=memory).astype(np.int64)
        return np.concatenate([np.eye(size)[action[:, h]] for h, size in enumerate(self.heads)], 1)

    def split(self, joined: Array) -> list[Array]:
        """Cut [..., M] into one array for each head."""
        return np.split(joined, np.cumsum(self.heads)[:-1], axis=-1)

    def before_update(self, rollout: Rollout) -> None:
        """Adapt to new experience before the algorithm learns from it."""
        self.met_masks = self.met_masks or 0 in rollout.mask.tobytes()  # faster than `all`

    def after_update(self, rollout: Rollout) -> None:  # noqa: B027
        """Adapt in ways that had to wait, because they change the policy that collected it."""

    def episodes_restarted(self) -> None:  # noqa: B027
        """Forget the episodes in progress, as the env could not be restored."""

    def state_dict(self) -> State:
        """A copy of all that acting needs."""
        return {"met_masks": bool(self.met_masks)}

    def load_state_dict(self, state: State) -> None:
        self.met_masks = state["met_masks"]

    def _act(self, obs: Array, mask: Array, greedy: bool | None) -> Array:
        if len(self._rng) != len(obs):
            self._rng = streams(int(self._rng["rng"][0]), len(obs))
        greedy = self.greedy if greedy is None else greedy
        return self.choose(obs, mask, self._rng, greedy, memory=self._remembered(len(obs)))

    def _remembered(self, count: int) -> Array:
        if self._memory is not None and self.memory_size and len(self._memory) != count:
            raise RlcoreError(
                f"The agent remembers {len(self._memory)} episodes, but was given {count} "
                "observations. Call agent.reset() first."
            )
        if self._memory is None or len(self._memory) != count:
            self._memory = self.new_memory(count)
        return self._memory

    def _rows(self, obs: Any, mask: Any, mask_matters: bool = True) -> tuple[Array, Array]:
        mask = self._given_mask(obs, mask, mask_matters)
        return self.observations.encode(obs)[None], self.actions.encode_mask(mask)[None]

    def _given_mask(self, obs: Any, mask: Any, matters: bool) -> Any:
        mask = self.observations.embedded_mask(obs) if mask is None else mask
        if mask is None and matters and self.met_masks:
            raise RlcoreError(
                "This agent was trained with action masks, so it knows nothing of illegal actions. "
                'Pass the env\'s mask, as in agent.act(obs, info["action_mask"]).'
            )
        return mask


CHOOSE = Agent.choose  # compiled rollouts go round it, so they need to know if it is replaced
