"""Times parts of rlcore on their own, in this process and on one thread."""

import contextlib
import functools
import time
import timeit
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import torch
from processes import equal_settings

from rlcore.app.config.compose import compose_config
from rlcore.compiler.function import Compiled, Options
from rlcore.runs.parts import Parts


def seconds(action: Callable[[], object], repeats: int = 30) -> float:
    """The median CPU time of this thread."""
    action()
    return float(np.median(timeit.repeat(action, timer=time.thread_time, number=1, repeat=repeats)))


def built(case: str, *changes: str) -> contextlib.closing[Parts]:
    config = compose_config(equal_settings(case, *changes, "threads=1"))
    return contextlib.closing(Parts(config, None))


def lane_seconds_per_step() -> float:
    """The game and its scripted opponent, through whole matches of a policy's recorded actions."""
    with built("lane") as run:
        start = run.env.state_dict()
        actions = np.concatenate([run.collector.steps(100).action.copy() for _ in range(30)])

        def replay() -> None:
            run.env.load_state_dict(start)
            for row in actions:
                run.env.step(row)

        return seconds(replay, 5) / actions[..., 0].size


def peak_flops() -> float:
    """The best that one core does on a matrix product, with any library here."""
    torch.set_num_threads(1)
    large, small = torch.randn(1024, 1024), torch.randn(96, 96) / 10

    def products(batch: SimpleNamespace, _: object) -> tuple[torch.Tensor]:
        return (functools.reduce(torch.mm, [batch.x, *[small] * 50]).sum(),)

    ours, batch = (
        Compiled(products, Options(True), "it"),
        SimpleNamespace(x=np.ones((512, 96), "f")),
    )
    return max(
        2 * 1024**3 / seconds(lambda: large @ large),
        2 * 50 * 512 * 96**2 / seconds(lambda: ours(batch, SimpleNamespace())),
    )


def gradient_step(case: str, *changes: str) -> tuple[float, float]:
    """Its seconds, with the loss and the optimiser, and the operations in its matrix products."""
    with built(case, *changes) as run:
        ppo = run.algorithm
        rollout = ppo.collect(run.collector, 0)
        batch = ppo.batch(rollout, ppo.estimate(rollout))
        rows = np.arange(ppo.minibatch_size)
        taken = seconds(lambda: ppo.learner.minimize(batch, ppo.terms(0), 1e-6, [rows] * 4), 10) / 4
        # Forward, the weights' gradient, and the inputs' gradient, which a first layer skips.
        products = sum(
            weight.numel() * (2 if name.endswith(".0.weight") else 3)
            for name, weight in run.agent.model.named_parameters()
            if weight.ndim == 2
        )
    return taken, 2 * products * len(rows)


def report() -> None:
    peak = peak_flops()
    print(f"\nOne core's peak: {peak / 1e9:.0f} GFLOP/s.\n")
    print("| gradient step | compiled, µs | share of the peak | PyTorch, µs |\n|---|---|---|---|")
    shapes = [("a", 64), ("b", 64), ("lane", 64), *(("lane", w) for w in (128, 256, 512, 1024))]
    for case, width in shapes:
        hidden = f"network.hidden=[{width},{width}]"
        (ours, operations), (theirs, _) = (
            gradient_step(case, hidden, f"compiled={choice}") for choice in ("true", "false")
        )
        name = {"a": "CartPole, 128 rows", "b": "CartPole, 1,024 rows", "lane": "lane, 1,024 rows"}
        figures = f"{ours * 1e6:,.0f} | {operations / ours / peak:.0%} | {theirs * 1e6:,.0f}"
        print(f"| {name[case]}, {width} x {width} | {figures} |", flush=True)
