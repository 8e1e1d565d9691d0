"""A sweep's folder: the list of its jobs, and what became of each."""

import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from rlcore.errors import RlcoreError
from rlcore.runs.folder import SWEEP_MANIFEST, RunFolder, replacing

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Job:
    name: str  # its run folder, within the sweep's
    swept: dict[str, Any]  # its value of each swept key
    config: dict[str, Any]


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
        self.stop_file = path / ".stop"  # how Ctrl-C reaches jobs in other processes and machines

    def holds_sweep(self) -> bool:
        return self.manifest.is_file()

    def read(self) -> tuple[str, list[Job]]:
        """The command that was typed, and its jobs."""
        try:
            manifest = yaml.load(self.manifest.read_bytes(), _Loader)
            return str(manifest["command"]), [Job(**job) for job in manifest["jobs"]]
        except (yaml.YAMLError, KeyError, TypeError):
            raise RlcoreError(f"{self.manifest} is damaged: it should list the jobs.") from None

    def write(self, command: str, jobs: list[Job]) -> None:
        manifest = {"command": command, "jobs": [asdict(job) for job in jobs]}
        write_whole(self.manifest, yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True))

    def command_to_continue(self) -> str:
        words = [word for word in shlex.split(self.read()[0]) if "hydra.sweep.dir=" not in word]
        return shlex.join([*words, f"hydra.sweep.dir={self.path}"])

    def run(self, job: Job) -> RunFolder:
        return RunFolder(self.path / job.name)

    def error_file(self, job: Job) -> Path:
        """Also holds the faults that a run cannot record itself, such as its process dying."""
        return self.path / job.name / "error.txt"

    def outcome(self, job: Job) -> Outcome:
        try:
            summary = self.run(job).summary() or {}
        except RlcoreError as error:
            return Outcome(job, "failed", {}, str(error))
        if summary.get("status") == "finished":
            return Outcome(job, "finished", summary)
        if self.error_file(job).is_file():
            error_text = self.error_file(job).read_text("utf-8")
            return Outcome(job, "failed", summary, error_text.partition("\n\n")[0].strip())
        if summary.get("status") == "failed":
            return Outcome(job, "failed", summary, str(summary.get("error")))
        return Outcome(job, "interrupted" if self.run(job).holds_run() else "not started", summary)


def write_whole(file: Path, text: str) -> None:
    with replacing(file) as stream:
        stream.write(text.encode())
