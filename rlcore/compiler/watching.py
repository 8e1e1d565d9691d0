"""A profiler hook that tells the guards which code runs, and which calls cannot be repeated."""

import contextlib
import functools
import gc
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from rlcore.compiler.guards import Guards

_PURE = {"builtins", "math", "_operator", "itertools", "_functools", "_abc", "collections"}
_PURE |= {"torch", "numpy"}
_IMPURE = {"print", "open", "input", "numpy", "tolist", "data_ptr", "manual_seed"}


@contextlib.contextmanager
def watching(guards: Guards) -> Iterator[None]:
    muted = 0  # the depth within code that is no part of the function

    def on_event(frame: FrameType, event: str, called: Any) -> None:
        nonlocal muted
        if muted:
            muted += {"call": 1, "return": -1}.get(event, 0)
        elif frame.f_globals is globals():
            return
        elif event == "call" and _is_service(frame):
            muted = 1
        elif event == "call":
            trusted = _package(frame) in ("torch", "numpy", "contextlib")
            guards.enter(frame.f_code, None if trusted else frame.f_globals)
        elif event == "c_call":
            foreign = _package(frame) not in ("torch", "contextlib")
            if _is_impure(called, foreign):
                guards.obstacle = f"a call of {called.__name__}()"
            elif foreign and called in (getattr, hasattr, setattr):
                guards.guess_names([*frame.f_code.co_consts, *frame.f_locals.values()])

    profiler: Any = sys.getprofile()
    collecting = gc.isenabled()
    gc.disable()  # or the finaliser of some stray object could pass for part of the function
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(None)
        getattr(profiler, "enable", functools.partial(sys.setprofile, profiler))()
        if collecting:
            gc.enable()


def _is_service(frame: FrameType) -> bool:
    """Loading, recording, or what PyTorch asks of Python's library."""
    library = _package(frame)
    return (
        (library in sys.stdlib_module_names and _package(frame.f_back) == "torch")
        or library == "importlib"
        or frame.f_globals.get("__name__") == "torch._ops"
        or frame.f_code.co_name == "__torch_dispatch__"
    )


def _is_impure(called: Any, foreign: bool) -> bool:
    """Of a function that is not written in Python. `foreign` if its caller is not PyTorch."""
    if isinstance(called.__self__, torch.Tensor):
        return called.__name__ in _IMPURE
    if isinstance(called.__self__, torch.Generator) or "dlpack" in called.__name__:
        return True
    library = (called.__module__ or type(called.__self__).__module__).partition(".")[0]
    return foreign and (library not in _PURE or called.__name__ in _IMPURE)


def _package(frame: FrameType | None) -> str:
    return str(frame and frame.f_globals.get("__name__")).partition(".")[0]
