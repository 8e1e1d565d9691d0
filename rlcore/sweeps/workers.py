"""Sets up each process of a parallel sweep, before its first job."""

import contextlib
import functools
import itertools
import os
import signal
import threading
import time
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

BUSY = threading.Lock()  # held while a job runs
ORPHANED = threading.Event()
_claims: list[BaseFileLock] = []


@functools.cache
def start_worker(sweep: int, folder: Path, gpus: tuple[str, ...]) -> None:
    """Each job calls it, and it acts once. `sweep` is the id of the process that waits for them."""
    # These reach idle workers too, and joblib kills them all, unsaved, if one dies.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    if len(gpus) > 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = claim_gpu(folder, gpus)
    threading.Thread(target=_end_with, args=(sweep,), daemon=True).start()


def stop_workers() -> None:
    """joblib would keep them for minutes, with their GPUs and this sweep's environment."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()


def visible_gpus() -> tuple[str, ...]:
    """As CUDA_VISIBLE_DEVICES names them."""
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return tuple(listed.split(",")[:count] if listed else map(str, range(count)))


def claim_gpu(folder: Path, gpus: tuple[str, ...]) -> str:
    """One of those with the fewest workers. The claim lasts as long as the process."""
    for place in itertools.count():
        lock = FileLock(folder / f".worker-{place}.lock", thread_local=False)
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0)
            _claims.append(lock)
            break
    return gpus[place % len(gpus)]


def _end_with(sweep: int) -> None:
    """If the sweep is killed, save the job and exit. joblib's workers would wait for minutes."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(sweep)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    ORPHANED.set()
    with BUSY:
        os._exit(1)
