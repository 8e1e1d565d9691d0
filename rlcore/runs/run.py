"""The parts of one run in this process: its env, agent, algorithm and collector."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rlcore.collect.collector import Collector
from rlcore.distributed import join_ranks
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv, State
from rlcore.keys.defaults import constructor_keys
from rlcore.native.random import derive_seed
from rlcore.runs.build import (
    Config,
    EnvFactory,
    build_algorithm,
    build_env,
    build_setup,
    require_memory_is_used,
    torch_thread_count,
)
from rlcore.runs.initial import start_from
from rlcore.runs.loading import SavedRun, open_run
from rlcore.runs.opponents import kept_opponent, named_opponent, seated
from rlcore.runs.process import ONE_RUN_AT_A_TIME, current_device, seeded_globals, torch_threads
from rlcore.runs.refitting import refit
from rlcore.spaces import ObservationCodec
from rlcore.untrusted.arguments import AGENT, ENV, StoredArguments


class Run:
    """Building one writes nothing. Close it, to give the process back as it was.

    `resumed` is its folder, if it is about to be restored from a checkpoint there. `stored` has
    the arguments in `config` that the user has not just typed.
    """

    def __init__(
        self,
        config: Config,
        env_factory: EnvFactory,
        resumed: Path | None = None,
        stored: StoredArguments | None = None,
    ) -> None:
        self.config, self.env_factory, self.ranks = config, env_factory, join_ranks()
        self.opponent = kept_opponent(config, resumed) if resumed else named_opponent(config, {})
        initial = open_run(config["init"]) if config["init"] and not resumed else None
        self._stored = stored or StoredArguments()
        if initial is not None:  # whose network this run has taken over
            self._stored.adopt(initial.arguments, "network")
        self._stored.retrying(lambda: self._build(config, bool(resumed), initial))

    def _build(self, config: Config, resumed: bool, initial: SavedRun | None) -> None:
        self.config, rank = config, self.ranks.rank
        self.seed = derive_seed(config["seed"], 7, rank) if rank else config["seed"]
        self.algorithm = self._stored.build(build_algorithm, config, AGENT)
        self._require_divisible()
        self.on_restart = lambda: None  # called when the training episodes have been cut off
        self._kept_env: BatchEnv | None = None
        with contextlib.ExitStack() as stack:
            stack.enter_context(ONE_RUN_AT_A_TIME)
            stack.enter_context(seeded_globals(self.seed))
            self.env = env = self._training_env()
            stack.callback(lambda: self.env.close())
            self.notes = [] if resumed else env.audit()
            if (total := env.num_envs * self.ranks.count) != config["num_envs"]:
                self.config = config = config | {"num_envs": total}
                self.notes.append(f"num_envs is {total}: the vector env has a size of its own.")
            if config["eval"]["greedy"] == "auto" and not resumed and env.needs_mixed_play():
                self.config = config = config | {"eval": config["eval"] | {"greedy": False}}
                self.notes.append(
                    "The game has chance or hidden moves, so the agent will sample its actions: "
                    "one that never varied could be exploited."
                )
            spaces = env.observation_space, env.action_space
            self.setup = self._stored.build(
                lambda config: build_setup(config, *spaces, env.mdp, self.ranks), config, AGENT
            )
            layout = ObservationCodec(env.observation_space).layout
            stack.enter_context(torch_threads(torch_thread_count(config, layout, self.ranks)))
            stack.enter_context(current_device(self.setup.device))
            stack.enter_context(seeded_globals(self.seed))  # with the GPU's generator this time
            self.agent = self._stored.build(
                lambda _: self.algorithm.build_agent(self.setup), config, AGENT
            )
            require_memory_is_used(config, self.agent)
            if initial is not None:
                start_from(initial, self.agent, config)
                refit(self.agent, env, derive_seed(self.seed, 9))
            if self.ranks.count > 1:
                self.agent.load_state_dict(self.ranks.from_first(self.agent.state_dict()))
            self.algorithm.begin_training(self.agent, self.setup)
            if not resumed:
                self._require_learning()
            env.attach(self.agent)
            env.start_training()
            self.collector = Collector(env, self.agent, self.seed)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def follow_on(self, env_state: State | None, steps: int) -> bool:
        """After the collector has loaded `env_state`: whether its episodes go on as they were."""
        if env_state is None:  # new ones should differ from those that the run began with
            self.collector.restart(derive_seed(self.seed, 8, steps))
        elif self.env.restores_episodes:
            return True
        self.on_restart()
        return False

    def evaluation_variants(self) -> dict[str, Config]:
        """What the run is evaluated on, as labelled changes to the env's keys."""
        variants = self.env.evaluation_variants(constructor_keys(self.config["env"]))
        variants |= self.env.training_variants()
        return {label: seated(self.opponent) | changes for label, changes in variants.items()}

    def can_spare_env(self) -> bool:
        """False while lending the env would keep training from ever seeing how episodes end."""
        if not self._lends_env() or self.collector.all_have_ended:
            return True
        if self.env.restores_episodes and self.env.state_dict() is not None:
            return True
        return not 0 < self.collector.steps_since_restart < self.config["eval"]["max_episode_steps"]

    @contextlib.contextmanager
    def evaluation_env(self, episodes: int, changes: Config, steps: int) -> Iterator[BatchEnv]:
        """An env to play that many episodes in, with `changes` to its keys."""
        with contextlib.ExitStack() as stack:
            if self._lends_env():
                stack.enter_context(self._training_set_aside(steps, close=bool(changes)))
                if not changes:
                    yield self.env
                    return
            if self.env.has_processes and not changes:
                yield self._kept_evaluation_env()
                return
            count = self.env.num_envs if self.env.indivisible else min(episodes, self._copies())
            env = self._build_env(count, changes)
            stack.callback(env.close)
            env.attach(self.agent)
            yield env

    def _copies(self) -> int:
        return self.env.evaluation_copies(constructor_keys(self.config["env"]))

    def _lends_env(self) -> bool:
        """Whether a second env may be impossible, as of a simulator that holds a port or a GPU."""
        return self.env.indivisible or self.config["num_envs"] == self._copies() == 1

    def _kept_evaluation_env(self) -> BatchEnv:
        """Its processes are started once, and end with the run."""
        if self._kept_env is None:
            self._kept_env = self._build_env(self._copies(), {})
            self._stack.callback(self._kept_env.close)
            self._kept_env.attach(self.agent)
        else:
            self._kept_env.renew()
        return self._kept_env

    @contextlib.contextmanager
    def _training_set_aside(self, steps: int, close: bool) -> Iterator[None]:
        state = self.collector.state_dict()
        if close:
            self.env.close()
        try:
            yield
        finally:
            if close:
                self.env = self.collector.env = self._training_env()
                self.env.attach(self.agent)
                self.env.start_training()
                self.collector.restart(self.seed)
            self.collector.load_state_dict(state)
        # Only now: a run that is stopping needs no reset, which an env in mid-step would refuse.
        shared = self.agent.state_dict() if self.ranks.count > 1 else None
        self.follow_on(state["env"], steps)
        if shared:  # the other ranks' episodes go on, and all must keep the same statistics
            self.agent.load_state_dict(shared)

    def _training_env(self) -> BatchEnv:
        count = self.config["num_envs"] // self.ranks.count
        return self._build_env(count, seated(self.opponent))

    def _build_env(self, count: int, changes: Config) -> BatchEnv:
        def build(config: Config) -> BatchEnv:
            return build_env(config, count, self.env_factory, changes)

        return self._stored.build(build, self.config, ENV)

    def _require_learning(self) -> None:
        total, start = self.config["total_steps"], self.config["algo"].get("learning_starts", 0)
        if total <= start:
            raise RlcoreError(
                f"Nothing would be learned, because total_steps={total:,} does not go past "
                f"algo.learning_starts={start:,}. Raise the first or lower the second."
            )

    def _require_divisible(self) -> None:
        ranks, num_envs = self.ranks.count, self.config["num_envs"]
        if ranks > 1 and not self.algorithm.distributable:
            raise RlcoreError(
                f"algo={self.config['algo']['name']} cannot run over several processes. "
                "Use algo=ppo or algo=a2c, or start it without torchrun."
            )
        if num_envs % ranks:
            raise RlcoreError(
                f"num_envs={num_envs} does not divide among {ranks} processes. "
                f"It is their total: try num_envs={num_envs + -num_envs % ranks}."
            )
