"""Each rule on a made-up healthy run, and on that run with one thing changed."""

from dataclasses import replace

import numpy as np
import pytest

from rlcore.findings import findings
from rlcore.findings.evidence import Evidence, Rewards, Sample

STEPS = np.arange(1, 101) * 1000
RISE = np.minimum(STEPS / 40_000, 1)  # from 0 to 1, where it stays


def chart(values):
    return list(zip(STEPS.tolist(), np.broadcast_to(values, 100).tolist(), strict=True))


def scoring(returns, seed=0):
    """The fields of a run whose true score follows `returns`, with episodes that vary by 20."""
    rng, returns = np.random.default_rng(seed), np.broadcast_to(returns, 100)
    curve = chart(returns + rng.normal(0, 20 / 10**0.5, 100))[9::10]
    final = Sample(returns[-1] + rng.normal(0, 2), 100)
    return {
        "episode/return": returns + rng.normal(0, 20 / 10**0.5, 100),
        "untrained": Sample(returns[0] + rng.normal(0, 20 / 20**0.5), 20),
        "curve": (*curve[:-1], (100_000, final.mean)),
        "final": final,
    }


def run_with(changes=()):
    """Keys with a slash are charts, and the others are fields."""
    keys = {
        "episode/length": 100,
        "advantage/std": 10,
        "policy/approx_kl": 0.01,
        "policy/entropy": 0.69 - 0.4 * RISE,
        "value/mean": 60 * RISE,
        "value/explained_variance": 0.9 * RISE,
        "weights/norm": 12 + 4 * RISE,
        "wait/news": 10,
        "wait/termination": 100,
        **scoring(200 * RISE),
        **dict(changes),
    }
    healthy = Evidence(
        steps=100_000,
        total_steps=100_000,
        gamma=0.99,
        rewards=Rewards(100_000, least=0, most=1, terminations=1000, largest_return=70),
        charts={tag: chart(values) for tag, values in keys.items() if "/" in tag},
        untrained_norm=12,
        discrete_heads=1,
        samples_its_policy=True,
        realised_error=15,
        realised_explained=0.6,
        spread=20,
    )
    return replace(healthy, **{key: value for key, value in keys.items() if "/" not in key})


def headlines(changes=()):
    return [finding.headline for finding in findings(run_with(changes))]


FLAT = scoring(50.0)
NO_BETTER = "The agent is no better than when untrained"
SURE = {"policy/entropy": np.where(STEPS < 30_000, 0.69, 0.001)}
CONSTANT_COST = Rewards(100_000, least=-1, most=-1, terminations=0, largest_return=100)
FAULTS = {
    "no reward": (FLAT | {"rewards": Rewards(100_000)}, ["The env gave no reward"]),
    "one reward": (FLAT | {"rewards": CONSTANT_COST}, ["The reward never changed"]),
    "blind": (
        {"constant_parts": ("observation",), "is_observation_constant": True},
        ["The observation never changed"],
    ),
    "stale": ({"constant_parts": ("goal",)}, ["A part of the observation never changed"]),
    "nan": ({"loss/total": np.where(STEPS < 9000, 1, np.nan)}, ["The loss is not finite"]),
    "idle": ({"idle_modules": ("actor",)}, ["Some parameters get no gradient"]),
    "stuck": (FLAT | SURE, ["The entropy collapsed", NO_BETTER]),
    "sure at once": ({"policy/entropy": 0.69 * (STEPS < 3000)}, ["The entropy collapsed"]),
    "kl": ({"policy/approx_kl": 0.5}, ["The updates are too large"]),
    "swollen": ({"weights/norm": 12 + 400 * RISE}, ["The updates are too large"]),
    "critic": ({"value/explained_variance": 0.0}, ["The critic explains nothing"]),
    "flattered critic": (
        {"value/explained_variance": 0.3, "realised_explained": 0.0},
        ["The critic explains nothing"],
    ),
    "runaway": ({"value/mean": -STEPS / 10}, ["The values run away"]),
    "myopic": ({"gamma": 0.5, "wait/news": 50}, ["The discount's horizon is too short"]),
    "flat": (FLAT, [NO_BETTER]),
    "fell": (
        scoring(np.where(STEPS < 70_000, 200 * RISE, 60)),
        ["The final agent is well below the run's best"],
    ),
    "rising": (scoring(STEPS / 500), ["The score is still rising"]),
}
HARMLESS = {
    "nothing": {},
    "sure of a task that it has mastered": SURE,
    "a constant reward, with endings": {"rewards": replace(CONSTANT_COST, terminations=9)},
    "every state is worth the same": {"value/explained_variance": -2.0, "realised_error": 2},
    "returns that are mostly luck": {"realised_explained": 0.0},
    "a slippery floor": {"value/explained_variance": 0.08, "spread": 120},
    "one decision and a throw of dice": {"value/explained_variance": 0.0, "episode/length": 1},
    "it has learned to last long": {"gamma": 0.5, "wait/news": np.nan},
    "one large update": {"policy/approx_kl": np.where(STEPS == 1000, 3.0, 0.01)},
    "tiny rewards": {"rewards": Rewards(100_000, 0, 1e-6, 9, 1e-5), "value/mean": 0.3},
    "self-play, whose first episodes were against another": FLAT | {"untrained": None},
    "it reached stop_at": scoring(STEPS / 500) | {"total_steps": 500_000},
    "a reward may yet come": {"rewards": Rewards(10_000), "steps": 10_000, "final": None},
}


@pytest.mark.parametrize(("changes", "expected"), FAULTS.values(), ids=FAULTS)
def test_a_fault_gets_its_finding_alone(changes, expected):
    assert headlines(changes) == expected
    for finding in findings(run_with(changes)):
        assert str(finding).partition(":")[0] == finding.headline  # by which reports group them
        assert "nan" not in str(finding).split()


@pytest.mark.parametrize("changes", HARMLESS.values(), ids=HARMLESS)
def test_what_only_looks_like_a_fault_gets_none(changes):
    assert headlines(changes) == []


def test_luck_seldom_hides_a_flat_score_and_never_faults_a_good_one():
    flat = [headlines(scoring(50.0, seed)) for seed in range(100)]
    assert flat.count([NO_BETTER]) >= 92
    assert not any(headlines(scoring(200 * RISE, seed)) for seed in range(100))


def test_greedy_luck_is_not_taken_for_learning():
    lucky = FLAT | {"final": Sample(150, 100), "curve": tuple(chart(150.0)[9::10])}
    assert headlines(lucky) == [NO_BETTER]


def test_a_run_with_no_points_has_no_findings():
    assert findings(Evidence(steps=0, total_steps=1, gamma=1.0)) == []
    assert findings(Evidence(steps=1, total_steps=1, gamma=0.0, final=Sample(0.0, 1))) == []
