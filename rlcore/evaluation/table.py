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
        bounds = " to ".join(format_metric(name, end) for end in interval) if interval else ""
        table.add_row(Text(name), format_metric(name, mean), bounds)
    return table


def cut_notice(summary: dict[str, Any], max_episode_steps: int) -> str:
    """Empty unless some episodes did not end by themselves."""
    if not summary["episodes_cut"]:
        return ""
    return (
        f"{summary['episodes_cut']} of {summary['episodes']} episodes were cut at "
        f"{max_episode_steps:,} steps because the env did not end them."
    )


def format_metric(name: str, value: float) -> str:
    """A value of the statistic with this name. Rates are percentages."""
    if not (name.endswith("_rate") and 0 <= value <= 1):
        return number(value)
    # Rounding must not turn "nearly always" into "always".
    return f"{value:.1%}" if value in (0, 1) or 0.0005 <= value < 0.9995 else f"{value:.3%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
