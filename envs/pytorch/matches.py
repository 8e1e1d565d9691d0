"""Keeps the states of N copies of a user's rules, and steps them with the compiled round."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from rlcore.collect.attributes import get_from_each, set_on_each
from rlcore.compiler.function import Compiled, Options
from rlcore.errors import RlcoreError
from rlcore.games import Matches, Round, Seats
from rlcore.interfaces import Array, Record, State
from rlcore.native.random import draw_noise, streams
from rlcore.spaces import Structure
from rlcore.spaces.leaves import require_finite

from .checks import like, try_out
from .round import FIELD, SHOWN, RoundFunction
from .rules import Rules

_NO_TERMS = SimpleNamespace()


class TorchMatches(Matches):
    """Each round replaces `obs`, `mask` and `to_move` with new arrays."""

    def __init__(
        self,
        rules: Rules,
        count: int,
        asked: Structure,
        show_seat: bool = False,
        critic_state: bool = False,
    ) -> None:
        self.rules, findings = rules, try_out(rules, asked)
        self.found_keys, self.extras = findings.structure.keys_found_for(asked), findings.extras
        players = [str(player) for player in getattr(rules, "players", ["player"])]
        own_spaces = [findings.spaces] * len(players)
        self.seats = Seats.of_game(
            players, own_spaces, findings.state_size * critic_state, show_seat
        )
        self._function = RoundFunction(rules, self.seats, findings)
        self._columns = [FIELD + name for name in self._function.names]
        self._images = self.seats.observations.layout.images
        self.compile("auto")

        self.rng = streams(0, count)
        self._noise = np.zeros((count, findings.draws), np.float32)
        self._held: dict[str, Array] = {}  # the state's fields, and the clock
        self.ending: Sequence[Array] = ()  # the fields as the first copy's last episode ended
        self.reset(0)

    def compile(self, compiled: Any) -> None:
        """`compiled` is as the run's key of that name."""
        self.round = Compiled(self._function.play, Options(compiled), "its code", by_row=True)

    def describe_backend(self) -> str:
        return f"PyTorch ({self.round.fallback_reason})" if self.round.reason else "compiled"

    def reset(self, seed: int) -> None:
        self.rng[:] = streams(seed, len(self.rng))
        draw_noise(self.rng, self._noise, 0, True, 0.0)
        with torch.no_grad():
            first = self._function.begin(torch.tensor(self._noise))
        results = [np.array(result.numpy(), order="C") for result in first]
        self._held = dict(zip(self._columns, results, strict=False))
        self._held["clock"] = np.zeros(len(self.rng), np.float32)
        fields = len(self._columns)
        self._show(results[fields:], results[:fields])

    def play(self, actions: Array, active: Array | None = None) -> Round:
        if active is None or active.all():
            return self._play_all(actions)
        if not active.any():
            return Round.blank(self.obs, self.mask)
        # Those that stand still are lent another's state and move, since theirs may be illegal.
        idle, lender = ~active, active.argmax()
        kept = {name: array[idle] for name, array in self.arrays().items()}
        for array in self._held.values():
            array[idle] = array[lender]
        played = self._play_all(np.where(active[:, None, None], actions, actions[lender]))
        for name, array in self.arrays().items():
            array[idle] = kept[name]
        for outcome in played[:4]:
            outcome[idle] = 0
        return played

    def batch(self, actions: Array) -> SimpleNamespace:
        """What `round` takes."""
        return SimpleNamespace(noise=self._noise, action=actions, **self._held)

    def split(self, results: Sequence[Array]) -> tuple[dict[str, Array], Any, Any, Any]:
        """What `round` gives: the next state and clock, what is shown, the outcome, the ending."""
        fields = len(self._columns)
        middle = fields + SHOWN + len(self._images)
        held = dict(zip(self._columns, results, strict=False)) | {"clock": results[-fields - 1]}
        return held, results[fields:middle], results[middle : -fields - 1], results[-fields:]

    def arrays(self) -> dict[str, Array]:
        """All that it holds of each copy, each [N, ...]."""
        shown = {"seen": self.obs, "legal": self.mask, "to move": self.to_move}
        return self._held | shown | {"chance": self.rng}

    def state_dict(self) -> State:
        arrays = self.arrays() | {"chance": self.rng["rng"]}
        copies = {name: array.copy() for name, array in arrays.items()}
        return {"arrays": copies, "compiled": self.round.state_dict()}

    def load_state_dict(self, state: State) -> None:
        arrays, saved = self.arrays() | {"chance": self.rng["rng"]}, state["arrays"]
        for name in arrays | saved:
            if name not in arrays.keys() & saved.keys() or arrays[name].shape != saved[name].shape:
                raise RlcoreError(
                    f"The env's {name} is not as it was when the run was saved, so its episodes "
                    "cannot go on. To train on with the changed env, use init."
                )
            arrays[name][...] = saved[name]
        self.round.load_state_dict(state["compiled"])

    def record(self, ended: bool) -> Record:
        """The first copy's state, by field."""
        fields = self._first_state(ended)
        kinds = [(name, value.dtype, value.shape) for name, value in fields.items()]
        return np.array([tuple(fields.values())], kinds)[0]

    def picture(self, ended: bool) -> Array:
        fields = {name: torch.tensor(value) for name, value in self._first_state(ended).items()}
        return np.asarray(self.rules.picture(like(self._function.example, fields)), np.uint8)

    def set_attr(self, name: str, value: Any) -> None:
        set_on_each([[self.rules]], name, value)

    def get_attr(self, name: str) -> list[Any]:
        return get_from_each([[self.rules]] * len(self.rng), name)

    def _first_state(self, ended: bool) -> dict[str, Array]:
        arrays = self.ending if ended else [self._held[name] for name in self._columns]
        return {name: x[0] for name, x in zip(self._function.names, arrays, strict=True)}

    def _play_all(self, actions: Array) -> Round:
        draw_noise(self.rng, self._noise, 0, True, 0.0)
        results = self.round(self.batch(actions), _NO_TERMS)
        if self.round.reason:  # PyTorch's results may be views of one another
            results = tuple(np.array(result, order="C") for result in results)
        self._held, shown, outcome, moved = self.split(results)
        reward, terminated, truncated, over, columns, mask, *rest = outcome
        pixels, extras = rest[: len(self._images)], rest[len(self._images) :]
        if over[0]:
            self.ending = moved
        self._show(shown, moved, reward, (columns, *pixels))
        played = Round(reward, terminated, truncated, over, self._rows(columns, pixels), mask)
        for name, values in zip(self.extras, extras, strict=True):
            require_finite(values, f"The extra {name}")
        return played._replace(extras=dict(zip(self.extras, extras, strict=True)))

    def _show(
        self,
        shown: Sequence[Array],
        fields: Sequence[Array],
        reward: Array | None = None,
        last_sight: Sequence[Array] = (),
    ) -> None:
        """The other arguments only serve to name the cause, if something is unsound."""
        is_sound, is_stuck, self.to_move, self.mask, columns, *pixels = shown
        if 0 in is_sound.tobytes():  # faster than `all`
            self._refuse(fields, reward, [*last_sight, columns, *pixels], is_stuck)
        self.obs = self._rows(columns, pixels)

    def _rows(self, columns: Array, pixels: Sequence[Array]) -> Array:
        if not pixels:
            return columns
        images = [x.astype(one.dtype) for x, one in zip(pixels, self._images, strict=True)]
        parts = (x.reshape(*x.shape[:2], x[0, 0].size).view(np.uint8) for x in (columns, *images))
        return np.concatenate(list(parts), 2)

    def _refuse(
        self, fields: Sequence[Array], reward: Array | None, seen: list[Array], is_stuck: Array
    ) -> None:
        for name, values in zip(self._columns, fields, strict=True):
            if np.isnan(values).any():
                raise RlcoreError(f"{name} holds NaN.")
        if reward is not None:
            require_finite(reward, "The reward")
        for values in seen:
            require_finite(values, "The observation")
        if is_stuck.any():
            raise RlcoreError("The action mask leaves no legal action to a player who is to move.")
        raise RlcoreError(f"A discrete observation lies outside {self.rules.observation_space}.")
