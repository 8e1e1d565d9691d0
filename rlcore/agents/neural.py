"""An agent made of a PyTorch model and its normalisers."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.agents.base import Agent
from rlcore.agents.contract import lacks, require_fit
from rlcore.agents.reading import parts_named, with_critic_only, with_pointers
from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.invocation import on_host
from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array, ObservationLayout, Rollout, Setup, State
from rlcore.native.random import draw_noise
from rlcore.networks.modes import in_mode
from rlcore.networks.network import MakeTorso
from rlcore.networks.normalizers import ObservationNormalizer
from rlcore.networks.policy import Policy
from rlcore.networks.reward_scaler import RewardScaler
from rlcore.spaces import require_one_hot_fits

BuildModel = Callable[[ObservationLayout, ActionLayout, MakeTorso], nn.Module]
BYTES_WORTH_A_CALL = 1 << 18  # copying more would take longer than a second call does
DEFAULT_SEQUENCE_LENGTH = 16
IMAGES_AT_ONCE = 4096  # bounds the memory that a long rollout's activations take


class NeuralAgent(Agent):
    """`model` is what learns, and `policy` is the model behind its normaliser."""

    def __init__(self, setup: Setup, build_model: BuildModel, on_policy: bool = True) -> None:
        super().__init__(setup.observation_space, setup.action_space, setup.gamma)
        self.layout = observations = with_critic_only(self.observations, setup.critic_only)
        roles = [role.actions for role in self.seats.roles] if self.seats else [self.actions]
        actions = with_pointers(self.actions.layout, roles, observations, setup.pointers)
        require_one_hot_fits(observations)
        model = build_model(observations, actions, setup.make_torso)
        require_fit(model, actions, self.actions.head_names)
        skipped = parts_named(observations, setup.unstandardized, "normalize.skip")
        normalizer = ObservationNormalizer(observations, setup.normalize_observations, skipped)
        self.policy = Policy(normalizer, model, actions).to(setup.device).eval()
        self.scaler = RewardScaler(
            setup.num_envs * setup.ranks, setup.gamma, setup.normalize_rewards
        )
        self.on_policy = on_policy
        self.value_based = hasattr(model, "action_values")
        self.memory_size = getattr(model, "memory_size", 0)
        self.noise_size = actions.width + 1
        options = Options(setup.compiled, setup.threads, setup.device, setup.precision)
        self.options = options
        self.acting = Compiled(self._actions, options, "the policy", by_row=True, few_rows=True)
        self.asking = Compiled(self._answers, options, "the value function", by_row=True)
        self._ranks = setup.rank, setup.ranks, setup.all_reduce

    @property
    def model(self) -> Any:
        return self.policy.model

    @property
    def normalizer(self) -> ObservationNormalizer:
        # Asked for at every update. As a plain attribute, it is found only after an exception.
        return self.policy._modules["normalizer"]  # type: ignore[return-value]

    @property
    def sequence_length(self) -> int:
        """How many steps a network with memory is unrolled over, as its torso asks."""
        for module in self.model.modules():
            if length := getattr(module, "sequence_length", None):
                return length
        return DEFAULT_SEQUENCE_LENGTH

    def compiled_functions(self) -> dict[str, Compiled]:
        return {"acting": self.acting, "asking": self.asking}

    def _actions(self, batch: SimpleNamespace, terms: SimpleNamespace) -> tuple[Tensor, ...]:
        noise = None if terms.greedy else batch.noise
        with in_mode(self.model, training=False):
            return self.policy(batch.obs, batch.mask, batch.memory, noise, terms.epsilon)

    def _answers(self, batch: SimpleNamespace, terms: SimpleNamespace) -> tuple[Tensor]:
        inputs = self.normalizer(batch.obs)
        with in_mode(self.model, training=False):
            return (getattr(self.model, terms.question)(inputs, batch.mask, batch.memory),)

    def acting_terms(self, greedy: bool, epsilon: float) -> SimpleNamespace:
        """An off-policy agent begins at random, and keeps that code rather than compile again."""
        if epsilon or not (greedy or self.on_policy or self.acting.reason):
            return SimpleNamespace(greedy=False, epsilon=float(epsilon))
        return SimpleNamespace(greedy=greedy, epsilon=None)

    def _choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool,
        epsilon: float,
        memory: Array | None,
        noise: Array | None,
    ) -> tuple[Array, Array]:
        batch, terms = self._batch(obs, mask, memory), self.acting_terms(greedy, epsilon)
        if noise is None:
            noise = np.zeros((len(obs), self.noise_size), np.float32)
            if not terms.greedy:
                draw_noise(rng, noise, self.actions.layout.continuous, epsilon > 0, 0.0)
        batch.noise = noise
        actions, log_prob, remembered = map(on_host, self.acting(batch, terms))
        if self.memory_size:
            batch.memory[:] = remembered
        return actions, log_prob

    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        return self._ask("value", obs, mask, memory) * np.float64(self.scaler.scale)

    def term_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        if not self.reward_terms:
            return super().term_values(obs, mask)
        return self._ask("term_values", obs, mask, memory) * np.float64(self.scaler.scale)

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        if not self.value_based:
            return super().action_values(obs, mask)
        return self._ask("action_values", obs, mask, memory) * np.float64(self.scaler.scale)

    def action_probabilities(
        self, obs: Array, mask: Array, greedy: bool = False, memory: Array | None = None
    ) -> Array:
        has_own = hasattr(self.model, "probabilities")
        if greedy or (self.value_based and not has_own):
            return super().action_probabilities(obs, mask, greedy, memory)
        if not has_own:
            raise lacks(self.model, "probabilities(inputs, mask, memory)")
        heads = self.split(self._ask("probabilities", obs, mask, memory).astype(np.float64))
        return np.concatenate([head / head.sum(1, keepdims=True) for head in heads], axis=1)

    def rollout_values(self, rollout: Rollout, by_term: bool = False) -> tuple[Array, Array]:
        """V of `obs` and of `next_obs`, each [T, N]. After termination the latter is arbitrary.

        `by_term` gives that of each of `reward_terms` instead, [T, N, terms].
        """
        values = self.term_values if by_term else self.values
        count, envs = rollout.reward.shape
        # Except at a cut and at the end, the next observation is the following step's.
        apart: tuple[Array, Array] | int = -1  # each is far quicker than a mask
        if 1 in rollout.truncated.tobytes():
            cut = rollout.truncated.copy()
            cut[-1] = True
            apart = np.divmod(np.flatnonzero(cut), envs)
        now = [rollout.obs, rollout.mask, rollout.memory]
        now = [rows.reshape(count * envs, rows.shape[2]) for rows in now]
        after = [rows[apart] for rows in (rollout.next_obs, rollout.next_mask, rollout.next_memory)]
        if rollout.obs.nbytes > BYTES_WORTH_A_CALL:
            value, value_apart = values(*now), values(*after)
        else:
            both = values(*map(np.concatenate, zip(now, after, strict=True)))
            value, value_apart = both[: count * envs], both[count * envs :]
        value = value.reshape(count, envs, *value.shape[1:])
        next_value = np.empty_like(value)
        next_value[:-1] = value[1:]
        next_value[apart] = value_apart
        return value, next_value

    def all_gather(self, rows: Array) -> Array:
        """Rows [B, ...] from every process of the run, one process after another."""
        rank, ranks, all_reduce = self._ranks
        if ranks == 1 or all_reduce is None:
            return rows
        everyone = np.zeros((ranks, *rows.shape), np.result_type(rows, np.float32))
        everyone[rank] = rows
        all_reduce(torch.from_numpy(everyone))
        return everyone.reshape(-1, *rows.shape[1:]).astype(rows.dtype)

    def before_update(self, rollout: Rollout) -> None:
        super().before_update(rollout)
        self.scaler.update(rollout, self.all_gather)

    def after_update(self, rollout: Rollout) -> None:
        self.absorb_observations(rollout.obs)

    def absorb_observations(self, obs: Array) -> None:
        """Add rows [..., W] to the statistics by which they are standardised."""
        if self.seats is None or len(self.seats.roles) == 1:
            self.normalizer.update(obs, self.all_gather)
        elif self.normalizer.enabled:
            rows = self.seats.with_every_role(self.all_gather(obs.reshape(-1, obs.shape[-1])))
            if len(rows):
                self.normalizer.update(rows, lambda gathered: gathered)

    def episodes_restarted(self) -> None:
        self.scaler.running_return[:] = 0

    def state_dict(self) -> State:
        model = {key: value.cpu().clone() for key, value in self.model.state_dict().items()}
        normalizer, scaler = self.normalizer.statistics(), self.scaler.state_dict()
        return super().state_dict() | {"model": model, "normalizer": normalizer, "scaler": scaler}

    def load_state_dict(self, state: State) -> None:
        """Loading does not call `start`, so the modules that it added to the model are left out."""
        weights = {
            key: x for key, x in state["model"].items() if hasattr(self.model, key.split(".")[0])
        }
        try:
            self.model.load_state_dict(weights)
            self.normalizer.load_statistics(state["normalizer"])
        except (RuntimeError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise RlcoreError(f"The saved weights do not fit the network. {reason}") from error
        super().load_state_dict(state)
        self.scaler.load_state_dict(state["scaler"])

    def __getstate__(self) -> dict[str, Any]:
        """A copy belongs to one process."""
        return vars(self) | {"_ranks": (0, 1, None)}

    def _ask(self, question: str, obs: Array, mask: Array, memory: Array | None) -> Array:
        batch, terms = self._batch(obs, mask, memory), SimpleNamespace(question=question)
        if len(obs) <= IMAGES_AT_ONCE or not self.observations.layout.images:
            return on_host(self.asking(batch, terms)[0])
        chunks = np.array_split(np.arange(len(obs)), len(obs) // IMAGES_AT_ONCE + 1)
        parts = [self._ask(question, obs[rows], mask[rows], batch.memory[rows]) for rows in chunks]
        return np.concatenate(parts)

    def _batch(self, obs: Array, mask: Array, memory: Array | None) -> SimpleNamespace:
        return SimpleNamespace(
            obs=obs, mask=mask, memory=self.new_memory(len(obs)) if memory is None else memory
        )
