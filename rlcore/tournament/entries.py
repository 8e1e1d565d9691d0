"""Loads a tournament's players, and works out which game they play."""

import itertools
from pathlib import Path
from typing import Any

import yaml

from rlcore.errors import RlcoreError
from rlcore.games import Game
from rlcore.keys.defaults import CONFIG_DIR, constructor_keys
from rlcore.runs.build import Config, build_env, env_class
from rlcore.runs.loading import SavedRun, open_run
from rlcore.runs.opponents import game_of
from rlcore.untrusted.arguments import ENV, StoredArguments


class Entries:
    """The game is that of the saved runs. Without one, it is the env that training defaults to."""

    def __init__(self, names: list[str], greedy: bool | None) -> None:
        runs = {name: open_run(name) for name in names if _is_saved_run(name)}
        games = {name: game for name, run in runs.items() if (game := game_of(run))}
        for (one, game), (other, different) in itertools.pairwise(games.items()):
            if game != different:
                raise RlcoreError(
                    f"A tournament is of one game, but {one} plays {_described(game)}, and "
                    f"{other} plays {_described(different)}."
                )
        # An agent that is not shown its seat can play in the game of one that is.
        hosts = (runs[name] for name in games)
        host = max(hosts, key=lambda run: run.agent.observations.layout.width, default=None)
        self._config = host.config if host else _default_config()
        self.arguments = host.arguments if host else StoredArguments()
        self.game: type[Game] = env_class(self._config)
        self.max_steps: int = self._config["eval"]["max_episode_steps"]

        scripts = (*self.game.scripts, "random")
        self.players: list[Any] = []
        for name in names:
            if name not in scripts and name not in runs:
                raise RlcoreError(
                    f"The player '{name}' is not {', '.join(scripts)}, or a run folder that exists."
                )
            self.players.append(name if name in scripts else runs[name].agent)
        self.greedy = [
            getattr(player, "greedy", False) and not self.game.may_be_deterministic
            if greedy is None
            else greedy
            for player in self.players
        ]
        self._require_fit({name: run for name, run in runs.items() if name not in scripts})

    def against(self, player: int, matches: int) -> Any:
        """The game as its first side sees it, with that player on the second."""
        seated = {"opponent": self.players[player], "opponent_greedy": self.greedy[player]}
        copies = self.game.evaluation_copies(constructor_keys(self._config["env"]))
        return self._build(max(min(matches, copies), 1), seated | {"side": self.game.sides[0]})

    def _build(self, copies: int, changes: Config) -> Any:
        def build(config: Config) -> Any:
            return build_env(config, copies, None, changes)

        return self.arguments.retrying(lambda: self.arguments.build(build, self._config, ENV))

    def _require_fit(self, runs: dict[str, SavedRun]) -> None:
        game = self._build(1, {"opponent": "random"})  # which a cooperative game refuses
        game.close()
        for name, run in runs.items():
            if not game.fits(run.agent):
                raise RlcoreError(
                    f"The agent in {name} cannot play {game.name}: it was trained on "
                    f"{run.config['env'].get('id') or run.config['env']['name']}."
                )


def _is_saved_run(name: str) -> bool:
    """A folder that only happens to share a script's name, such as `hard/`, is none."""
    path = Path(name).expanduser()
    return bool(name) and (path.is_file() or (path / "checkpoints").is_dir())


def _described(game: tuple[str, Config]) -> str:
    name, rules = game
    return f"{name} with {rules}" if rules else name


def _default_config() -> Config:
    def read(name: str) -> Any:
        return yaml.safe_load((CONFIG_DIR / f"{name}.yaml").read_bytes())

    choices = [entry for entry in read("train")["defaults"] if isinstance(entry, dict)]
    env = next(choice["env"] for choice in choices if "env" in choice)
    return read("run") | {"env": read(f"env/{env}")}
