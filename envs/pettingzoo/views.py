"""What one side sees in N matches, as rows."""

from typing import Any

import numpy as np

from rlcore.interfaces import Array
from rlcore.spaces import MASK_KEY, ActionCodec, ObservationCodec, ObservationWriter

from .turns import Turns


class Views:
    """Fills `obs` [N, W] and `mask` [N, M]."""

    def __init__(self, count: int, observations: ObservationCodec, actions: ActionCodec) -> None:
        self.obs: Array = np.zeros((count, observations.layout.width), observations.layout.dtype)
        self.mask = np.ones((count, actions.layout.mask_width), bool)
        self._writer, self._actions = ObservationWriter(observations, self.obs), actions
        self._flags = np.ones(self.mask.shape, np.float32)
        self._shape = self.mask.shape[1:]  # a mask of this shape needs no conversion
        self._live = np.zeros(count, bool)

    def put(self, row: int, match: Turns, seat: int) -> None:
        obs, info = match.views[seat]
        self._live[row] = match.mover is not None
        embedded = isinstance(obs, dict) and MASK_KEY in obs
        legal: Any = obs[MASK_KEY] if embedded else info.get(MASK_KEY)
        flags: Any = 1 if legal is None else legal
        if legal is not None and getattr(legal, "shape", None) != self._shape:
            flags = self._actions.mask_flags(legal)
        if match.mover is None and not np.any(flags):
            # Games show no legal move out of turn, yet a truncation bootstraps from this view.
            flags = 1
            obs = obs | {MASK_KEY: np.ones_like(legal)} if embedded else obs
        self._writer.put(row, obs)
        self._flags[row] = flags

    def flush(self) -> None:
        self._writer.flush()
        self.mask[...] = self._actions.legal(self._flags, self._live)
