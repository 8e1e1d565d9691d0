"""Findings from the gradient steps, the policy and the critic."""

import math

import numpy as np

from rlcore.evaluation.table import number
from rlcore.findings.evidence import Evidence, Finding, listed
from rlcore.findings.scores import below_its_best, has_not_learned

FEWEST_POINTS = 5  # of a chart, for a rule to rest on it
# The entropy of a choice that is 99.5% sure, and of a Gaussian whose deviation is 0.03.
LEAST_DISCRETE_ENTROPY, LEAST_CONTINUOUS_ENTROPY = 0.03, -2.0
SUDDEN_EPISODES = 200  # too few to be sure of what to do
LARGE_KL, LARGE_KL_SHARE = 0.2, 0.05  # healthy updates stay near 0.01
# How many times their first norm the weights grow to: in any run, and in one that did not learn.
SWOLLEN, SUSPECT_SWOLLEN, SWELLING_STEPS = 6, 2.5, 50_000
LEAST_EXPLAINED, FLATTERED = 0.15, 0.5
LUCKY_SPREAD = 1 / 3  # of the mean return
LARGE_ERROR = 0.15  # of the mean value
RUNAWAY = 5  # times the largest return so far


def loss_not_finite(run: Evidence) -> Finding | None:
    """The log of a negative number is NaN, and yet has a gradient, so training may go on."""
    steps = [step for step, loss in run.charts.get("loss/total", []) if not math.isfinite(loss)]
    if not steps:
        return None
    return Finding(
        "The loss is not finite",
        f"it first was NaN or infinite by step {steps[0]:,}, though the weights stayed finite",
        "Look in the loss for a log of a negative number, or for a term of 0 / 0",
    )


def no_gradient(run: Evidence) -> Finding | None:
    if not run.idle_modules or run.is_observation_constant:  # which first layers see as zeros
        return None
    return Finding(
        "Some parameters get no gradient",
        f"for {listed(run.idle_modules)} it has been zero at every step",
        "Look in the loss for a detach, a no_grad, a coefficient of 0 or an output that it does "
        "not use. If they should not learn, freeze them with requires_grad_(False)",
    )


def collapsed_entropy(run: Evidence) -> Finding | None:
    """A policy that has mastered its task is sure of itself too, so more must be amiss."""
    least = LEAST_DISCRETE_ENTROPY * bool(run.discrete_heads)
    least += LEAST_CONTINUOUS_ENTROPY * run.continuous_values
    points = run.charts.get("policy/entropy", [])
    late = run.median("policy/entropy", 0.5)
    if len(points) < FEWEST_POINTS or not late < least:
        return None
    step = next(step for step, entropy in points if entropy < least)
    has_fallen = points[0][1] >= least
    length = run.median("episode/length", 0, step / run.steps)
    is_sudden = has_fallen and step < SUDDEN_EPISODES * length
    if not (is_sudden or large_updates(run) or has_not_learned(run) or below_its_best(run)):
        return None
    return Finding(
        "The entropy collapsed",
        f"it fell below {number(least)} by step {step:,} and is now {late:.2g}, "
        "so the agent has stopped exploring",
        "Try a lower algo.lr or a higher algo.entropy_coef, and check the sign of the entropy "
        "in a loss of your own",
    )


def large_updates(run: Evidence) -> Finding | None:
    headline = "The updates are too large"
    divergences = np.array(run.values("policy/approx_kl"))
    large = divergences[divergences > LARGE_KL]
    if len(large) >= max(LARGE_KL_SHARE * len(divergences), FEWEST_POINTS):
        return Finding(
            headline,
            f"policy/approx_kl was over {LARGE_KL} at {len(large)} of {len(divergences)} points, "
            "where 0.01 is usual",
            "Try a lower algo.lr, fewer algo.epochs, or algo.target_kl=0.02",
        )
    points = run.charts.get("weights/norm", [])
    growth = SUSPECT_SWOLLEN if has_not_learned(run) else SWOLLEN
    for step, norm in points:
        if step <= points[0][0] + SWELLING_STEPS and norm > growth * run.untrained_norm:
            return Finding(
                headline,
                f"the norm of the weights grew from {run.untrained_norm:.3g} to {norm:.3g} "
                f"by step {step:,}",
                "Try a tenth of algo.lr",
            )
    return None


def useless_critic(run: Evidence) -> Finding | None:
    """Once every state is worth the same there is nothing to explain, and the error is small."""
    if run.final is None or not run.samples_its_policy or run.is_observation_constant:
        return None
    if len(run.values("value/explained_variance", 0.5)) < FEWEST_POINTS:
        return None
    explained, of_what = run.median("value/explained_variance", 0.5), "its targets"
    # Where luck decides, an exact critic explains little too, but it is no worse than a constant.
    if run.spread > LUCKY_SPREAD * abs(run.final.mean) and explained > -LEAST_EXPLAINED:
        return None
    # Targets that bootstrap hold some of the critic's own noise, which flatters it.
    if LEAST_EXPLAINED <= explained < FLATTERED:
        explained, of_what = run.realised_explained, "the returns that followed"
    is_large = run.realised_error > LARGE_ERROR * abs(run.median("value/mean", 0.5))
    has_fallen = run.median("advantage/std", 0.5) < run.median("advantage/std", 0, 0.2) / 4
    is_one_decision = run.median("episode/length", 0.5) < 5  # whose luck no critic can foresee
    if explained >= LEAST_EXPLAINED or not is_large or has_fallen or is_one_decision:
        return None
    return Finding(
        "The critic explains nothing",
        f"late in the run its explained variance of {of_what} is {explained:.2f}, "
        "where 1 is perfect",
        "Check the shapes and targets of the value loss, and that the observation shows what "
        "the return depends on",
    )


def runaway_values(run: Evidence) -> Finding | None:
    sizes = np.abs(run.values("value/mean"))
    late = abs(run.median("value/mean", 0.8))
    largest = run.rewards.largest_return
    # An untrained network's values may be large beside tiny rewards, without having run anywhere.
    if not (largest and len(sizes) >= FEWEST_POINTS and late > RUNAWAY * max(largest, sizes[0])):
        return None
    return Finding(
        "The values run away",
        f"their mean has reached {number(run.median('value/mean', 0.8))}, though the rewards have "
        f"never added up to more than {number(largest)} in size",
        "Check the targets in a loss of your own. Try a lower algo.lr or gamma, or a target "
        "network that moves more slowly",
    )
