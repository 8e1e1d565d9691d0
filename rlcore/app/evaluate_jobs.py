"""Checks what was typed for `evaluate.py`, and does it: a score, a report or a tournament."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console

from rlcore.app.command import starting_up
from rlcore.app.compare import compare_runs
from rlcore.app.scoring import Scoring, checked_settings
from rlcore.app.working_directory import allow_working_directory
from rlcore.errors import RlcoreError
from rlcore.keys.evaluate import EvaluateSettings
from rlcore.keys.tree import Tree
from rlcore.runs.stopping import StopRequests
from rlcore.storage.folder import newest_run, replacing
from rlcore.storage.outputs import writable
from rlcore.sweeps.folder import SweepFolder
from rlcore.untrusted.imports import add_data, saved_runs_in
from rlcore.untrusted.places import holds_sweep

_TOURNAMENT_KEYS = {"players", "matches", "seed", "greedy", "output"}


def carry_out(typed: Tree) -> None:
    """`typed` holds the keys that the user gave."""
    settings, env_changes = checked_settings(typed)
    allow_working_directory()
    if settings.compare is not None:
        _refuse_others(
            typed, {"compare", "output"}, "a comparison, which reads the runs' own scores"
        )
        compare_runs(settings.compare, settings.output)
        return
    if settings.players:
        _refuse_others(typed, _TOURNAMENT_KEYS, "a tournament")
        for path in saved_runs_in(settings.players):
            add_data(path)  # before PyTorch tries its optional imports
        with _stopping_at_once():
            _play_tournament(settings)
        return

    path = _chosen_run(settings.run)
    add_data(path)
    if holds_sweep(path):
        _refuse_others(typed, {"run"}, "a sweep's report; evaluate one of its job folders")
        from rlcore.sweeps.report import write_report

        write_report(SweepFolder(path))
        return

    _refuse_others(typed, typed.keys() - {"matches"}, "one run, whose count is episodes")
    only_export = typed.keys() - {"run", "greedy", "player"} == {"export"}
    with _stopping_at_once():
        _use_run(path, settings, env_changes, only_export)


@contextlib.contextmanager
def _stopping_at_once() -> Iterator[None]:
    with StopRequests().listening() as stop, stop.at_once():
        yield


def _refuse_others(typed: Tree, allowed: set[str], purpose: str) -> None:
    if others := sorted(typed.keys() - allowed):
        raise RlcoreError(f"{others[0]} does not apply to {purpose}.")


def _chosen_run(typed: str | None) -> Path:
    if typed is None:
        if not (newest := newest_run()):
            raise RlcoreError("There is no run under runs/. Train one, or type run=RUN_DIR.")
        print(f"The newest run is {newest}", flush=True)
        return newest
    if not typed or not (path := Path(typed).expanduser()).exists():
        advice = (
            " To compare several, type compare=[RUN_A,RUN_B]." if set(typed) & set("[*,") else ""
        )
        raise RlcoreError(f"There is no run folder or checkpoint at {typed!r}.{advice}")
    return path


def _use_run(path: Path, settings: EvaluateSettings, env_changes: Tree, only_export: bool) -> None:
    exported = writable(settings.export)
    outputs = [writable(file) for file in (settings.output, settings.video, settings.replay)]
    with starting_up():
        from rlcore.runs.loading import open_run

    run = open_run(path)
    scoring = Scoring(run, settings, env_changes)
    if exported:
        from rlcore.export import export

        export(run.agent, exported, settings.greedy, settings.player)
        print(f"Wrote {exported}")
    if not only_export:
        run.arguments.retrying(lambda: _evaluate_run(scoring, *outputs))


def _evaluate_run(
    scoring: Scoring, output: Path | None, video: Path | None, replay: Path | None
) -> None:
    from rlcore.evaluation.table import cut_notice, evaluation_table

    run = scoring.run
    if replay and not run.env_class.replay_page:
        raise RlcoreError(
            f"{run.path} was trained on {run.config['env']['name']}, which has no replay page. "
            "To watch an episode, use video=FILE.gif."
        )
    if video:  # first, since an env that cannot be drawn should say so at once
        _write_video(scoring, video)

    scores = scoring.scores()
    actions = "greedy" if scoring.greedy else "sampled"
    print(f"{run.path}: {run.steps:,} steps of training, {actions} actions, seed {scoring.seed}\n")
    Console().print(evaluation_table(scores))
    if notice := cut_notice(scores, scoring.max_episode_steps):
        print(notice)
    _write_json(output, scores)
    if replay:
        _write_replay(scoring, replay)


def _write_video(scoring: Scoring, file: Path) -> None:
    from rlcore.evaluation.video import record

    run = scoring.run
    drawn = {"render_mode": "rgb_array"} if "render_mode" in run.config["env"] else {}
    with scoring.env(1, **drawn) as env:
        record(run.agent, env, file, scoring.seed, scoring.greedy, scoring.max_episode_steps)
    print(f"Wrote {file}")


def _write_replay(scoring: Scoring, file: Path) -> None:
    from rlcore.runs.process import seeded_globals, torch_threads
    from rlcore.what_if import Episode

    run = scoring.run
    with seeded_globals(scoring.seed), torch_threads(run.torch_threads):
        episode = Episode(run, scoring.seed, scoring.greedy, scoring.env_changes)
        page = run.env_class.replay_page(episode)
    with replacing(file) as stream:
        stream.write(page.encode(errors="replace"))
    print(f"Wrote {file}")


def _play_tournament(settings: EvaluateSettings) -> None:
    output, players = writable(settings.output), settings.players or []
    from rlcore.runs.process import torch_threads
    from rlcore.tournament import play

    with torch_threads(1):  # more threads only slow down small networks
        result = play(players, settings.matches, settings.seed, settings.greedy)
    Console().print(result.table())
    _write_json(output, result.to_dict())


def _write_json(file: Path | None, results: dict[str, Any]) -> None:
    if file:
        with replacing(file) as stream:
            stream.write(json.dumps(results, indent=2).encode() + b"\n")
        print(f"Wrote {file}")
