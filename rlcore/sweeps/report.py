"""A sweep's report: a table in the terminal, `report.csv` and `report.html`."""

import csv
import io
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlcore.evaluation.table import format_metric
from rlcore.keys.spelling import describe, shown
from rlcore.sweeps.comparison import Comparison, compare, title
from rlcore.sweeps.folder import Outcome, SweepFolder, write_whole
from rlcore.sweeps.groups import Group, group_over_seeds, metrics
from rlcore.sweeps.page import interval_text, render_page
from rlcore.sweeps.ranking import Ranking, rank

WIDTH = 100
TRIALS_SHOWN = 10

Columns = dict[str, list[str]]
Row = dict[str, Any]


def write_report(folder: SweepFolder, quiet: bool = False) -> list[Outcome]:
    """Report on the jobs as they stand, and return what became of each."""
    manifest = folder.read()
    outcomes = [folder.outcome(job) for job in manifest.jobs]
    console = Console(markup=False, emoji=False, highlight=False, quiet=quiet)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    for outcome in outcomes:
        if outcome.status != "finished" and (outcome.error or len(outcomes) <= 30):
            job = describe(outcome.job.swept) or outcome.job.name
            line = f"{outcome.status.capitalize()}: {job}  {outcome.error}".strip()
            console.print(line, style="red" if outcome.error else "yellow")
    if manifest.search:
        ranking = rank(folder, manifest, outcomes)
        _print_ranking(console, ranking)
        rows, page = _trial_rows(ranking), render_page("search", manifest, outcomes, ranking)
    else:
        comparisons = compare(group_over_seeds(outcomes))
        for comparison in comparisons:
            _print_comparison(console, comparison)
        rows = [_setting_row(found, group) for found in comparisons for group in found.groups]
        page = render_page("grid", manifest, outcomes, comparisons)
    write_whole(folder.path / "report.csv", _csv(rows))
    write_whole(folder.path / "report.html", page)
    console.print(f"Report: {folder.path / 'report.html'} (and report.csv)", soft_wrap=True)
    return outcomes


def _print_comparison(console: Console, comparison: Comparison) -> None:
    """The means of the env's statistics, and last the score with its interval."""
    groups = comparison.groups
    keys = {key: [shown(group.swept[key]) for group in groups] for key in groups[0].swept}

    def means(name: str) -> list[str]:
        estimates = (group.estimate(name) for group in groups)
        return [format_metric(name, found.mean) if found else "" for found in estimates]

    if comparison.verdicts:
        score, *others = comparison.metrics
        columns = {"seeds": [group.seed_count for group in groups], title(score): means(score)}
        columns["95% interval"] = [interval_text(group.estimate(score), score) for group in groups]
        if standing := comparison.verdicts[0].standing:
            columns["against the highest"] = [standing.get(group.label, "") for group in groups]
        _print_columns(console, keys, {title(name): means(name) for name in others})
        _print_columns(console, keys, columns)
    for verdict in comparison.verdicts:
        console.print(verdict.text, style="bold")
    for caution in comparison.cautions:
        console.print(caution, style="dim")


def _print_ranking(console: Console, ranking: Ranking) -> None:
    if top := ranking.ranked[:TRIALS_SHOWN]:
        scores = [format_metric(ranking.metric, ranking.score(trial)) for trial in top]
        columns = {title(ranking.metric): scores}
        columns |= {key: [shown(trial.job.swept[key]) for trial in top] for key in top[0].job.swept}
        _print_columns(console, {"best first": [trial.job.name for trial in top]}, columns)
    console.print(ranking.verdict, style="bold")
    for caution in ranking.cautions:
        console.print(caution, style="dim")
    if ranking.command:
        console.print(f"To train it again:\n{ranking.command}", soft_wrap=True)


def _print_columns(console: Console, labels: Columns, columns: Columns) -> None:
    """In as many tables as they need, each of which begins with the `labels`."""
    pages: list[list[tuple[str, list[str]]]] = []
    for column in columns.items():
        joined = [*labels.items(), *(pages[-1] if pages else []), column]
        if not pages or sum(max(map(len, [n, *cells])) + 3 for n, cells in joined) > console.width:
            pages.append([])
        pages[-1].append(column)
    for page in ([*labels.items(), *page] for page in pages):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for name, _ in page:
            table.add_column(Text(name), justify="right", overflow="fold")
        for row in zip(*(cells for _, cells in page), strict=True):
            table.add_row(*map(Text, row))
        console.print(table)


def _setting_row(comparison: Comparison, group: Group) -> Row:
    row = dict(group.swept)
    row["seeds"] = len(group.finished)
    row["failed"] = sum(outcome.status == "failed" for outcome in group.outcomes)
    row["unfinished"] = len(group.outcomes) - row["seeds"] - row["failed"]
    for name in comparison.metrics:
        found = group.estimate(name)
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
    reruns = ranking.reruns.outcomes if ranking.reruns else []
    return [
        {"rank": ranks.get(outcome.job.name, ""), "job": outcome.job.name, "status": outcome.status}
        | outcome.job.swept
        | {"seed": outcome.job.config["seed"], **metrics(outcome), "errors": outcome.error}
        for outcome in (*ranking.ranked, *rest, *reruns)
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
