"""The replay: one page, with its data, style and scripts inside."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from rlcore.functional.returns import gae, reward_to_go
from rlcore.interfaces import Array

from .. import constants as c
from ..env import LaneEnv
from .frames import Frames
from .moments import KeyMoment, key_moments
from .wording import cause_of, phrase

if TYPE_CHECKING:
    from rlcore.what_if import Episode

# GAE, for every algorithm. The page calls it "surprise": it holds luck and the errors of the
# agent's value too, so it is no measure of a choice.
GAE_LAMBDA = 0.9


def replay_page(episode: Episode) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template("page.html").render(
        run=episode.run,
        run_name=_short_name(episode.run.path),
        episode=episode,
        gae_lambda=GAE_LAMBDA,
        munchausen=episode.agent.value_based
        and bool(episode.run.config["algo"].get("temperature")),
        call=_python_call(episode),
        match=match_data(episode),
    )


def match_data(episode: Episode) -> dict[str, Any]:
    """All that the page's scripts read. Lists run over the match's T steps."""
    keys = episode.run.env_keys(episode.env_changes)
    agent, rollout, frames = episode.agent, episode.rollout, Frames(episode, keys["reward"])
    obs, mask, memory = rollout.obs[:, 0], rollout.mask[:, 0], rollout.memory[:, 0]
    value = agent.values(obs, mask, memory=memory)[:, None]
    after = rollout.next_obs[:, 0], rollout.next_mask[:, 0]
    next_value = agent.values(*after, memory=rollout.next_memory[:, 0])[:, None]
    surprise = gae(rollout, value, next_value, agent.gamma, GAE_LAMBDA)[:, 0]
    realised = reward_to_go(rollout, next_value, agent.gamma)[:, 0]
    score = agent.action_values if agent.value_based else agent.action_probabilities
    scores = score(obs, mask, memory=memory)
    parts = {}
    if agent.reward_terms:
        parts = agent.value_parts(value[:, 0], agent.term_values(obs, mask, memory))
    path = LaneEnv.saved_opponent(keys)
    names = ["agent", _short_name(Path(path)) if path else keys["opponent"]]
    moments = key_moments(episode, surprise, networks=1 if names[1] in LaneEnv.scripts else 2)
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
        "valueTerms": {term: _rounded(part) for term, part in parts.items()},
        "realised": _rounded(realised),
        "surprise": _rounded(surprise),
        "terms": {term: _rounded(paid) for term, paid in frames.reward_terms().items()},
        "moments": [_moment_data(moment, surprise, realised) for moment in moments],
    }


def _moment_data(moment: KeyMoment, surprise: Array, realised: Array) -> dict[str, Any]:
    """A key moment with its words. `surprise` and `realised` are the whole match's, [T]."""
    kind, step, what_if = moment
    cause = None
    if kind != "ultimate":
        cause = cause_of(float(surprise[step]), float(realised[step]), what_if)._asdict()
    return {
        "kind": kind,
        "step": step,
        "whatIf": dataclasses.asdict(what_if),
        "verdict": what_if.verdict(phrase),
        "cause": cause,
    }


def _rounded(values: Array) -> list[Any]:
    return np.round(values.astype(np.float64), 5).tolist()


def _short_name(path: Path) -> str:
    """A run's folder name, also for one of its checkpoints."""
    in_run = path.parent.name == "checkpoints"
    return f"{path.resolve().parent.parent.name}/{path.name}" if in_run else path.resolve().name


def _python_call(episode: Episode) -> str:
    keys = {"seed": episode.seed, "greedy": episode.greedy} | episode.env_changes
    arguments = [repr(str(episode.run.path)), *(f"{key}={value!r}" for key, value in keys.items())]
    return f"rlcore.play_episode({', '.join(arguments)})"
