"""A report's tables and verdicts, for the terminal."""

import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlcore.keys.spelling import shown
from rlcore.sweeps.comparison import Comparison
from rlcore.sweeps.contents import Contents
from rlcore.sweeps.findings import Finding
from rlcore.sweeps.groups import keys_of
from rlcore.sweeps.metrics import title
from rlcore.sweeps.ranking import Ranking
from rlcore.sweeps.wording import listed

WIDTH = 100
TRIALS_SHOWN = 10
_MOST_JOBS_TO_LIST_ALL = 30
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

Columns = dict[str, list[str]]


class Terminal:
    def __init__(self, quiet: bool = False) -> None:
        console = Console(markup=False, emoji=False, highlight=False, quiet=quiet)
        console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
        self._console = console

    def say(self, line: str, style: str | None = None, is_pasted: bool = False) -> None:
        """A line that `is_pasted`, such as a command or a path, is never broken."""
        self._console.print(_text(line), style=style, soft_wrap=is_pasted)

    def print_left_out(self, contents: Contents) -> None:
        for note in contents.notes:
            self.say(note, "yellow")
        for outcome in contents.unfinished:
            if outcome.error or len(contents.outcomes) <= _MOST_JOBS_TO_LIST_ALL:
                line = f"{outcome.status.capitalize()}: {contents.name(outcome)}  {outcome.error}"
                self.say(line.strip(), "red" if outcome.error else "yellow")

    def print_comparison(self, comparison: Comparison) -> None:
        """The means of the env's statistics, and last the score with its interval."""
        if comparison.verdicts:
            self._print_settings(comparison)
        for verdict in comparison.verdicts:
            self.say(verdict.text, "bold")
        for split in comparison.splits:
            self.say(split, "bold")
        for caution in comparison.cautions:
            self.say(caution, "dim")
        self._print_findings(comparison.findings)

    def print_ranking(self, ranking: Ranking) -> None:
        if top := ranking.ranked[:TRIALS_SHOWN]:
            scores = [ranking.column.number(ranking.score(trial)) for trial in top]
            columns = {title(ranking.metric): scores}
            for key in top[0].job.swept:
                columns[key] = [shown(trial.job.swept[key]) for trial in top]
            self._print_columns({"best first": [trial.job.name for trial in top]}, columns)
        self.say(ranking.verdict, "bold")
        for influence in ranking.influences:
            self.say(influence)
        for caution in ranking.cautions:
            self.say(caution, "dim")
        self._print_findings(ranking.findings)
        if ranking.command:
            self.say(f"To train it again:\n{ranking.command}", is_pasted=True)

    def _print_settings(self, comparison: Comparison) -> None:
        groups, (score, *others) = comparison.groups, comparison.columns
        rows = range(len(groups))
        keys = {key: [shown(g.swept.get(key, "")) for g in groups] for key in keys_of(groups)}
        means = {title(column.metric): list(map(column.mean_text, rows)) for column in others}
        self._print_columns(keys, means)
        columns = {
            "seeds": [group.seed_count for group in groups],
            title(score.metric): list(map(score.mean_text, rows)),
            "95% interval": list(map(score.interval_text, rows)),
        }
        if standing := comparison.verdicts[0].standing:
            columns["against the highest"] = [standing.get(group.label, "") for group in groups]
        self._print_columns(keys, columns)

    def _print_findings(self, findings: list[Finding]) -> None:
        """One run's sentence stands for the others, which the page has."""
        for finding in findings:
            shares = [f"{share.setting} ({share.count})" for share in finding.shares]
            run, sentence = finding.shares[0].sentences[0]
            self.say(f"{finding.headline}: {listed(shares, most=12)}.", "yellow")
            if evidence := sentence.partition(":")[2].strip():
                self.say(f"  In {run}, {evidence}", "dim")

    def _print_columns(self, labels: Columns, columns: Columns) -> None:
        """In as many tables as they need, each of which begins with the `labels`."""
        pages: list[list[tuple[str, list[str]]]] = []
        for column in columns.items():
            joined = [*labels.items(), *(pages[-1] if pages else []), column]
            width = sum(max(map(len, [name, *cells])) + 3 for name, cells in joined)
            if not pages or width > self._console.width:
                pages.append([])
            pages[-1].append(column)
        for page in ([*labels.items(), *page] for page in pages):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for name, _ in page:
                table.add_column(_text(name), justify="right", overflow="fold")
            for row in zip(*(cells for _, cells in page), strict=True):
                table.add_row(*map(_text, row))
            self._console.print(table)


def _text(text: str) -> Text:
    """A run's text is data, so it may not steer the terminal."""
    return Text(_UNPRINTABLE.sub(" ", text))
