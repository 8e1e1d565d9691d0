"""A sweep's folder: the list of its jobs, and what became of each."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree
from rlcore.runs.shell import command_line
from rlcore.secrets import without_secrets
from rlcore.storage.folder import RunFolder, replacing, require_inside
from rlcore.storage.migrations.sweeps import migrate_manifest
from rlcore.untrusted.imports import add_data
from rlcore.untrusted.places import SWEEP_MANIFEST, holds_sweep

FORMAT = 8
BATCH_PREFIX = ".jobs-"  # of a folder from which Hydra reads the configs of a batch of jobs
_ERROR_FILE = "error.txt"
_LARGEST_NUMBER = 1e100  # whose square is still a float
_STORED = ("name", "swept", "config", "inputs", "rerun_of")  # the fields of a job
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass(frozen=True)
class Job:
    name: str  # its run folder, within the sweep's
    swept: dict[str, Any]  # its value of each swept key
    config: Tree
    inputs: dict[str, str] = field(default_factory=dict)  # a hash of each file that a key names
    rerun_of: str | None = None  # in a search, the trial that it repeats on a fresh seed
    # The rest come from the present command, and are not stored.
    given: set[str] = field(default_factory=set)  # the dotted keys that the user set
    variables: dict[str, str] = field(default_factory=dict)  # Hydra's `hydra.job.env_set`
    # The keys and strings that it took from the stored sweep, and not from the user.
    untyped: set[tuple[str, str]] = field(default_factory=set)


@dataclass(frozen=True)
class Manifest:
    command: list[str]
    jobs: list[Job] = field(default_factory=list)
    search: dict[str, str] | None = None  # what a search may try for each key
    first_format: int = FORMAT  # that of the release which began the sweep


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: str  # finished, failed, interrupted or not started
    summary: dict[str, Any]
    error: str = ""


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / SWEEP_MANIFEST
        self.study_file = path / "study.log"  # Optuna's record of a search
        self.stop_file = path / ".stop"  # how Ctrl-C reaches jobs in other processes and machines

    def holds_sweep(self) -> bool:
        return holds_sweep(self.path)

    def read(self) -> Manifest:
        add_data(self.path)
        require_inside(self.path)
        try:
            stored = yaml.load(self.manifest.read_bytes(), _Loader)
            if stored.get("format", 1) > FORMAT:
                raise RlcoreError(f"{self.manifest} is from a later release. Upgrade rlcore.")
            migrate_manifest(stored, self._config_of_run)
            stored.pop("format", None)
            jobs = [Job(**{k: job[k] for k in _STORED if k in job}) for job in stored["jobs"]]
            for job in jobs:
                self.run(job)
            if not jobs or not all({"algo", "env"} <= job.config.keys() for job in jobs):
                raise ValueError
            return Manifest(**stored | {"jobs": jobs})
        except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
            raise RlcoreError(f"{self.manifest} is damaged: it should list the jobs.") from None

    def _config_of_run(self, name: str) -> Tree | None:
        run = self.run(Job(name, {}, {}))
        return run.config() if run.config_file.exists() else None

    def write(self, manifest: Manifest) -> None:
        stored = {"format": FORMAT, **vars(manifest), "jobs": list(map(_stored, manifest.jobs))}
        text = yaml.dump(stored, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        write_whole(self.manifest, text)

    def command_to_continue(self) -> str:
        words = [word for word in self.read().command if "hydra.sweep.dir=" not in str(word)]
        return command_line([*words, f"hydra.sweep.dir={self.path}"])

    def run(self, job: Job) -> RunFolder:
        """A stored name is data, so it may not lead out of the sweep, even through a link."""
        path, name = self.path / job.name, PureWindowsPath(job.name)
        if name.anchor or ".." in name.parts or self.path.resolve() not in path.resolve().parents:
            raise RlcoreError(f"The job {job.name!r} would lie outside the folder {self.path}.")
        return RunFolder(path)

    def error_file(self, job: Job) -> Path:
        """Also holds the faults that a run cannot record itself, such as its process dying."""
        return self.run(job).path / _ERROR_FILE

    def has_ended(self, job: Job) -> bool:
        """Whether its latest attempt has. The error of an earlier one is removed beforehand."""
        return self.error_file(job).exists() or self.is_finished(job)

    def is_finished(self, job: Job) -> bool:
        return self.outcome(job).status == "finished"

    def outcome(self, job: Job) -> Outcome:
        return outcome_of(job, self.run(job))


def outcome_of(job: Job, run: RunFolder) -> Outcome:
    try:
        require_inside(run.path)
        summary = run.summary() or {}
    except RlcoreError as error:
        return Outcome(job, "failed", {}, str(error))
    if not _is_well_formed(summary):
        return Outcome(job, "failed", {}, f"{run.summary_file} is damaged.")
    if summary.get("status") == "finished":
        return Outcome(job, "finished", summary)
    if (run.path / _ERROR_FILE).is_file():
        error_text = (run.path / _ERROR_FILE).read_text("utf-8", "replace")
        return Outcome(job, "failed", summary, error_text.partition("\n\n")[0].strip())
    if summary.get("status") == "failed":
        return Outcome(job, "failed", summary, str(summary.get("error")))
    return Outcome(job, "interrupted" if run.holds_run() else "not started", summary)


def is_number(value: Any) -> bool:
    """False for NaN and the infinities too."""
    is_real = isinstance(value, int | float) and not isinstance(value, bool)
    return is_real and abs(value) < _LARGEST_NUMBER


def _is_well_formed(summary: dict[str, Any]) -> bool:
    """Whether the fields that a report reads have their types."""
    curve, findings = summary.get("curve") or [], summary.get("findings", [])
    has_steps = "steps" in summary or summary.get("status") == "finished"
    return (
        (not has_steps or is_number(summary.get("steps")))
        and isinstance(summary.get("eval") or {}, dict)
        and isinstance(curve, list)
        and all(isinstance(point, dict) and is_number(point.get("steps")) for point in curve)
        and isinstance(findings, list)
        and all(isinstance(sentence, str) for sentence in findings)
    )


def _stored(job: Job) -> Tree:
    fields = vars(job) | {"config": without_secrets(job.config)}
    return {key: fields[key] for key in _STORED if fields[key] or key == "swept"}


def write_whole(file: Path, text: str) -> None:
    with replacing(file) as stream:
        stream.write(text.encode(errors="replace"))
