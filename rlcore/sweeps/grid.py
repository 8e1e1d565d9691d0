"""A sweep over every combination of listed values."""

from rlcore.errors import RlcoreError
from rlcore.keys.spelling import describe
from rlcore.secrets import without_secrets
from rlcore.sweeps.continuing import continuing
from rlcore.sweeps.folder import Job
from rlcore.sweeps.launch import HydraSetup, Launcher
from rlcore.sweeps.progress import SweepProgress
from rlcore.sweeps.sweep import Sweep


def run_grid(sweep: Sweep, jobs: list[Job], hydra: HydraSetup) -> None:
    """Run those of the jobs that the folder does not hold finished."""
    folder = sweep.folder
    if sweep.before.search:
        raise RlcoreError(f"{folder.path} holds a search: add hydra/sweeper=optuna.")
    by_config: dict[str, Job] = {}
    for job in jobs:
        if by_config.setdefault(repr(without_secrets(job.config)), job) is not job:
            raise RlcoreError(f"The sweep has the job {describe(job.swept)} twice.")

    jobs = continuing(folder, sweep.before, sweep.command, jobs)
    finished = {job.name for job in jobs if folder.is_finished(job)}
    launcher = Launcher(folder, hydra, jobs, ready=len(jobs) - len(finished))
    jobs = [launcher.fitted(job) for job in jobs]
    sweep.save(jobs)
    progress = SweepProgress(folder, len(jobs), len(finished), sweep.quiet)
    with progress.showing():
        launcher.run([job for job in jobs if job.name not in finished], progress)
