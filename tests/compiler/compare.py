"""Runs a function as machine code and in PyTorch, and holds one to the other."""

from types import SimpleNamespace

import numpy as np
import torch

from rlcore.compiler.function import Compiled, Options


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def perturbed(module):
    """With seeded weights and statistics, none of which is left at 0 or 1 to hide a fault."""
    for seed, tensor in enumerate(module.state_dict().values()):
        if tensor.is_floating_point():
            tensor.copy_(torch.from_numpy(normal(*tensor.shape, seed=seed)) / 3)
    for name, tensor in module.named_buffers():
        if name.endswith("running_var"):
            tensor.exp_()
    return module


def with_gradients(function, parameters):
    """`function(batch)`, and the gradients of a fixed mixture of it for inputs and parameters."""

    def both(batch, terms):
        floats = [x.requires_grad_() for x in vars(batch).values() if x.is_floating_point()]
        result = function(batch)
        if not result.requires_grad:
            return (result,)
        weights = 1 + torch.arange(result.shape[-1] if result.ndim > 1 else 1) / 3
        leaves = [*floats, *parameters]
        return result, *torch.autograd.grad(
            (result * weights).sum(), leaves, materialize_grads=True
        )

    return both


def assert_agree(function, parameters=(), tolerance=1e-5, blocked=None, relative=False, **columns):
    both, results = with_gradients(function, list(parameters)), []
    for compiled in (True, False):
        torch.manual_seed(0)
        wrapped = Compiled(both, Options(compiled), "it", training=True, few_rows=True)
        results.append(wrapped(SimpleNamespace(**columns), SimpleNamespace()))
        if compiled and blocked is not None:
            assert [variant.program.blocked for variant in wrapped.variants.kept.values()] == [
                blocked
            ]
    for ours, theirs in zip(*results, strict=True):
        assert ours.dtype == theirs.dtype
        scale = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0)
        floor = 1e-36 if relative else tolerance * min(scale, 1000) / 2
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=floor)
