"""A report: tables and verdicts in the terminal, a page and a spreadsheet."""

from pathlib import Path

from rlcore.runs.shell import command_line
from rlcore.sweeps.comparison import compare
from rlcore.sweeps.contents import Contents
from rlcore.sweeps.folder import Outcome, SweepFolder, write_whole
from rlcore.sweeps.groups import group_over_seeds
from rlcore.sweeps.page import render_page
from rlcore.sweeps.ranking import rank
from rlcore.sweeps.spreadsheet import settings_csv, trials_csv
from rlcore.sweeps.terminal import Terminal

Texts = dict[str, str]  # of a report's files, by their suffix


def write_report(folder: SweepFolder, quiet: bool = False) -> list[Outcome]:
    """Report on a sweep's jobs as they stand, and return what became of each."""
    manifest = folder.read()
    outcomes = [folder.outcome(job) for job in manifest.jobs]
    contents = Contents(command_line(manifest.command), outcomes, search=manifest.search)
    terminal = Terminal(quiet)
    if manifest.search:
        ranking = rank(folder, manifest, outcomes)
        terminal.print_left_out(contents)
        terminal.print_ranking(ranking)
        texts = {".html": render_page("search", contents, ranking), ".csv": trials_csv(ranking)}
    else:
        texts = _report_settings(contents, terminal)
    _write(texts, folder.path, terminal)
    return outcomes


def write_comparison(contents: Contents, place: Path) -> None:
    """`place` is a folder for both files, or the one file that is wanted."""
    terminal = Terminal()
    _write(_report_settings(contents, terminal), place, terminal)


def _report_settings(contents: Contents, terminal: Terminal) -> Texts:
    comparisons = compare(group_over_seeds(contents.outcomes), contents.unnamed_keys)
    terminal.print_left_out(contents)
    for comparison in comparisons:
        terminal.print_comparison(comparison)
    return {".html": render_page("grid", contents, comparisons), ".csv": settings_csv(comparisons)}


def _write(texts: Texts, place: Path, terminal: Terminal) -> None:
    if place.is_dir():
        for suffix, text in texts.items():
            write_whole(place / f"report{suffix}", text)
        terminal.say(f"Report: {place / 'report.html'} (and report.csv)", is_pasted=True)
    else:
        write_whole(place, texts[place.suffix.lower()])
        terminal.say(f"Report: {place}", is_pasted=True)
