"""An evaluation's summary as a table for the terminal."""

from typing import Any

from rich.table import Column, Table
from rich.text import Text


def evaluation_table(summary: dict[str, Any]) -> Table:
    numbers = Column("mean", justify="right"), Column("95% interval", justify="right")
    table = Table(f"{summary['episodes']:,} episodes", *numbers, box=None, pad_edge=False)
    rows = [
        ("return", summary["return_mean"], summary["return_ci95"]),
        ("length", summary["length_mean"], None),
        *((name, summary[name], interval) for name, interval in summary["ci95"].items()),
    ]
    for name, mean, interval in rows:
        bounds = " to ".join(map(number, interval)) if interval else ""
        table.add_row(Text(name), number(mean), bounds)
    return table


def cut_notice(summary: dict[str, Any], max_episode_steps: int) -> str:
    """Empty unless some episodes did not end by themselves."""
    if not summary["episodes_cut"]:
        return ""
    return (
        f"{summary['episodes_cut']} of {summary['episodes']} episodes were cut at "
        f"{max_episode_steps:,} steps because the env did not end them."
    )


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
