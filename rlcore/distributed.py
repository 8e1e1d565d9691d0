"""One run over several processes, its ranks, as torchrun starts them.

PyTorch is imported only when there are several.
"""

import atexit
import contextlib
import functools
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from rlcore.errors import RlcoreError

if TYPE_CHECKING:
    from torch import Tensor
    from torch.distributed import Store

T = TypeVar("T")

SECONDS_TO_CALL_DEAD = 45
_SECONDS_BETWEEN_BEATS = 1
_FEW_RANKS, _SMALL_BYTES = 4, 1 << 18
_ANOTHER_STOPPED = "Another process of this run has stopped. The last checkpoint stands."


def rank_count() -> int:
    launched = {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys()
    return int(os.environ["WORLD_SIZE"]) if launched else 1


def is_first_rank() -> bool:
    """Whether this process is the one that writes and prints."""
    return rank_count() == 1 or os.environ["RANK"] == "0"


class Ranks:
    """A process on its own. Where there are several, each must make every call, in one order."""

    rank = local_rank = 0
    count = local_count = 1  # `local` is within this machine
    met_before = False  # in an earlier attempt, which torchrun need not have counted

    def all_reduce(self, tensor: "Tensor") -> None:
        """Sum a tensor over the ranks, in place."""

    def any(self, *flags: bool) -> tuple[bool, ...]:
        """For each flag, whether any rank has raised it."""
        return flags

    def from_first(self, value: T) -> T:
        return value

    def from_others(self, value: T) -> list[T]:
        """On the first rank, the values of the rest in order. Elsewhere, nothing."""
        return []

    def watching(self) -> contextlib.AbstractContextManager[None]:
        """Within the block, this process ends if another falls silent."""
        return contextlib.nullcontext()


@functools.cache
def join_ranks() -> Ranks:
    """Wait for the other processes. They stay joined for as many runs as the script makes."""
    return Ranks() if rank_count() == 1 else _Several()


def agree_on_prefix(store: "Store", rank: int, count: int) -> str:
    """A prefix for keys that no earlier attempt has used, once all the ranks have arrived.

    torchrun's store outlives a restart, and each machine's agent counts the restarts by itself.
    So each rank asks under a random name, and the first answers with a name of its own.
    """
    name, patience = uuid.uuid4().hex, timedelta(seconds=SECONDS_TO_CALL_DEAD)
    if rank:
        store.set(f"rlcore/asking/{rank}", name)
        store.wait([f"rlcore/answer/{name}"], patience)
        name = store.get(f"rlcore/answer/{name}").decode()
    store.set(f"rlcore/{name}/arrived/{rank}", "")
    arrivals = [f"rlcore/{name}/arrived/{other}" for other in range(count)]
    if rank:
        store.wait(arrivals, patience)
        return f"rlcore/{name}"

    deadline = time.monotonic() + SECONDS_TO_CALL_DEAD
    while missing := [other for other in range(count) if not store.check([arrivals[other]])]:
        if time.monotonic() > deadline:
            raise RuntimeError(f"Rank {missing[0]} is missing")
        for question in (f"rlcore/asking/{other}" for other in missing):
            if store.check([question]):
                store.set(f"rlcore/answer/{store.get(question).decode()}", name)
        time.sleep(0.01)
    return f"rlcore/{name}"


class _Several(Ranks):
    def __init__(self) -> None:
        import torch
        from torch import distributed

        self._torch, self._distributed = torch, distributed
        with _connection("Not every process of this run has started."):
            store, self.rank, self.count = next(distributed.rendezvous("env://"))
            prefix = agree_on_prefix(store, self.rank, self.count)
            self.met_before = store.add(f"rlcore/attempts/{self.rank}", 1) > 1
            self._store: Any = distributed.PrefixStore(prefix, store)
            if not distributed.is_initialized():
                with _starting_patient_threads():
                    distributed.init_process_group(
                        "cpu:gloo,cuda:nccl" if self._all_have_nccl() else "gloo",
                        store=self._store,
                        rank=self.rank,
                        world_size=self.count,
                        # The others wait while the first evaluates. Heartbeats find the dead.
                        timeout=timedelta(days=7),
                    )
                atexit.register(distributed.destroy_process_group)
        self.local_rank = int(os.environ.get("LOCAL_RANK", 0))
        self.local_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    def _all_have_nccl(self) -> bool:
        """Windows has CUDA without it. Gloo then carries the GPUs' tensors too."""
        has_nccl = self._torch.cuda.is_available() and self._distributed.is_nccl_available()
        self._store.set(f"nccl/{self.rank}", str(has_nccl))
        return all(self._store.get(f"nccl/{rank}") == b"True" for rank in range(self.count))

    def all_reduce(self, tensor: "Tensor") -> None:
        with _connection():
            if tensor.is_cpu and tensor.nbytes <= _SMALL_BYTES and self.count <= _FEW_RANKS:
                self._exchange(tensor)
            else:
                self._distributed.all_reduce(tensor)

    def _exchange(self, tensor: "Tensor") -> None:
        """One message to each rank. Gloo's ring takes several rounds, and a thread's help."""
        parts = [self._torch.empty_like(tensor) for _ in range(self.count)]
        parts[self.rank] = tensor
        others = [rank for rank in range(self.count) if rank != self.rank]
        transfers: list[Any] = [self._distributed.irecv(parts[rank], rank) for rank in others]
        transfers += [self._distributed.isend(tensor, rank) for rank in others]
        for transfer in transfers:
            transfer.wait()
        tensor.copy_(sum(parts[1:], parts[0]))  # in one order, so that all round alike

    def any(self, *flags: bool) -> tuple[bool, ...]:
        counts = self._torch.tensor(flags, dtype=self._torch.int32)
        self.all_reduce(counts)
        return tuple(counts.bool().tolist())

    def from_first(self, value: T) -> T:
        box = [value]
        with _connection():
            self._distributed.broadcast_object_list(box, 0, device=self._torch.device("cpu"))
        return box[0]

    def from_others(self, value: T) -> list[T]:
        values: Any = [None] * self.count if self.rank == 0 else None
        with _connection():
            self._distributed.gather_object(value if self.rank else None, values, 0)
        return values[1:] if values else []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """A machine that vanishes closes no connection, and neither does a frozen process."""
        self.any(False)  # the clock starts once all are here
        done, heard = threading.Event(), threading.Event()
        threads = [
            threading.Thread(target=target, args=(done, heard), daemon=True)
            for target in (self._beat, self._listen)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            for thread in threads:
                thread.join(2 * _SECONDS_BETWEEN_BEATS)

    def _beat(self, done: threading.Event, heard: threading.Event) -> None:
        """Count up in the shared store, and set `heard` each time that all the others have."""
        keys = [f"beats/{rank}" for rank in range(self.count)]
        with contextlib.suppress(RuntimeError):  # the store has gone, so nothing more is heard
            store, before = self._store.clone(), [b""] * self.count
            while not done.is_set():
                store.add(keys[self.rank], 1)
                now = store.multi_get(keys) if store.check(keys) else before
                if all(new != old for new, old in zip(now, before, strict=True)):
                    before = now
                    heard.set()
                done.wait(_SECONDS_BETWEEN_BEATS)

    def _listen(self, done: threading.Event, heard: threading.Event) -> None:
        """Apart from `_beat`, which hangs if it is the store's machine that has vanished."""
        silence = 0
        while not done.wait(_SECONDS_BETWEEN_BEATS):
            silence = 0 if heard.is_set() else silence + _SECONDS_BETWEEN_BEATS
            heard.clear()
            if silence >= SECONDS_TO_CALL_DEAD:
                print(f"Error: {_ANOTHER_STOPPED}", file=sys.stderr, flush=True)
                os._exit(1)  # the main thread is waiting in a call that cannot be interrupted


@contextlib.contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """On Linux, threads that start within the block do not take the core from a running one.

    Gloo's would otherwise interrupt the holder of a lock, and then spin waiting for that lock.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    with contextlib.suppress(OSError):  # a sandbox may forbid it
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@contextlib.contextmanager
def _connection(fault: str = _ANOTHER_STOPPED) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        first_line = str(error).strip().partition("\n")[0]
        message = first_line.rpartition("] ")[2]  # after gloo's [file:line]
        cause = message.partition(". ")[0]
        raise RlcoreError(f"{fault} ({cause})") from error
