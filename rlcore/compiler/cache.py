"""Keeps machine code on disk, beside numba's. A file that is damaged or lost only costs time."""

import contextlib
import hashlib
import os
from collections.abc import Callable

from rlcore.native.jit import cache_folder

FILES_KEPT = 500  # of some 50 kB each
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
        for old in sorted(folder.glob("*.o"), key=os.path.getmtime)[:-FILES_KEPT]:
            old.unlink()
    return code
