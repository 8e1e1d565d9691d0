"""Plays an agent in a batched env and records what happens."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import DTypeLike

from rlcore.agents.base import Agent
from rlcore.collect.compiled_steps import CompiledSteps
from rlcore.collect.fillers import Backlog, is_filler
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, BatchEnv, Extras, Rollout, State
from rlcore.native.laps import ACTING, ENV, NEITHER, Laps
from rlcore.native.random import derive_seed, draw_noise, streams
from rlcore.spaces.leaves import as_array

CHUNK_BYTES = 16 << 20  # of observations, when playing for an unknown number of steps


class Collector:
    """Building one resets the env. The arrays of each rollout are overwritten by the next one."""

    def __init__(self, env: BatchEnv, agent: Agent, seed: int, greedy: bool = False) -> None:
        self.env = env
        self.agent = agent
        self.greedy = greedy
        self.rng = streams(derive_seed(seed, 1), env.num_envs)
        self.memory = agent.new_memory(env.num_envs)
        self.noise = np.zeros((env.num_envs, agent.noise_size), np.float32)
        self.persistence = 0.0  # the correlation of a continuous action's noise with its last
        self.laps = Laps()
        env.played_by(agent, greedy)
        self.restart(derive_seed(seed, 2))
        self._compiled = CompiledSteps.of(env, agent)
        self._active = np.ones(env.num_envs, bool)  # for rollouts in which no env pauses
        self._taken = np.zeros(env.num_envs, np.int64)  # each env's steps in the last `_play`
        # The shape of each extra, which the env's first step tells unless its kernel does.
        self._extra_shapes: dict[str, tuple[int, ...]] | None = None
        if env.kernel is not None:
            self._extra_shapes = dict.fromkeys(env.kernel_extras, (env.num_envs,))
        self._buffer = self._allocate(0)

    def restart(self, seed: int) -> None:
        """Abandon the episodes in progress."""
        self.env.reset(seed)
        self.memory[:] = 0
        self._backlog = Backlog(self.env.num_envs) if self.env.has_filler_steps else None
        self.steps_since_restart = 0  # counted until every env has ended an episode
        self._in_first_episode = np.ones(self.env.num_envs, bool)
        self.all_have_ended = False

    def steps(self, count: int, epsilon: float = 0.0) -> Rollout:
        """The next `count` steps of every env, [count, N]."""
        if self._backlog:
            rollout = self._backlog.take(count, lambda n: self._play(n, n, epsilon, self._active))
        else:
            rollout = self._play(count, count, epsilon, self._active)
        if not self.all_have_ended:
            self.steps_since_restart += count
            ended = rollout.terminated | rollout.truncated
            if 1 in ended.tobytes():  # faster than `any`
                self._in_first_episode &= ~ended.any(axis=0)
                self.all_have_ended = not self._in_first_episode.any()
        return rollout

    def raw_steps(self, most: int) -> tuple[Rollout, Array]:
        """Step every env up to `most` times. Returns the rollout, and which steps are real."""
        count = self._chunk_length(most)
        rollout = self._play(count, count, 0.0, self._active)
        return rollout, ~is_filler(rollout)

    def episodes(self, min_steps: int, max_episode_steps: int) -> Rollout:
        """Whole episodes, end to end as [steps, 1].

        Each env plays `min_steps` and then finishes its episode, however long, so that long ones
        are as likely to be in the batch as they are to happen. An episode that goes on for
        `max_episode_steps` more is cut, and carries on in the next batch.
        """
        pieces, owners = [], []
        unfinished = np.ones(self.env.num_envs, bool)
        max_steps = min_steps - 1 + max_episode_steps
        for rollout, valid in self.chunks(unfinished, min_steps, max_steps):
            pieces.append([field[valid] for field in rollout])
            owners.append(np.nonzero(valid)[1])
        owner = np.concatenate(owners)  # the env of each step
        order = np.argsort(owner, kind="stable")
        fields = (np.concatenate(parts)[order, None] for parts in zip(*pieces, strict=True))
        rollout = Rollout._make(fields)
        last_steps = np.cumsum(np.bincount(owner, minlength=len(unfinished))) - 1
        rollout.truncated[last_steps[unfinished]] = True
        return rollout

    def chunks(
        self, active: Array, min_steps: int, max_steps: int
    ) -> Iterator[tuple[Rollout, Array]]:
        """Play each `active` [N] env until an episode ends on or after step `min_steps`.

        Yields rollouts [T, N] with which of their steps were played. `active` is cleared as envs
        finish, so afterwards it marks those that `max_steps` stopped.
        """
        count = self._chunk_length(128)
        for start in range(0, max_steps, count):
            length = min(count, max_steps - start)
            rollout = self._play(length, min_steps - 1 - start, 0.0, active)
            played = np.arange(length)[:, None] < self._taken
            yield rollout, played & ~is_filler(rollout)
            if not active.any():
                return

    def state_dict(self) -> State:
        return {
            "rng": self.rng["rng"].copy(),
            "memory": self.memory.copy(),
            "noise": self.noise.copy(),
            "env": self.env.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self.rng["rng"] = state["rng"]
        self.noise[:] = state["noise"]
        if state["env"] is not None:
            self.env.load_state_dict(state["env"])
            self.memory[:] = state["memory"] if self.env.restores_episodes else 0

    def _chunk_length(self, most: int) -> int:
        return int(np.clip(CHUNK_BYTES // self.env.obs.nbytes, 1, most))

    def _play(self, count: int, pause_from: int, epsilon: float, active: Array) -> Rollout:
        """An env pauses when an episode ends at step `pause_from` or later."""
        if len(self._buffer.reward) != count:
            self._buffer = self._allocate(count)
        env, agent, out = self.env, self.agent, self._buffer
        if self._compiled and self._compiled.play(
            self, out, pause_from, epsilon, active, self._taken
        ):
            return out

        pausing = pause_from < count
        everyone = not pausing and (active is self._active or bool(active.all()))
        if everyone:
            self._taken.fill(count)
        else:
            self._taken[:] = 0 if pausing else count * active
        choose_compiled = None
        if self._compiled:
            choose_compiled = self._compiled.chooser(self, out, epsilon, active, everyone)
        timed = self.laps.is_on  # even an idle call would slow a quick env down
        t = 0
        while t < count:
            if timed:
                self.laps.lap(NEITHER)
            out.obs[t], out.mask[t] = env.obs, env.mask
            if agent.memory_size:
                out.memory[t] = self.memory
            waiting = None if choose_compiled is None else choose_compiled(t)
            if waiting is None:
                self._choose(slice(None) if everyone else np.flatnonzero(active), t, epsilon)
            elif waiting == count:
                break
            else:
                t = waiting
            if timed:
                self.laps.lap(ACTING)
            step = env.step(out.action[t], None if everyone else active)
            if timed:
                self.laps.lap(ENV)
            out.reward[t], out.terminated[t], out.truncated[t] = step[:3]
            out.next_obs[t], out.next_mask[t], out.stats[t] = step[3:6]
            if step.extras or self._extra_shapes != {}:
                self._store_extras(t, step.extras)
            if agent.memory_size:
                out.next_memory[t] = self.memory
                self.memory[step.terminated | step.truncated] = 0
            if pausing:
                self._taken += active
                if t >= pause_from:
                    active &= ~(step.terminated | step.truncated)
                    if not active.any():
                        break
            t += 1
        return out

    def _store_extras(self, t: int, extras: Mapping[str, Array]) -> None:
        arrays = {name: as_array(values) for name, values in extras.items()}
        shapes = {name: array.shape for name, array in arrays.items()}
        if self._extra_shapes is None:
            self._extra_shapes = shapes
            self._buffer.extras.update(self._allocate_extras(len(self._buffer.reward)))
        if shapes != self._extra_shapes:
            raise RlcoreError(
                f"{self.env.name}: Its extras changed from the shapes {self._extra_shapes} to "
                f"{shapes}. Every step must give the same names and shapes."
            )
        for name, array in arrays.items():
            if array.dtype.kind not in "biuf" or array.shape[:1] != (self.env.num_envs,):
                raise RlcoreError(
                    f"{self.env.name}: Its extra {name!r} should be numbers or flags with a row "
                    f"for each of {self.env.num_envs} envs, not {array.dtype} {array.shape}."
                )
            self._buffer.extras[name][t] = array

    def _choose(self, rows: slice | Array, t: int, epsilon: float) -> None:
        """Fill in the actions of these envs at step `t`, and advance their streams and memory."""
        agent, out = self.agent, self._buffer
        rng, memory, noise = self.rng[rows], self.memory[rows], self.noise[rows]
        log_prob = out.log_prob[t, rows]
        if agent.noise_size and (epsilon or not self.greedy):
            draw_noise(rng, noise, agent.actions.layout.continuous, epsilon > 0, self.persistence)
        obs, mask = self.env.obs[rows], self.env.mask[rows]
        out.action[t, rows] = agent.choose(
            obs, mask, rng, self.greedy, epsilon, log_prob, memory, noise
        )
        if not isinstance(rows, slice):  # indices gave copies, and not views
            self.rng[rows], self.memory[rows], self.noise[rows] = rng, memory, noise
            out.log_prob[t, rows] = log_prob

    def _allocate(self, count: int) -> Rollout:
        def zeros(*shape: int, dtype: DTypeLike = np.float32) -> Array:
            return np.zeros((count, self.env.num_envs, *shape), dtype)

        obs, mask_width = self.env.obs, self.env.mask.shape[1]
        return Rollout(
            obs=zeros(obs.shape[1], dtype=obs.dtype),
            mask=zeros(mask_width, dtype=bool),
            action=zeros(self.agent.actions.layout.width),
            log_prob=zeros(),
            reward=zeros(),
            terminated=zeros(dtype=bool),
            truncated=zeros(dtype=bool),
            next_obs=zeros(obs.shape[1], dtype=obs.dtype),
            next_mask=zeros(mask_width, dtype=bool),
            stats=zeros(len(self.env.stat_names)),
            memory=zeros(self.memory.shape[1]),
            next_memory=zeros(self.memory.shape[1]),
            extras=self._allocate_extras(count),
        )

    def _allocate_extras(self, count: int) -> Extras:
        shapes = self._extra_shapes or {}
        return Extras({name: np.zeros((count, *shapes[name]), np.float32) for name in shapes})
