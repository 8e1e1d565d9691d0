"""Decides which settings may be compared, on what, and says what the comparison shows."""

from dataclasses import dataclass, field

from rlcore.evaluation.table import number
from rlcore.sweeps.groups import RETURN, Group
from rlcore.sweeps.plan import describe
from rlcore.sweeps.statistics import ALPHA, p_value

WIN_RATE = "win_rate"
_TASK_KEYS = ("env", "env.id", "env._target_")
_TITLES = {RETURN: "return", "length_mean": "episode length"}


@dataclass
class Verdict:
    figure: str
    text: str
    decisive: bool = False
    standing: dict[str, str] = field(default_factory=dict)  # by group label
    p_values: dict[str, float] = field(default_factory=dict)  # against the best


@dataclass
class Comparison:
    """The groups that trained on one env. Scores on different envs are never ranked."""

    task: str  # empty unless the env was swept
    groups: list[Group]
    figures: list[str]  # the score first
    verdicts: list[Verdict]  # on the score first
    cautions: list[str]


def compare(groups: list[Group]) -> list[Comparison]:
    by_task: dict[str, list[Group]] = {}
    for group in groups:
        task = describe({key: value for key, value in group.swept.items() if key in _TASK_KEYS})
        by_task.setdefault(task, []).append(group)
    return [_comparison(task, members) for task, members in by_task.items()]


def title(figure: str) -> str:
    return _TITLES.get(figure, figure.replace("_", " "))


def _comparison(task: str, groups: list[Group]) -> Comparison:
    figures = list(dict.fromkeys(name for group in groups for name in group.figures()))
    env_keys = [key for key in groups[0].swept if key.startswith("env.") and key not in _TASK_KEYS]
    reward_keys = [key for key in env_keys if key.split(".")[1] == "reward"]
    scores, cautions = [name for name in (RETURN, WIN_RATE) if name in figures], []
    if reward_keys and WIN_RATE in scores:
        scores = [WIN_RATE]
        env_keys = [key for key in env_keys if key not in reward_keys]
        cautions.append(f"{reward_keys[0]} changes what a return means, so returns are not ranked.")
    if env_keys:
        cautions.append(f"{env_keys[0]} changes the env: a higher score may be an easier task.")
    if any(group.finished and len(group.finished) < len(group.outcomes) for group in groups):
        cautions.append("Only finished seeds count, which flatters a setting whose seeds fail.")
    if any(o.summary["eval"].get("episodes_cut") for group in groups for o in group.finished):
        cautions.append("Some evaluation episodes were cut, because the env did not end them.")
    steps = [outcome.summary["steps"] for group in groups for outcome in group.finished]
    if steps and max(steps) > 1.1 * min(steps) and "total_steps" not in groups[0].swept:
        cautions.append(
            f"Jobs trained for {min(steps):,} to {max(steps):,} steps. "
            "Type total_steps to give them equal budgets."
        )
    counts = {len(group.finished) for group in groups}
    if 1 in counts:
        cautions.append("With a single seed there is no interval. Add seed=0,1,2,3,4.")
    if counts & {2, 3, 4}:
        cautions.append(
            "With fewer than five seeds a bootstrap interval is too narrow: it cannot reach past "
            "the seeds seen. Comparisons come from a test that allows for that."
        )
    verdicts = [_verdict(groups, score) for score in scores]
    return Comparison(task, groups, list(dict.fromkeys(scores + figures)), verdicts, cautions)


def _verdict(groups: list[Group], figure: str) -> Verdict:
    scored = {group.label: found for group in groups if (found := group.estimate(figure))}
    best = max(scored, key=lambda label: scored[label].mean)
    name, top = title(figure), number(scored[best].mean)
    if len(scored) == 1:
        return Verdict(figure, f"The mean {name} is {top}, with no other setting to compare.")
    verdict = Verdict(figure, "")
    for label, estimate in scored.items():
        p = p_value(scored[best].seeds, estimate.seeds, len(scored))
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
