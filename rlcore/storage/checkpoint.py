"""The checkpoint file: a PyTorch archive of plain data, followed by its SHA-256.

contents.py describes that data.
"""

import contextlib
import hashlib
import os
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlcore.errors import RlcoreError
from rlcore.interfaces import State
from rlcore.storage.folder import replacing
from rlcore.storage.migrations import migrate_checkpoint
from rlcore.untrusted.imports import add_data

FORMAT = 8
_DIGEST_BYTES = 32
_CHUNK_BYTES = 1 << 20
_SMALL_ARRAY_BYTES = 1024
_ARRAY = "__array__"


def write_checkpoint(file: Path, state: Mapping[str, Any]) -> None:
    with replacing(file) as stream, _without_crc():
        try:
            torch.save(_packed({"format": FORMAT, **state}), stream)
        except RuntimeError as error:  # PyTorch buries a failed write under an error of its own
            raise error.__context__ or error from None
        stream.seek(0)
        stream.write(hashlib.file_digest(stream, "sha256").digest())


def read_checkpoint(file: Path) -> State:
    if not file.exists():
        raise RlcoreError(f"{file} does not exist.")
    add_data(file)
    if not is_intact(file):
        raise RlcoreError(f"{file} is damaged, or is no rlcore checkpoint: its checksum is wrong.")
    try:
        state = _unpacked(torch.load(file, map_location="cpu", weights_only=True))
        version = int(state["format"])
    except (pickle.UnpicklingError, RuntimeError, LookupError, TypeError, ValueError):
        raise RlcoreError(f"{file} is refused: it holds more than a run's plain data.") from None
    if not 1 <= version <= FORMAT:
        raise RlcoreError(
            f"{file} has format {version}, and this rlcore reads up to {FORMAT}. Upgrade rlcore."
        )
    for older in range(version, FORMAT):
        migrate_checkpoint(state, older)
    return state


def require_plain_data(value: Any) -> None:
    """Refuse what a checkpoint could not hold."""
    _packed(value)


def is_intact(file: Path) -> bool:
    try:
        if not file.is_file() or file.stat().st_size <= _DIGEST_BYTES:
            return False
        with file.open("rb") as stream:
            digest, size = hashlib.sha256(), os.fstat(stream.fileno()).st_size - _DIGEST_BYTES
            for start in range(0, size, _CHUNK_BYTES):
                digest.update(stream.read(min(_CHUNK_BYTES, size - start)))
            return digest.digest() == stream.read()
    except OSError as error:
        raise RlcoreError(f"Cannot read {file}: {error.strerror}.") from None


@contextlib.contextmanager
def _without_crc() -> Iterator[None]:
    """The archive's own checksums take long, and the SHA-256 covers it all."""
    before = torch.serialization.get_crc32_options()
    torch.serialization.set_crc32_options(False)
    try:
        yield
    finally:
        torch.serialization.set_crc32_options(before)


def _packed(value: Any) -> Any:
    """Only what a safe load accepts. Anything else would save silently and never load."""
    if isinstance(value, dict):
        return {_packed(key): _packed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_packed(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.ndarray):
        raw = np.require(value, requirements=["C", "W"]).reshape(-1).view(np.uint8)
        # Each tensor is a file in the archive, which is slow where there are many.
        is_small = len(raw) <= _SMALL_ARRAY_BYTES
        data = raw.tobytes().decode("latin-1") if is_small else torch.from_numpy(raw)
        return {_ARRAY: data, "dtype": value.dtype.str, "shape": value.shape}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.Tensor) or type(value) in (bool, int, float, str, type(None)):
        return value
    raise RlcoreError(f"A checkpoint holds only plain data, and not a {type(value).__name__}.")


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        if _ARRAY in value:
            data = value[_ARRAY]
            raw = bytearray(data, "latin-1") if isinstance(data, str) else data.numpy()
            return np.ndarray(value["shape"], _plain_dtype(value["dtype"]), raw)
        return {key: _unpacked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_unpacked, value))
    return value


def _plain_dtype(name: str) -> np.dtype:
    if np.dtype(name).hasobject:
        raise TypeError(name)
    return np.dtype(name)
