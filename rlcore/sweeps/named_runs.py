"""Reads runs that no one sweep made, for a comparison. It changes nothing in them."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rlcore.errors import RlcoreError
from rlcore.keys.run import PARTS
from rlcore.keys.tree import Tree
from rlcore.secrets import redacted, without_secrets
from rlcore.storage.folder import RunFolder, require_inside
from rlcore.sweeps.contents import Contents
from rlcore.sweeps.folder import Job, Outcome, SweepFolder, outcome_of
from rlcore.sweeps.settings import name_settings
from rlcore.sweeps.wording import counted, listed
from rlcore.untrusted.places import holds_sweep, is_run_config


def read_runs(folders: list[Path], command: str) -> Contents:
    """`folders` are those of runs and of sweeps."""
    runs: dict[Path, tuple[RunFolder, Tree | None]] = {}  # each once, however it was named
    for folder in folders:
        for run, planned in _runs_in(folder):
            runs.setdefault(run.path.resolve(), (run, planned))
    outcomes, notes = [], []
    for run, planned in runs.values():
        try:
            outcomes.append(_read(run, planned))
        except RlcoreError as error:
            notes.append(f"{run.path} is left out. {error}")
    if len(outcomes) < 2:
        found = f"only {outcomes[0].job.name}" if outcomes else "none"
        need = f"A comparison needs two runs or more, and there is {found}."
        raise RlcoreError(" ".join([need, *notes[:1]]))
    _require_one_env(outcomes)
    if not any(outcome.status == "finished" for outcome in outcomes):
        raise RlcoreError(f"None of these {len(outcomes)} runs has finished, so none has a score.")

    outcomes, unnamed = name_settings(outcomes)
    outcomes, repeats = _without_repeats(outcomes)
    return Contents(command, outcomes, is_sweep=False, notes=notes + repeats, unnamed=unnamed)


def _runs_in(folder: Path) -> Iterator[tuple[RunFolder, Tree | None]]:
    """A job that has stored no config comes with the one that its sweep planned."""
    if not holds_sweep(folder):
        yield RunFolder(folder), None
        return
    sweep = SweepFolder(folder)
    jobs = sweep.read().jobs
    for job in jobs:
        run = sweep.run(job)
        yield run, None if run.config_file.exists() else _as_if_started(job, jobs, sweep)


def _as_if_started(job: Job, jobs: list[Job], sweep: SweepFolder) -> Tree:
    """A run fills in some of its env's `auto` keys, which must not make a setting of its own."""
    for other in jobs:
        if other.config["env"] == job.config["env"] and sweep.run(other).config_file.is_file():
            with contextlib.suppress(RlcoreError, KeyError):
                return job.config | {"env": sweep.run(other).config()["env"]}
    return job.config


def _read(run: RunFolder, planned: Tree | None) -> Outcome:
    require_inside(run.path)
    try:
        stored = planned or run.config()
        config = without_secrets(stored)
        is_whole = is_run_config(config) and isinstance(config.get("seed"), int)
    except RecursionError:  # YAML can hold itself
        is_whole = False
    if not is_whole or not all(isinstance(config[part].get("name"), str) for part in PARTS):
        raise RlcoreError(f"{run.config_file} is damaged.")
    outcome = outcome_of(Job(str(run.path), {}, config), run)
    # The first release stored secrets.
    return replace(outcome, error=redacted(outcome.error, stored))


def _require_one_env(outcomes: list[Outcome]) -> None:
    by_env: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        env = outcome.job.config["env"]
        name = f"{env['name']} {env['id']}" if env.get("id") else env["name"]
        by_env.setdefault(name, []).append(outcome)
    if len(by_env) > 1:
        envs = [f"{env} ({listed([o.job.name for o in by_env[env]], 2)})" for env in by_env]
        raise RlcoreError(
            f"Scores on different envs cannot be compared, and these runs are of {listed(envs)}. "
            "Name the runs of one env."
        )


def _without_repeats(outcomes: list[Outcome]) -> tuple[list[Outcome], list[str]]:
    """A seed that was trained twice is no more evidence. The run that got furthest counts."""
    attempts: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        attempts.setdefault(repr(outcome.job.swept), []).append(outcome)
    kept, repeats = [], []
    for same in attempts.values():
        kept.append(max(same, key=lambda o: (o.status == "finished", o.summary.get("steps", 0))))
        repeats += [f"{o.job.name} (as {kept[-1].job.name})" for o in same if o is not kept[-1]]
    if not repeats:
        return kept, []
    left_out = f"{counted(len(repeats), 'run')} with the config and seed of another"
    return kept, [f"A seed counts once, so this leaves out {left_out}: {listed(repeats)}."]
