"""Optuna's side of a search: the space, the sampler, and its record of the trials."""

import contextlib
import functools
import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.search import SamplerKeys
from rlcore.keys.spelling import spelled

try:
    import optuna
except ImportError:
    raise RlcoreError("hydra/sweeper=optuna needs `pip install optuna`.") from None

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

Values = dict[str, Any]  # of the searched keys
_DAMAGE = (AssertionError, AttributeError, LookupError, TypeError, ValueError)  # of a study's file


@dataclass(frozen=True)
class Range:
    """What a search may try for one key."""

    text: str  # as it was typed
    values: list[Any]
    is_numeric: bool  # whether it reaches from the first of the values to the last
    step: float | None
    log: bool


class Study:
    """`example` holds a validated value of each key, which tells whether it is an integer."""

    def __init__(self, file: Path, ranges: dict[str, Range], example: Values) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._file, self._ranges = file, ranges
        self._space = {key: _distribution(key, ranges[key], example[key]) for key in ranges}

    @functools.cached_property
    def _study(self) -> optuna.Study:
        """Optuna fixes a study's ranges, so each change of them has its own in the same file."""
        name = hashlib.sha256(repr(sorted(self._space.items())).encode()).hexdigest()[:8]
        # The sweep has the folder's lock, so any lock on this file is one that a kill left.
        self._file.with_name(f"{self._file.name}.lock").unlink(missing_ok=True)
        backend = JournalFileBackend(str(self._file), JournalFileOpenLock(str(self._file)))
        try:
            return optuna.create_study(
                storage=JournalStorage(backend),
                study_name=f"search-{name}",
                direction="maximize",
                load_if_exists=True,
            )
        except _DAMAGE:
            raise RlcoreError(
                f"{self._file} is damaged. Remove it, and the search makes it again from its jobs."
            ) from None

    def start_round(self, keys: SamplerKeys, trials_so_far: int) -> None:
        """The sampler is seeded for each round, so that an interruption changes no suggestion."""
        self._study.sampler = _RoundingSampler(
            seed=(keys.seed * 100_003 + trials_so_far) % 2**32,
            n_startup_trials=keys.n_startup_trials,
            multivariate=True,
            constant_liar=True,
        )

    def ask(self) -> tuple[optuna.Trial, Values]:
        trial = self._study.ask(self._space)
        values = dict(trial.params)
        for key, searched in self._ranges.items():
            if not searched.is_numeric:  # Optuna has these as text
                values[key] = next(v for v in searched.values if spelled(v) == values[key])
        return trial, values

    def assign(self, trial: optuna.Trial, job: str) -> None:
        trial.set_user_attr("job", job)

    def withdraw(self, trial: optuna.Trial, is_impossible: bool) -> None:
        """For a suggestion that is not run. The sampler learns to avoid an impossible one."""
        if is_impossible:
            self._study.tell(trial, -math.inf)
        else:
            self._study.tell(trial, state=TrialState.FAIL)

    def record(self, results: dict[str, tuple[Values, float]]) -> None:
        """Tell it the values and the score of each job that has ended, by the job's name."""
        known = set()
        for trial in self._study.get_trials(deepcopy=False):
            job = trial.user_attrs.get("job")
            if trial.state is not TrialState.RUNNING:
                known.add((job, trial.value))
            elif job in results:
                self._study.tell(trial.number, results[job][1])
                known.add((job, results[job][1]))
            else:  # it was asked for just before a kill
                self._study.tell(trial.number, state=TrialState.FAIL)
        for job, (values, score) in results.items():
            if (job, score) not in known:  # it ran under other ranges, or failed and was run again
                self._add(job, values, score)

    def _add(self, job: str, values: Values, score: float) -> None:
        params = {k: v if self._ranges[k].is_numeric else spelled(v) for k, v in values.items()}
        with contextlib.suppress(ValueError):  # it lies outside a range that has been narrowed
            trial = optuna.trial.create_trial(
                params=params, distributions=self._space, value=score, user_attrs={"job": job}
            )
            self._study.add_trial(trial)


def chosen_by_tpe(file: Path) -> dict[str, bool]:
    """For each job that the study suggested, whether TPE chose it. If not, chance did.

    The sampler leaves a mark on a trial only once it has enough scores to go by.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        storage = JournalStorage(JournalFileBackend(str(file)))
        names = optuna.get_all_study_names(storage)
        studies = [optuna.load_study(study_name=name, storage=storage) for name in names]
        return {
            trial.user_attrs["job"]: any(key.startswith("tpe:") for key in trial.system_attrs)
            for study in studies
            for trial in study.get_trials(deepcopy=False)
            if "job" in trial.user_attrs and not _was_added(trial)
        }
    except _DAMAGE:
        return {}


def _was_added(trial: optuna.trial.FrozenTrial) -> bool:
    """Whether it was copied in after it had run, which took no time."""
    return trial.datetime_start == trial.datetime_complete


class _RoundingSampler(optuna.samplers.TPESampler):
    """Suggests numbers of three digits, which are easy to read and to type again."""

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> Values:
        drawn = super().sample_relative(study, trial, search_space)
        return {key: _rounded(value, search_space[key]) for key, value in drawn.items()}

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        drawn = super().sample_independent(study, trial, param_name, param_distribution)
        return _rounded(drawn, param_distribution)


def _rounded(drawn: Any, distribution: Any) -> Any:
    if not isinstance(distribution, FloatDistribution):
        return drawn
    scale = min(abs(drawn), distribution.high - distribution.low)
    if not scale:
        return drawn
    digits = 12 if distribution.step else 2 - math.floor(math.log10(scale))
    return min(max(round(drawn, digits), distribution.low), distribution.high)


def _distribution(key: str, searched: Range, example: Any) -> Any:
    if not searched.is_numeric:
        return CategoricalDistribution([spelled(value) for value in searched.values])
    low, high = sorted((searched.values[0], searched.values[-1]))
    if searched.log and low <= 0:
        raise RlcoreError(f"{key}={searched.text}: a range on a log scale must lie above 0.")
    step = abs(searched.step) if searched.step and not searched.log else None
    if isinstance(example, int):
        return IntDistribution(int(low), int(high), searched.log, int(step or 1))
    return FloatDistribution(low, high, searched.log, step)
