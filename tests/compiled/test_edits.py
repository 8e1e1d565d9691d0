"""A researcher's edit to the PyTorch definition is never passed over."""

import pytest
import torch

from rlcore.algorithms.ppo import PPO
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.learners.adam import Adam
from rlcore.networks import models, torsos


def scaled(owner, name, factor=1.01):
    original = getattr(owner, name)
    return owner, name, lambda *arguments: factor * original(*arguments)


def upper_clip_only(ratio, advantage, clip, dual_clip):
    return -(ratio.clamp(max=1 + clip) * advantage).mean()


def without_dual_clip(ratio, advantage, clip, dual_clip, original=losses.clipped_policy_loss):
    return original(ratio, advantage, clip)


def unmasked_policy(logits, mask, action, heads, original=models.categorical):
    return original(logits, torch.ones_like(mask), action, heads)


def unmasked_target(reward, discount, next_q, selector_q, mask, heads, original=losses.td_target):
    return original(reward, discount, next_q, selector_q, torch.ones_like(mask), heads)


def decaying_step(self, lr, original=Adam.step):
    original(self, lr)
    self.weights.mul_(1 - 0.01 * lr)


def bounded_inputs(self, features):
    return self.layers(features.clamp(-5, 5))


EDITS = {
    "value loss": ("algo=ppo", scaled(losses, "value_loss")),
    "one side of the clip": ("algo=ppo", (losses, "clipped_policy_loss", upper_clip_only)),
    "dual clip": ("algo.dual_clip=3", (losses, "clipped_policy_loss", without_dual_clip)),
    "a logged figure": ("algo=ppo", scaled(losses, "approximate_kl")),
    "policy loss": ("algo=a2c", scaled(losses, "policy_gradient_loss")),
    "mask": ("algo=reinforce", (models, "categorical", unmasked_policy)),
    "TD target": ("algo=dqn", (losses, "td_target", unmasked_target)),
    "dueling head": ("algo=dqn", scaled(models, "dueling")),
    "network, far out": ("algo=ppo", (torsos.MLP, "forward", bounded_inputs)),
    "optimiser": ("algo=ppo", (Adam, "step", decaying_step)),
}


@pytest.mark.parametrize(("settings", "edit"), EDITS.values(), ids=EDITS)
def test_auto_takes_pytorch_and_says_why_and_true_stops(build, monkeypatch, settings, edit):
    assert build("env=cartpole", settings).algorithm.path().startswith("compiled")
    monkeypatch.setattr(*edit)
    run = build("env=cartpole", settings)
    assert run.algorithm.path().startswith("PyTorch") and "edited" in run.algorithm.path()
    assert run.agent.compiled_rollouts is None
    with pytest.raises(RlcoreError, match=r"compiled=true.*differs from PyTorch's"):
        build("env=cartpole compiled=true", settings)


class LatePenalty(PPO):
    def loss(self, batch, terms):
        loss, figures = super().loss(batch, terms)
        return (2 * loss if self.learner.optimizer.steps > 1000 else loss), figures


def test_a_users_loss_is_used_even_if_it_starts_as_the_built_in_one(build):
    run = build(f"env=cartpole algo._target_={__name__}.LatePenalty")
    assert "a loss of its own" in run.algorithm.path()


def test_another_activation_is_left_to_pytorch(build):
    assert "only tanh and relu" in build("env=cartpole network.activation=elu").algorithm.path()


def test_the_probe_leaves_no_trace(build):
    probed, plain = (build(f"env=cartpole compiled={choice}") for choice in (True, False))
    assert probed.agent.weights.equal(plain.agent.weights)
    assert not probed.algorithm.learner.optimizer.square.any()
    assert probed.algorithm.metrics() == {}
