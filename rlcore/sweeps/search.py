"""`hydra/sweeper=optuna`. The folder's list of jobs is the study, so it needs no database."""

import contextlib
import math
from dataclasses import replace
from typing import Any

from rlcore.app.config.overrides import MAX_JOBS, Axis, Setting, spelled
from rlcore.app.config.sweepers import PACKAGE
from rlcore.errors import RlcoreError
from rlcore.secrets import without_secrets
from rlcore.sweeps.comparison import TASK_KEYS
from rlcore.sweeps.continuing import continuing
from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.launch import launcher_kind
from rlcore.sweeps.plan import Planned, Planner
from rlcore.sweeps.progress import SweepProgress
from rlcore.sweeps.ranking import ranked, score_name, score_of
from rlcore.sweeps.sweepers import FolderSweeper
from rlcore.untrusted.arguments import passed_on

_TRIALS_AT_ONCE = 4  # on a cluster, unless `n_jobs` says otherwise
_FAILURES_TO_GIVE_UP = 5  # if no trial has finished


class OptunaSweeper(FolderSweeper):
    """Tries `n_trials` settings that Optuna's TPE suggests, and then the best on fresh seeds."""

    __module__ = PACKAGE

    def sweep(self, arguments: list[str]) -> None:
        self.keys, self.planner = self.root.hydra.sweeper, Planner(self.root, arguments)
        self.axes = [axis for axis in self.planner.axes if axis.sweep]
        self._check()
        sample = self.planner.plan([axis.settings[0] for axis in self.axes], 0)
        self.space = {a.key: _distribution(a, sample.job.swept[a.key]) for a in self.axes}
        self.plans = self._earlier_jobs()

        at_once = self.keys.n_trials if launcher_kind(self.root) == "joblib" else _TRIALS_AT_ONCE
        self.runner = self.make_launcher([sample], self.keys.n_jobs or at_once)
        self.plans = [self.runner.fitted(plan) for plan in self.plans]
        waiting = [n for n in self.unfinished(self.plans) if not self.plans[n].job.rerun_of]
        total = max(self.keys.n_trials, len(self._trials())) + self.keys.reruns
        done = len(self._trials()) - len(waiting)
        self.progress = SweepProgress(self.folder, total, done, sample.job.config["quiet"])
        with self.progress.showing():
            self._run(waiting)
            while len(self._trials()) < self.keys.n_trials and self._may_go_on():
                self._run(self._add_trials())
            if self._may_go_on() and (best := ranked(self._trials())):
                self._run(self._add_reruns(best[0]))

    def _check(self) -> None:
        keys = self.keys
        if not self.axes:
            raise RlcoreError(
                "A search needs a range, as in 'algo.lr=tag(log,interval(1e-4,1e-2))'."
            )
        if "seed" in [axis.key for axis in self.axes]:
            raise RlcoreError(
                "A search would pick the luckiest seed, so give one. It repeats its best trial on "
                "hydra.sweeper.reruns fresh seeds."
            )
        if tasks := [axis.key for axis in self.axes if axis.key in TASK_KEYS]:
            raise RlcoreError(f"Scores on different envs cannot be ranked: give one {tasks[0]}.")
        for key, least in {"n_trials": 1, "reruns": 0, "n_jobs": 1}.items():
            if keys[key] is not None and not least <= keys[key] <= MAX_JOBS:
                raise RlcoreError(f"hydra.sweeper.{key} should be {least} to {MAX_JOBS:,}.")
        if keys.direction != "maximize":
            raise RlcoreError("A search looks for the highest score: its direction is maximize.")

    def _earlier_jobs(self) -> list[Planned]:
        """Planned afresh from their values, which shows whether anything else has changed."""
        before, keys = self.before, sorted(self.space)
        if before.jobs and sorted(before.search or {}) != keys:
            kind = f"a search of {', '.join(before.search)}" if before.search else "a grid sweep"
            raise RlcoreError(f"{self.folder.path} holds {kind}. Use a new hydra.sweep.dir.")
        plans = []
        for number, old in enumerate(before.jobs):
            plan = self._plan(old.swept, number, old.name)
            (plan,) = continuing(self.folder, replace(before, jobs=[old]), self.command, [plan])
            plans.append(plan.with_job(rerun_of=old.rerun_of))
        return plans

    def _plan(self, swept: dict[str, Any], number: int, name: str) -> Planned:
        """`swept` is from the folder, so its values may not be among those that were typed."""
        if others := sorted(swept.keys() - {*self.space, "seed"}):
            raise RlcoreError(f"{self.folder.manifest} is damaged: {others[0]} is not searched.")
        values = [Setting(key, value) for key, value in swept.items()]
        plan = self.planner.plan(self.planner.composer.forced(values), number, name)
        typed = [(axis.key, setting.value) for axis in self.axes for setting in axis.settings]
        stored = tuple(f"{key}." for key, value in swept.items() if (key, value) not in typed)
        passed = sorted(passed_on(without_secrets(plan.job.config)))
        return plan.with_job(untyped=[pair for pair in passed if f"{pair[0]}.".startswith(stored)])

    def _trials(self) -> list[Outcome]:
        return [self.folder.outcome(plan.job) for plan in self.plans if not plan.job.rerun_of]

    def _may_go_on(self) -> bool:
        statuses = [trial.status for trial in self._trials()]
        hopeless = set(statuses) == {"failed"} and len(statuses) >= _FAILURES_TO_GIVE_UP
        ended = set(statuses) <= {"finished", "failed"}
        return ended and not hopeless and not self.folder.stop_file.exists()

    def _run(self, numbers: list[int]) -> None:
        if self.plans:
            self.save(self.plans, {axis.key: axis.text for axis in self.axes})
        self.runner.run({number: self.plans[number] for number in numbers}, self.progress)

    def _add_trials(self) -> list[int]:
        trials, first = self._trials(), len(self.plans)
        study = _study(self.space, trials, self.keys.sampler)
        count = min(self.keys.n_jobs or self.runner.workers, self.keys.n_trials - len(trials))
        for trial in range(len(trials), len(trials) + count):
            self.plans.append(self.runner.fitted(self._suggestion(study, f"trial-{trial}")))
        return list(range(first, len(self.plans)))

    def _suggestion(self, study: Any, name: str) -> Planned:
        """Values that do not go together are drawn again, and so are some that have been tried."""
        tried, fault, repeat = [plan.job.swept for plan in self.plans], None, None
        for _ in range(20):
            trial = study.ask(self.space)
            values = [_setting(a, self.space[a.key], trial.params[a.key]) for a in self.axes]
            try:
                plan = self.planner.plan(values, len(self.plans), name)
            except RlcoreError as error:
                fault = error
                study.tell(trial, -math.inf)
                continue
            if plan.job.swept not in tried:
                return plan
            repeat = plan
        if repeat is None:
            raise RlcoreError(f"No values in these ranges go together. {fault}")
        return repeat

    def _add_reruns(self, best: Outcome) -> list[int]:
        """The best trial's own score is too high, since luck helped it to win."""
        names = [plan.job.name for plan in self.plans]
        first = best.job.config["seed"] + 1
        for seed in range(first, first + self.keys.reruns):
            if (name := f"{best.job.name}_seed-{seed}") not in names:
                plan = self._plan(best.job.swept | {"seed": seed}, len(self.plans), name)
                plan = plan.with_job(name=name, rerun_of=best.job.name)
                self.plans.append(self.runner.fitted(plan))
        numbers = [n for n in self.unfinished(self.plans) if self.plans[n].job.rerun_of]
        self.progress.done = self.progress.total - len(numbers)
        return numbers


def _optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise RlcoreError("hydra/sweeper=optuna needs `pip install optuna`.") from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def _distribution(axis: Axis, example: Any) -> Any:
    """`example` is a validated value of the key, which tells whether it is an integer."""
    kinds, sweep = _optuna().distributions, axis.sweep
    if not axis.is_range:
        return kinds.CategoricalDistribution([spelled(setting.value) for setting in axis.settings])
    low, high = sorted((axis.settings[0].value, axis.settings[-1].value))
    if (log := "log" in sweep.tags) and low <= 0:
        raise RlcoreError(f"{axis.key}={axis.text}: a range on a log scale must lie above 0.")
    step = {} if axis.is_interval or log else {"step": abs(sweep.step)}
    if isinstance(example, int):
        return kinds.IntDistribution(int(low), int(high), log, **{k: int(step[k]) for k in step})
    return kinds.FloatDistribution(low, high, log, **step)


def _setting(axis: Axis, distribution: Any, drawn: Any) -> Setting:
    if isinstance(drawn, str):
        return next(setting for setting in axis.settings if spelled(setting.value) == drawn)
    scale = min(abs(drawn), distribution.high - distribution.low)
    if isinstance(drawn, float) and scale:
        digits = 12 if distribution.step else 2 - math.floor(math.log10(scale))  # to be readable
        drawn = min(max(round(drawn, digits), distribution.low), distribution.high)
    return replace(axis.settings[0], value=drawn)


def _study(space: dict[str, Any], trials: list[Outcome], keys: Any) -> Any:
    """It depends only on the trials so far, so an interruption changes no suggestion."""
    optuna = _optuna()
    sampler = optuna.samplers.TPESampler(
        seed=(keys.seed * 100_003 + len(trials)) % 2**32,
        n_startup_trials=keys.n_startup_trials,
        multivariate=True,
        constant_liar=True,
    )
    study, figure = optuna.create_study(direction="maximize", sampler=sampler), score_name(trials)
    for trial in trials:
        params = {
            key: spelled(value) if hasattr(space[key], "choices") else value
            for key, value in trial.job.swept.items()
        }
        score = score_of(trial, figure)
        with contextlib.suppress(ValueError):  # it lies outside a range that has been narrowed
            earlier = optuna.trial.create_trial(params=params, distributions=space, value=score)
            study.add_trial(earlier)
    return study
