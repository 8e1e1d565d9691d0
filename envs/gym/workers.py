"""Runs groups of envs in subprocesses, each spoken to through its standard input and output.

`multiprocessing` would either fork PyTorch's threads or run the user's script again.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Step

from .group import Group
from .making import Recipe

_SECONDS_TO_CLOSE = 5


class Workers:
    """Behaves as one `Group` of `count` envs. `spec` is registered in each worker first."""

    def __init__(
        self,
        recipe: Recipe,
        spec: EnvSpec | None,
        count: int,
        workers: int,
        info_stats: Sequence[str],
    ) -> None:
        self._shares = np.array_split(np.arange(count), min(workers, count))
        try:
            orders = [cloudpickle.dumps((recipe, spec, len(s), info_stats)) for s in self._shares]
        except (TypeError, pickle.PicklingError) as error:
            raise RlcoreError(
                f"It cannot be sent to a worker ({error}). Set env.workers=0."
            ) from None
        self.processes = [_launch() for _ in orders]
        try:
            answers = self._ask(orders)
        except BaseException:
            self.close()
            raise
        self.obs, self.mask, *result = map(np.concatenate, zip(*answers, strict=True))
        self.result = Step(*result)

    def reset(self, seeds: Array) -> None:
        self._join(self._ask([("reset", seeds[share]) for share in self._shares]))

    def step(self, actions: Array, active: Array) -> None:
        self._join(self._ask([("step", actions[share], active[share]) for share in self._shares]))

    def render(self) -> Any:
        return self._ask([("render",)])[0]

    def render_ending(self) -> Array | None:
        return self._ask([("render_ending",)])[0]

    def close(self) -> None:
        for process in self.processes:
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()  # a worker ends when its input does
            process.stdout.close()
        for process in self.processes:
            try:
                process.wait(_SECONDS_TO_CLOSE)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _join(self, answers: list[tuple[Array, ...]]) -> None:
        for whole, *parts in zip((self.obs, self.mask, *self.result), *answers, strict=True):
            np.concatenate(parts, out=whole)

    def _ask(self, messages: list[Any]) -> list[Any]:
        """Send one message to each of the first workers, and only then wait for their answers."""
        asked = self.processes[: len(messages)]
        try:
            for process, message in zip(asked, messages, strict=True):
                pickle.dump(message, process.stdin)
                process.stdin.flush()
            answers = []
            for process in asked:
                answers.append(pickle.load(process.stdout))
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.close()
            code = process.returncode
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            raise RlcoreError(f"An env worker died: process {process.pid} {how}.") from None
        for answer in answers:
            if isinstance(answer, RlcoreError):
                raise answer
        return answers


def _launch() -> Any:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the trainer, which needs its envs until it saves
    )


def serve() -> None:
    """A worker's whole life."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the env prints must stay out of the answers
    group = None
    answer: Any
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), answers:
        while True:
            message = pickle.load(requests)
            try:
                if group is None:
                    group, answer = _build(*pickle.loads(message)), None
                else:
                    answer = getattr(group, message[0])(*message[1:])
                if message[0] not in ("render", "render_ending"):
                    answer = (group.obs, group.mask, *group.result)
            except RlcoreError as error:
                answer = error
            except Exception as error:
                traceback.print_exc()
                answer = RlcoreError(f"In an env worker, it raised {error!r}.")
            pickle.dump(answer, answers)
            answers.flush()
    if group is not None:
        group.close()


def _build(recipe: Recipe, spec: EnvSpec | None, count: int, info_stats: Sequence[str]) -> Group:
    if spec is not None:  # a factory may make an id that only the user's script has registered
        gymnasium.registry[spec.id] = spec
    return Group([recipe.make() for _ in range(count)], info_stats)
