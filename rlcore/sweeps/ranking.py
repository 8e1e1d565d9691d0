"""Ranks the trials of a search, and says what its best setting really scores."""

import importlib.util
import math
import re
from dataclasses import dataclass, field

from rlcore.keys.spelling import describe, spelled
from rlcore.runs.shell import command_line
from rlcore.secrets import WITHHELD
from rlcore.sweeps.columns import Column
from rlcore.sweeps.comparison import cautions_on, scores_to_rank
from rlcore.sweeps.findings import Finding, gather_findings
from rlcore.sweeps.folder import Manifest, Outcome, SweepFolder
from rlcore.sweeps.groups import Group, only_finished
from rlcore.sweeps.influence import what_mattered
from rlcore.sweeps.limits import limits_by_metric
from rlcore.sweeps.metrics import RETURN, history, metrics, title
from rlcore.sweeps.wording import counted

_ONLY_FOR_SWEEPS = re.compile(r"-m$|--multirun$|\+*hydra[./](sweep|launcher|mode|run\.dir)")


@dataclass
class Ranking:
    column: Column  # the score of the `reruns`, in the same format as the trials'
    trials: list[Outcome]  # in the order in which they were tried
    ranked: list[Outcome]  # those that finished, best first
    reruns: Group  # the best on fresh seeds
    origins: dict[str, str]  # `TPE` or `chance`, by the name of each trial that the study records
    verdict: str = "No trial has finished."
    influences: list[str] = field(default_factory=list)  # which keys mattered
    command: str = ""  # trains the best again
    cautions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def metric(self) -> str:
        return self.column.metric

    @property
    def sampling(self) -> str:
        """Says how the trials were chosen."""
        origins = list(self.origins.values())
        random, guided = origins.count("chance"), origins.count("TPE")
        if random == len(self.trials):
            return (
                "Every trial was drawn at random: Optuna's TPE sampler takes over only once "
                "hydra.sweeper.sampler.n_startup_trials have ended."
            )
        sentences = []
        if random:
            sentences.append(f"Optuna drew {counted(random, 'trial')} at random.")
        if guided:
            sentences.append(f"The TPE sampler chose {counted(guided, 'trial')} from the scores.")
        if unknown := len(self.trials) - len(origins):
            sentences.append(f"There is no record of what chose {counted(unknown, 'trial')}.")
        return " ".join(sentences)

    @property
    def fresh_seeds(self) -> list[Group]:
        """Each by itself, for a curve of its own."""
        return [Group({"seed": o.job.swept.get("seed")}, [o]) for o in self.reruns.finished]

    def score(self, trial: Outcome) -> float:
        return score_of(trial, self.metric)


def score_name(trials: list[Outcome]) -> str:
    names = [name for trial in trials for name in metrics(trial)]
    scores = scores_to_rank(list(trials[0].job.swept), names) if trials else []
    return scores[0] if scores else RETURN


def score_of(trial: Outcome, name: str) -> float:
    """A trial that failed counts as the worst, so that the search moves away from it."""
    return metrics(trial).get(name, -math.inf) if trial.status == "finished" else -math.inf


def ranked(trials: list[Outcome]) -> list[Outcome]:
    """Of two that end level, as at an env's highest score, the one that learned sooner wins."""
    name = score_name(trials)

    def merit(trial: Outcome) -> tuple[float, float]:
        curve = [value for _, value in history(trial, name)]
        return score_of(trial, name), sum(curve) / max(len(curve), 1)

    return sorted((t for t in trials if math.isfinite(score_of(t, name))), key=merit, reverse=True)


def rank(folder: SweepFolder, manifest: Manifest, outcomes: list[Outcome]) -> Ranking:
    trials = [outcome for outcome in outcomes if not outcome.job.rerun_of]
    name, order = score_name(trials), ranked(trials)
    best_name = order[0].job.name if order else ""
    again = [outcome for outcome in outcomes if outcome.job.rerun_of == best_name]
    reruns = Group({}, again, limits_by_metric(only_finished(outcomes)))
    scores = [score_of(trial, name) for trial in order]
    column = Column(name, [reruns], is_score=True, beside=scores)
    ranking = Ranking(column, trials, order, reruns, _origins(folder, trials))
    ranking.findings = gather_findings(
        [
            ("the best on fresh seeds", "seed", again),
            (f"the best, {best_name}", "trial", order[:1]),
            ("the others", "trial", [trial for trial in trials if trial.job.name != best_name]),
        ]
    )
    if order:
        ranking.verdict = _verdict(ranking)
        ranking.influences = what_mattered(trials, ranking.score, title(name), column.number)
        ranking.cautions = cautions_on(list(order[0].job.swept), name, order)
        ranking.command = _repeating(folder, manifest, order[0])
    return ranking


def _verdict(ranking: Ranking) -> str:
    best, column = ranking.ranked[0], ranking.column
    name, own = title(column.metric), column.number(ranking.score(best))
    trials = counted(len(ranking.trials), "trial")
    winner = f"The best of {trials} is {best.job.name}: {describe(best.job.swept)}."
    (found,), (split,), (interval,) = column.estimates, column.splits, column.intervals
    if not found:
        fate = "has finished" if ranking.reruns.outcomes else "has tested it"
        return f"{winner} Its {name}, {own}, owes something to luck: no fresh seed {fate}."
    if split:
        won = f"It won with a {name} of {own}, but on fresh seeds it is not reliable."
        return f"{winner} {won} {split.sentence(column.number)}"
    bounds = f" (95% interval {column.interval_text(0)})" if interval else ""
    fresh = f"On {counted(len(found.seeds), 'fresh seed')} its {name} is {column.mean_text(0)}"
    luck = f"Expect that: luck helps a trial to win, and this one won with {own}."
    if ranking.reruns.seed_count != str(len(found.seeds)):
        luck = f"It won with {own}. Only {ranking.reruns.seed_count} fresh seeds finished."
    elif found.mean >= ranking.score(best):
        luck = f"That bears out the {own} with which it won."
    return f"{winner} {fresh}{bounds}. {luck}"


def _origins(folder: SweepFolder, trials: list[Outcome]) -> dict[str, str]:
    if not folder.study_file.is_file() or not importlib.util.find_spec("optuna"):
        return {}
    from rlcore.sweeps.study import chosen_by_tpe

    by_tpe = chosen_by_tpe(folder.study_file)
    names = [trial.job.name for trial in trials if trial.job.name in by_tpe]
    return {name: "TPE" if by_tpe[name] else "chance" for name in names}


def _repeating(folder: SweepFolder, manifest: Manifest, best: Outcome) -> str:
    words = [str(word) for word in manifest.command if not _ONLY_FOR_SWEEPS.match(str(word))]
    if any(word.startswith(("-cn", "--config-name")) for word in words):  # it may hold the search
        program = words[: 2 if words[0] == "python" else 1]
        secret = [word for word in words if WITHHELD in word]
        return command_line([*program, "--config-name", folder.run(best.job).config_file, *secret])
    values = best.job.swept | {"threads": best.job.config["threads"]}
    if values["threads"] == "auto":
        del values["threads"]
    replaced = [*values, "algo.gamma"] if "gamma" in values else list(values)
    words = [word for word in words if word.lstrip("+").partition("=")[0] not in replaced]
    return command_line([*words, *(f"{key}={spelled(value)}" for key, value in values.items())])
