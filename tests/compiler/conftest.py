import random

import pytest
import torch

from benchmarks.emulated_bfloat16 import bfloat16_instructions
from tests.compiler.edited import EDITED, Edited
from tests.helpers import update, weights_of


@pytest.fixture
def in_bfloat16():
    with bfloat16_instructions():
        yield


@pytest.fixture
def both_ways(build, monkeypatch):
    """Trains with and without the compiler, checks that they agree, and returns the first run."""

    def train(*overrides, updates=4, **methods):
        for name, method in methods.items():
            monkeypatch.setattr(Edited, name, method)
        runs, weights = [], []
        for compiled in ("auto", "false"):
            random.seed(0)
            runs.append(run := build(EDITED, f"compiled={compiled}", *overrides))
            start = weights_of(run.agent)
            for index in range(updates):
                update(run, 40 * index)
            weights.append(weights_of(run.agent) - start)
            run.metrics = run.algorithm.metrics()
            run.generator = torch.get_rng_state()
            run.close()
        assert (weights[0] - weights[1]).norm() < 2e-3 * weights[1].norm()
        assert runs[0].metrics == pytest.approx(runs[1].metrics, rel=2e-3, abs=1e-5)
        assert runs[0].generator.equal(runs[1].generator)
        runs[0].twin = runs[1]
        runs[0].backend = runs[0].algorithm.describe_backend()
        return runs[0]

    return train
