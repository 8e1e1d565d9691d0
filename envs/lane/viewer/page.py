"""Writes the replay: one file, with its data, style and scripts inside."""

import dataclasses
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from rlcore.errors import RlcoreError
from rlcore.functional.returns import gae, reward_to_go
from rlcore.interfaces import Array
from rlcore.runs.build import env_class
from rlcore.runs.folder import replacing
from rlcore.runs.imports import as_data
from rlcore.runs.loading import SavedRun
from rlcore.what_if import Episode

from .. import constants as c
from ..env import LaneEnv
from ..keys import NAMED_OPPONENTS
from ..scripts import STYLES
from .frames import Frames
from .moments import key_moments

# The same for every algorithm. DQN's own advantage, Q minus its maximum, is 0 at each greedy step.
GAE_LAMBDA = 0.9


def require_lane(run: SavedRun) -> None:
    with as_data(run.path):
        if not issubclass(env_class(run.config), LaneEnv):
            raise RlcoreError(
                f"replay= draws lane matches, but {run.path} was trained on "
                f"{run.config['env']['name']}. To watch an episode, use video=FILE.gif."
            )


def write_replay(
    run: SavedRun, path: Path, seed: int, greedy: bool, env_changes: dict[str, Any]
) -> None:
    require_lane(run)
    episode = Episode(run, seed, greedy, env_changes)
    keys = run.config["env"]
    keys = keys | next(iter(LaneEnv.evaluation_variants(keys).values())) | env_changes
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("page.html").render(
        run=run,
        run_name=_short_name(run.path),
        episode=episode,
        gae_lambda=GAE_LAMBDA,
        call=_python_call(run, episode, env_changes),
        match=match_data(episode, keys["opponent"]),
    )
    with replacing(Path(path)) as stream:
        stream.write(page.encode(errors="replace"))


def match_data(episode: Episode, opponent: str) -> dict[str, Any]:
    """All that the page's scripts read. Lists run over the match's T steps."""
    agent, rollout, frames = episode.agent, episode.rollout, Frames(episode)
    obs, mask = rollout.obs[:, 0], rollout.mask[:, 0]
    value = agent.values(obs, mask)[:, None]
    next_value = agent.values(rollout.next_obs[:, 0], rollout.next_mask[:, 0])[:, None]
    advantage = gae(rollout, value, next_value, agent.gamma, GAE_LAMBDA)[:, 0]
    scores = (agent.action_values if agent.value_based else agent.action_probabilities)(obs, mask)
    names = ["agent", opponent if opponent in NAMED_OPPONENTS else _short_name(Path(opponent))]
    moments = key_moments(episode, advantage, networks=1 if opponent in STYLES else 2)
    return {
        "game": {name: number for name, number in vars(c).items() if name.isupper()},
        "side": frames.side,
        "names": names[::-1] if frames.side else names,
        "teams": frames.columns(),
        "events": frames.events(),
        "action": rollout.action[:, 0].astype(int).tolist(),
        "mask": mask.astype(int).tolist(),
        "scoresAreQ": agent.value_based,
        "scores": _rounded(scores),
        "value": _rounded(value[:, 0]),
        "realised": _rounded(reward_to_go(rollout, next_value, agent.gamma)[:, 0]),
        "advantage": _rounded(advantage),
        "terms": {term: _rounded(paid) for term, paid in frames.reward_terms().items()},
        "moments": [
            {"kind": kind, "step": step, "whatIf": dataclasses.asdict(what_if)}
            for kind, step, what_if in moments
        ],
    }


def _rounded(values: Array) -> list[Any]:
    return np.round(values.astype(np.float64), 5).tolist()


def _short_name(path: Path) -> str:
    """A run's folder name, also for one of its checkpoints."""
    in_run = path.parent.name == "checkpoints"
    return f"{path.resolve().parent.parent.name}/{path.name}" if in_run else path.resolve().name


def _python_call(run: SavedRun, episode: Episode, env_changes: dict[str, Any]) -> str:
    keys = {"seed": episode.seed, "greedy": episode.greedy} | env_changes
    arguments = [repr(str(run.path)), *(f"{key}={value!r}" for key, value in keys.items())]
    return f"rlcore.play_episode({', '.join(arguments)})"
