"""A sweep's report: a table in the terminal, `report.csv` and `report.html`."""

import csv
import io
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlcore.config.overrides import shown
from rlcore.evaluation.table import number
from rlcore.sweeps.comparison import Comparison, compare, title
from rlcore.sweeps.folder import Outcome, SweepFolder, write_whole
from rlcore.sweeps.groups import Estimate, group_over_seeds
from rlcore.sweeps.page import render_page
from rlcore.sweeps.plan import describe


def write_report(folder: SweepFolder) -> list[Outcome]:
    """Report on the jobs as they stand, and return what became of each."""
    command, jobs = folder.read()
    outcomes = [folder.outcome(job) for job in jobs]
    comparisons = compare(group_over_seeds(outcomes))
    _print(comparisons, outcomes)
    write_whole(folder.path / "report.csv", _csv(comparisons))
    write_whole(folder.path / "report.html", render_page(command, comparisons, outcomes))
    print(f"Report: {folder.path / 'report.html'} (and report.csv)")
    return outcomes


def _print(comparisons: list[Comparison], outcomes: list[Outcome]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log file need not wrap
    for comparison in comparisons:
        if comparison.figures:
            console.print()
            for table in _tables(comparison, console.width):
                console.print(table)
        for verdict in comparison.verdicts:
            console.print(verdict.text, style="bold", soft_wrap=True)
        for caution in comparison.cautions:
            console.print(caution, style="dim", soft_wrap=True)
    for outcome in outcomes:
        if outcome.status != "finished":
            job = describe(outcome.job.swept) or outcome.job.name
            line = f"{outcome.status.capitalize()}: {job}  {outcome.error}".strip()
            console.print(line, style="red" if outcome.error else "yellow", soft_wrap=True)


def _tables(comparison: Comparison, width: int) -> list[Table]:
    """The score with its interval, then the means of the other figures, as many as fit a table."""
    score, *others = comparison.figures
    groups, standing = comparison.groups, comparison.verdicts[0].standing
    keys = {key: [shown(group.swept[key]) for group in groups] for key in groups[0].swept}
    scores = [group.estimate(score) for group in groups]
    columns = {
        "seeds": [group.seed_count for group in groups],
        title(score): [number(found.mean) if found else "" for found in scores],
        "95% interval": [_interval(found) if found else "" for found in scores],
    }
    if standing:
        columns["against the highest"] = [standing.get(group.label, "") for group in groups]
    for figure in others:
        estimates = [group.estimate(figure) for group in groups]
        columns[title(figure)] = [number(found.mean) if found else "" for found in estimates]

    pages = [list(keys.items())]
    for column in columns.items():
        needed = sum(max(map(len, [name, *cells])) + 3 for name, cells in [*pages[-1], column])
        if needed > width and len(pages[-1]) > len(keys):
            pages.append(list(keys.items()))
        pages[-1].append(column)
    tables = []
    for page in pages:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for name, _ in page:
            table.add_column(Text(name), justify="right", overflow="fold")
        for row in zip(*(cells for _, cells in page), strict=True):
            table.add_row(*map(Text, row))
        tables.append(table)
    return tables


def _interval(estimate: Estimate) -> str:
    return " to ".join(map(number, estimate.interval)) if estimate.interval else "no interval"


def _csv(comparisons: list[Comparison]) -> str:
    rows = []
    for comparison in comparisons:
        for group in comparison.groups:
            row: dict[str, Any] = dict(group.swept)
            row["seeds"] = len(group.finished)
            row["failed"] = sum(outcome.status == "failed" for outcome in group.outcomes)
            row["unfinished"] = len(group.outcomes) - row["seeds"] - row["failed"]
            for figure in comparison.figures:
                found = group.estimate(figure)
                row[figure] = found.mean if found else ""
                row[f"{figure}_low"], row[f"{figure}_high"] = (found and found.interval) or ("", "")
            for verdict in comparison.verdicts:
                row[f"{verdict.figure}_standing"] = verdict.standing.get(group.label, "")
                row[f"{verdict.figure}_p"] = verdict.p_values.get(group.label, "")
            errors = [f"{o.job.name}: {o.error}" for o in group.outcomes if o.error]
            rows.append(row | {"errors": "; ".join(errors)})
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
