"""Runs groups of envs in subprocesses, each spoken to through its standard input and output.

`multiprocessing` would either fork PyTorch's threads or run the user's script again.
"""

import contextlib
import functools
import inspect
import os
import pickle
import random
import signal
import subprocess
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import cloudpickle
import numpy as np

from rlcore.errors import RlcoreError
from rlcore.untrusted.imports import as_data, data_in_use
from rlcore.untrusted.writes import current_watch

_SECONDS_TO_CLOSE = 5
# The trainer's import path is taken on only once the run folders on it are hidden.
_PROGRAM = f"""
import pickle, sys
root, data, path = pickle.load(sys.stdin.buffer)
sys.path.append(root)
from {as_data.__module__} import as_data
with as_data(*data):
    sys.path[:] = path
    from {__name__} import serve
    serve()
"""


class Worker:
    """Lives in a subprocess. A request goes to its method of that name, or else to `group`."""

    group: Any = None  # the envs
    buffers: Sequence[memoryview] = ()  # which are sent after each answer

    def set_attr(self, name: str, value: bytes) -> None:
        self.group.set_attr(name, pickle.loads(value))

    def get_attr(self, name: str) -> bytes:
        return pickled(self.group.get_attr(name), f"Its attribute {name!r}")


class Processes:
    """A `worker` for each list of `targets`, into which that one's `buffers` are read."""

    def __init__(self, worker: type[Worker], targets: Sequence[Sequence[memoryview]]) -> None:
        self._targets = targets
        root = Path(inspect.getfile(RlcoreError)).parents[1]
        start = str(root), list(map(str, data_in_use())), sys.path  # what `_PROGRAM` reads first
        self.processes = [_launch() for _ in targets]
        with self.closed_on_failure():
            self._send([start] * len(targets))
            self._send([(current_watch(), worker)] * len(targets))

    @contextlib.contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def ask_all(self, *message: object) -> list[Any]:
        return self.ask([message] * len(self.processes))

    def set_attr(self, name: str, value: Any) -> None:
        self.ask_all("set_attr", name, pickled(value, f"The value for {name!r}"))

    def get_attr(self, name: str) -> list[Any]:
        return [
            value for answer in self.ask_all("get_attr", name) for value in pickle.loads(answer)
        ]

    def close(self) -> None:
        for process in self.processes:
            with contextlib.suppress(OSError):
                process.stdin.close()  # a worker ends when its input does
            process.stdout.close()
        for process in self.processes:
            try:
                process.wait(_SECONDS_TO_CLOSE)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def ask(self, messages: Sequence[object]) -> list[Any]:
        """Send one message to each of the first workers, and only then wait for their answers.

        An answer is a pickle, followed by the bytes of the worker's share of the arrays.
        """
        self._send(messages)
        answers = []
        for process, targets, _ in zip(self.processes, self._targets, messages, strict=False):
            try:
                answers.append(pickle.load(process.stdout))
                if isinstance(answers[-1], RlcoreError):
                    continue
                for target in targets:
                    if process.stdout.readinto(target) < len(target):
                        raise EOFError
            except (OSError, EOFError, pickle.UnpicklingError):
                raise self._death(process) from None
        for answer in answers:
            if isinstance(answer, RlcoreError):
                raise answer
        return answers

    def _send(self, messages: Sequence[object]) -> None:
        for process, message in zip(self.processes, messages, strict=False):
            try:
                process.stdin.write(pickle.dumps(message))
                process.stdin.flush()
            except OSError:  # a dead pipe is BrokenPipeError, or EINVAL on Windows
                raise self._death(process) from None

    def _death(self, process: subprocess.Popen) -> RlcoreError:
        self.close()
        code = process.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return RlcoreError(f"An env worker died: process {process.pid} {how}.")


def shares(count: int, workers: int) -> list[slice]:
    """Which of `count` envs each worker has."""
    parts = np.array_split(np.arange(count), min(workers, count))
    return [slice(int(part[0]), int(part[-1]) + 1) for part in parts]


def pickled(value: object, what: str) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise RlcoreError(
            f"{what} cannot be sent to a worker or back ({error}). Set env.workers=0."
        ) from None


def bytes_of(arrays: Sequence[np.ndarray], share: slice = slice(None)) -> list[memoryview]:
    """The bytes of some envs' rows in each array [N, ...]."""
    return [array[share].data.cast("B") for array in arrays if array.size]


def _stop_signals() -> set[signal.Signals]:
    """What a terminal, a container or a cluster sends to every process of a job."""
    preemption = "SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2").removeprefix("SIG")
    names = {"SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGBREAK", preemption}
    return {getattr(signal, name) for name in names if hasattr(signal, name)}


def _launch() -> Any:
    with _signals_held():  # the worker inherits this, so that it is safe while it starts
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": "1", **os.environ},
            start_new_session=True,
        )


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _stop_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _leave_stopping_to_the_trainer() -> None:
    """It needs its envs until it has saved. An env's own subprocesses must still be stoppable."""
    numbers = _stop_signals()
    for number in numbers:
        signal.signal(number, lambda *_: None)  # unlike SIG_IGN, this does not outlast an exec
    if sys.platform != "win32":
        os.register_at_fork(
            after_in_child=lambda: [signal.signal(number, signal.SIG_DFL) for number in numbers]
        )
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


def serve() -> None:
    """A worker's whole life."""
    _leave_stopping_to_the_trainer()
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb", buffering=1 << 16)
    os.dup2(2, 1)  # whatever the env prints must stay out of the answers
    watch, worker = pickle.load(requests)  # no watch unless the env is a stored run's
    work = functools.partial(_answer, worker(), requests, answers)
    try:
        if watch:
            watch.build(work)
        else:
            work()
    except RlcoreError as error:  # as the envs were closed, when the trainer no longer listens
        sys.exit(str(error))


def _answer(worker: Worker, requests: BinaryIO, answers: BinaryIO) -> None:
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError), answers:
        answer: list[bytes | memoryview]
        while True:
            name, *arguments = pickle.load(requests)
            try:
                method = getattr(worker, name, None) or getattr(worker.group, name)
                answer = [pickle.dumps(method(*arguments)), *worker.buffers]
            except RlcoreError as error:
                answer = [pickle.dumps(error)]
            except Exception as error:
                traceback.print_exc()
                answer = [pickle.dumps(RlcoreError(f"In an env worker, it raised {error!r}."))]
            answers.writelines(answer)
            answers.flush()
    if worker.buffers:
        worker.group.close()


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
