"""Agents made of a PyTorch model and its normalisers."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from rlcore.agents.base import Agent
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Rollout, Setup, State
from rlcore.native.jit import jit_vectorized
from rlcore.networks.flat import flatten_parameters
from rlcore.networks.models import ActorCritic, QNetwork
from rlcore.networks.normalizers import ObservationNormalizer, RewardScaler
from rlcore.networks.torsos import MLP
from rlcore.networks.tracing import Forward, with_numpy_for_few_rows
from rlcore.spaces import require_one_hot_fits


class TorchForward:
    """Runs a network on NumPy inputs, without gradients."""

    CHUNK = 4096  # bounds the memory that a long rollout of images takes

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.device = next(network.parameters()).device

    def __call__(self, inputs: Array) -> Array:
        if len(inputs) > self.CHUNK:
            starts = range(0, len(inputs), self.CHUNK)
            return np.concatenate([self(inputs[start : start + self.CHUNK]) for start in starts])
        if self.network.training:
            self.network.eval()
        with torch.no_grad():
            return self.network(torch.from_numpy(inputs).to(self.device)).cpu().numpy()


class NeuralAgent(Agent):
    """`model` is what learns. `forward[name]` runs its network of that name for acting."""

    networks: tuple[str, ...]  # paths within the model; the first gives the scores

    def __init__(self, setup: Setup, make_model: Callable[..., nn.Module]) -> None:
        super().__init__(setup.observation_space, setup.action_space, setup.gamma)
        layout = self.observations.layout
        require_one_hot_fits(layout)
        self.normalizer = ObservationNormalizer(layout, setup.normalize_observations)
        self.scaler = RewardScaler(setup.num_envs, setup.gamma, setup.normalize_rewards)
        self.model: Any = make_model(layout, self.actions.layout, setup.make_torso).to(setup.device)
        self._accelerator: Callable[[NeuralAgent], None] | None = None
        self._bind()

    def scores(self, obs: Array) -> Array:
        return self.forward[self.networks[0]](self.normalizer(obs))

    def accelerate(self, accelerator: Callable[["NeuralAgent"], None]) -> None:
        """Let `accelerator` replace `forward` and `compiled_rollouts`, here and in every copy."""
        self._accelerator = accelerator
        accelerator(self)

    def act_in_numpy(self) -> None:
        """An accelerator for training on the PyTorch path, with the built-in MLP."""
        for name, forward in self.forward.items():
            network: Any = self._acting_model.get_submodule(name)
            if type(getattr(network, "torso", None)) is MLP and not network.layout.images:
                self.forward[name] = with_numpy_for_few_rows(network, forward)

    def before_update(self, rollout: Rollout) -> None:
        self.scaler.update(rollout)

    def after_update(self, rollout: Rollout) -> None:
        self.normalizer.update(rollout.obs)
        self._weights_changed()

    def episodes_restarted(self) -> None:
        self.scaler.running_return[:] = 0

    def is_finite(self) -> bool:
        if self._host_weights is None:
            return bool(self.weights.square().sum().isfinite())
        return math.isfinite(sum_of_squares(self._host_weights))

    def state_dict(self) -> State:
        model = {key: value.cpu().clone() for key, value in self.model.state_dict().items()}
        normalizer, scaler = self.normalizer.state_dict(), self.scaler.state_dict()
        return {"model": model, "normalizer": normalizer, "scaler": scaler}

    def load_state_dict(self, state: State) -> None:
        try:
            self.model.load_state_dict(state["model"])
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise RlcoreError(f"The saved weights do not fit the network. {reason}") from error
        self.normalizer.load_state_dict(state["normalizer"])
        self.scaler.load_state_dict(state["scaler"])
        self._weights_changed()

    def __getstate__(self) -> dict[str, Any]:
        views = ("weights", "forward", "compiled_rollouts", "_acting_model", "_host_weights")
        return {key: value for key, value in vars(self).items() if key not in views}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    def _bind(self) -> None:
        """Build all that views the model's memory, which a copy of the agent must do again."""
        self.weights = acting_weights = flatten_parameters(self.model)
        self._acting_model = self.model
        if not self.weights.is_cpu and not self.observations.layout.images:
            # Envs step on the host, where a small network acts faster than a transfer a step would.
            self._acting_model = copy.deepcopy(self.model).cpu()
            acting_weights = flatten_parameters(self._acting_model)
        self._host_weights = acting_weights.numpy() if acting_weights.is_cpu else None
        self.forward: dict[str, Forward] = {
            name: TorchForward(self._acting_model.get_submodule(name)) for name in self.networks
        }
        if self._accelerator:
            self._accelerator(self)

    def _weights_changed(self) -> None:
        if self._acting_model is not self.model:
            torch.from_numpy(self._host_weights).copy_(self.weights)
            for copied, buffer in zip(
                self._acting_model.buffers(), self.model.buffers(), strict=True
            ):
                copied.copy_(buffer)


@jit_vectorized
def sum_of_squares(vector: Array) -> float:
    total = np.float32(0)
    for index in range(len(vector)):
        total += vector[index] * vector[index]
    return float(total)


class PolicyAgent(NeuralAgent):
    """An actor and a critic."""

    networks = ("actor", "critic")

    def __init__(self, setup: Setup, initial_log_std: float) -> None:
        super().__init__(setup, functools.partial(ActorCritic, initial_log_std=initial_log_std))
        self._weights_changed()

    def values(self, obs: Array, mask: Array | None = None, memory: Array | None = None) -> Array:
        return self.forward["critic"](self.normalizer(obs))[:, 0] * np.float64(self.scaler.scale)

    def rollout_values(self, rollout: Rollout) -> tuple[Array, Array]:
        """V of `obs` and of `next_obs`, each [T, N]. After termination the latter is arbitrary."""
        value = self.values(rollout.obs.reshape(rollout.reward.size, -1))
        value = value.reshape(rollout.reward.shape)
        next_value = np.empty_like(value)
        next_value[:-1] = value[1:]
        # Elsewhere the next observation is the following step's, and has its value already.
        unseen = rollout.truncated.copy()
        unseen[-1] = True
        next_value[unseen] = self.values(rollout.next_obs[unseen])
        return value, next_value

    def _weights_changed(self) -> None:
        super()._weights_changed()
        if len(self.std):
            self.std[:] = self._acting_model.log_std.detach().exp().cpu().numpy()


class QAgent(NeuralAgent):
    """A Q-network and the policy that is greedy in it."""

    networks = ("",)
    value_based = True
    on_policy = False

    def __init__(self, setup: Setup, dueling: bool) -> None:
        super().__init__(setup, functools.partial(QNetwork, dueling=dueling))

    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        return self._head_values(obs, mask)[1].sum(1)

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        scores, best = self._head_values(obs, mask)
        return scores + np.repeat(best.sum(1, keepdims=True) - best, self.heads, axis=1)

    def _head_values(self, obs: Array, mask: Array) -> tuple[Array, Array]:
        """The scores [B, M] in reward units, and each head's best legal one [B, H]."""
        scores = self.scores(obs) * np.float64(self.scaler.scale)
        heads = self.split(np.where(mask, scores, -np.inf))
        return scores, np.stack([head.max(1) for head in heads], axis=1)
