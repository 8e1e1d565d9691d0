"""Takes a run from its start or its checkpoint to its end or a stop, and keeps its folder."""

import contextlib
from collections.abc import Callable
from typing import Any

from rlcore.algorithms.attributes.keeper import AttributeKeeper
from rlcore.errors import RlcoreError
from rlcore.interfaces import State
from rlcore.runs.hooks import Hooks
from rlcore.runs.monitor.charts import Charts
from rlcore.runs.monitor.closing import say_finished, say_interrupted
from rlcore.runs.monitor.monitor import Monitor
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.opponents import keep
from rlcore.runs.process import global_generators, kept_globals, set_global_generators
from rlcore.runs.run import Run
from rlcore.runs.scoring import Scorer, Scores
from rlcore.runs.stopping import Stopped, StopRequests
from rlcore.runs.trainer import Trainer
from rlcore.secrets import redacted, secret_finder, without_secrets
from rlcore.spaces import space_to_data
from rlcore.storage.checkpoint import write_checkpoint
from rlcore.storage.folder import RunFolder
from rlcore.storage.migrations import complete_checkpoint

Summary = dict[str, Any]


class Session:
    """Only the first rank has a `folder`. It alone evaluates, writes and calls the hooks."""

    def __init__(
        self, run: Run, folder: RunFolder | None, hooks: Hooks, stop: StopRequests, quiet: bool
    ) -> None:
        self.run, self.config, self.folder = run, run.config, folder
        self.hooks, self.stop = hooks, stop
        self.terminal = Terminal(folder.log_file if folder else None, quiet or not folder)
        self.stopped_by: str | None = None  # the key that ended the run before `total_steps`
        self._hook_error: Exception | None = None
        self._other_ranks: list[State] = []
        self._saved_steps = 0

    def train(self, saved: State | None) -> Summary:
        """Returns the summary on the first rank, and nothing on the others."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.terminal.end_progress)
            if self.folder:
                self.folder.write_config(self.config)
                if self.run.opponent:
                    keep(self.run.opponent, self.folder)
            first_step = saved["steps"] + 1 if saved else 0
            self.charts = Charts(self.folder.path if self.folder else None, first_step)
            stack.callback(self.charts.close)
            self._wire(saved)
            try:
                return self._train()
            except Exception as error:
                kind = "" if isinstance(error, RlcoreError) else f"{type(error).__name__}: "
                message = redacted(f"{kind}{error}", self.config)
                with contextlib.suppress(RlcoreError):  # the disk may be what failed
                    self._write_summary("failed", error=message)
                    self.terminal.log(f"Failed: {message}")
                raise

    def _train(self) -> Summary:
        self._save()
        try:
            self.trainer.run(self._evaluate, self._save, self._carry_on)
        except Stopped:  # in the middle of an update, so the last checkpoint has to do
            if self.run.ranks.count > 1:  # and the others are at some other call
                raise
            self.trainer.steps = self._saved_steps
        else:
            self._save()
            if self.folder and not self._hook_error and (self.trainer.finished or self.stopped_by):
                with contextlib.suppress(Stopped):
                    return self._finish(self.folder)
        self.terminal.end_progress()
        if self._hook_error:
            raise self._hook_error
        if not self.folder:
            return {}
        steps, in_python = self.trainer.steps, bool(self.run.env_factory)
        say_interrupted(self.terminal, self.folder.path, steps, self.config, in_python)
        return self._write_summary("interrupted", signal=next(iter(self.stop.signals), None))

    def _wire(self, saved: State | None) -> None:
        run, config, steps = self.run, self.config, saved["steps"] if saved else 0
        truth = None
        if run.setup.mdp is not None and config["truth"] and self.folder:
            from rlcore.tabular.truth import Truth  # SciPy's solvers are slow to import

            gae_lambda = config["algo"].get("gae_lambda", 1.0)
            truth = Truth(run.setup.mdp, run.agent, config["gamma"], gae_lambda)
        self.scorer = Scorer(run, self.charts, self.stop)
        self.trainer = Trainer(
            run.algorithm,
            AttributeKeeper(run.algorithm, run.setup, secret_finder(config), self.terminal.say),
            run.agent,
            run.collector,
            Monitor(run.env, config["total_steps"], self.charts, self.terminal, truth, run.ranks),
            run.ranks,
            self.stop,
            total_steps=config["total_steps"],
            log_points=config["log_points"],
            evaluations=config["eval"]["times"],
            checkpoint_seconds=config["checkpoint_seconds"],
        )
        run.on_restart = self.trainer.episodes_restarted
        processes = f", {run.ranks.count} processes" * (run.ranks.count > 1)
        self.terminal.say(
            f"{config['algo']['name']} on {run.env.name}, seed {config['seed']}, gamma "
            f"{config['gamma']}, device {run.setup.device}, threads {run.setup.threads}{processes}"
        )
        for note in run.notes:
            self.terminal.say(redacted(note, config))
        if config["init"] and not saved:
            self.terminal.say(f"Starting from the agent in {config['init']}")
        if self.folder:
            doing = f"Resuming from step {steps:,}" if saved else "Writing"
            self.terminal.say(f"{doing} in {self.folder.path}")
        if steps == 0:
            self.charts.hyperparameters(without_secrets(config))
        if saved:
            self._restore(saved)
            saved.clear()  # it may hold a second copy of a large replay

    def _restore(self, saved: State) -> None:
        run, steps = self.run, saved["steps"]
        complete_checkpoint(saved, run.algorithm.state_dict)
        own = [saved, *saved["other_ranks"]][run.ranks.rank]
        run.agent.load_state_dict(own["agent"])
        self.trainer.load_state_dict(own["training"], steps)
        set_global_generators(own["generators"])
        self.scorer.load_state_dict(saved["scorer"])
        self.stopped_by = saved["stopped_by"]
        if self.config["eval"]["greedy"] == "auto":
            run.agent.greedy = saved["greedy"]
        if steps and not run.follow_on(own["training"]["collector"]["env"], steps):
            self.terminal.say(
                f"The state of {run.env.name} cannot be saved, so its episodes restart."
            )

    def _carry_on(self) -> bool:
        self._report_charts()
        if self.hooks.on_progress:
            self.hooks.on_progress(self.trainer.steps, self.trainer.total_steps)
        return not (self.stopped_by or self._hook_error)

    def _report_charts(self) -> None:
        while self.charts.unreported:
            step = next(iter(self.charts.unreported))
            self._call(self.hooks.on_charts, step, self.charts.unreported.pop(step))

    def _call(self, hook: Callable[..., object] | None, *arguments: Any) -> bool:
        """A hook cannot change what is learned, and its error waits until the run is saved."""
        if hook is None or self._hook_error:
            return False
        with self.trainer.monitor.stopwatch.paused(), kept_globals():
            try:
                return bool(hook(*arguments))
            except Exception as error:
                self._hook_error = error
                return False

    def _evaluate(self) -> bool:
        steps, goal = self.trainer.steps, self.config["stop_at"]
        try:
            scores = self.folder and self.scorer.periodic(steps, self.trainer.monitor.recent_return)
        except Stopped:
            return False
        if scores:
            self._save_if_best()
            if self._call(self.hooks.on_evaluation, steps, dict(scores), self.run.agent):
                self.stopped_by = "on_evaluation"
            elif goal is not None and scores["return_mean"] >= goal:
                self.stopped_by = "stop_at"
        return True

    def _finish(self, folder: RunFolder) -> Summary:
        self.terminal.end_progress()
        run, steps = self.run, self.trainer.steps
        scores = self.scorer.final(steps)
        results = self._results(scores)
        self._save_if_best()
        stopped_by, self.stopped_by = self.stopped_by, None  # resuming it would go further
        self._write_last()  # a run that goes further must know this score, or lose its best
        if stopped_by != "on_evaluation":
            self._call(self.hooks.on_evaluation, steps, dict(results["eval"]), run.agent)
        self._report_charts()
        if self._hook_error:
            raise self._hook_error
        if report := run.algorithm.report(folder.path):
            self.terminal.say(report)
        summary = self._write_summary("finished", stopped_by=stopped_by, **results)
        in_python = bool(run.env_factory)
        say_finished(self.terminal, folder.path, summary, self.config, in_python)
        return summary

    def _results(self, scores: dict[str, Scores]) -> Summary:
        results: Summary = {"eval": next(iter(scores.values()))}
        if len(scores) > 1:
            results["eval_against"] = scores
        if self.scorer.trial:
            results["greedy_trial"] = self.scorer.trial
        if (mdp := self.run.setup.mdp) is not None:
            from rlcore.tabular.truth import exact_summary

            results["exact"] = exact_summary(mdp, self.run.agent, self.config["gamma"])
        return results

    def _agent_state(self) -> State:
        return {
            "config": without_secrets(self.config),
            "steps": self.trainer.steps,
            "observation_space": space_to_data(self.run.setup.observation_space),
            "action_space": space_to_data(self.run.setup.action_space),
            "env_from_factory": self.run.env_factory is not None,
            "agent": self.run.agent.state_dict(),
            "greedy": self.run.agent.greedy,
        }

    def _rank_state(self) -> State:
        return {"training": self.trainer.state_dict(), "generators": global_generators()}

    def _save(self) -> None:
        """Every rank takes part."""
        own = {} if self.folder else self._rank_state() | {"agent": self.run.agent.state_dict()}
        self._other_ranks = self.run.ranks.from_others(own)
        self._write_last()

    def _write_last(self) -> None:
        if self.folder:
            shared = {
                "scorer": self.scorer.state_dict(),
                "stopped_by": self.stopped_by,
                "other_ranks": self._other_ranks,
            }
            write_checkpoint(self.folder.last, self._agent_state() | self._rank_state() | shared)
        self._saved_steps = self.trainer.steps
        self._write_summary("interrupted")  # which is the truth, should the process be killed

    def _save_if_best(self) -> None:
        if self.folder and self.scorer.is_best_at(self.trainer.steps):
            write_checkpoint(self.folder.best, self._agent_state())

    def _write_summary(self, status: str, **results: Any) -> Summary:
        self.run.agent.summary = summary = {
            "status": status,
            "algo": self.config["algo"]["name"],
            "env": self.config["env"]["name"],
            "gamma": self.config["gamma"],
            "seed": self.config["seed"],
            "steps": self.trainer.steps,
            "train_seconds": self.trainer.monitor.stopwatch.seconds,
            "device": self.run.setup.device,
            "processes": self.run.ranks.count,
            "learner": self.run.algorithm.describe_backend(),
            "eval": None,
            **results,
            "curve": self.scorer.curve,
        }
        if self.folder:
            self.folder.write_summary(summary)
        return summary
