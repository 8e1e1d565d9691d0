"""Findings from the returns of the episodes."""

import math

import numpy as np

from rlcore.evaluation.table import number
from rlcore.findings.evidence import Evidence, Finding

STANDARD_ERRORS = 2.0  # by which a mean must lead, to be clearly better
LOST_SHARE = 0.5  # of its gain, for the final agent to be well below the best
RISING_SHARE = 0.2  # of the whole gain, made in the last quarter of the run


def no_better_than_untrained(run: Evidence) -> Finding | None:
    if run.final is None or run.untrained is None or not has_not_learned(run):
        return None
    if _leads_untrained(run):
        now = f"its last training episodes scored {number(_recent_return(run))}"
    else:
        now = f"it scores {number(run.final.mean)}"
    return Finding(
        "The agent is no better than when untrained",
        f"{now}, and its first {run.untrained.episodes:,} episodes "
        f"scored {number(run.untrained.mean)}",
        "Try more total_steps or another algo.lr, and check that the observation shows what the "
        "reward depends on",
    )


def below_its_best(run: Evidence) -> Finding | None:
    if run.final is None or len(run.curve) < 2:
        return None
    step, best = max(run.curve, key=lambda point: point[1])
    worst = min(score for _, score in run.curve)
    start = run.untrained.mean if run.untrained else worst
    drop = best - run.final.mean
    # The best of many short evaluations is lucky, so the drop must be twice as clear as usual.
    luck = 2 * _margin(run, run.periodic_episodes, run.final.episodes)
    if drop <= max(LOST_SHARE * (best - start), luck) or best - start <= luck:
        return None
    return Finding(
        "The final agent is well below the run's best",
        f"it scores {number(run.final.mean)}, and the agent of step {step:,} scored {number(best)}",
        "That agent is in checkpoints/best.pt. To keep what is learned, try a lower algo.lr",
    )


def still_rising(run: Evidence) -> Finding | None:
    """Training returns have the many episodes. Evaluations tell a better agent from less noise."""
    returns = run.values("episode/return")
    before, after = run.values("episode/return", 0.5, 0.75), run.values("episode/return", 0.75)
    was_ended_early = run.progress < 1  # so it has come as far as its user wanted
    if run.final is None or was_ended_early or min(len(before), len(after)) < 3:
        return None
    start = run.untrained.mean if run.untrained else returns[0]
    early, late = float(np.mean(before)), float(np.mean(after))
    error = math.sqrt(np.var(before, ddof=1) / len(before) + np.var(after, ddof=1) / len(after))
    if late <= start or late - early <= max(RISING_SHARE * (late - start), 3 * error):
        return None
    earlier = [score for step, score in run.curve if 0.4 < step / run.steps <= 0.75]
    has_levelled = earlier and run.final.mean - np.mean(earlier) < (late - early) / 2
    if has_levelled or not run.spread:  # where all episodes score alike, that is likely the limit
        return None
    return Finding(
        "The score is still rising",
        f"training episodes scored {number(early)} in the run's third quarter, "
        f"and {number(late)} in its last",
        f"Try more steps, as in total_steps={2 * run.total_steps}",
    )


def has_not_learned(run: Evidence) -> bool:
    """False if that cannot be told, as before the final evaluation."""
    if run.final is None or run.untrained is None:
        return False
    if not _leads_untrained(run):
        return True
    # An untrained network's best actions may beat its sampled ones by luck.
    if not run.samples_its_policy or len(run.curve) < 2:
        return False
    _, first_score = run.curve[0]
    luck = _margin(run, run.periodic_episodes, run.final.episodes)
    gain_in_training = _recent_return(run) - run.untrained.mean
    is_training_flat = gain_in_training <= _margin(run, run.untrained.episodes)
    return is_training_flat and run.final.mean - first_score <= luck


def _recent_return(run: Evidence) -> float:
    return run.median("episode/return", 0.75)


def _leads_untrained(run: Evidence) -> bool:
    assert run.final is not None and run.untrained is not None
    # If nothing was learned, the two are alike. Otherwise a changing policy may inflate either.
    in_training = min(_training_spread(run, 0, 0.25), _training_spread(run, 0.75, 1))
    luck = _luck(max(run.spread, in_training), run.final.episodes, run.untrained.episodes)
    return run.final.mean - run.untrained.mean > luck


def _margin(run: Evidence, *counts: int) -> float:
    """`_luck` for episodes that vary as those at the end of the run do."""
    return _luck(max(run.spread, _training_spread(run, 0.75, 1)), *counts)


def _luck(spread: float, *counts: int) -> float:
    """What chance may put between the means of so many episodes."""
    return STANDARD_ERRORS * spread * math.sqrt(sum(1 / count for count in counts))


def _training_spread(run: Evidence, start: float, stop: float) -> float:
    """The standard deviation of training returns, which greedy ones may fall far short of.

    A chart's point is a mean of several. Steps between neighbours leave most of any trend out.
    """
    returns = run.values("episode/return", start, stop)
    if len(returns) < 3:
        return 0.0
    steps_per_point = (stop - start) * run.steps / len(returns)
    episodes_per_point = steps_per_point / run.median("episode/length", start, stop)
    # For normal noise, the median size of such a step is about its standard deviation.
    return float(np.median(np.abs(np.diff(returns)))) * math.sqrt(max(episodes_per_point, 1))
