"""What `algo=`, `env=`, `network=` and `preset=` stand for: a built-in file, and keys over it."""

import difflib
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rlcore.app.config.built_in import (
    BLANK,
    built_in,
    choice_beneath,
    options,
    presets_beneath,
)
from rlcore.app.config.classes import adapter_for, class_of
from rlcore.app.config.overrides import Override
from rlcore.app.config.user_files import UserFiles
from rlcore.errors import RlcoreError
from rlcore.keys.constructors import inherited_defaults
from rlcore.keys.defaults import DEFAULT_CHOICES

NO_PRESET = "none"
_GYMNASIUM_ID = re.compile(r":|-v\d+$")
_ANY_GYMNASIUM_ENV = "For any Gymnasium env, type env=gym env.id=ID."
_CLASS = re.compile(r"[\w.]+\.(?!ya?ml$)[A-Za-z_]\w*")


@dataclass
class Choice:
    base: str  # the built-in option
    names: list[str]  # its own and those that it builds on, such as `tough` and `lane`
    overrides: list[Override] = field(default_factory=list)


def part_choice(files: UserFiles, part: str, name: str) -> Choice:
    """For a name, a user's file, a Gymnasium id or a class."""
    known = [*options(part), *files.options(part)]
    if name not in known:  # `LunarLander` is `lunar_lander`
        name = next((option for option in known if loosely(option) == loosely(name)), name)
    choice = Choice(name if name in options(part) else BLANK, [name])
    if file := files.find(f"{part}/{name}"):
        return _with_file(files, part, choice, file)
    if name in options(part):
        return choice
    if part == "env" and _GYMNASIUM_ID.search(name):
        return _over(part_choice(files, part, "gym"), [Override("env.id", name)])
    if _CLASS.fullmatch(name):
        return _from_class(files, part, name)
    raise RlcoreError(no_such_option(part, name, known))


def default_preset(
    files: UserFiles, algo: Choice, env: Choice, env_values: Iterable[str]
) -> Choice:
    """That of the pair, or one such as `lane_self/ppo` if a key of the env has that value.

    A user's file for a choice of their own is laid over the preset of the choice that it builds on.
    """
    values = [value for value in env_values if re.fullmatch(r"[\w-]{1,80}", value)]
    names: list[str] = []
    for suffix in [*(f"_{value}" for value in values), ""]:
        names = names or _presets_among(files, [name + suffix for name in env.names], algo.names)
    choice = Choice(NO_PRESET, [])
    for name in names:  # the nearest first
        beneath = preset_choice(files, name)
        choice = Choice(beneath.base, [*choice.names, name], beneath.overrides + choice.overrides)
        if beneath.base != NO_PRESET:
            break
    return choice


def preset_choice(files: UserFiles, name: str) -> Choice:
    """The user's files for the presets that a built-in one includes apply too."""
    file = files.find(f"preset/{name}")
    if not file and name not in options("preset"):
        raise RlcoreError(_no_such_preset(files, name))
    choice = Choice(name if name in options("preset") else NO_PRESET, [name])
    for parent in presets_beneath(name):
        choice.overrides += preset_choice(files, parent).overrides
    return _with_file(files, "preset", choice, file) if file else choice


def refuse_misplaced_presets(files: UserFiles) -> None:
    for name in files.options("preset"):
        if path := _as_env_and_algo(files, name):
            file = files.find(f"preset/{name}")
            raise RlcoreError(
                f"A preset lies in its env's folder: move {file} to preset/{path}.yaml."
            )


def stands_alone(target: str) -> bool:
    """Whether an algorithm has its keys from a base such as `OnPolicy`, and from no built-in."""
    cls = class_of("algo", target)
    return bool(inherited_defaults(cls)) and not choice_beneath("algo", cls)


def no_such_option(group: str, name: str, known: Iterable[str]) -> str:
    choices = sorted(set(known))
    if group == "hydra/launcher" and name.startswith("submitit"):
        return f"{group}={name} needs `pip install hydra-submitit-launcher`."
    if Path("configs", group, f"{name}.yaml").is_file():
        return f"To use configs/{group}/{name}.yaml, add --config-dir configs."
    sentences = [f"There is no {group} {name!r}."]
    if close := difflib.get_close_matches(name.lower(), choices, n=1):
        sentences.append(f"Did you mean {group}={close[0]}?")
    if group != "preset":
        sentences.append(f"The choices are {', '.join(choices)}.")
    if group == "env":
        sentences.append(_ANY_GYMNASIUM_ENV)
    return " ".join(sentences)


def loosely(name: str) -> str:
    """A choice's name without what may differ in its spelling."""
    return re.sub(r"[-_]|\.ya?ml$", "", name.lower())


def _over(choice: Choice, overrides: list[Override]) -> Choice:
    return Choice(choice.base, choice.names, [*choice.overrides, *overrides])


def _with_file(files: UserFiles, group: str, choice: Choice, file: Path) -> Choice:
    """The choice with the options that its file includes, and then the file's own keys."""
    name = choice.names[0]
    no_base = NO_PRESET if group == "preset" else BLANK
    overrides = files.overrides_of(file, group)
    with files.following(file):
        for parent in [str(o.value) for o in overrides if o.key == group and o.value != name]:
            if group == "preset":
                beneath = preset_choice(files, parent)
            else:
                beneath = part_choice(files, group, parent)
            bases = {choice.base, beneath.base} - {no_base}
            if len(bases) > 1:
                raise RlcoreError(f"{file} builds on both {' and '.join(sorted(bases))}: keep one.")
            base = bases.pop() if bases else no_base
            names = choice.names + beneath.names
            choice = Choice(base, names, choice.overrides + beneath.overrides)
    if group != "preset" and name not in options(group):
        choice = _over(choice, [Override(f"{group}.name", name)])
    return _over(choice, [override for override in overrides if override.key != group])


def _from_class(files: UserFiles, part: str, target: str) -> Choice:
    if part == "env" and (base := adapter_for(target)):
        module, _, name = target.rpartition(".")
        return _over(part_choice(files, part, base), [Override("env.id", f"{module}:{name}")])
    choice = _beneath_class(files, part, target)
    if target == built_in(part, choice.base).get("_target_"):
        return choice
    name = target.rpartition(".")[2]
    named = [Override(f"{part}.name", name), Override(f"{part}._target_", target)]
    return Choice(choice.base, [name, *choice.names], [*choice.overrides, *named])


def _beneath_class(files: UserFiles, part: str, target: str) -> Choice:
    """An algorithm or an env starts from the built-in that it subclasses."""
    if part == "network" or (part == "algo" and stands_alone(target)):
        return Choice(BLANK, [])
    try:
        base = choice_beneath(part, class_of(part, target))
    except RlcoreError as error:
        raise RlcoreError(f"{error} {_ANY_GYMNASIUM_ENV}" if part == "env" else error) from None
    if part == "env" and not base:  # the keys that it needs, such as a game's, but no preset
        return Choice(DEFAULT_CHOICES[part], [])
    return part_choice(files, part, base or DEFAULT_CHOICES[part])


def _presets_among(files: UserFiles, envs: list[str], algos: list[str]) -> list[str]:
    names = map("/".join, itertools.product(envs, algos))
    return [name for name in names if name in options("preset") or files.find(f"preset/{name}")]


def _no_such_preset(files: UserFiles, name: str) -> str:
    path = _as_env_and_algo(files, name)
    if path and (path in options("preset") or files.find(f"preset/{path}")):
        return f"A preset is named ENV/ALGO: write {path} in place of {name}."
    return no_such_option("preset", name, [*options("preset"), *files.options("preset")])


def _as_env_and_algo(files: UserFiles, name: str) -> str | None:
    """`lane/ppo` for `ppo_lane`."""
    for algo in sorted([*options("algo"), *files.options("algo")], key=len, reverse=True):
        if name.startswith(f"{algo}_") and "/" not in name:
            return f"{name.removeprefix(f'{algo}_')}/{algo}"
    return None
