"""Spaces as plain data, so that a checkpoint holds them without pickling."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import State
from rlcore.spaces.notes import noted, notes_of
from rlcore.spaces.seated_space import SeatedSpace


def space_to_data(space: Space) -> State:
    """Describe a supported space, or a subclass of one, in JSON values and arrays."""
    notes = notes_of(space)
    return _described(space) | ({"notes": notes} if notes else {})


def space_from_data(data: State) -> Space:
    """The inverse of `space_to_data`. It builds none of the user's own classes."""
    return noted(_built(data), **data.get("notes", {}))


def _described(space: Space) -> State:
    if isinstance(space, SeatedSpace):
        return {
            "kind": "Seated",
            "players": list(space.players),
            "role_of": list(space.role_of),
            "views": [space_to_data(view) for view in space.views],
            "state_size": space.state_size,
            "shows_seat": space.shows_seat,
        }
    if isinstance(space, spaces.Dict):
        parts = [space_to_data(part) for part in space.values()]
        return {"kind": "Dict", "keys": [_plain(key) for key in space], "parts": parts}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [space_to_data(part) for part in space]}
    if isinstance(space, spaces.Sequence):
        return {
            "kind": "Sequence",
            "item": space_to_data(space.feature_space),
            "stack": space.stack,
        }
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": _plain(space.n)}
    dtype = str(space.dtype)
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "dtype": dtype, "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        nvec, start = _plain(space.nvec), _plain(space.start)
        return {"kind": "MultiDiscrete", "dtype": dtype, "nvec": nvec, "start": start}
    if isinstance(space, spaces.Box):
        return {
            "kind": "Box",
            "dtype": dtype,
            "shape": _plain(space.shape),
            "low": _bound(space.low),
            "high": _bound(space.high),
        }
    raise RlcoreError(f"{type(space).__name__} spaces are not supported.")


def _built(data: State) -> Space:
    match data["kind"]:
        case "Seated":
            views = list(map(space_from_data, data["views"]))
            seats = data["players"], data["role_of"], views
            return SeatedSpace(*seats, data["state_size"], data["shows_seat"])
        case "Dict":
            parts = map(space_from_data, data["parts"])
            keys: Any = [tuple(key) if isinstance(key, list) else key for key in data["keys"]]
            return spaces.Dict(list(zip(keys, parts, strict=True)))  # a list keeps its order
        case "Tuple":
            return spaces.Tuple(map(space_from_data, data["parts"]))
        case "Sequence":
            return spaces.Sequence(space_from_data(data["item"]), stack=data["stack"])
        case "MultiBinary":
            return spaces.MultiBinary(data["n"])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], start=data["start"], dtype=data["dtype"])
        case "Box":
            low, high = (
                np.array(data[side], data["dtype"]).reshape(data["shape"])
                for side in ("low", "high")
            )
            return spaces.Box(low, high, dtype=data["dtype"])
    raise RlcoreError(f"The checkpoint holds a space of unknown kind {data['kind']!r}.")


def _plain(value: object) -> Any:
    return np.asarray(value).tolist()


def _bound(values: np.ndarray) -> np.ndarray:
    """A copy, in a dtype that PyTorch can save."""
    return values.astype(np.float64 if values.dtype == np.longdouble else values.dtype).ravel()
