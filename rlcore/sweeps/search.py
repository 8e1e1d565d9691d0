"""`hydra/sweeper=optuna`: tries what Optuna suggests, and then the best trial on fresh seeds."""

from collections.abc import Callable
from dataclasses import replace

from rlcore.errors import RlcoreError
from rlcore.keys.search import SearchKeys
from rlcore.keys.spelling import literal
from rlcore.keys.tree import map_leaves
from rlcore.secrets import without_secrets
from rlcore.sweeps.comparison import TASK_KEYS
from rlcore.sweeps.continuing import continuing, with_earlier_defaults
from rlcore.sweeps.folder import Job, Outcome
from rlcore.sweeps.launch import HydraSetup, Launcher
from rlcore.sweeps.progress import SweepProgress
from rlcore.sweeps.ranking import ranked, score_name, score_of
from rlcore.sweeps.study import Range, Study, Values
from rlcore.sweeps.sweep import Sweep
from rlcore.sweeps.wording import counted
from rlcore.untrusted.arguments import passed_on

Plan = Callable[[Values, int, str], Job]  # from a job's values, number and name

_TRIALS_AT_ONCE = 4  # on a cluster, unless `n_jobs` says otherwise
_FAILURES_TO_GIVE_UP = 5  # if no trial has finished
_DRAWS_PER_TRIAL = 20


class Search:
    def __init__(
        self,
        sweep: Sweep,
        keys: SearchKeys,
        ranges: dict[str, Range],
        plan: Plan,
        hydra: HydraSetup,
    ) -> None:
        keys.check()
        _check_ranges(ranges)
        self.sweep, self.folder, self.keys, self.ranges = sweep, sweep.folder, keys, ranges
        self.plan = plan
        sample = plan({key: ranges[key].values[0] for key in ranges}, 0, "trial-0")
        self.study = Study(self.folder.study_file, ranges, sample.swept)
        at_once = keys.n_trials if hydra.launcher == "joblib" else _TRIALS_AT_ONCE
        self.launcher = Launcher(self.folder, hydra, [sample], keys.n_jobs or at_once)
        self.jobs = [self.launcher.fitted(job) for job in self._earlier_jobs()]
        statuses = [trial.status for trial in self._trials()]
        total = max(keys.n_trials, len(statuses)) + keys.reruns
        self.progress = SweepProgress(self.folder, total, statuses.count("finished"), sweep.quiet)

    def run(self) -> None:
        with self.progress.showing():
            self._run([trial.job for trial in self._trials() if trial.status != "finished"])
            while len(self._trials()) < self.keys.n_trials and self._may_go_on():
                self._run(self._add_trials())
            best_first = ranked(self._trials())
            if best_first and self._may_go_on():
                self._run(self._add_reruns(best_first[0].job))

    def _run(self, jobs: list[Job]) -> None:
        if not self.jobs:
            return
        self.sweep.save(self.jobs, {key: searched.text for key, searched in self.ranges.items()})
        self.launcher.run(jobs, self.progress)
        self.progress.update()
        trials = self._trials()
        if all(map(_has_ended, trials)):
            score = score_name(trials)
            self.study.record({t.job.name: (t.job.swept, score_of(t, score)) for t in trials})

    def _trials(self) -> list[Outcome]:
        return [self.folder.outcome(job) for job in self.jobs if not job.rerun_of]

    def _may_go_on(self) -> bool:
        trials = self._trials()
        all_failed = all(trial.status == "failed" for trial in trials)
        is_hopeless = all_failed and len(trials) >= _FAILURES_TO_GIVE_UP
        is_stopped = self.folder.stop_file.exists()
        return all(map(_has_ended, trials)) and not is_hopeless and not is_stopped

    def _add_trials(self) -> list[Job]:
        done = len(self._trials())
        count = min(self.keys.n_jobs or self.launcher.workers, self.keys.n_trials - done)
        self.study.start_round(self.keys.sampler, done)
        for number in range(done, done + count):
            self.jobs.append(self.launcher.fitted(self._suggestion(f"trial-{number}")))
        return self.jobs[-count:]

    def _suggestion(self, name: str) -> Job:
        """Values that do not go together are drawn again, and so are those that have been tried."""
        tried = [job.swept for job in self.jobs]
        repeat, fault = None, None
        for _ in range(_DRAWS_PER_TRIAL):
            trial, values = self.study.ask()
            try:
                job = self._as_sweep_began(self.plan(values, len(self.jobs), name))
            except RlcoreError as error:
                fault = error
                self.study.withdraw(trial, is_impossible=True)
                continue
            if job.swept not in tried:
                self.study.assign(trial, job.name)
                return job
            repeat = job
            self.study.withdraw(trial, is_impossible=False)
        if repeat is None:
            raise RlcoreError(f"No values in these ranges go together. {fault}")
        return repeat

    def _add_reruns(self, best: Job) -> list[Job]:
        """The best trial's own score is too high, since luck helped it to win."""
        names = [job.name for job in self.jobs]
        first = best.config["seed"] + 1
        for seed in range(first, first + self.keys.reruns):
            name = f"{best.name}_seed-{seed}"
            if name not in names:
                job = self._plan_stored(best.swept | {"seed": seed}, len(self.jobs), name)
                job = self._as_sweep_began(job)
                self.jobs.append(self.launcher.fitted(replace(job, name=name, rerun_of=best.name)))
        reruns = [job for job in self.jobs if job.rerun_of and not self.folder.is_finished(job)]
        # An earlier command may have run some of these, or left those of an earlier best.
        self.progress.expect(len(reruns), f"Fresh seeds need {counted(len(reruns), 'more job')}")
        return reruns

    def _earlier_jobs(self) -> list[Job]:
        """Planned afresh from their values, which shows whether anything else has changed."""
        before = self.sweep.before
        if before.jobs and sorted(before.search or {}) != sorted(self.ranges):
            kind = f"a search of {', '.join(before.search)}" if before.search else "a grid sweep"
            raise RlcoreError(f"{self.folder.path} holds {kind}. Use a new hydra.sweep.dir.")
        jobs = []
        for number, old in enumerate(before.jobs):
            job = self._plan_stored(old.swept, number, old.name)
            (job,) = continuing(self.folder, replace(before, jobs=[old]), self.sweep.command, [job])
            jobs.append(replace(job, rerun_of=old.rerun_of))
        return jobs

    def _as_sweep_began(self, job: Job) -> Job:
        return with_earlier_defaults(job, self.sweep.before, self.sweep.command)

    def _plan_stored(self, values: Values, number: int, name: str) -> Job:
        """For values from the folder, which are only data unless they are typed again."""
        if others := sorted(values.keys() - {*self.ranges, "seed"}):
            raise RlcoreError(f"{self.folder.manifest} is damaged: {others[0]} is not searched.")
        job = self.plan(map_leaves(values, literal), number, name)
        stored = [key for key in self.ranges if values.get(key) not in self.ranges[key].values]
        prefixes = tuple(f"{key}." for key in stored)
        passed = passed_on(without_secrets(job.config))
        return replace(job, untyped={pair for pair in passed if f"{pair[0]}.".startswith(prefixes)})


def _has_ended(trial: Outcome) -> bool:
    return trial.status in ("finished", "failed")


def _check_ranges(ranges: dict[str, Range]) -> None:
    if not ranges:
        raise RlcoreError("A search needs a range, as in 'algo.lr=tag(log,interval(1e-4,1e-2))'.")
    if "seed" in ranges:
        raise RlcoreError(
            "A search would pick the luckiest seed, so give one. It repeats its best trial on "
            "hydra.sweeper.reruns fresh seeds."
        )
    for key in ranges:
        if key in TASK_KEYS:
            raise RlcoreError(f"Scores on different envs cannot be ranked: give one {key}.")
