"""A researcher's edit to the PyTorch definition is never passed over."""

import functools
import inspect
import runpy

import pytest
import torch

from rlcore.algorithms.dqn import DQN
from rlcore.algorithms.ppo import PPO
from rlcore.compiled.originals import FINGERPRINTS, fingerprints
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.learners.adam import Adam
from rlcore.networks import models, torsos
from tests.helpers import DEEP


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


@pytest.fixture
def rewrite(monkeypatch, tmp_path):
    """Swaps a function's code for that of an edited copy of its file."""

    def swap(function, old, new):
        source = inspect.getsource(inspect.getmodule(function))
        assert source.count(old) == 1
        (copy := tmp_path / f"{function.__name__}.py").write_text(source.replace(old, new))
        first, *rest = function.__qualname__.split(".")
        edited = functools.reduce(getattr, rest, runpy.run_path(str(copy))[first])
        monkeypatch.setattr(function, "__code__", edited.__code__)

    return swap


HIDDEN_FROM_THE_PROBE = [
    ("ppo", PPO.loss, "- terms.entropy_coef *", "- (terms.clip > 0.01) * terms.entropy_coef *"),
    ("ppo", losses.clipped_policy_loss, "good = ", "print(ratio.max())\n    good = "),
    ("a2c", Adam.step, "self.advance(lr)", "self.advance(lr if self.steps < 99 else 0)"),
    ("dqn", DQN.q_and_target, "if terms.double", "if terms.double and self._epsilon > 0.5"),
    ("dqn", torsos.MLP.forward, "if images:", "if images or len(features) > 999:"),
]


@pytest.mark.parametrize(("algo", "function", "old", "new"), HIDDEN_FROM_THE_PROBE)
def test_an_edit_that_acts_later_or_only_prints_is_named(build, rewrite, algo, function, old, new):
    rewrite(function, old, new)
    reason = f"{function.__qualname__} has been edited"
    assert reason in build(f"env=cartpole algo={algo}").algorithm.path()
    with pytest.raises(RlcoreError, match=f"compiled=true.*{reason}"):
        build(f"env=cartpole algo={algo} compiled=true")


def test_an_edited_optimiser_may_replace_its_tensors(build, rewrite):
    in_place = "self.mean.lerp_(gradient, 1 - beta1)"
    rewrite(Adam.step, in_place, "self.mean = beta1 * self.mean + (1 - beta1) * gradient")
    assert "edited" in build("env=cartpole").algorithm.path()


def test_comments_docstrings_and_other_algorithms_cost_no_speed(build, rewrite):
    rewrite(PPO.loss, "log_ratio = log_prob -", "\n# why\n        log_ratio  =  (log_prob) -")
    rewrite(losses.value_loss, "The squared error", "My notes")
    rewrite(losses.td_target, "return reward +", "return reward -")
    assert build("env=cartpole algo=ppo").algorithm.path().startswith("compiled")


def test_the_fingerprints_are_those_of_the_built_in_code(build):
    steps = [build(f"env=cartpole algo={algo} compiled=false").algorithm.learner for algo in DEEP]
    assert dict(pair for step in steps for pair in fingerprints(step)) == FINGERPRINTS


class LatePenalty(PPO):
    def loss(self, batch, terms):
        loss, figures = super().loss(batch, terms)
        return (2 * loss if self.learner.optimizer.steps > 1000 else loss), figures


def test_a_users_loss_is_used_even_if_it_starts_as_the_built_in_one(build):
    run = build(f"env=cartpole algo._target_={__name__}.LatePenalty")
    assert "a loss of its own" in run.algorithm.path()


def test_another_activation_is_left_to_pytorch(build):
    assert "only tanh and relu" in build("env=cartpole network.activation=elu").algorithm.path()


@pytest.mark.parametrize(("width", "threads"), [(1100, 1), (600, 4)])
def test_large_layers_are_left_to_pytorch(build, width, threads):
    run = build(f"env=cartpole network.hidden=[{width},{width}] threads={threads}")
    assert "PyTorch is faster" in run.algorithm.path()


def test_the_probe_leaves_no_trace(build):
    probed, plain = (build(f"env=cartpole compiled={choice}") for choice in (True, False))
    assert probed.agent.weights.equal(plain.agent.weights)
    assert not probed.algorithm.learner.optimizer.square.any()
    assert probed.algorithm.metrics() == {}
