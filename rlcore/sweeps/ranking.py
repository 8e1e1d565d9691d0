"""Ranks the trials of a search, and says what its best setting really scores."""

import math
import re
from dataclasses import dataclass

from rlcore.evaluation.table import format_metric
from rlcore.keys.spelling import describe, spelled
from rlcore.runs.shell import command_line
from rlcore.secrets import WITHHELD
from rlcore.sweeps.comparison import cautions_on, scores_to_rank, title
from rlcore.sweeps.folder import Manifest, Outcome, SweepFolder
from rlcore.sweeps.groups import RETURN, Group, metrics

_ONLY_FOR_SWEEPS = re.compile(r"-m$|--multirun$|\+*hydra[./](sweep|launcher|mode|run\.dir)")


@dataclass
class Ranking:
    metric: str
    trials: list[Outcome]  # in the order in which they were tried
    ranked: list[Outcome]  # those that finished, best first
    reruns: Group | None  # the best on fresh seeds
    verdict: str
    command: str  # trains the best again
    cautions: list[str]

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
        curve = [point.get(name) or 0 for point in trial.summary.get("curve") or []]
        return score_of(trial, name), sum(curve) / max(len(curve), 1)

    return sorted((t for t in trials if math.isfinite(score_of(t, name))), key=merit, reverse=True)


def rank(folder: SweepFolder, manifest: Manifest, outcomes: list[Outcome]) -> Ranking:
    trials = [outcome for outcome in outcomes if not outcome.job.rerun_of]
    name, order = score_name(trials), ranked(trials)
    if not order:
        return Ranking(name, trials, [], None, "No trial has finished.", "", [])
    best = order[0]
    reruns = Group(best.job.swept, [o for o in outcomes if o.job.rerun_of == best.job.name])
    own = format_metric(name, score_of(best, name))
    verdict = f"The best of {len(trials)} trials is {best.job.name}: {describe(best.job.swept)}. "
    if found := reruns.estimate(name):
        bounds = " to ".join(format_metric(name, bound) for bound in found.interval or ())
        seeds = "1 fresh seed" if len(found.seeds) == 1 else f"{len(found.seeds)} fresh seeds"
        verdict += f"On {seeds} its {title(name)} is {format_metric(name, found.mean)}"
        if bounds:
            verdict += f" (95% interval {bounds})"
        verdict += f". Expect that: luck helps a trial to win, and this one won with {own}."
    else:
        verdict += f"Its {title(name)}, {own}, owes something to luck: no fresh seed has tested it."
    cautions = cautions_on(list(best.job.swept), name, order)
    command = _repeating(folder, manifest, best)
    return Ranking(name, trials, order, reruns if found else None, verdict, command, cautions)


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
