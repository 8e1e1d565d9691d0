"""Checks what was typed for `evaluate.py`, and scores a run, a sweep or a tournament."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from rich.console import Console

from rlcore.app.command import starting_up
from rlcore.app.config.imports import allow_working_directory
from rlcore.app.config.schemas import schema_of
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR, constructor_keys
from rlcore.keys.evaluate import EvaluateSettings
from rlcore.keys.tree import Tree, merged
from rlcore.keys.validation import validated
from rlcore.runs.stopping import StopRequests
from rlcore.storage.folder import newest_run, replacing
from rlcore.storage.outputs import writable
from rlcore.sweeps.folder import SweepFolder
from rlcore.untrusted.imports import as_data, saved_runs_in

if TYPE_CHECKING:
    from rlcore.runs.loading import SavedRun

_TOURNAMENT_KEYS = {"players", "matches", "seed", "greedy", "output"}


def carry_out(typed: Tree) -> None:
    """`typed` holds the keys that the user gave."""
    keys = yaml.safe_load((CONFIG_DIR / "evaluate.yaml").read_bytes()) | typed
    env_changes = keys.pop("env", {})
    if not isinstance(env_changes, dict):
        raise RlcoreError("A run is evaluated on its own env. Change its keys with env.KEY=VALUE.")
    settings = EvaluateSettings(**validated(EvaluateSettings, keys, neighbours=["env.opponent"]))

    if settings.players:
        _refuse_others(typed, _TOURNAMENT_KEYS, "a tournament")
        with as_data(*saved_runs_in(settings.players)), _stopping_at_once():
            _play_tournament(settings)
    elif SweepFolder(path := _chosen_run(settings.run)).holds_sweep():
        _refuse_others(typed, {"run"}, "a sweep's report; evaluate one of its job folders")
        from rlcore.sweeps.report import write_report

        write_report(SweepFolder(path))
    else:
        _refuse_others(typed, typed.keys() - {"matches"}, "one run, whose count is episodes")
        with as_data(path), _stopping_at_once():
            only_export = typed.keys() - {"run", "greedy"} == {"export"}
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
        raise RlcoreError(f"There is no run folder or checkpoint at {typed!r}.")
    return path


def _use_run(path: Path, settings: EvaluateSettings, env_changes: Tree, only_export: bool) -> None:
    exported = writable(settings.export)
    outputs = [writable(file) for file in (settings.output, settings.video, settings.replay)]
    allow_working_directory()
    with starting_up():
        from rlcore.runs.loading import open_run

    run = open_run(path)
    env_changes = _checked_env_changes(run.config, env_changes)
    if exported:
        from rlcore.export import export

        export(run.agent, exported, settings.greedy)
        print(f"Wrote {exported}")
    if not only_export:
        run.arguments.retrying(lambda: _evaluate_run(run, settings, env_changes, *outputs))


def _evaluate_run(
    run: "SavedRun",
    settings: EvaluateSettings,
    env_changes: Tree,
    output: Path | None,
    video: Path | None,
    replay: Path | None,
) -> None:
    from rlcore.evaluation.episodes import evaluate as play_episodes
    from rlcore.evaluation.table import cut_notice, evaluation_table
    from rlcore.runs.build import env_class
    from rlcore.runs.process import seeded_globals, torch_threads

    if replay and not (replay_page := env_class(run.config).replay_page):
        raise RlcoreError(
            f"{run.path} was trained on {run.config['env']['name']}, which has no replay page. "
            "To watch an episode, use video=FILE.gif."
        )
    stored, seed = run.config["eval"], settings.seed
    episodes = settings.episodes or stored["episodes"]
    limit = settings.max_episode_steps or stored["max_episode_steps"]
    choices = settings.greedy, stored["greedy"], run.agent.greedy
    greedy = next(choice for choice in choices if isinstance(choice, bool))

    if video:  # first, since an env that cannot be drawn should say so at once
        from rlcore.evaluation.video import record

        drawn = {"render_mode": "rgb_array"} if "render_mode" in run.config["env"] else {}
        with (
            seeded_globals(seed),
            torch_threads(run.torch_threads),
            contextlib.closing(run.make_env(1, **(env_changes | drawn))) as env,
        ):
            record(run.agent, env, video, seed, greedy, limit)
        print(f"Wrote {video}")

    with seeded_globals(seed), torch_threads(run.torch_threads):
        count = run.evaluation_copies(episodes, env_changes)
        with contextlib.closing(run.make_env(count, **env_changes)) as env:
            played = play_episodes(run.agent, env, episodes, seed, greedy, limit, traced=False)
        summary = played.summary()
        actions = "greedy" if greedy else "sampled"
        print(f"{run.path}: {run.steps:,} steps of training, {actions} actions, seed {seed}\n")
        Console().print(evaluation_table(summary))
        if notice := cut_notice(summary, limit):
            print(notice)
        _write_json(output, summary)
        if replay:
            from rlcore.what_if import Episode

            page = replay_page(Episode(run, seed, greedy, env_changes))
            with replacing(replay) as stream:
                stream.write(page.encode(errors="replace"))
            print(f"Wrote {replay}")


def _checked_env_changes(config: Tree, changes: Tree) -> Tree:
    """The changes, with their declared types. A user's own class checks its keys itself."""
    node = config["env"]
    if not changes or (schema := schema_of("env", node["_target_"])).takes_any_key:
        return changes
    # Stored keys are not checked again: a path among them may lead nowhere by now.
    kept = [(key, Any, None) for key in schema.keys if key not in changes]
    settings = dataclasses.make_dataclass("Changes", kept, bases=(schema.settings,), kw_only=True)
    checked = validated(settings, merged(constructor_keys(node), changes), "env.")
    return {key: checked[key] for key in changes}


def _play_tournament(settings: EvaluateSettings) -> None:
    output, players = writable(settings.output), settings.players or []
    allow_working_directory()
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
