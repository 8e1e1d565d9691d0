"""Loads a user's rules, and tries them once in PyTorch to refuse wrong shapes by name."""

import inspect
from typing import Any, NamedTuple

import torch
from gymnasium import Space
from torch import Tensor

from rlcore.errors import RlcoreError
from rlcore.functional.choices import best_action
from rlcore.spaces import MASK_KEY, ActionCodec, ObservationCodec, Structure
from rlcore.spaces.leaves import Leaf
from rlcore.spaces.masks import each_mask
from rlcore.spaces.sequences import ITEMS, PRESENT
from rlcore.spaces.structure import Spaces
from rlcore.spaces.tensors import Decoder, flat_mask, mask_pieces
from rlcore.untrusted.targets import resolve
from rlcore.untrusted.writes import watched

from .rules import Random, TorchGame

ROWS = 13  # unlike the usual sizes of other axes


class Findings(NamedTuple):
    state: Any  # an example, of `ROWS` rows
    draws: int  # how many random numbers a step and a reset take together
    state_size: int  # of what a critic sees
    extras: tuple[str, ...]  # the names of those that a step gives
    structure: Structure  # with what was left to find
    spaces: Spaces  # with its notes


def rules_class(rules_id: str, base: type) -> Any:
    return resolve(rules_id.replace(".py:", ":").replace(":", "."), base)


def load_rules(rules_id: str, base: type, kwargs: dict[str, Any]) -> Any:
    cls = rules_class(rules_id, base)
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise RlcoreError(f"It has no method {missing[0]}. docs/pytorch-envs.md shows all three.")
    try:
        inspect.signature(cls).bind(**kwargs)
    except TypeError as error:
        raise RlcoreError(f"It cannot be made with the arguments {kwargs}: {error}.") from None
    rules = watched(cls(**kwargs))
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(rules, name, None), Space):
            raise RlcoreError(f"Its {name} should be a Gymnasium space.")
    if isinstance(rules, TorchGame) and not len(getattr(rules, "players", ())):
        raise RlcoreError('It should name its players, as in players = ("north", "south").')
    return rules


def fields_of(state: Any) -> dict[str, Tensor]:
    return state if isinstance(state, dict) else state._asdict()


def like(example: Any, fields: dict[str, Tensor]) -> Any:
    """A state of the same kind as `example`."""
    return fields if isinstance(example, dict) else type(example)(**fields)


def try_out(rules: Any, asked: Structure) -> Findings:
    generator, taken = torch.Generator().manual_seed(0), []

    def take(count: int) -> Tensor:
        taken.append(count)
        return torch.rand(ROWS, count, generator=generator)

    with torch.random.fork_rng([]), torch.no_grad():
        state = rules.reset(ROWS, Random(take))
        _check_state(state, "reset")
        spaces = rules.observation_space, rules.action_space
        structure = asked.found_in([spaces], lambda _: _first_masks(rules, state))
        spaces = structure.noted_on(*spaces)
        action = _first_legal_action(rules, state, spaces)
        given = like(state, {name: x.clone() for name, x in fields_of(state).items()})
        answer = rules.step(given, action, Random(take))
        _check_step(rules, state, answer)
        extras = tuple(answer[3]) if len(answer) > 3 else ()
        return Findings(state, sum(taken), _check_game(rules, state), extras, structure, spaces)


def _check_state(state: Any, method: str) -> None:
    if not (isinstance(state, dict) or hasattr(state, "_asdict")) or not state:
        kind = type(state).__name__
        raise RlcoreError(f"{method} should give a NamedTuple or a dict as its state, not {kind}.")
    for name, value in fields_of(state).items():
        require_tensor(
            value, f"state.{name} from {method}", (ROWS, *getattr(value, "shape", ())[1:])
        )
        if value.dtype == torch.float64:  # which would be rounded between steps
            raise RlcoreError(f"state.{name} from {method} is float64. Keep it in float32.")


def _check_step(rules: Any, before: Any, answer: Any) -> None:
    if not (isinstance(answer, tuple) and len(answer) in (3, 4)) or hasattr(answer, "_asdict"):
        raise RlcoreError("step should return (state, reward, terminated).")
    state, reward, terminated, *extras = answer
    _check_state(state, "step")
    old, new = fields_of(before), fields_of(state)
    if old.keys() != new.keys():
        raise RlcoreError(f"The state has {list(old)} from reset, but {list(new)} from step.")
    for name, value in old.items():
        require_tensor(new[name], f"state.{name} from step", value.shape, dtype=value.dtype)
    each = (ROWS, len(rules.players)) if isinstance(rules, TorchGame) else (ROWS,)
    require_tensor(reward, "The reward", each)
    require_tensor(terminated, "terminated", each, (ROWS,), dtype=torch.bool)
    if extras and not isinstance(extras[0], dict):
        raise RlcoreError(
            "step should return (state, reward, terminated), and any extras as a dict."
        )
    for name, value in extras[0].items() if extras else ():
        require_tensor(
            value, f"The extra {name}", (*each, *getattr(value, "shape", ())[len(each) :])
        )


def _check_game(rules: Any, state: Any) -> int:
    if not isinstance(rules, TorchGame):
        return 0
    if (to_move := rules.to_move(state)) is not None:
        require_tensor(to_move, "to_move", (ROWS, len(rules.players)), dtype=torch.bool)
    if (seen := rules.critic_state(state)) is None:
        return 0
    require_tensor(seen, "critic_state", (ROWS, seen.shape[-1]))
    return seen.shape[-1]


def given_mask(rules: Any, state: Any, seat: tuple[int, ...], obs: Any) -> Any:
    """That of `action_mask`, or else that in the observation, or None."""
    mask = rules.action_mask(state, *seat)
    return obs.get(MASK_KEY) if mask is None and isinstance(obs, dict) else mask


def _seats(rules: Any) -> list[tuple[int, ...]]:
    """The arguments that name each seat."""
    return [(n,) for n in range(len(rules.players))] if isinstance(rules, TorchGame) else [()]


def _first_masks(rules: Any, state: Any) -> list[Any]:
    seat = _seats(rules)[0]
    mask = given_mask(rules, state, seat, rules.observe(state, *seat))
    try:
        return each_mask(tuple(mask) if isinstance(mask, list) else mask, ROWS)[:1]
    except (TypeError, ValueError):
        raise RlcoreError(
            f"Each part of the action mask should have {ROWS} rows in a batch of {ROWS}."
        ) from None


def _first_legal_action(rules: Any, state: Any, spaces: Spaces) -> Any:
    """It checks each seat's observation and mask on the way."""
    observations, actions = ObservationCodec(spaces[0]), ActionCodec(spaces[1])
    layout, rows = actions.layout, []
    for seat in _seats(rules):
        obs = rules.observe(state, *seat)
        for leaf in observations.padding.sequences:
            _require_padded(leaf, obs)
        for leaf in observations.leaves:
            require_tensor(leaf.find(obs), leaf.name, (ROWS, *leaf.space.shape))
        row = torch.zeros(ROWS, layout.width)
        if (mask := given_mask(rules, state, seat, obs)) is not None:
            for piece in mask_pieces(actions.space, mask):
                require_tensor(piece, "The action mask", (ROWS, *getattr(piece, "shape", ())[1:]))
            legal = flat_mask(actions.space, mask)
            require_tensor(legal, "The action mask", (ROWS, layout.mask_width))
            scores = torch.zeros(ROWS, sum(layout.heads))
            row[:, : len(layout.heads)] = best_action(layout, scores, legal)
        rows.append(row)
    return decode(Decoder(actions), torch.stack(rows, 1), isinstance(rules, TorchGame))


def _require_padded(sequence: Leaf, obs: Any) -> None:
    given = sequence.find(obs)
    if not (isinstance(given, dict) and given.keys() == {ITEMS, PRESENT}):
        raise RlcoreError(f"{sequence.name} should be a dict of {ITEMS!r} and {PRESENT!r} flags.")
    shape: tuple[int, ...] = getattr(given[PRESENT], "shape", ())
    if len(shape) == 2 and shape[1] != sequence.space.slots:
        raise RlcoreError(f"{sequence.name} has {shape[1]} slots. Type env.max_items={shape[1]}.")


def decode(decoder: Decoder, rows: Tensor, is_game: bool) -> Any:
    """Actions as `step` takes them, from rows [B, P, H]."""
    each = [decoder(own) for own in rows.unbind(1)]
    return _stacked(each) if is_game else each[0]


def _stacked(each: list[Any]) -> Any:
    if isinstance(each[0], dict):
        return {key: _stacked([one[key] for one in each]) for key in each[0]}
    if isinstance(each[0], tuple):
        return tuple(_stacked([one[index] for one in each]) for index in range(len(each[0])))
    return torch.stack(each, 1)


def require_tensor(value: Any, name: str, *shapes: Any, dtype: torch.dtype | None = None) -> None:
    if not isinstance(value, Tensor):
        raise RlcoreError(f"{name} should be a tensor, not {type(value).__name__}.")
    if tuple(value.shape) not in [tuple(shape) for shape in shapes]:
        raise RlcoreError(
            f"{name} has shape {list(value.shape)} in a batch of {ROWS}, and should have "
            f"{list(shapes[0])}."
        )
    if dtype is not None and value.dtype != dtype:
        raise RlcoreError(f"{name} is {value.dtype}, and should be {dtype}.")
