"""Collects the moves of every seat that the agent plays, for any algorithm to learn from."""

import numpy as np

from rlcore.agents.base import Agent
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError, named
from rlcore.games.game import Game
from rlcore.games.matches import Round
from rlcore.games.moves import Moves
from rlcore.games.table import Table, by_seat, forget
from rlcore.interfaces import Array, Rollout, State
from rlcore.native.laps import ACTING, ENV, NEITHER, Laps
from rlcore.native.random import derive_seed, draw_noise_at, streams

MOST_ROUNDS_WITHOUT_A_STEP = 5000
# A replay buffer joins steps up only within the pieces of a rollout, so its rollouts come from
# a longer one.
LEAST_OFF_POLICY_STEPS = 32


class SeatCollector(Collector):
    """A step is one move of one seat, with all that the seat is paid until its next turn.

    A rollout has `num_envs` columns, which belong to no one match or seat: see `Moves.take`.
    """

    env: Game

    def __init__(self, env: Game, agent: Agent, seed: int) -> None:
        self.env, self.agent, self.greedy = env, agent, False
        count = self.table.matches.to_move.size
        self.rng = streams(derive_seed(seed, 1), count)
        self.memory = agent.new_memory(count)
        self.noise = np.zeros((count, agent.noise_size), np.float32)
        self.persistence = 0.0
        self.laps = Laps()
        self._drawn = self.noise.copy()  # that of the seats which are choosing, in their order
        self._moves = Moves(self.table.matches, len(env.stat_names), agent.memory_size)
        self._ahead: Rollout | None = None  # collected, and not yet handed out
        self.restart(derive_seed(seed, 2))

    @property
    def table(self) -> Table:
        assert self.env.table is not None
        return self.env.table

    def restart(self, seed: int) -> None:
        self.env.opponent.reset(seed)
        with named(self.env.name):
            self.table.reset(seed)
        self._abandon_matches()

    def steps(self, count: int, epsilon: float = 0.0) -> Rollout:
        """About `count` moves of each seat that the agent plays: [count * seats, N]."""
        seats = max(round(self.table.seats_learned), 1)
        length = count * seats
        if self.agent.on_policy or (self._ahead is None and count >= LEAST_OFF_POLICY_STEPS):
            return self._collect(length, epsilon)
        ahead = self._ahead or self._collect(max(count, LEAST_OFF_POLICY_STEPS) * seats, epsilon)
        self._ahead = ahead.mapped(lambda x: x[length:]) if len(ahead.reward) > length else None
        return ahead.mapped(lambda field: field[:length])

    def episodes(self, min_steps: int, max_episode_steps: int) -> Rollout:
        """Whole matches, as [steps, 1]. Each env plays `min_steps` rounds, and then to an end."""
        active = self.table.everyone.copy()
        with named(self.env.name):
            for done in range(1, min_steps + max_episode_steps):
                played = self._round(0.0, active)
                if done >= min_steps:
                    active &= ~played.over
                if not active.any():
                    break
            self._play_until(1, 0.0)
        return self._moves.take(self._moves.finished, 1)

    def state_dict(self) -> State:
        ahead = self._ahead and self._ahead.mapped(np.copy).as_state()
        return super().state_dict() | {"moves": self._moves.state_dict(), "ahead": ahead}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if state["moves"]:
            self._moves.load_state_dict(state["moves"])
        self._ahead = state["ahead"] and Rollout.from_state(state["ahead"])
        if not self.env.restores_episodes:
            self._abandon_matches()

    def _abandon_matches(self) -> None:
        self._moves.clear()
        self.memory[:] = 0
        self.steps_since_restart, self.all_have_ended = 0, False

    def _collect(self, length: int, epsilon: float) -> Rollout:
        columns = self.env.num_envs
        with named(self.env.name):
            self._play_until(length * columns, epsilon)
        self.steps_since_restart += length
        return self._moves.take(length, columns)

    def _play_until(self, finished: int, epsilon: float) -> None:
        moves, idle = self._moves, 0
        while (before := moves.finished) < finished:
            played = self._round(epsilon, None)
            self.all_have_ended = self.all_have_ended or 1 in played.over.tobytes()
            idle = idle + 1 if moves.finished == before else 0
            if idle == MOST_ROUNDS_WITHOUT_A_STEP:
                raise RlcoreError(
                    f"The agent has had no turn for {idle:,} rounds. Its matches "
                    "end before the agent gets a turn, or they need a time limit."
                )

    def _round(self, epsilon: float, active: Array | None) -> Round:
        table, moves = self.table, self._moves
        everyone = table.everyone if active is None else active
        self.laps.lap(NEITHER)
        rows = moves.begin(table.matches, table.seating.learned, everyone)
        if count := rows.stop - rows.start:
            self._choose_moves(rows, epsilon)
        self.laps.lap(ACTING)
        played = table.play(self.env.opponent, active, count)
        self.laps.lap(ENV)
        moves.settle(table.matches, played)
        forget(self.memory, played)
        return played

    def _choose_moves(self, rows: slice, epsilon: float) -> None:
        agent, log = self.agent, self._moves.log
        stream = self._moves.stream[rows]
        memory, noise = log.next_memory[rows], self._drawn[: len(stream)]
        if agent.memory_size:
            log.memory[rows] = memory[:] = self.memory[stream]
        if agent.noise_size:
            rule = agent.actions.layout.continuous, epsilon > 0, self.persistence
            draw_noise_at(self.rng, self.noise, stream, noise, *rule)
        rng = self.rng[stream]
        log.action[rows] = by_seat(self.table.actions)[stream] = agent.choose(
            log.obs[rows], log.mask[rows], rng, False, epsilon, log.log_prob[rows], memory, noise
        )
        self.rng[stream] = rng
        if agent.memory_size:
            self.memory[stream] = memory
