"""What learns: the networks of an algorithm, and how their outputs become actions and values.

Every model has `act` and `value`, and one with discrete actions has `probabilities`. They take the
inputs that the normaliser makes. docs/extending/model.md gives the whole contract.
`noise` [B, C + H] holds a standard normal number for each continuous value, then a uniform one
for each head. Without it, the model acts greedily.
"""

from typing import Any

import torch
from torch import Tensor, nn

from rlcore.functional import distributions
from rlcore.functional.heads import best_legal, dueling, each_head, one_hot, sum_chosen
from rlcore.interfaces import ActionLayout, ObservationLayout
from rlcore.networks.distribution import ActionDistribution
from rlcore.networks.layers import orthogonal
from rlcore.networks.network import MakeTorso, Network, Sequences
from rlcore.networks.normalizers import Inputs
from rlcore.networks.sight import for_critic

Acted = tuple[Tensor, Tensor, Tensor]  # action [B, H + C], its log-probability [B], memory [B, S]
# Of an empty slot. It leaves no chance beside a unit's, and yet lies far above an illegal value's.
ABSENT_LOGIT = -1e4


class ActorCritic(nn.Module):
    """Separate networks, so that neither loss disturbs the other's features."""

    has_shared_torso = False
    takes_dependent_masks = True

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        make_torso: MakeTorso,
        initial_log_std: float,
        distribution: type[ActionDistribution] = ActionDistribution,
    ) -> None:
        super().__init__()
        self.heads, self.continuous = actions.heads, actions.continuous
        self.actions, self.distribution = actions, distribution
        # A small gain starts the policy near uniform.
        self.actor = Network(observations, make_torso, distribution.width(actions), 0.01)
        self.actor.point(actions.pointers, ABSENT_LOGIT)
        self.critic = Network(observations, for_critic(make_torso), 1, 1.0, self.actor.memory_size)
        self.memory_size = self.actor.memory_size + self.critic.memory_size
        self.log_std: Any = None
        if self.continuous and distribution.has_log_std:
            self.log_std = nn.Parameter(torch.full((self.continuous,), float(initial_log_std)))

    def forward(
        self, inputs: Inputs | Sequences, mask: Tensor, action: Tensor
    ) -> tuple[Tensor, ...]:
        """The action's log-probability, the policy's entropy and the value, each [B]."""
        if self.has_shared_torso:
            hidden = self.actor.hidden(inputs)
            scores = self.actor.outputs(hidden, inputs)
            return *self.evaluate_actions(scores, mask, action), self.critic.head(hidden).squeeze(1)
        log_prob, entropy = self.evaluate_actions(self.actor(inputs), mask, action)
        return log_prob, entropy, self.critic(inputs).squeeze(1)

    def share_torso(self) -> None:
        """Have the critic read the actor's features, which both losses then shape."""
        self.critic.torso, self.has_shared_torso = self.actor.torso, True

    def policy(self, scores: Tensor, mask: Tensor) -> ActionDistribution:
        """The distribution that the actor's scores stand for."""
        return self.distribution(self.actions, scores, mask, self.log_std)

    def evaluate_actions(
        self, scores: Tensor, mask: Tensor, action: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The action's log-probability and the policy's entropy, from the actor's scores."""
        policy = self.policy(scores, mask)
        return policy.log_prob(action), policy.entropy()

    def act(self, inputs: Inputs, mask: Tensor, memory: Tensor, noise: Tensor | None) -> Acted:
        scores, remembered = self.actor.step(inputs, memory)
        if self.memory_size:
            remembered = torch.cat([remembered, self.critic.step(inputs, memory)[1]], 1)
        return *_choose(self.policy(scores, mask), scores, noise), remembered

    def value(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        return self.critic.step(inputs, memory)[0].squeeze(1)

    def probabilities(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        return self.policy(self.actor.step(inputs, memory)[0], mask).probabilities()

    def add_term_heads(self, count: int) -> None:
        """Give the critic an output for the value of each of `count` terms of the reward."""
        self.term_heads = orthogonal(nn.Linear(self.critic.width, count), 0.01)

    def term_values(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        """[B, terms]."""
        return self.term_heads(self.critic.hidden_step(inputs, memory)[0])


class QNetwork(Network):
    """One output for each value of each head, [B, M]. Q(s, a) is their sum over the heads.

    With a `temperature` it has one more output, the soft value, and acts by the softmax of
    `logits`. That is a network apart, since fitting values would shake its much finer differences.
    """

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        make_torso: MakeTorso,
        dueling: bool,
        temperature: float | None = None,
    ) -> None:
        width = sum(actions.heads)
        outputs = width
        if dueling:
            outputs += 1  # the state's value
        if temperature:
            outputs += 1  # the soft value
        super().__init__(observations, make_torso, outputs, 0.1)
        self.point(actions.pointers)
        self.actions, self.heads = actions, actions.heads
        self.dueling, self.temperature = dueling, temperature
        if temperature:
            self.logits = Network(observations, make_torso, width, 0.01)
            self.logits.point(actions.pointers)

    def forward(self, inputs: Inputs | Sequences) -> Tensor:
        return self.q_and_soft_value(inputs)[0]

    def q_and_soft_value(self, inputs: Inputs | Sequences) -> tuple[Tensor, Tensor]:
        """Q [B, M], and the last output [B], which means nothing without a temperature."""
        outputs = super().forward(inputs)
        return self._as_q(outputs), outputs[:, -1]

    def act(self, inputs: Inputs, mask: Tensor, memory: Tensor, noise: Tensor | None) -> Acted:
        if self.temperature:
            logits = self.logits(inputs)
            policy = ActionDistribution(self.actions, logits, mask, None)
            return *_choose(policy, logits, noise), memory
        q, memory = self._q_and_memory(inputs, memory)
        return best_legal(q, mask, self.heads).float(), torch.zeros_like(q[:, 0]), memory

    def value(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        return sum_chosen(*self._q_and_greedy(inputs, mask, memory), self.heads)

    def action_values(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        """Q for each value of each head, with the other heads at their greedy values, [B, M]."""
        q, greedy = self._q_and_greedy(inputs, mask, memory)
        chosen = q * one_hot(greedy, self.heads)
        own = each_head(lambda head: head.sum(1, keepdim=True).expand_as(head), chosen, self.heads)
        return q + (chosen.sum(1, keepdim=True) - own)

    def probabilities(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        if self.temperature:
            return distributions.log_softmax(self.logits(inputs), mask, self.heads).exp()
        return one_hot(self._q_and_greedy(inputs, mask, memory)[1], self.heads)

    def _as_q(self, outputs: Tensor) -> Tensor:
        q = outputs[:, :-1] if self.temperature else outputs
        return dueling(q[:, -1:], q[:, :-1], self.heads) if self.dueling else q

    def _q_and_memory(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        if not self.memory_size:
            return self(inputs), memory
        outputs, memory = self.step(inputs, memory)
        return self._as_q(outputs), memory

    def _q_and_greedy(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        q = self._q_and_memory(inputs, memory)[0]
        return q, best_legal(self.logits(inputs) if self.temperature else q, mask, self.heads)


class ActionCritic(Network):
    """An estimate of Q(s, a), for actions of `width` continuous values."""

    def __init__(self, observations: ObservationLayout, width: int, make_torso: MakeTorso) -> None:
        super().__init__(observations.widened(width), for_critic(make_torso), 1, 0.1)

    def forward(self, inputs: Inputs, action: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(_with_action(inputs, action)).squeeze(1)


class TwinCritics(nn.Module):
    """Two estimates of Q(s, a), each as an `ActionCritic` gives it."""

    def __init__(self, observations: ObservationLayout, width: int, make_torso: MakeTorso) -> None:
        super().__init__()
        self.first = Network(observations.widened(width), for_critic(make_torso), 1, 0.1)
        self.second = Network(observations.widened(width), for_critic(make_torso), 1, 0.1)

    def forward(self, inputs: Inputs, action: Tensor) -> tuple[Tensor, Tensor]:
        joined = _with_action(inputs, action)
        return self.first(joined).squeeze(1), self.second(joined).squeeze(1)


class SoftActorCritic(nn.Module):
    """A Gaussian squashed into -1..1, whose spread depends on the state, and twin critics."""

    LOG_STD_RANGE = (-10.0, 2.0)
    memory_size = 0

    def __init__(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> None:
        super().__init__()
        self.actor = Network(observations, make_torso, 2 * actions.continuous, 0.01)
        self.critics = TwinCritics(observations, actions.continuous, make_torso)

    def sample(self, inputs: Inputs, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action [B, C] and its log-probability [B], both differentiable."""
        mean, log_std = self.actor(inputs).chunk(2, 1)
        return distributions.sample_squashed(mean, log_std.clamp(*self.LOG_STD_RANGE), noise)

    def act(self, inputs: Inputs, mask: Tensor, memory: Tensor, noise: Tensor | None) -> Acted:
        if noise is not None:
            return *self.sample(inputs, noise), memory
        mean = self.actor(inputs).chunk(2, 1)[0]
        return mean.tanh(), torch.zeros_like(mean[:, 0]), memory

    def value(self, inputs: Inputs, mask: Tensor, memory: Tensor) -> Tensor:
        """The soft value of the greedy action, which counts the entropy of later steps."""
        return torch.minimum(*self.critics(inputs, self.act(inputs, mask, memory, None)[0]))


def _with_action(inputs: Inputs, action: Tensor) -> Inputs:
    """A critic's torso sees the action as the first of its features."""
    features, *images = inputs if isinstance(inputs, tuple) else (inputs,)
    return torch.cat([action, features], 1), *images


def _choose(
    policy: ActionDistribution, scores: Tensor, noise: Tensor | None
) -> tuple[Tensor, Tensor]:
    """An action [B, H + C], and its log-probability [B] if it was sampled."""
    if noise is None:
        return policy.greedy(), torch.zeros_like(scores[:, 0])
    return policy.sample(noise)
