"""`report.csv`, with every number unrounded."""

import csv
import io
from typing import Any

from rlcore.keys.spelling import shown
from rlcore.sweeps.comparison import Comparison
from rlcore.sweeps.groups import keys_of
from rlcore.sweeps.metrics import metrics
from rlcore.sweeps.ranking import Ranking

Row = dict[str, Any]


def settings_csv(comparisons: list[Comparison]) -> str:
    return _csv([_setting_row(c, index) for c in comparisons for index in range(len(c.groups))])


def trials_csv(ranking: Ranking) -> str:
    return _csv(_trial_rows(ranking))


def _setting_row(comparison: Comparison, index: int) -> Row:
    group = comparison.groups[index]
    row = {key: group.swept.get(key, "") for key in keys_of(comparison.groups)}
    row["seeds"] = len(group.finished)
    row["failed"] = sum(outcome.status == "failed" for outcome in group.outcomes)
    row["unfinished"] = len(group.outcomes) - row["seeds"] - row["failed"]
    for column in comparison.columns:
        name, found = column.metric, column.estimates[index]
        row[name] = found.mean if found else ""
        row[f"{name}_low"], row[f"{name}_high"] = (found and found.interval) or ("", "")
    for verdict in comparison.verdicts:
        row[f"{verdict.metric}_standing"] = verdict.standing.get(group.label, "")
        row[f"{verdict.metric}_p"] = verdict.p_values.get(group.label, "")
    errors = [f"{outcome.job.name}: {outcome.error}" for outcome in group.outcomes if outcome.error]
    return row | {"errors": "; ".join(errors)}


def _trial_rows(ranking: Ranking) -> list[Row]:
    """The trials by rank, those that did not finish, and then the best on its fresh seeds."""
    ranks = {trial.job.name: place for place, trial in enumerate(ranking.ranked, 1)}
    rest = [trial for trial in ranking.trials if trial.job.name not in ranks]
    return [
        {"rank": ranks.get(outcome.job.name, ""), "job": outcome.job.name, "status": outcome.status}
        | outcome.job.swept
        | {"seed": outcome.job.config["seed"], **metrics(outcome), "errors": outcome.error}
        for outcome in (*ranking.ranked, *rest, *ranking.reruns.outcomes)
    ]


def _csv(rows: list[Row]) -> str:
    names = sorted(dict.fromkeys(n for row in rows for n in row), key=lambda n: n == "errors")
    text = io.StringIO()
    table = [names, *([row.get(name, "") for name in names] for row in rows)]
    csv.writer(text).writerows([[_cell(value) for value in row] for row in table])
    return text.getvalue()


def _cell(value: Any) -> Any:
    """Numbers stay numbers. An apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return shown(value)
