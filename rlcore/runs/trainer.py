"""The one training loop: collect and update, and chart, evaluate and save when each is due."""

import contextlib
import math
import time

from rlcore.algorithms.attributes.keeper import AttributeKeeper
from rlcore.compiler import notices
from rlcore.errors import RlcoreError
from rlcore.functional.schedules import crosses
from rlcore.interfaces import Estimates, Rollout, State
from rlcore.runs.divergence import diverged, require_no_nan_weights
from rlcore.runs.hooks import HookCaller
from rlcore.runs.monitor import messages
from rlcore.runs.monitor.monitor import Monitor
from rlcore.runs.parts import Parts
from rlcore.runs.process import global_generators, kept_globals, set_global_generators
from rlcore.runs.scoring import Scorer
from rlcore.runs.stopping import Stopped, StopRequests
from rlcore.runs.summary import Summary, final_results, summary_of
from rlcore.secrets import redacted, secret_finder
from rlcore.storage.checkpoint import write_checkpoint
from rlcore.storage.contents import Checkpoint, RankState
from rlcore.storage.folder import RunFolder
from rlcore.storage.migrations import complete_checkpoint

SLOW_SAVE_SECONDS = 1.0
TRAINING_PER_SAVE = 20  # times as long as a slow one took


class Trainer:
    """Takes a run from its start, or its checkpoint, to its end or a stop.

    Each rank has a trainer. Only the first has a `folder`, and it alone evaluates and writes.
    """

    def __init__(
        self,
        parts: Parts,
        folder: RunFolder | None,
        monitor: Monitor,
        scorer: Scorer,
        hooks: HookCaller,
        stop: StopRequests,
    ) -> None:
        self.parts, self.config, self.ranks = parts, parts.config, parts.ranks
        self.algorithm, self.agent = parts.algorithm, parts.agent
        self.folder, self.monitor, self.scorer = folder, monitor, scorer
        self.hooks, self.stop = hooks, stop
        self.keeper = AttributeKeeper(
            self.algorithm, parts.setup, secret_finder(self.config), monitor.terminal.say
        )
        self.total_steps: int = self.config["total_steps"]
        self.steps_per_chart = max(self.total_steps // self.config["log_points"], 1)
        self.steps_per_evaluation = math.ceil(
            self.total_steps / max(self.config["eval"]["times"], 1)
        )

        self.steps = 0  # over all ranks
        self.evaluation_due = False  # it stays due if a stop cuts it short
        self.stopped_by: str | None = None  # the key that ended the run before `total_steps`
        self._update_gives_estimates = False
        self._other_ranks: list[RankState] = []  # as they were at the last save
        self._saved_steps = 0

    @property
    def finished(self) -> bool:
        return self.steps >= self.total_steps or self.algorithm.converged

    def train(self) -> Summary:
        """Returns the contents of summary.json on the first rank, and nothing on the others."""
        try:
            self.save()
            reached_the_end = self._loop_and_save()
            self.monitor.terminal.end_progress()
            self.hooks.raise_any_error()
            if not self.folder:
                return {}
            if reached_the_end:
                with contextlib.suppress(Stopped):
                    return self._finish(self.folder)
            messages.say_interrupted(self.monitor.terminal, self.folder.path, self.parts.origin)
            return self._write_summary("interrupted", {"signal": self.stop.first_signal})
        except Exception as error:
            self._record_failure(error)
            raise

    # The loop

    def _loop_and_save(self) -> bool:
        """Returns false if the run was stopped short of its end."""
        say = self.monitor.terminal.say
        try:
            with self.monitor.stopwatch.running(), notices.listening(say, lambda: self.steps):
                self._loop()
        except Stopped:  # in the middle of an update, so the last checkpoint has to do
            if self.ranks.count > 1:  # and the others are at some other call
                raise
            self._set_steps(self._saved_steps)
            return False
        self.save()
        return self.finished or self.stopped_by is not None

    def _loop(self) -> None:
        first_step = self.steps
        save_at = time.monotonic() + self.config["checkpoint_seconds"]
        while not self.finished:
            if self.evaluation_due:
                with self.monitor.stopwatch.paused():
                    self.evaluate()
            if self.monitor.charts.unreported:
                self._report_charts()
            self.hooks.report_progress(self.steps, self.total_steps)

            # All ranks must take the same branches.
            stopping, saving, envs_changed = self.ranks.any(
                bool(self.stopped_by or self.hooks.error or self.stop.requested),
                time.monotonic() >= save_at,
                self.parts.envs.changed,
            )
            if envs_changed:
                self.parts.envs.share(self.ranks)
            if stopping:
                return
            if saving:
                save_at = self._save_and_plan_the_next()

            # The first update may spend long compiling, and there is nothing new to save.
            if self.steps == first_step and self.ranks.count == 1:
                with self.stop.at_once():
                    self.iterate()
            else:
                self.iterate()
            self.monitor.show_progress(self.steps)

    def iterate(self) -> None:
        """Collect one rollout, and learn from it."""
        before = self.steps
        began = self.monitor.stopwatch.seconds
        rollout = self.algorithm.collect(self.parts.collector, before)
        self.monitor.time.collected(self.monitor.stopwatch.seconds - began)
        after = before + rollout.reward.size * self.ranks.count
        is_last = after >= self.total_steps or self.algorithm.converged
        is_charted = (
            before == 0
            or is_last
            or crosses(before, after, self.steps_per_chart)
            or self.algorithm.charts_every_update
        )

        self.parts.episodes.update(rollout)
        self.monitor.witness.see_rollout(rollout, after)
        rollout = self.algorithm.absorb(rollout)
        self.agent.before_update(rollout)
        if is_charted:
            self._update_and_chart(rollout, after, is_last)
        else:
            self.algorithm.update(rollout, before)
        self.agent.after_update(rollout)
        if not self.algorithm.is_finite():
            self.monitor.witness.require_finite(rollout, after)
            raise diverged(f"in the update at step {after:,}", self.algorithm.cause_of_divergence())

        self._set_steps(after)
        self.evaluation_due = crosses(before, after, self.steps_per_evaluation) and not is_last
        if is_charted or not self.monitor.backends:
            backends = self.algorithm.describe_backend(), self.parts.env.describe_backend()
            self.monitor.say_backends(*backends)
        if is_charted:
            self.monitor.chart_update(after, self.algorithm.metrics())
            if self.folder and not is_last:
                self.monitor.diagnosis.review_if_due(after, self.scorer)

    def _update_and_chart(self, rollout: Rollout, after: int, is_last: bool) -> None:
        """The update's own estimates serve the charts, unless those need the agent as it was."""
        if self._update_gives_estimates and self.monitor.truth is None:
            if estimates := self.algorithm.update(rollout, self.steps):
                self.monitor.chart_estimates(after, rollout, estimates, is_last)
            else:
                self._estimate_and_chart(rollout, after, is_last)
        else:
            self._estimate_and_chart(rollout, after, is_last)
            estimates = self.algorithm.update(rollout, self.steps)
            self._update_gives_estimates = isinstance(estimates, Estimates)

    def _estimate_and_chart(self, rollout: Rollout, after: int, is_last: bool) -> None:
        with kept_globals():  # what a noisy network draws here must not change what is learned
            self.monitor.chart_estimates(after, rollout, self.algorithm.estimate(rollout), is_last)

    def _set_steps(self, steps: int) -> None:
        self.steps = self.parts.origin.steps = steps

    # Evaluating

    def evaluate(self) -> None:
        """A periodic evaluation, after which a hook or `stop_at` may end the run."""
        require_no_nan_weights(self.agent, self.steps)
        scores = None
        if self.folder:
            try:
                with self.monitor.time.evaluating.running():
                    scores = self.scorer.periodic(self.steps, self.monitor.recent_return)
            except Stopped:
                return
        self.evaluation_due = False
        if scores is None:
            return
        self._save_if_best()
        goal = self.config["stop_at"]
        if self._call_hooks("on_evaluation", self.steps, dict(scores), self.agent):
            self.stopped_by = "on_evaluation"
        elif goal is not None and scores["return_mean"] >= goal:
            self.stopped_by = "stop_at"

    def _finish(self, folder: RunFolder) -> Summary:
        """The final evaluation, and the run's last words."""
        with self.monitor.time.evaluating.running():
            scores = self.scorer.final(self.steps)
        results = final_results(self.parts, scores, self.scorer.trial)
        self._save_if_best()
        results = {"stopped_by": self.stopped_by} | results
        self.stopped_by = None  # resuming it would go further
        self._write_last()  # a run that goes further must know this score, or lose its best

        if results["stopped_by"] != "on_evaluation":
            self._call_hooks("on_evaluation", self.steps, dict(results["eval"]), self.agent)
        self._report_charts()
        self.hooks.raise_any_error()
        if report := self.algorithm.report(folder.path):
            self.monitor.terminal.say(report)
        summary = self._write_summary("finished", results)
        self.monitor.chart_conclusions(self.steps, summary)
        messages.say_finished(self.monitor.terminal, folder.path, self.parts.origin, summary)
        return summary

    def _report_charts(self) -> None:
        for step, scalars in self.monitor.charts.take_unreported():
            self._call_hooks("on_charts", step, scalars)

    def _call_hooks(self, name: str, *arguments: object) -> bool:
        with self.monitor.stopwatch.paused():
            return self.hooks.call(name, arguments, self.parts.envs)

    # Saving and resuming

    def save(self) -> None:
        """Write last.pt. Every rank takes part."""
        require_no_nan_weights(self.agent, self.steps)
        own = None if self.folder else self._rank_state(self.agent.state_dict())
        self._other_ranks = [state for state in self.ranks.from_others(own) if state]
        self._write_last()

    def restore(self, saved: Checkpoint) -> None:
        complete_checkpoint(saved, self.algorithm.state_dict)
        own = [saved, *saved["other_ranks"]][self.ranks.rank]
        training = own["training"]
        self._set_steps(saved["steps"])
        self.evaluation_due = training["evaluation_due"]
        self.stopped_by = saved["stopped_by"]
        self.agent.load_state_dict(own["agent"])
        if self.config["eval"]["greedy"] == "auto":
            self.agent.greedy = saved["greedy"]
        self.keeper.load_state_dict(dict(training))
        self.parts.collector.load_state_dict(training["collector"])
        self.monitor.load_state_dict(training["monitor"])
        self.scorer.load_state_dict(saved["scorer"])
        set_global_generators(own["generators"])

        env_state = training["collector"]["env"]
        if self.steps and not self.parts.continue_episodes(env_state, self.steps):
            self.monitor.terminal.say(
                f"The state of {self.parts.env.name} cannot be saved, so its episodes restart."
            )

    def _rank_state(self, agent_state: State) -> RankState:
        kept = self.keeper.state_dict()
        return {
            "agent": agent_state,
            "training": {
                "algorithm": kept["algorithm"],
                "attributes": kept["attributes"],
                "collector": self.parts.collector.state_dict(),
                "monitor": self.monitor.state_dict(),
                "evaluation_due": self.evaluation_due,
            },
            "generators": global_generators(),
        }

    def _write_last(self) -> None:
        if self.folder:
            of_agent = self.agent.checkpoint()
            checkpoint: Checkpoint = {
                **of_agent,
                **self._rank_state(of_agent["agent"]),
                "other_ranks": self._other_ranks,
                "scorer": self.scorer.state_dict(),
                "env_attributes": self.parts.envs.state_dict(),
                "stopped_by": self.stopped_by,
            }
            write_checkpoint(self.folder.last, checkpoint)
        self._saved_steps = self.steps
        self._write_summary("interrupted", {})  # which is the truth, should the process be killed

    def _save_and_plan_the_next(self) -> float:
        """Returns when to save again. Slow checkpoints, as of a large replay, come less often."""
        began = time.monotonic()
        with self.monitor.stopwatch.paused():
            self.save()
        now = time.monotonic()
        took = now - began
        rest = TRAINING_PER_SAVE * took if took > SLOW_SAVE_SECONDS else 0
        return now + max(self.config["checkpoint_seconds"], rest)

    def _save_if_best(self) -> None:
        if self.folder and self.scorer.is_best_at(self.steps):
            write_checkpoint(self.folder.best, self.agent.checkpoint())

    def _write_summary(self, status: str, results: Summary) -> Summary:
        summary = summary_of(self.parts, status, self.monitor.stopwatch.seconds)
        findings = self.monitor.diagnosis.findings(self.scorer, results.get("eval"))
        summary |= results | {
            "findings": list(map(str, findings)),
            "time": self.monitor.time.summary(),
            "curve": self.scorer.curve,
        }
        self.agent.summary = summary
        if self.folder:
            self.folder.write_summary(summary)
        return summary

    def _record_failure(self, error: Exception) -> None:
        kind = "" if isinstance(error, RlcoreError) else f"{type(error).__name__}: "
        message = redacted(f"{kind}{error}", self.config)
        with contextlib.suppress(RlcoreError):  # the disk may be what failed
            self._write_summary("failed", {"error": message})
            self.monitor.terminal.log(f"Failed: {message}")
