"""What a run borrows from its process and gives back, since a sweep's jobs share one."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from rlcore.interfaces import State
from rlcore.native.random import derive_seed
from rlcore.runs.seeds import Stream
from rlcore.runs.spinning import giving_way

# Threads share the global generators, so their runs take turns.
ONE_RUN_AT_A_TIME = threading.RLock()


def global_generators() -> State:
    """The state of the generators that PyTorch's layers and many users' envs draw from."""
    state = {
        "cpu": torch.get_rng_state(),
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
    }
    if torch.cuda.is_initialized():
        state["cuda"] = torch.cuda.get_rng_state()
    return state


def set_global_generators(state: State) -> None:
    """Set those that `state` holds."""
    setters: dict[str, Callable[[Any], object]] = {
        "cpu": torch.set_rng_state,
        "python": random.setstate,
        "numpy": _set_numpy_state,
    }
    if torch.cuda.is_initialized():
        setters["cuda"] = torch.cuda.set_rng_state
    for name in state.keys() & setters.keys():
        setters[name](state[name])


def _set_numpy_state(state: State) -> None:
    """NumPy reads its usual generator's key a number at a time, which is quicker from a list."""
    if state["bit_generator"] == "MT19937":
        state = state | {"state": state["state"] | {"key": state["state"]["key"].tolist()}}
    np.random.set_state(state)


@contextlib.contextmanager
def kept_globals() -> Iterator[None]:
    """Whatever the block draws from the global generators leaves no trace."""
    before = global_generators()
    try:
        yield
    finally:
        set_global_generators(before)


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    with kept_globals():
        seed = derive_seed(seed, Stream.GLOBAL_GENERATORS)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():  # or else the seed would wait, and replace the user's
            torch.cuda.manual_seed(seed)
        yield


@contextlib.contextmanager
def current_device(device: str) -> Iterator[None]:
    """Make a GPU the one whose generator is seeded and saved, and its results repeatable."""
    if torch.device(device).type != "cuda":
        yield
        return
    torch.cuda.init()
    with torch.cuda.device(torch.device(device).index), _deterministic_cudnn():
        yield


@contextlib.contextmanager
def _deterministic_cudnn() -> Iterator[None]:
    """Left alone, cuDNN may sum gradients in any order, so one seed gives different runs."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with giving_way(count):
            yield
    finally:
        torch.set_num_threads(before)
