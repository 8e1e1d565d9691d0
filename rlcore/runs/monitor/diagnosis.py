"""Keeps a run's findings up to date, and tells the terminal and TensorBoard of them."""

import time

from rlcore.findings import findings
from rlcore.findings.evidence import Finding
from rlcore.functional.schedules import crosses
from rlcore.runs.monitor.charts import Charts
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.monitor.witness import Witness
from rlcore.runs.parts import Parts
from rlcore.runs.scoring import Scorer, Scores

REVIEWS = 10  # in a run, and more in a long one
SECONDS_BETWEEN_REVIEWS = 60


class Diagnosis:
    """Each finding is said once as the run goes, and is taken back if it ceases to hold."""

    def __init__(self, parts: Parts, witness: Witness, terminal: Terminal, charts: Charts) -> None:
        self._parts, self._witness = parts, witness
        self._terminal, self._charts = terminal, charts
        self._steps_per_review = max(parts.config["total_steps"] // REVIEWS, 1)
        self._reviewed = 0, time.monotonic()  # at which step, and when
        self._said: set[str] = set()  # headlines

    def findings(self, scorer: Scorer, final: Scores | None = None) -> list[Finding]:
        if not self._parts.algorithm.learns_from_experience:
            return []
        return findings(self._witness.evidence(scorer, final))

    def review_if_due(self, steps: int, scorer: Scorer) -> None:
        before, then = self._reviewed
        is_overdue = time.monotonic() - then > SECONDS_BETWEEN_REVIEWS
        if not (is_overdue or crosses(before, steps, self._steps_per_review)):
            return
        self._reviewed = steps, time.monotonic()
        found = self.findings(scorer)
        headlines = {finding.headline for finding in found}
        if headlines == self._said:
            return
        for finding in found:
            if finding.headline not in self._said:
                self._terminal.say(f"Finding at step {steps:,}. {finding}")
        for headline in sorted(self._said - headlines):
            self._terminal.say(f"No longer so at step {steps:,}: {headline}.")
        self._said = headlines
        self.chart(steps, list(map(str, found)))

    def chart(self, steps: int, sentences: list[str]) -> None:
        self._charts.text(steps, "findings", sentences or ["Nothing looks wrong."])
