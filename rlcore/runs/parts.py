"""Builds the parts of one run in this process: its env, agent, algorithm and collector."""

import contextlib
import math
from pathlib import Path

from rlcore.agents.origin import EnvFactory, Origin
from rlcore.collect.collector import Collector
from rlcore.distributed import join_ranks
from rlcore.errors import RlcoreError
from rlcore.games import Game
from rlcore.games.collector import SeatCollector
from rlcore.interfaces import BatchEnv, Setup, State
from rlcore.native.random import derive_seed
from rlcore.runs.build import (
    Config,
    build_algorithm,
    build_env,
    build_setup,
    require_memory_is_used,
    torch_thread_count,
)
from rlcore.runs.env_attributes import TrainingEnvs
from rlcore.runs.initial import start_from
from rlcore.runs.loading import SavedRun, open_run
from rlcore.runs.monitor.episodes import EpisodeTracker, MatchTracker
from rlcore.runs.observation_preset import with_observation_preset
from rlcore.runs.opponents import kept_opponent, named_opponent, seated
from rlcore.runs.pointers import with_pointers_of
from rlcore.runs.privileged import require_policy_is_blind, with_critic_only_of
from rlcore.runs.process import ONE_RUN_AT_A_TIME, current_device, seeded_globals, torch_threads
from rlcore.runs.refitting import refit
from rlcore.runs.seeds import Stream
from rlcore.spaces import ObservationCodec
from rlcore.storage.contents import Checkpoint
from rlcore.untrusted.arguments import AGENT, ENV, StoredArguments, strings


class Parts:
    """Building them writes nothing. Close them, to give the process back as it was.

    `path` is the run's folder, and `saved` the checkpoint that it is about to resume from.
    `arguments` are the strings in `config` that the user has not just typed.
    """

    def __init__(
        self,
        config: Config,
        env_factory: EnvFactory | None,
        path: Path = Path(),
        saved: Checkpoint | None = None,
        arguments: StoredArguments | None = None,
    ) -> None:
        self.env_factory = env_factory
        self.ranks = join_ranks()
        self.seed = config["seed"]
        if self.ranks.rank:
            self.seed = derive_seed(self.seed, Stream.RANK, self.ranks.rank)
        self.precision = "float32"  # until a gradient step takes up bfloat16
        self._path = path
        self._is_new = saved is None
        self._arguments = arguments or StoredArguments()
        self._env_attributes = saved["env_attributes"] if saved else {}

        initial = None
        if saved is None:
            self.opponent = named_opponent(config, {})
            if config["init"]:
                initial = open_run(config["init"])
                self._arguments.adopt(initial.arguments, "network")
        else:
            self.opponent = kept_opponent(config, path)
        self._arguments.retrying(lambda: self._build(config, initial))

    def _build(self, config: Config, initial: SavedRun | None) -> None:
        self.config = config
        self.notes: list[str] = []  # for the log
        self.algorithm = self._arguments.build(build_algorithm, config, AGENT)
        self._require_divisible()
        with contextlib.ExitStack() as stack:
            stack.enter_context(ONE_RUN_AT_A_TIME)
            stack.enter_context(seeded_globals(self.seed))
            self.envs = TrainingEnvs(self._env_attributes)
            self.env = self._training_env()
            stack.callback(lambda: self.env.close())  # by then it may be another
            self.envs.attach(self.env)
            self._fit_config_to_env()

            self.setup = self._arguments.build(self._build_setup, self.config, AGENT)
            layout = ObservationCodec(self.env.observation_space).layout
            stack.enter_context(torch_threads(torch_thread_count(self.config, layout, self.ranks)))
            stack.enter_context(current_device(self.setup.device))
            stack.enter_context(seeded_globals(self.seed))  # with the GPU's generator this time
            self._build_agent(initial)

            self.algorithm.begin_training(self.agent, self.setup)
            if self._is_new:
                self._require_learning()
            self.env.attach(self.agent)
            self.env.start_training()
            self._build_collector()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def build_env(self, count: int, changes: Config) -> BatchEnv:
        """That many copies of the run's env, with `changes` to its keys."""

        def build(config: Config) -> BatchEnv:
            return build_env(config, count, self.env_factory, changes)

        set_later = strings({"envs": self._env_attributes})
        return self._arguments.build(build, self.config, ENV, set_later=set_later)

    def reopen_env(self) -> None:
        """Replace the training env, which has been closed."""
        self.env = self.collector.env = self._training_env()
        self.envs.attach(self.env)
        self.env.attach(self.agent)
        self.env.start_training()
        self.collector.restart(self.seed)

    def continue_episodes(self, env_state: State | None, steps: int) -> bool:
        """After the collector has loaded `env_state`: whether its episodes go on as they were."""
        if env_state is None:
            # The new episodes should differ from those that the run began with.
            self.collector.restart(derive_seed(self.seed, Stream.RESTART, steps))
        elif self.env.restores_episodes:
            return True
        self.algorithm.episodes_restarted()
        self.agent.episodes_restarted()
        self.episodes.episodes_restarted()
        return False

    def _training_env(self) -> BatchEnv:
        count = self.config["num_envs"] // self.ranks.count
        return self.build_env(count, seated(self.opponent))

    def _build_collector(self) -> None:
        self.collector: Collector
        self.episodes: EpisodeTracker
        if isinstance(self.env, Game) and self.env.table is not None:
            self.collector = collector = SeatCollector(self.env, self.agent, self.seed)
            self.episodes = MatchTracker(collector)
        else:
            self.collector = Collector(self.env, self.agent, self.seed)
            self.episodes = EpisodeTracker(self.env)

    def _fit_config_to_env(self) -> None:
        self.config, notes = with_observation_preset(self.config, self.env)
        if notes:  # its keys have changed
            self.algorithm = self._arguments.build(build_algorithm, self.config, AGENT)
        if self._is_new:
            self.notes += self.env.audit()
            self.config = self.config | {"env": self.config["env"] | self.env.found_keys()}
            self.config = with_critic_only_of(self.env, self.config)
            self.config, found = with_pointers_of(self.env, self.config)
            self.notes += found
        self.notes += notes
        total = self.env.num_envs * self.ranks.count
        if total != self.config["num_envs"]:
            self.config = self.config | {"num_envs": total}
            self.notes.append(f"num_envs is {total}: the vector env has a size of its own.")
        evaluation = self.config["eval"]
        if self._is_new and evaluation["greedy"] == "auto" and self.env.needs_mixed_play():
            self.config = self.config | {"eval": evaluation | {"greedy": False}}
            self.notes.append(
                "The game has chance or hidden moves, so the agent will sample its actions: "
                "one that never varied could be exploited."
            )

    def _build_setup(self, config: Config) -> Setup:
        env = self.env
        return build_setup(config, env.observation_space, env.action_space, env.mdp, self.ranks)

    def _build_agent(self, initial: SavedRun | None) -> None:
        self.agent = agent = self._arguments.build(
            lambda _: self.algorithm.build_agent(self.setup), self.config, AGENT
        )
        self.origin = agent.origin = Origin(
            config=self.config,
            steps=0,
            path=self._path,
            arguments=self._arguments,
            env_from_factory=self.env_factory is not None,
            env_factory=self.env_factory,
        )
        require_memory_is_used(self.config, agent)
        require_policy_is_blind(self.config, agent)
        if initial is not None:
            start_from(initial, agent, self.config)
            refit(agent, self.env, derive_seed(self.seed, Stream.TRIAL))
        if self.ranks.count > 1:
            agent.load_state_dict(self.ranks.from_first(agent.state_dict()))

    def _require_learning(self) -> None:
        total = self.config["total_steps"]
        start = self.config["algo"].get("learning_starts", 0)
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
                "Use algo=ppo, a2c or pqn, or start it without torchrun."
            )
        if num_envs % ranks:
            raise RlcoreError(
                f"num_envs={num_envs} does not divide among {ranks} processes. "
                f"It is their total: try num_envs={math.ceil(num_envs / ranks) * ranks}."
            )
