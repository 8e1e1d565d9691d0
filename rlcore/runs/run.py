"""One run: its parts wired to the trainer, and what it leaves in its folder."""

import contextlib
from pathlib import Path
from typing import Any

import torch

from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.interfaces import State
from rlcore.keys.defaults import constructor_keys
from rlcore.runs.build import (
    Config,
    EnvFactory,
    build_algorithm,
    build_env,
    build_setup,
    torch_thread_count,
)
from rlcore.runs.checkpoint import write_checkpoint
from rlcore.runs.folder import RunFolder
from rlcore.runs.monitor.charts import Charts
from rlcore.runs.monitor.closing import say_finished, say_interrupted
from rlcore.runs.monitor.monitor import Monitor
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.opponents import keep, kept_opponent, named_opponent, seated
from rlcore.runs.process import seeded_globals, stop_requests, torch_threads
from rlcore.runs.scoring import Scorer
from rlcore.runs.trainer import Trainer
from rlcore.spaces import ObservationCodec, space_to_data


class Run:
    """Building one writes nothing. Close it, to give the process back as it was."""

    def __init__(
        self, config: Config, env_factory: EnvFactory, resumed: Path | None = None
    ) -> None:
        self.config, self.env_factory = config, env_factory
        self.opponent = kept_opponent(config, resumed) if resumed else named_opponent(config, {})
        with contextlib.ExitStack() as stack:
            stack.enter_context(seeded_globals(config["seed"]))
            self.algorithm = build_algorithm(config)
            self.env = env = build_env(
                config, config["num_envs"], env_factory, seated(self.opponent)
            )
            stack.callback(env.close)
            self.setup = build_setup(config, env.observation_space, env.action_space, env.mdp)
            layout = ObservationCodec(env.observation_space).layout
            stack.enter_context(torch_threads(torch_thread_count(config, layout)))
            self.agent = self.algorithm.build_agent(self.setup)
            self.algorithm.start(self.agent, self.setup)
            env.attach(self.agent)
            env.start_training()
            self.collector = Collector(env, self.agent, config["seed"])
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def train(self, folder: RunFolder, saved: State | None, quiet: bool) -> dict[str, Any]:
        self.folder = folder
        signals = self._stack.enter_context(stop_requests())
        folder.write_config(self.config)
        if self.opponent:
            keep(self.opponent, folder)
        self._wire(saved, quiet)
        trainer = self.trainer
        try:
            self._save()
            trainer.run(self._evaluate, self._save, lambda: bool(signals))
            self.terminal.end_progress()
            self._save()
            if trainer.finished:
                return self._finish()
            say_interrupted(self.terminal, folder.path, trainer.steps, bool(self.env_factory))
            return self._write_summary("interrupted", signal=signals[0])
        except Exception as error:
            kind = "" if isinstance(error, RlcoreError) else f"{type(error).__name__}: "
            with contextlib.suppress(RlcoreError):  # the disk may be what failed
                self._write_summary("failed", error=f"{kind}{error}")
                self.terminal.log(f"Failed: {kind}{error}")
            raise

    def _wire(self, saved: State | None, quiet: bool) -> None:
        config, steps = self.config, saved["steps"] if saved else 0
        self.terminal = Terminal(self.folder.log_file, quiet)
        self._stack.callback(self.terminal.end_progress)
        charts = Charts(self.folder.path, steps + 1 if saved else 0)
        self._stack.callback(charts.close)
        truth = None
        if self.setup.mdp is not None and config["truth"]:
            from rlcore.tabular.truth import Truth  # SciPy's solvers are slow to import

            gae_lambda = config["algo"].get("gae_lambda", 1.0)
            truth = Truth(self.setup.mdp, self.agent, config["gamma"], gae_lambda)
        self.scorer = Scorer(config, self.agent, self.env_factory, charts, self._variants)
        self.trainer = Trainer(
            self.algorithm,
            self.agent,
            self.collector,
            Monitor(self.env, config["total_steps"], charts, self.terminal, truth),
            total_steps=config["total_steps"],
            log_points=config["log_points"],
            evaluations=config["eval"]["times"],
            checkpoint_seconds=config["checkpoint_seconds"],
        )
        self.terminal.say(
            f"{config['algo']['name']} on {self.env.name}, seed {config['seed']}, gamma "
            f"{config['gamma']}, device {self.setup.device}, threads {self.setup.threads}\n"
            f"Learner: {self.algorithm.path()}\n"
            f"{f'Resuming from step {steps:,}' if saved else 'Writing'} in {self.folder.path}"
        )
        if steps == 0:
            charts.hyperparameters(config)
        if saved:
            self.agent.load_state_dict(saved["agent"])
            self.trainer.load_state_dict(saved["training"], steps)
            self.scorer.load_state_dict(saved["scorer"])
            torch.set_rng_state(saved["generators"]["cpu"])
            if self.setup.device != "cpu" and "cuda" in saved["generators"]:
                torch.cuda.set_rng_state(saved["generators"]["cuda"], self.setup.device)
            saved.clear()  # it may hold a second copy of a large replay

    def _variants(self) -> dict[str, Config]:
        """What the run is evaluated on, as labelled changes to the env's keys."""
        variants = self.env.evaluation_variants(constructor_keys(self.config["env"]))
        variants |= self.env.training_variants()
        return {label: seated(self.opponent) | changes for label, changes in variants.items()}

    def _evaluate(self) -> None:
        self.scorer.periodic(self.trainer.steps)
        self._save_if_best()

    def _finish(self) -> dict[str, Any]:
        scores = self.scorer.final(self.trainer.steps)
        self._save_if_best()
        self._save()  # a run that goes further must know this score, or it would lose its best
        results: dict[str, Any] = {"eval": next(iter(scores.values()))}
        if len(scores) > 1:
            results["eval_against"] = scores
        if self.setup.mdp is not None:
            from rlcore.tabular.truth import exact_summary

            results["exact"] = exact_summary(self.setup.mdp, self.agent, self.config["gamma"])
        if report := self.algorithm.report(self.folder.path):
            self.terminal.say(report)
        summary = self._write_summary("finished", **results)
        say_finished(self.terminal, self.folder.path, summary, self.config, bool(self.env_factory))
        return summary

    def _agent_state(self) -> State:
        return {
            "config": self.config,
            "steps": self.trainer.steps,
            "observation_space": space_to_data(self.setup.observation_space),
            "action_space": space_to_data(self.setup.action_space),
            "env_from_factory": self.env_factory is not None,
            "agent": self.agent.state_dict(),
        }

    def _save(self) -> None:
        generators = {"cpu": torch.get_rng_state()}
        if self.setup.device != "cpu":
            generators["cuda"] = torch.cuda.get_rng_state(self.setup.device)
        progress = {
            "training": self.trainer.state_dict(),
            "scorer": self.scorer.state_dict(),
            "generators": generators,
        }
        write_checkpoint(self.folder.last, self._agent_state() | progress)
        self._write_summary("interrupted")  # which is the truth, should the process be killed

    def _save_if_best(self) -> None:
        if self.scorer.is_best_at(self.trainer.steps):
            write_checkpoint(self.folder.best, self._agent_state())

    def _write_summary(self, status: str, **results: Any) -> dict[str, Any]:
        summary = {
            "status": status,
            "algo": self.config["algo"]["name"],
            "env": self.config["env"]["name"],
            "gamma": self.config["gamma"],
            "seed": self.config["seed"],
            "steps": self.trainer.steps,
            "train_seconds": self.trainer.monitor.stopwatch.seconds,
            "device": self.setup.device,
            "learner": self.algorithm.path(),
            "eval": None,
            **results,
            "curve": self.scorer.curve,
        }
        self.folder.write_summary(summary)
        return summary
