"""The nested batches that a vector env gives and takes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcore.spaces.leaves import as_array

if TYPE_CHECKING:
    import torch

Info = Mapping[str, Any]


def device_of(batch: Any) -> "torch.device | None":
    """The PyTorch device of its tensors, or None if it holds arrays."""
    while isinstance(batch, Mapping | tuple) and batch:
        batch = next(iter(batch.values() if isinstance(batch, Mapping) else batch))
    return batch.device if hasattr(batch, "detach") else None


def on_device(batch: Any, device: "torch.device | None") -> Any:
    """Its arrays as tensors, unless `device` is None."""
    if device is None:
        return batch
    if isinstance(batch, dict):
        return {key: on_device(part, device) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(on_device(part, device) for part in batch)
    import torch

    return torch.as_tensor(batch, device=device)


def row_of(batch: Any, index: int) -> Any:
    """One env's part of a batch, or of an array of objects."""
    if isinstance(batch, Mapping):
        return {key: row_of(part, index) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row_of(part, index) for part in batch)
    return batch[index]


def batched_info(infos: Sequence[Any]) -> dict[str, Any]:
    """The numbers and arrays in each env's info, or None, in the form of a vector env's info."""
    batch: dict[str, Any] = {}
    for index, info in enumerate(infos):
        for key, given in (info or {}).items():
            try:
                value = as_array(given)
            except (ValueError, TypeError, RuntimeError):  # a list of unlike things
                continue
            if value.dtype.kind not in "biuf":
                continue
            if key not in batch:
                batch[key] = np.zeros((len(infos), *value.shape))
                batch[f"_{key}"] = np.zeros(len(infos), bool)
            if value.shape == batch[key].shape[1:]:
                batch[key][index], batch[f"_{key}"][index] = value, True
    return batch


def info_of(info: Info, index: int) -> dict[str, Any]:
    """The numbers that one env put in a batched info."""
    return {
        key: values[index]
        for key, values in info.items()
        if getattr(values, "ndim", 0) and key[:1] != "_"
        if f"_{key}" not in info or info[f"_{key}"][index]
    }
