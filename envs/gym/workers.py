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
import gymnasium
import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.untrusted.imports import as_data, data_in_use
from rlcore.untrusted.writes import current_watch

from .base import Stepper
from .group import Group
from .making import Recipe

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


class Workers(Stepper):
    """Behaves as one `Group` of `count` envs. `spec` is registered in each worker first."""

    def __init__(
        self,
        recipe: Recipe,
        spec: EnvSpec | None,
        count: int,
        spaces: tuple[Space, Space],
        info_stats: Sequence[str],
        workers: int,
    ) -> None:
        super().__init__(count, spaces, info_stats)
        parts = np.array_split(np.arange(count), min(workers, count))
        self._shares = [slice(part[0], part[-1] + 1) for part in parts]
        self._targets = [_buffers(self, share) for share in self._shares]
        self._order = _pickled((recipe, spec, spaces, info_stats), "It")
        root = Path(inspect.getfile(RlcoreError)).parents[1]
        start = str(root), list(map(str, data_in_use())), sys.path  # what `_PROGRAM` reads first
        self.processes = [_launch() for _ in parts]
        try:
            self._send([start] * len(parts))
            self._send([current_watch()] * len(parts))
            self.build()
        except BaseException:
            self.close()
            raise

    def build(self) -> None:
        """Have each worker make its envs, in place of any that it has."""
        # Envs that were built here would draw from this generator, which a run seeds.
        seeds = np.random.randint(2**31, size=len(self._shares)).tolist()
        counts = [int(share.stop - share.start) for share in self._shares]
        self._ask([("build", self._order, *own) for own in zip(counts, seeds, strict=True)])

    def reset(self, seeds: Array) -> None:
        self._ask([("reset", seeds[share]) for share in self._shares])

    def step(self, actions: Array, active: Array | None) -> None:
        actions = actions.astype(np.float32, copy=False)
        messages = [
            ("step", actions[share].tobytes(), None if active is None else active[share])
            for share in self._shares
        ]
        answers = self._ask(messages)
        if self._extras_reader:
            for share, extras in zip(self._shares, answers, strict=True):
                for name, values in extras.items():
                    self._extras_reader.put(name, share, values)

    def read_extras(self, names: Sequence[str]) -> None:
        super().read_extras(names)
        self._ask([("read_extras", names)] * len(self.processes))

    def set_attr(self, name: str, value: Any) -> None:
        pickled = _pickled(value, f"The value for {name!r}")
        self._ask([("set_attr", name, pickled)] * len(self.processes))

    def get_attr(self, name: str) -> list[Any]:
        answers = self._ask([("get_attr", name)] * len(self.processes))
        return [value for answer in answers for value in pickle.loads(answer)]

    def watch(self) -> None:
        self._ask([("watch",)] * len(self.processes))

    def render(self) -> Any:
        return self._ask([("render",)])[0]

    def render_ending(self) -> Array | None:
        return self._ask([("render_ending",)])[0]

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

    def _ask(self, messages: Sequence[object]) -> list[Any]:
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


def _pickled(value: object, what: str) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise RlcoreError(
            f"{what} cannot be sent to a worker or back ({error}). Set env.workers=0."
        ) from None


def _buffers(stepper: Stepper, share: slice) -> list[memoryview]:
    """The bytes of some envs' rows in every array that a step fills."""
    arrays = (stepper.obs, stepper.mask, *stepper.result[:6])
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
    watch = pickle.load(requests)  # None unless the env is a stored run's
    work = functools.partial(_answer, requests, answers)
    try:
        if watch:
            watch.build(work)
        else:
            work()
    except RlcoreError as error:  # as the envs were closed, when the trainer no longer listens
        sys.exit(str(error))


def _answer(requests: BinaryIO, answers: BinaryIO) -> None:
    worker = _Worker()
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


class _Worker:
    """The requests that need more than the group's method of that name."""

    group: Group
    buffers: Sequence[memoryview] = ()

    def build(self, order: bytes, count: int, seed: int) -> None:
        if self.buffers:
            self.group.close()
        _seed_globals(seed)  # for what modules draw as they are imported
        recipe, spec, spaces, info_stats = pickle.loads(order)
        if spec is not None:  # a factory may make an id that only the user's script has registered
            gymnasium.registry[spec.id] = spec
        _seed_globals(seed + 1)  # now PyTorch's too, if the env uses it
        self.group = Group(recipe.make_many(count), info_stats)
        if (self.group.observations.space, self.group.actions.space) != spaces:
            raise RlcoreError("Its copies have different spaces.")
        self.buffers = _buffers(self.group, slice(None))

    def reset(self, seeds: Array) -> None:
        _seed_globals(int(seeds[0, 3]))
        self.group.reset(seeds)

    def step(self, actions: bytes, active: Array | None) -> dict[str, Array]:
        self.group.step(np.frombuffer(actions, np.float32).reshape(self.group.count, -1), active)
        return self.group.extras

    def set_attr(self, name: str, pickled: bytes) -> None:
        self.group.set_attr(name, pickle.loads(pickled))

    def get_attr(self, name: str) -> bytes:
        return _pickled(self.group.get_attr(name), f"Its attribute {name!r}")


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
