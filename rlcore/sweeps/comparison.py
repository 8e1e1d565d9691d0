"""Decides which settings may be compared, on what, and says what the comparison shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rlcore.keys.spelling import describe
from rlcore.sweeps.columns import Column
from rlcore.sweeps.findings import Finding, gather_findings
from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.groups import Group, keys_of
from rlcore.sweeps.metrics import RETURN, WIN_RATE, title
from rlcore.sweeps.statistics import ALPHA, p_values
from rlcore.sweeps.wording import listed

TASK_KEYS = ("env", "env.id", "env._target_")
_LONGEST_LIST = 70  # in characters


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
    columns: list[Column]  # the score first
    verdicts: list[Verdict]  # on the score first
    splits: list[str]  # on each setting whose mean hides some of its seeds
    cautions: list[str]
    findings: list[Finding]


def compare(groups: list[Group], unnamed: Sequence[str] = ()) -> list[Comparison]:
    """`unnamed` are keys in which the groups differ, beyond those that name them."""
    by_task: dict[str, list[Group]] = {}
    for group in groups:
        task = describe({key: value for key, value in group.swept.items() if key in TASK_KEYS})
        by_task.setdefault(task, []).append(group)
    return [_comparison(task, members, unnamed) for task, members in by_task.items()]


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
    if any((outcome.summary.get("eval") or {}).get("episodes_cut") for outcome in finished):
        cautions.append("Some evaluation episodes were cut, because the env did not end them.")
    steps = [o.summary["steps"] for o in finished if not o.summary.get("stopped_by")]
    budgets = {str(outcome.job.config.get("total_steps")) for outcome in finished}
    if steps and max(steps) > 1.1 * min(steps) and swept != ["total_steps"]:
        is_by_preset = len(budgets) > 1 and "total_steps" not in swept
        advice = " Type total_steps to give them equal budgets." if is_by_preset else ""
        cautions.append(f"The runs trained for {min(steps):,} to {max(steps):,} steps.{advice}")
    return cautions


def _is_reward(key: str) -> bool:
    return key.split(".")[:2] == ["env", "reward"]


def _comparison(task: str, groups: list[Group], unnamed: Sequence[str]) -> Comparison:
    metrics = list(dict.fromkeys(name for group in groups for name in group.metrics()))
    swept = [key for key in (*keys_of(groups), *unnamed) if key not in TASK_KEYS]
    scores = scores_to_rank(swept, metrics)
    finished = [outcome for group in groups for outcome in group.finished]
    cautions = cautions_on(swept, next(iter(scores), RETURN), finished)
    if unnamed:
        cautions.append(f"The settings also differ in {listed(list(unnamed), most=6)}.")
    if any(group.finished and len(group.finished) < len(group.outcomes) for group in groups):
        cautions.append("Only finished seeds count, which flatters a setting whose seeds fail.")
    if any(len(group.finished) == 1 for group in groups):
        cautions.append("With a single seed there is no interval. Train with -m seed=0,1,2,3,4.")
    names = dict.fromkeys(scores + metrics)
    columns = [Column(name, groups, is_score=name in scores[:1]) for name in names]
    verdicts = [_verdict(groups, column) for column in columns[: len(scores)]]
    splits = _splits(groups, columns[0]) if scores else []
    findings = gather_findings([(group.label, "seed", group.outcomes) for group in groups])
    return Comparison(task, groups, columns, verdicts, splits, cautions, findings)


def _splits(groups: list[Group], score: Column) -> list[str]:
    sentences = []
    for group, split in zip(groups, score.splits, strict=True):
        if split:
            whose = f" of {group.label}" if group.swept else ""
            hides = f"The mean {title(score.metric)}{whose} hides a split."
            sentences.append(f"{hides} {split.sentence(score.number)}")
    return sentences


def _verdict(groups: list[Group], column: Column) -> Verdict:
    metric, pairs = column.metric, zip(groups, column.estimates, strict=True)
    scored = {group.label: found for group, found in pairs if found}
    best = max(scored, key=lambda label: scored[label].mean)
    name, top = title(metric), column.number(scored[best].mean)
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
    if len(highest) == len(scored):
        verdict.text = f"Every setting has the same {name}, {top}."
        return verdict
    verb = "has" if len(highest) == 1 else "tie for"
    sentences = [f"{listed(highest)} {verb} the highest {name}, {top}."]
    it = "it" if len(highest) == 1 else "them"
    verdict.decisive = len(lower) == len(scored) - 1
    if verdict.decisive:
        sentences.append("It is distinguishable from every other setting.")
    elif lower:
        sentences.append(f"That is distinguishably above {_settings(lower)}.")
    if close := standing("not distinguishable"):
        sentences.append(f"These seeds cannot distinguish {it} from {_settings(close)}.")
    if apart := [label for label in close if scored[label].seeds.max() < scored[best].seeds.min()]:
        beaten = _settings(apart, "of those")
        sentences.append(f"Yet each of its seeds beat every seed of {beaten}: add seeds.")
    if untested := standing("too few seeds"):
        sentences.append(f"There are too few seeds to tell {it} from {_settings(untested)}.")
    verdict.text = " ".join(sentences)
    return verdict


def _settings(labels: list[str], counted_as: str = "settings") -> str:
    """A long list is counted, since the table names each."""
    names = listed(labels, most=len(labels))
    return (
        names if len(labels) == 1 or len(names) <= _LONGEST_LIST else f"{len(labels)} {counted_as}"
    )
