"""Sorts runs into settings, and names each setting by what differs."""

import functools
import hashlib
from dataclasses import replace
from typing import Any

from rlcore.keys.defaults import CONFIG_DIR, default_keys
from rlcore.keys.run import PARTS, PLACEMENT
from rlcore.keys.spelling import describe, shown
from rlcore.keys.tree import Tree, merged
from rlcore.sweeps.differences import differences
from rlcore.sweeps.folder import Outcome

# These change neither what is learned nor what its score means. A hook may hold a curriculum.
_INCIDENTAL = (
    *(key for key in PLACEMENT if key != "on_evaluation"),
    *("resume", "log_points", "truth", "env.workers", "env.render_mode"),
    *("eval.episodes", "eval.periodic_episodes", "eval.times"),
)
_MOST_KEYS_TO_NAME_ALL = 3
_LONGEST_VALUE = 60


def name_settings(outcomes: list[Outcome]) -> tuple[list[Outcome], dict[str, Tree]]:
    """The runs as a sweep's jobs, and by each setting's label the values that it leaves out."""
    seeds = [outcome.job.config["seed"] for outcome in outcomes]
    differing = differences([_with_later_keys(outcome.job.config) for outcome in outcomes])
    every_key = list(dict.fromkeys(key for values in differing for key in values if key != "seed"))
    keys = [key for key in every_key if not _is_incidental(key)]
    if not keys and len(set(seeds)) < len(seeds):  # as when only `compiled` is being compared
        keys = every_key
    naming = keys if len(keys) <= _MOST_KEYS_TO_NAME_ALL else _enough(keys, differing)

    named, unnamed = [], {}
    for outcome, values, seed in zip(outcomes, differing, seeds, strict=True):
        brief = {key: _brief(values[key]) for key in keys if key in values}
        setting = {key: brief.pop(key) for key in naming if key in brief}
        unnamed[describe(setting)] = brief
        named.append(replace(outcome, job=replace(outcome.job, swept=setting | {"seed": seed})))
    return named, unnamed


def _with_later_keys(config: Tree) -> Tree:
    """A key that a later release added is no difference, while it has its default."""
    config = merged({"normalize": {"skip": []}}, config)
    for part in PARTS:
        config[part] = _defaults(part, config[part]["name"]) | config[part]
    return config


@functools.cache
def _defaults(part: str, name: str) -> Tree:
    is_built_in = name in [file.stem for file in (CONFIG_DIR / part).glob("*.yaml")]
    return default_keys(part, name) if is_built_in else {}


def _is_incidental(key: str) -> bool:
    return any(f"{key}.".startswith(f"{other}.") for other in _INCIDENTAL)


def _enough(keys: list[str], differing: list[Tree]) -> list[str]:
    """Few keys that tell all the settings apart. One choice may bring a preset with many more."""

    def settings(chosen: list[str]) -> int:
        return len({repr([values.get(key) for key in chosen]) for values in differing})

    chosen: list[str] = []
    # An env's key, such as the opponent, often chooses the preset.
    candidates = sorted(keys, key=lambda key: (key not in PARTS, not key.startswith("env.")))
    for key in candidates:
        if key in PARTS and settings([*chosen, key]) > settings(chosen):
            chosen.append(key)
    while settings(chosen) < settings(keys):
        chosen.append(max(candidates, key=lambda key: settings([*chosen, key])))
    return chosen


def _brief(value: Any) -> Any:
    """A long value, such as a maze's layout, is cut short and told apart by a hash."""
    text = shown(value)
    if len(text) <= _LONGEST_VALUE and "\n" not in text:
        return value
    line = " ".join(text.split())
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
    return f"{line[:12]}…{line[-24:]}#{digest}"
