"""Saved agents as opponents. A run keeps a copy of its own, as a small run folder inside it."""

from pathlib import Path

from rlcore.errors import RlcoreError
from rlcore.games import Game
from rlcore.keys.defaults import constructor_keys
from rlcore.runs.build import Config, env_class
from rlcore.runs.loading import SavedRun, open_run
from rlcore.storage.checkpoint import read_checkpoint, write_checkpoint
from rlcore.storage.folder import RunFolder
from rlcore.storage.migrations.opponents import opponent_weights


def named_opponent(config: Config, changes: Config) -> SavedRun | None:
    """The run that `env.opponent` names, as it is now. None for any other opponent or env."""
    if (path := _path(config, changes)) is None:
        return None
    opponent = open_run(path)
    game, _ = env_class(config).identity(config["env"] | changes)
    other = game_of(opponent)
    if other and other[0] != game:
        raise RlcoreError(f"The agent in {path} cannot play {game}: it was trained on {other[0]}.")
    return opponent


def kept_opponent(config: Config, run_path: Path) -> SavedRun | None:
    """The saved opponent as it was when the run, or checkpoint, at `run_path` was started."""
    if (path := _path(config, {})) is None:
        return None
    folder = RunFolder.around(run_path)
    if folder and _copy_in(folder).last.exists():
        return open_run(_copy_in(folder).path)
    weights = None
    if folder and folder.last.exists():
        weights = opponent_weights(read_checkpoint(folder.last))
    if weights is None or not Path(path).exists():
        raise RlcoreError(
            f"{run_path} was trained against {path}, and has no copy of it in checkpoints/. "
            "Put back whichever was moved, or evaluate with env.opponent=NAME."
        )
    opponent = open_run(path)
    opponent.agent.load_state_dict(weights)
    return opponent


def seated(opponent: SavedRun | None) -> Config:
    """The change to an env's keys that hands it this opponent."""
    return {"opponent": opponent.agent} if opponent else {}


def keep_copy(opponent: SavedRun, folder: RunFolder) -> None:
    copy = _copy_in(folder)
    copy.write_config(opponent.config)
    write_checkpoint(copy.last, opponent.agent.checkpoint())


def game_of(run: SavedRun) -> tuple[str, Config] | None:
    """The `Game.identity` of a run's env, if that is a game."""
    cls = run.env_class
    return cls.identity(constructor_keys(run.config["env"])) if issubclass(cls, Game) else None


def _path(config: Config, changes: Config) -> str | None:
    cls = env_class(config)
    return cls.saved_opponent(config["env"] | changes) if issubclass(cls, Game) else None


def _copy_in(folder: RunFolder) -> RunFolder:
    return RunFolder(folder.last.parent / "opponent")
