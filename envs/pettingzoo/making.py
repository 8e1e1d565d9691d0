"""Builds one PettingZoo game from config keys, and checks that two equal seats play it."""

import functools
import re
from collections.abc import Callable
from typing import Any

import pettingzoo
from gymnasium import Space
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import wrappers

from rlcore.errors import RlcoreError
from rlcore.untrusted.targets import import_module
from rlcore.untrusted.writes import watched

# These only guard against illegal moves and calls out of order, which the adapter never makes.
# They cost more than the rules of a small board game do.
_GUARDS = (
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.TerminateIllegalWrapper,
)


def find_maker(game_id: str) -> Callable[..., Any]:
    """A module's `env` or `parallel_env`, the class of `module:Class`, or a registered game."""
    for kind in ("aec", "parallel"):
        if game_id in getattr(pettingzoo, f"{kind}_registry", ()):  # older releases have none
            entry_point = pettingzoo.spec(kind, game_id).entry_point
            if isinstance(entry_point, str):  # for our message, if it needs a missing package
                import_module(entry_point.partition(":")[0])
            return functools.partial(pettingzoo.make, kind, game_id)
    module_name, _, class_name = game_id.partition(":")
    module = import_module(module_name)
    if class_name:
        found = getattr(module, class_name, None)
        if not (isinstance(found, type) and issubclass(found, AECEnv | ParallelEnv)):
            raise RlcoreError(f"{game_id} is no subclass of PettingZoo's AECEnv or ParallelEnv.")
        return found
    for name in ("env", "parallel_env"):
        maker = getattr(module, name, None)
        if callable(maker):
            return maker
    raise RlcoreError(
        f"The module {module_name} has no env() or parallel_env(). Add one, or name the game's "
        f"class, as in env.id={module_name}:MyGame."
    )


def make_game(maker: Callable[..., Any], kwargs: dict[str, Any]) -> AECEnv | ParallelEnv:
    try:
        game = maker(**kwargs)
    except TypeError as error:
        if not re.search("unexpected keyword argument|missing .* required", str(error)):
            raise
        raise RlcoreError(f"It cannot be made with the arguments {kwargs}: {error}.") from None
    if not isinstance(game, AECEnv | ParallelEnv):
        raise RlcoreError(f"It should be a PettingZoo AECEnv or ParallelEnv, not {game!r:.80}.")
    while type(game) in _GUARDS:
        game = game.env
    watched(game.unwrapped)
    return game


def layers(game: object) -> list[object]:
    """A game's wrappers from the outside in, then the game itself."""
    for name in ("env", "aec_env"):
        inner = vars(game).get(name)
        if isinstance(inner, AECEnv | ParallelEnv):
            return [game, *layers(inner)]
    return [game]


def shared_spaces(game: AECEnv | ParallelEnv) -> tuple[Space, Space]:
    """The observation and action spaces of both seats."""
    names = list(getattr(game, "possible_agents", ()))
    if len(names) != 2:
        raise RlcoreError(
            f"It has {len(names)} players in possible_agents ({names!s:.120}), and "
            "env=pettingzoo plays games of exactly two."
        )
    shared = []
    for kind, space_of in (("observation", game.observation_space), ("action", game.action_space)):
        first, second = map(space_of, names)
        if first != second:
            raise RlcoreError(
                f"Its seats have different {kind} spaces: {first} for {names[0]}, and {second} for "
                f"{names[1]}. One agent plays both seats, so give them the same space."
            )
        shared.append(first)
    return shared[0], shared[1]
