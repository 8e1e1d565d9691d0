"""Keeps machine code on disk, beside numba's. A file that is damaged or lost only costs time."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from rlcore.native.jit import cache_folder

FILES_KEPT = 2000  # of some 15 kB each; the tests alone make several hundred
_DIGEST = hashlib.sha256().digest_size


def cached(source: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, which must depend on `source` alone."""
    folder = cache_folder()
    if folder is None:
        return build()
    file = folder / f"{hashlib.sha256(source.encode()).hexdigest()}.o"
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        digest, code = stored[:_DIGEST], stored[_DIGEST:]
        if digest == hashlib.sha256(code).digest():
            return code
    code = build()
    with contextlib.suppress(OSError):
        file.write_bytes(hashlib.sha256(code).digest() + code)
        _make_room(folder)
    return code


def _make_room(folder: Path) -> None:
    """The older half goes at once, so that the files' ages are seldom looked up."""
    files = list(folder.glob("*.o"))
    if len(files) > FILES_KEPT:
        files.sort(key=os.path.getmtime)
        for old in files[: len(files) // 2]:
            old.unlink()
