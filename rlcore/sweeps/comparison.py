"""Decides which settings may be compared, on what, and says what the comparison shows."""

from dataclasses import dataclass, field

from rlcore.evaluation.table import format_metric
from rlcore.keys.spelling import describe
from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.groups import RETURN, Group
from rlcore.sweeps.statistics import ALPHA, p_values

WIN_RATE = "win_rate"
TASK_KEYS = ("env", "env.id", "env._target_")
_TITLES = {RETURN: "return", "length_mean": "episode length"}


@dataclass
class Verdict:
    metric: str
    text: str
    decisive: bool = False
    standing: dict[str, str] = field(default_factory=dict)  # by group label
    p_values: dict[str, float] = field(default_factory=dict)  # against the best


@dataclass
class Comparison:
    """The groups that trained on one env. Scores on different envs are never ranked."""

    task: str  # empty unless the env was swept
    groups: list[Group]
    metrics: list[str]  # the score first
    verdicts: list[Verdict]  # on the score first
    cautions: list[str]


def compare(groups: list[Group]) -> list[Comparison]:
    by_task: dict[str, list[Group]] = {}
    for group in groups:
        task = describe({key: value for key, value in group.swept.items() if key in TASK_KEYS})
        by_task.setdefault(task, []).append(group)
    return [_comparison(task, members) for task, members in by_task.items()]


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " "))


def scores_to_rank(swept: list[str], metrics: list[str]) -> list[str]:
    """Returns mean different things under different rewards."""
    scores = [name for name in (RETURN, WIN_RATE) if name in metrics]
    return [WIN_RATE] if WIN_RATE in scores and any(map(_is_reward, swept)) else scores


def cautions_on(swept: list[str], score: str, finished: list[Outcome]) -> list[str]:
    """What makes these jobs' scores hard to compare."""
    cautions = []
    rewards = [key for key in swept if _is_reward(key) and score == WIN_RATE]
    if rewards:
        cautions.append(f"{rewards[0]} changes what a return means, so returns are not ranked.")
    if others := [key for key in swept if key.startswith("env.") and key not in rewards]:
        cautions.append(f"{others[0]} changes the env: a higher score may be an easier task.")
    if any(outcome.summary["eval"].get("episodes_cut") for outcome in finished):
        cautions.append("Some evaluation episodes were cut, because the env did not end them.")
    steps = [o.summary["steps"] for o in finished if not o.summary.get("stopped_by")]
    budgets = {outcome.job.config.get("total_steps") for outcome in finished}
    if steps and max(steps) > 1.1 * min(steps) and "total_steps" not in swept:
        advice = " Type total_steps to give them equal budgets." if len(budgets) > 1 else ""
        cautions.append(f"Jobs trained for {min(steps):,} to {max(steps):,} steps.{advice}")
    return cautions


def _is_reward(key: str) -> bool:
    return key.split(".")[:2] == ["env", "reward"]


def _comparison(task: str, groups: list[Group]) -> Comparison:
    metrics = list(dict.fromkeys(name for group in groups for name in group.metrics()))
    swept = [key for key in groups[0].swept if key not in TASK_KEYS]
    scores = scores_to_rank(swept, metrics)
    finished = [outcome for group in groups for outcome in group.finished]
    cautions = cautions_on(swept, next(iter(scores), RETURN), finished)
    if any(group.finished and len(group.finished) < len(group.outcomes) for group in groups):
        cautions.append("Only finished seeds count, which flatters a setting whose seeds fail.")
    if any(len(group.finished) == 1 for group in groups):
        cautions.append("With a single seed there is no interval. Add seed=0,1,2,3,4.")
    verdicts = [_verdict(groups, score) for score in scores]
    return Comparison(task, groups, list(dict.fromkeys(scores + metrics)), verdicts, cautions)


def _verdict(groups: list[Group], metric: str) -> Verdict:
    scored = {group.label: found for group in groups if (found := group.estimate(metric))}
    best = max(scored, key=lambda label: scored[label].mean)
    name, top = title(metric), format_metric(metric, scored[best].mean)
    if len(scored) == 1:
        return Verdict(metric, f"The mean {name} is {top}, with no other setting to compare.")
    verdict = Verdict(metric, "")
    chances = p_values([estimate.seeds for estimate in scored.values()])
    for (label, estimate), p in zip(scored.items(), chances, strict=True):
        if estimate.mean == scored[best].mean:
            verdict.standing[label] = "highest"
        elif p is None:
            verdict.standing[label] = "too few seeds"
        else:
            verdict.standing[label] = "lower" if p < ALPHA else "not distinguishable"
            verdict.p_values[label] = p

    def standing(kind: str) -> list[str]:
        return [label for label, found in verdict.standing.items() if found == kind]

    highest, lower = standing("highest"), standing("lower")
    verb = "has" if len(highest) == 1 else "tie for"
    sentences = [f"{_listed(highest)} {verb} the highest {name}, {top}."]
    verdict.decisive = len(lower) == len(scored) - 1
    if verdict.decisive:
        sentences.append("It is distinguishable from every other setting.")
    elif lower:
        sentences.append(f"That is distinguishably above {_listed(lower)}.")
    if close := standing("not distinguishable"):
        sentences.append(f"These seeds cannot distinguish it from {_listed(close)}.")
    if apart := [label for label in close if scored[label].seeds.max() < scored[best].seeds.min()]:
        sentences.append(f"Yet each of its seeds beat every seed of {_listed(apart)}: add seeds.")
    if untested := standing("too few seeds"):
        sentences.append(f"There are too few seeds to tell it from {_listed(untested)}.")
    verdict.text = " ".join(sentences)
    return verdict


def _listed(labels: list[str]) -> str:
    if len(labels) > 4:
        labels = [*labels[:3], f"{len(labels) - 3} more"]
    return " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
