"""A match's positions and events, in the form that the page draws. A match of T steps has T + 1."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rlcore.interfaces import Array

from .. import constants as c
from ..state import REWARD_TERMS

if TYPE_CHECKING:
    from rlcore.what_if import Episode

_UNDRAWN = {"obs", "mask", "action"}


class Frames:
    """`teams` [T + 1, 2] holds blue's and red's records, and `side` is the agent's."""

    def __init__(self, episode: Episode, weights: dict[str, float]) -> None:
        states = np.append(episode.states, episode.last_state)
        self.teams, self.side = states["teams"], int(states["side"][0])
        self._weights = [weights[term] for term in REWARD_TERMS]

    def columns(self) -> list[dict[str, Any]]:
        """For each side, nested as a team's record is, with a list over time at each leaf."""
        return [_columns(self.teams[:, side]) for side in range(2)]

    def reward_terms(self) -> dict[str, Array]:
        """What each term with a weight paid the agent at each step, [T]."""
        tally = self.teams["tally"][1:, self.side]
        weighted = zip(REWARD_TERMS, self._weights, strict=True)
        return {term: weight * tally[term] for term, weight in weighted if weight}

    def events(self) -> list[dict[str, Any]]:
        """Each at the step that caused it, with the side that did it."""
        tally, skill = self.teams["tally"][1:], self.teams["action"][1:, :, c.SKILL]
        happened = {
            "ultimate": skill == c.ULTIMATE,
            "flash": skill == c.FLASH,
            "recall": skill == c.RECALL,
            "kill": tally["kill"] > 0,
            "tower": tally["tower"] > 0,
            "win": tally["win"] > 0,
        }
        return [
            {"kind": kind, "step": step, "side": side}
            for kind, where in happened.items()
            for step, side in np.argwhere(where).tolist()
        ]


def _columns(records: Array) -> Any:
    if not records.dtype.names:
        return records.round(2).tolist()
    return {name: _columns(records[name]) for name in records.dtype.names if name not in _UNDRAWN}
