"""Builds one PettingZoo game from config keys, and finds out what its seats are."""

import copy
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import wrappers

from rlcore.errors import RlcoreError
from rlcore.games import Seats
from rlcore.spaces import MASK_KEY, Structure
from rlcore.untrusted.targets import import_module
from rlcore.untrusted.writes import watched

MOST_PLAYERS = 1000
LARGEST_STATE = 4096  # numbers
# These only guard against illegal moves and calls out of order, which the adapter never makes.
# They cost more than the rules of a small board game do.
_GUARDS = (
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.TerminateIllegalWrapper,
)


def find_maker(game_id: str) -> Callable[..., Any]:
    """A registered game, the class of `module:Class`, or a module's `parallel_env` or `env`.

    Of two forms it takes the parallel one, whose players all move in one call.
    """
    registered_id = re.sub(r"_v(\d+)$", r"-v\1", game_id)
    for kind in ("parallel", "aec"):
        if registered_id in getattr(pettingzoo, f"{kind}_registry", ()):  # older releases have none
            entry_point = pettingzoo.spec(kind, registered_id).entry_point
            if isinstance(entry_point, str):  # for our message, if it needs a missing package
                import_module(entry_point.partition(":")[0])
            return functools.partial(pettingzoo.make, kind, registered_id)
    if "/" in game_id:
        raise RlcoreError(
            f"{game_id} is not in PettingZoo's registry. Name a module with dots, as in "
            "env.id=games.my_game."
        )
    module_name, _, class_name = game_id.partition(":")
    module = import_module(module_name)
    if class_name:
        found = getattr(module, class_name, None)
        if not (isinstance(found, type) and issubclass(found, AECEnv | ParallelEnv)):
            raise RlcoreError(f"{game_id} is no subclass of PettingZoo's AECEnv or ParallelEnv.")
        return found
    for name in ("parallel_env", "env"):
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
    if hasattr(game, "aec_env"):
        game.aec_env = _unguarded(game.aec_env)
    watched(game.unwrapped)
    return _unguarded(game)


def _unguarded(game: Any) -> Any:
    while type(game) in _GUARDS:
        game = game.env
    return game


def layers(game: object) -> list[object]:
    """A game's wrappers from the outside in, then the game itself."""
    for name in ("env", "aec_env"):
        inner = vars(game).get(name)
        if isinstance(inner, AECEnv | ParallelEnv):
            return [game, *layers(inner)]
    return [game]


def seats_of(
    game: AECEnv | ParallelEnv, show_seat: bool, critic_state: bool, asked: Structure
) -> tuple[Seats, Structure]:
    """Also gives `asked` with what was left to find."""
    names = list(getattr(game, "possible_agents", ()))
    if not 1 <= len(names) <= MOST_PLAYERS or len(set(map(str, names))) != len(names):
        raise RlcoreError(
            f"possible_agents should name from 1 to {MOST_PLAYERS:,} different players, and it "
            f"is {names!s:.120}."
        )
    own_spaces = [(game.observation_space(name), game.action_space(name)) for name in names]
    state_size = _state_size(game) if critic_state else 0
    first_masks = functools.cache(lambda: _first_masks(game))
    structure = asked.found_in(own_spaces, lambda seat: first_masks().get(names[seat], ()))
    own_spaces = [structure.noted_on(*pair) for pair in own_spaces]
    return Seats.of_game(list(map(str, names)), own_spaces, state_size, show_seat), structure


def _first_masks(game: AECEnv | ParallelEnv) -> dict[Any, list[Any]]:
    """By player: the mask in its observation space, and that in its first info."""
    answer: Any = game.reset(seed=0)
    infos = game.infos if isinstance(game, AECEnv) else answer[1]
    masks = {}
    for name in game.possible_agents:
        space = game.observation_space(name)
        masks[name] = [infos.get(name, {}).get(MASK_KEY)]
        if isinstance(space, spaces.Dict) and MASK_KEY in space.spaces:
            masks[name].append(copy.deepcopy(space[MASK_KEY]).sample())
    return masks


def _state_size(game: AECEnv | ParallelEnv) -> int:
    """0 for a game without a state that is an array of numbers, or with one that is a screen."""
    if type(game.unwrapped).state in (AECEnv.state, ParallelEnv.state):
        return 0
    game.reset(seed=0)
    try:
        state = np.asarray(game.state())
    except NotImplementedError:
        return 0
    return state.size if state.dtype.kind in "biuf" and state.size <= LARGEST_STATE else 0
