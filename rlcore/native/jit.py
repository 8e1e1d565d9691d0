"""The one way in which rlcore compiles a function."""

import contextlib
import functools
import hashlib
import pickle
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
from filelock import FileLock
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher

from rlcore.errors import RlcoreError

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise RlcoreError(
        "NUMBA_DISABLE_JIT is set, but rlcore's kernels call each other by address and cannot run "
        "as plain Python. Unset it. To step through a loss or a network, use compiled=false."
    )

# numba remarks at length on any state record that begins like `random.STREAM`.
warnings.filterwarnings(
    "ignore", "(?s).*considered a subtype", numba.NumbaExperimentalFeatureWarning
)

# numba's type hints miss that callers leave out an intrinsic's first argument.
intrinsic: Any = numba.extending.intrinsic


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first use, and cache on disk.

    The function may not allocate arrays. In return it does no reference counting, which otherwise
    dominates small functions that pass arrays around.
    """
    return _compile(function, forceinline=False)


def jit_inlined(function: Callable[..., Any]) -> Any:
    """As `jit`, for a function that would spend longer on passing its arrays than on its work."""
    return _compile(function, forceinline=True)


def jit_locked(function: Callable[..., Any]) -> Any:
    """As `jit`, for a function that looks at Python's objects, and so keeps Python's lock."""
    return _compile(function, forceinline=False, nogil=False)


def entry(function: Dispatcher, *examples: object) -> Callable[..., Any]:
    """The function's code for arguments of just the types of `examples`, which it does not check.

    Finding the arguments' types takes numba three quarters of the time of a call.
    """
    return function.compile(tuple(map(numba.typeof, examples)))


class Repeated:
    """Calls a function often with the arrays of one `source`, such as the rollout of a collector.

    Once a source has come for a while, it is called by its `entry`. So the source must decide the
    types of all the arguments.
    """

    CALLS_WORTH_AN_ENTRY = 100

    def __init__(self, function: Dispatcher) -> None:
        self._function = function
        self._code: Callable[..., Any] = function
        self._source: object = None
        self._calls = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Repeated, (self._function,)

    def call(self, source: object, *arguments: object) -> Any:
        if source is not self._source:
            self._source, self._code, self._calls = source, self._function, 0
        elif self._code is self._function:
            self._calls += 1
            if self._calls == self.CALLS_WORTH_AN_ENTRY:
                self._code = entry(self._function, *arguments)
        return self._code(*arguments)


def _compile(function: Callable[..., Any], forceinline: bool, nogil: bool = True) -> Any:
    options: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
    dispatcher: Any = numba.njit(function, nogil=nogil, forceinline=forceinline, **options)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder that it may write to
        _say_uncached()
    return dispatcher


@functools.cache
def cache_folder() -> Path | None:
    """Where numba keeps the compiled code of this folder, if anywhere can be written to."""
    try:
        return Path(FunctionCache(_compile).cache_path)
    except RuntimeError:
        return None


@functools.cache
def _say_uncached() -> None:
    print(
        "Compiled code cannot be cached, so every run compiles it again. Set NUMBA_CACHE_DIR to a "
        "folder that can be written to.",
        file=sys.stderr,
    )


class _Cache(FunctionCache):
    """numba's cache, mended in three ways.

    numba watches only a function's own file, and would go on running the old version of a callee
    edited elsewhere. This watches its folder and the folders of the compiled functions it imports.
    numba also writes index and data separately, so parallel jobs take turns. And a cache that is
    damaged or cannot be written costs only the time to compile.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.folders: set[Path] = {Path(function.__code__.co_filename).parent}
        for value in function.__globals__.values():
            cache = vars(value)["_cache"] if isinstance(value, Dispatcher) else None
            if isinstance(cache, _Cache):
                self.folders |= cache.folders
        self._cache_file._source_stamp = sorted(map(_digest, self.folders))

    def load_overload(self, signature: object, context: object) -> CompileResult | None:
        with contextlib.suppress(OSError), self._lock():
            try:
                return super().load_overload(signature, context)
            except Exception:  # unpickling a damaged file may raise anything
                self.flush()
        return None

    def save_overload(self, signature: object, result: CompileResult) -> None:
        try:
            with self._lock():
                super().save_overload(signature, result)
        except (OSError, EOFError, pickle.UnpicklingError):
            _say_uncached()

    def _lock(self) -> FileLock:
        return FileLock(Path(self.cache_path) / "numba.lock")


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()
