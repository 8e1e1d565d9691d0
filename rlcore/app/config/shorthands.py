"""Turns what is typed, and the user's files, into plain overrides of the built-in config."""

from dataclasses import dataclass, field, replace
from typing import Any

from rlcore.app.config.built_in import ANY_GAME, GROUPS, built_in, options
from rlcore.app.config.choices import (
    NO_PRESET,
    Choice,
    default_preset,
    no_such_option,
    part_choice,
    preset_choice,
    refuse_misplaced_presets,
    stands_alone,
)
from rlcore.app.config.overrides import Override, as_tree
from rlcore.app.config.user_files import SEARCH_PATH, UserFiles
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import DEFAULT_CHOICES
from rlcore.keys.observation_presets import GAME_KINDS, OBSERVATION_KINDS
from rlcore.keys.run import PARTS, RunSettings
from rlcore.keys.spelling import shown
from rlcore.keys.tree import flattened, map_leaves
from rlcore.keys.validation import key_names

_PARAMS = "hydra.sweeper.params"


@dataclass
class PlainOverrides:
    choices: dict[str, str]  # the built-in option of each of GROUPS
    keys: list[Override]  # all that the user set, lowest first and each key once
    sweep_params: list[str] = field(default_factory=list)  # `hydra.sweeper.params`, as arguments
    open_kinds: list[str] = field(default_factory=list)  # of preset, for the env to choose from

    def arguments(self) -> list[str]:
        """For Hydra, which finds the preset of a pair by itself."""
        choices = dict(self.choices)
        pair = "{env}/{algo}".format(**choices)
        if choices["preset"] == (pair if pair in options("preset") else NO_PRESET):
            del choices["preset"]
        chosen = [f"{group}={name}" for group, name in choices.items()]
        return chosen + [with_prefix(o).argument() for o in self.keys if o.can_be_typed]


def expand(typed: list[Override], files: UserFiles) -> PlainOverrides:
    """Lowest first: the user's files for the choices, their settings files, and what is typed."""
    refuse_misplaced_presets(files)
    settings = [override for file in files.settings for override in files.overrides_of(file)]
    settings += _with_own_groups([o for o in typed if o.key != SEARCH_PATH], files)
    _refuse_choice_by_label(settings)

    algo = part_choice(files, "algo", _chosen("algo", settings) or _default_algo(settings))
    env = part_choice(files, "env", _chosen("env", settings) or DEFAULT_CHOICES["env"])
    if named_preset := _chosen("preset", settings):
        preset = preset_choice(files, named_preset)
    else:
        preset = default_preset(files, algo, env, _env_values(env, settings))
    in_files = [*algo.overrides, *env.overrides, *preset.overrides]
    for override in in_files:
        if override.key in ("algo", "env", "preset"):
            raise RlcoreError(f"Only a settings file can choose {override.argument()}.")
    name = _chosen("network", in_files + settings) or DEFAULT_CHOICES["network"]
    network = part_choice(files, "network", name)

    keys: dict[str, Override] = {}
    for override in (
        *algo.overrides,
        *env.overrides,
        *network.overrides,
        *preset.overrides,
        *settings,
    ):
        if not _is_choice(override) and not override.key.startswith(_PARAMS):
            keys.pop(override.key, None)
            same_keys = override.with_value(map_leaves(override.value, _with_plain_gamma))
            keys[override.key] = same_keys.without_secrets()
    bases = [choice.base for choice in (algo, env, network, preset)]
    choices = dict(zip(GROUPS, bases, strict=True))
    kinds = [] if named_preset else _open_kinds(env, preset)
    return PlainOverrides(choices, list(keys.values()), _sweep_params(settings), kinds)


def _open_kinds(env: Choice, preset: Choice) -> list[str]:
    kinds = [*OBSERVATION_KINDS] if preset.base == NO_PRESET else []
    return [*kinds, *GAME_KINDS] if env.base in ANY_GAME else kinds


def with_prefix(override: Override) -> Override:
    """Validation checks our keys, so Hydra is to take any. Its own it checks itself."""
    key = override.key
    is_open = key.count(".") >= 3 and not key.startswith("hydra.sweeper.sampler.")  # as callbacks
    if override.prefix == "~" or (override.is_hydras and not is_open):
        return override
    return replace(override, prefix="++")


def _is_choice(override: Override) -> bool:
    return override.key in GROUPS and not isinstance(override.value, dict)


def _chosen(group: str, overrides: list[Override]) -> str | None:
    """The name that the last of them gives this group."""
    choices = [o for o in overrides if o.key == group and _is_choice(o)]
    if not choices:
        return None
    last = choices[-1]
    if last.prefix == "~" or last.value is None:
        if group != "preset":
            raise RlcoreError(f"Every run needs a choice of {group}.")
        return NO_PRESET
    if not isinstance(last.value, str) or not last.value:
        raise RlcoreError(f"{last.argument()} should be the name of one {group}. See --help.")
    return last.value


def _default_algo(settings: list[Override]) -> str:
    """A class that brings its own defaults takes none of PPO's, even as `algo._target_`."""
    target = {override.key: override.value for override in settings}.get("algo._target_")
    is_class = isinstance(target, str) and "${" not in target
    return str(target) if is_class and stands_alone(str(target)) else DEFAULT_CHOICES["algo"]


def _with_own_groups(typed: list[Override], files: UserFiles) -> list[Override]:
    """`experiment=long` stands for the contents of experiment/long.yaml. Typed keys beat those."""
    ours = {name.partition(".")[0] for name in key_names(RunSettings)} | set(GROUPS)
    from_groups, others = [], []
    for override in typed:
        group = override.key
        if group in ours or override.is_hydras or not files.options(group):
            others.append(override)
        elif file := files.find(f"{group}/{override.value}"):
            from_groups += files.overrides_of(file, group)
        else:
            raise RlcoreError(no_such_option(group, str(override.value), files.options(group)))
    return from_groups + others


def _sweep_params(settings: list[Override]) -> list[str]:
    params = flattened({o.key: o.value for o in settings if o.key.startswith(_PARAMS)})
    return [
        f"{key.removeprefix(_PARAMS + '.')}={shown(value)}"
        for key, value in params.items()
        if key != _PARAMS  # which is then empty
    ]


def _env_values(env: Choice, settings: list[Override]) -> list[str]:
    given = as_tree(o for o in (*env.overrides, *settings) if not _is_choice(o)).get("env", {})
    keys = built_in("env", env.base) | given
    return [value for value in keys.values() if isinstance(value, str)]


def _with_plain_gamma(value: Any) -> Any:
    return value.replace("${algo.gamma}", "${gamma}") if isinstance(value, str) else value


def _refuse_choice_by_label(settings: list[Override]) -> None:
    """Otherwise `algo.name=dqn` would train PPO, and call it DQN."""
    keys = as_tree(override for override in settings if not _is_choice(override))
    for part in PARTS:
        choice = _chosen(part, settings) or DEFAULT_CHOICES[part]
        label = keys.get(part, {}).get("name", choice)
        if label != choice and choice in options(part) and "_target_" not in keys[part]:
            raise RlcoreError(f"{part}.name is only a label. To choose, type {part}={label}.")
