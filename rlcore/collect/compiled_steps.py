"""Plays a compiled policy: a whole rollout in a compiled env, or a step at a time in any other.

The compiled functions take plain tuples, whose types numba finds faster than a named one's.
"""

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcore.agents.base import CHOOSE, Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.collect.batch_steps import play_batches
from rlcore.collect.policy_calls import ENVS_PER_GROUP, NoiseRule, PolicyCall, act, choose_all
from rlcore.compiler.cpu.code import ENTRY
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.cpu.threads import together
from rlcore.compiler.invocation import Invocation
from rlcore.compiler.variant import Variant
from rlcore.interfaces import Array, BatchEnv, EnvKernel, Rollout
from rlcore.native.jit import Repeated, jit
from rlcore.native.kernel import advance, copy
from rlcore.native.laps import ACTING, ENV, NEITHER, Laps, lap

if TYPE_CHECKING:
    from rlcore.collect.collector import Collector


class CompiledSteps:
    """The fast ways for a `Collector` to play. Each says whether it could be used."""

    def __init__(self, env: BatchEnv, agent: NeuralAgent) -> None:
        self.agent = agent
        self._normals = agent.actions.layout.continuous
        size = min(env.num_envs, ENVS_PER_GROUP)
        self._example = SimpleNamespace(
            obs=env.obs[:size].copy(),
            mask=env.mask[:size].copy(),
            memory=agent.new_memory(size),
            noise=np.zeros((size, agent.noise_size), np.float32),
        )
        self._planned: tuple[object, ...] = ()  # these two are what the calls below were made for
        self._planned_noise: NoiseRule | None = None
        self._calls: list[Callable[[int], None]] = []
        self._stats = np.zeros(0)  # [T, N, K + extras]: what the env's kernel writes
        self._threads = 1
        self._program: Program | None = None  # of which `_groups` has copies
        self._groups: list[tuple[Program, PolicyCall]] = []  # one for each thread, with its program
        self._stepwise: tuple[Program, Program, PolicyCall] | None = (
            None  # the original and its copy
        )
        self._manner: tuple[bool, float] | None = None  # whether it is greedy, and epsilon
        self._terms: Any = None  # the policy's, for that manner
        self._scalars: list[float] = []  # the numbers among them
        self._failures: list[BaseException] = []

    @classmethod
    def of(cls, env: BatchEnv, agent: Agent) -> "CompiledSteps | None":
        return cls(env, agent) if isinstance(agent, NeuralAgent) else None

    def play(
        self,
        collector: "Collector",
        out: Rollout,
        pause_from: int,
        epsilon: float,
        active: Array,
        taken: Array,
    ) -> bool:
        """Do what `Collector` would, and say whether that was possible."""
        env = collector.env
        if env.kernel is None:
            return False
        variant = self._variant(collector, epsilon)
        if not variant:
            return False
        may_pause = pause_from < len(out.reward)
        if not variant.by_row and (may_pause or not _all_at_once(active)):
            return False

        # The calls hold their arguments, and are made anew only when one is replaced.
        noise_rule = self._noise_rule(collector, epsilon)
        now = env.obs, env.mask, collector.memory, collector.noise, collector.rng
        plan = variant.program, out, env.kernel, active, *now
        if noise_rule != self._planned_noise or not all(map(operator.is_, plan, self._planned)):
            self._planned, self._planned_noise = plan, noise_rule
            fields = self._fields_to_fill(env, out)
            arguments = noise_rule, env.kernel, now, fields, active, taken
            self._share_among_threads(variant.program, out, arguments, collector.laps)
        for own, _ in self._groups:
            own.set_scalars(self._scalars)
        together(self._calls, self._threads, pause_from)
        self._raise_any_failure()
        if env.kernel_extras:
            out.stats[...] = self._stats[..., : len(env.stat_names)]
            for column, name in enumerate(env.kernel_extras, len(env.stat_names)):
                out.extras[name][...] = self._stats[..., column]
        return True

    def _fields_to_fill(self, env: BatchEnv, out: Rollout) -> tuple[Any, ...]:
        """The rollout as compiled code takes it, with the extras as more columns of `stats`."""
        self._stats = out.stats
        if env.kernel_extras:
            width = len(env.stat_names) + len(env.kernel_extras)
            self._stats = np.zeros((*out.reward.shape, width), np.float32)
        return *out._replace(stats=self._stats)[:-1], None

    def _share_among_threads(
        self, program: Program, out: Rollout, arguments: tuple[Any, ...], laps: Laps
    ) -> None:
        """Make a call of `_play` for each thread, with whole groups of envs and its own program."""
        if program is not self._program:
            self._program, self._groups = program, []
        num_envs = out.reward.shape[1]
        self._threads = min(self.agent.options.threads, program.work.parts(out.reward.size))
        share = math.ceil(num_envs / ENVS_PER_GROUP / self._threads) * ENVS_PER_GROUP
        spans = [(first, min(first + share, num_envs)) for first in range(0, num_envs, share)]
        while len(self._groups) < len(spans):
            self._groups.append(self._new_group(program))
        self._calls = []
        for span, (_, group) in zip(spans, self._groups, strict=False):
            own_laps = Laps() if self._calls else laps  # only the first thread is timed
            own = group, tuple(group), span, own_laps.record
            self._calls.append(functools.partial(Repeated(_play).call, *own, *arguments))

    def chooser(
        self, collector: "Collector", out: Rollout, epsilon: float, active: Array, everyone: bool
    ) -> Callable[[int], int | None] | None:
        """For an env that Python steps: a function that fills in the agent's part of step `t`.

        It spares each step most of what `agent.choose` does, and is good for one rollout. It
        returns None, having done nothing, if the compiled code does not fit that step. Otherwise it
        returns the step that waits for the env. That is a later one if `everyone` plays and the env
        has a `batch_kernel`, which then takes as many steps as it can.
        """
        variant, env = self._variant(collector, epsilon), collector.env
        if not variant:
            return None
        program = variant.program
        if min(self.agent.options.threads, program.work.parts(env.num_envs)) > 1:
            return None
        if self._stepwise is None or self._stepwise[0] is not program:
            self._stepwise = program, *self._new_group(program)
        _, own, group = self._stepwise
        own.set_scalars(self._scalars)
        rest = (
            tuple(group),
            self._noise_rule(collector, epsilon),
            (collector.memory, collector.noise, collector.rng, active),
            (out.action, out.log_prob),
        )

        fields, laps = (*out[:-1], None), collector.laps

        def choose(t: int) -> int | None:
            if t:  # the env's own code has run since the last check, and may have changed anything
                if not variant.holds():
                    return None
                variant.refresh()
            if not (variant.by_row or _all_at_once(active)):
                return None
            if everyone and (kernel := env.batch_kernel()):
                t = play_batches(t, env.obs, env.mask, rest, tuple(kernel), fields, laps.record)
                laps.lap(NEITHER)  # it has timed itself
            else:
                choose_all(t, env.obs, env.mask, *rest)
            self._raise_any_failure()
            return t

        return choose

    def _variant(self, collector: "Collector", epsilon: float) -> Variant | None:
        agent, example = self.agent, self._example
        if getattr(agent.choose, "__func__", None) is not CHOOSE:
            return None

        def renew() -> None:
            now = collector.env.obs, collector.env.mask, collector.memory, collector.noise
            for column, rows in zip(vars(example).values(), now, strict=True):
                column[:] = rows[: len(column)]

        manner = collector.greedy, epsilon
        if manner != self._manner:
            self._manner, self._terms = manner, agent.acting_terms(*manner)
            self._scalars = [] if self._terms.epsilon is None else [self._terms.epsilon]
        return agent.acting.standalone(example, self._terms, renew)

    def _noise_rule(self, collector: "Collector", epsilon: float) -> NoiseRule:
        draws = epsilon > 0 or not collector.greedy
        return draws, self._normals, epsilon > 0, collector.persistence

    def _new_group(self, original: Program) -> tuple[Program, PolicyCall]:
        columns = [x.copy() for x in vars(self._example).values()]
        program = original.copy()
        program.bind(columns, self._scalars)
        entry = program.code.address, program.table_address, program.private
        results = program.prepare(len(columns[0]))
        program.fallback = ENTRY(functools.partial(self._in_pytorch, columns, results))
        fallback = ctypes.cast(program.fallback, ctypes.c_void_p).value or 0, 0, 0
        return program, PolicyCall(entry, fallback, *columns, *results)

    def _in_pytorch(self, columns: list[Array], results: list[Array], *arguments: int) -> int:
        """Stands in for the policy's code, and returns 1 if the policy raises."""
        count = arguments[-1]
        try:
            fields = zip(vars(self._example), columns, strict=True)
            batch = SimpleNamespace(**{name: column[:count] for name, column in fields})
            call = Invocation(self.agent.acting.function, batch, self._terms, None, "cpu", False)
            for result, values in zip(results, call.in_pytorch(), strict=True):
                result[:count] = values
        except BaseException as failure:  # it cannot pass through machine code
            self._failures.append(failure)
            return 1
        return 0

    def _raise_any_failure(self) -> None:
        if self._failures:
            failures, self._failures = self._failures, []
            raise failures[0]


def _all_at_once(active: Array) -> bool:
    """Whether one call has the rows that PyTorch would be given, for a policy that mixes them."""
    return len(active) <= ENVS_PER_GROUP and bool(active.all())


@jit
def _play(
    arrays: tuple[Any, ...],
    span: tuple[int, int],
    laps: Array,
    noise_rule: NoiseRule,
    kernel: EnvKernel,
    now: tuple[Array, ...],
    fields: tuple[Any, ...],
    active: Array,
    taken: Array,
    pause_from: int,
) -> None:
    group, out = PolicyCall(*arrays), Rollout(*fields)
    first, last = span
    obs, mask, memory = now[:3]
    for n in range(first, last):
        taken[n] = 0
    lap(laps, NEITHER)
    for start in range(first, last, ENVS_PER_GROUP):
        stop = min(start + ENVS_PER_GROUP, last)
        for t in range(len(out.reward)):
            if not act(group, start, stop, noise_rule, now, active):
                break
            lap(laps, ACTING)
            row = 0
            for n in range(start, stop):
                if not active[n]:
                    continue
                action = out.action[t, n]
                copy(group.action[row], action)
                copy(obs[n], out.obs[t, n])
                copy(mask[n], out.mask[t, n])
                out.log_prob[t, n] = group.log_prob[row]
                after = out.next_obs[t, n], out.next_mask[t, n], out.stats[t, n]
                reward, terminated, truncated = advance(kernel, n, action, *after, obs[n], mask[n])
                out.reward[t, n] = reward
                out.terminated[t, n], out.truncated[t, n] = terminated, truncated
                ended = terminated or truncated
                for index in range(memory.shape[1]):
                    out.memory[t, n, index] = memory[n, index]
                    out.next_memory[t, n, index] = group.next_memory[row, index]
                    memory[n, index] = 0 if ended else group.next_memory[row, index]
                if ended and t >= pause_from:  # written rarely, as threads share its cache line
                    active[n] = False
                taken[n] += 1
                row += 1
            lap(laps, ENV)
