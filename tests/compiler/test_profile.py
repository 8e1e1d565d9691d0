"""The kernel profile: where it says that kernels came from, and that it changes nothing."""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import rlcore
from rlcore.compiler.function import Compiled, Options
from rlcore.errors import RlcoreError
from tests.helpers import train, weights_of

ROWS = 128
SMALL = "env=cartpole total_steps=256 num_envs=4 algo.rollout_steps=32 algo.minibatch_size=64"


def test_kernels_name_their_lines_and_leave_the_weights_alone():
    wide, narrow = nn.Linear(64, 256), nn.Linear(256, 2)

    def step(batch, terms):
        hidden = wide(batch.x).relu()
        loss = narrow(nn.functional.dropout(hidden)).square().mean()
        (gradient,) = torch.autograd.grad(loss, wide.weight)
        with torch.no_grad():
            wide.weight.sub_(gradient)
        return (loss.detach(),)

    def place(text):
        lines, first = inspect.getsourcelines(step)
        return f"test_profile.py:{first + next(i for i, x in enumerate(lines) if text in x)}"

    weight, generator = wide.weight.detach().clone(), torch.get_rng_state()
    function = Compiled(step, Options(), "the step", training=True)
    batch = SimpleNamespace(x=np.ones((ROWS, 64), np.float32))
    profile = function.profile(batch, SimpleNamespace())
    assert wide.weight.equal(weight) and torch.get_rng_state().equal(generator)
    assert not function.variants.kept

    products = {
        (kernel.place.rpartition("/")[2], kernel.phase): kernel.multiply_adds
        for kernel in profile.kernels
        if kernel.multiply_adds > ROWS * 2
    }
    assert products == {
        (place("wide(batch.x)"), "forward"): ROWS * 64 * 256,
        (place("wide(batch.x)"), "backward"): ROWS * 64 * 256,
        (place("narrow("), "forward"): ROWS * 256 * 2,
        (place("narrow("), "backward"): ROWS * 256 * 2,
    }
    updates = [kernel for kernel in profile.kernels if kernel.phase == "update"]
    assert any(kernel.place.endswith(place("sub_")) for kernel in updates)
    assert all(kernel.seconds > 0 for kernel in profile.kernels if kernel.multiply_adds > 1e6)
    assert "addmm of [B, 64] and [64, 256], giving [B, 256]" in str(profile)
    assert f"{len(profile.kernels) - 2} more kernels" in profile.table(2)


def test_a_function_that_cannot_be_compiled_says_why():
    function = Compiled(lambda batch, _: (batch.x[batch.x > 0],), Options(), "the loss")
    with pytest.raises(RlcoreError, match=r"no kernels, since the loss has .*test_profile.py"):
        function.profile(SimpleNamespace(x=np.ones(4, np.float32)), SimpleNamespace())


def test_a_run_lists_its_kernels_and_learns_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("rlcore.compiler.cpu.profiling.SECONDS", 0)
    for profile in ("true", "false"):
        train(tmp_path / profile, SMALL, "network.hidden=[8]", f"profile={profile}")
    on, off = (weights_of(rlcore.load(tmp_path / name)) for name in ("true", "false"))
    assert on.equal(off) and not (tmp_path / "false" / "kernels.txt").exists()
    listed = (tmp_path / "true" / "kernels.txt").read_text("utf-8")
    assert "Kernels of the policy" in listed and "Kernels of the loss, for 64 rows" in listed
    assert "Kernels of the loss" in (tmp_path / "true" / "train.log").read_text("utf-8")
