"""`report.html`: one file, with its charts as inline SVG and no script."""

import functools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from rlcore.interfaces import Array
from rlcore.keys.spelling import describe, shown
from rlcore.sweeps.columns import SCORE_DIGITS, Column
from rlcore.sweeps.contents import Contents
from rlcore.sweeps.decimals import even_format
from rlcore.sweeps.folder import Outcome, is_number
from rlcore.sweeps.groups import Curve, Group, keys_of
from rlcore.sweeps.metrics import title
from rlcore.sweeps.wording import counted

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes extend them.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7f7f7f")
_DASHES = ("none", "7 4", "2 3", "9 3 2 3")


class Axis:
    """Maps values onto percentages of a chart's size, so that its text never shrinks with it.

    Its ticks are round. A `tight` axis ends at the highest value, and any other at the next tick.
    """

    def __init__(
        self, values: Iterable[float], upward: bool = False, ticks: int = 4, tight: bool = False
    ) -> None:
        values = list(values)
        low, high = min(values), max(values)
        if math.isclose(low, high, abs_tol=1e-12):
            low, high = (0.0, 1.0) if low == 0 else (low - abs(low) / 10, high + abs(high) / 10)
        unit = 10.0 ** math.floor(math.log10((high - low) / ticks))
        step = unit * next(size for size in (1, 2, 5, 10) if unit * size * ticks >= high - low)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        self.ticks = [index * step for index in range(first, last + 1)]
        self.low, self.high = self.ticks[0], high if tight else self.ticks[-1]
        self.ticks = [tick for tick in self.ticks if tick <= self.high + step * 1e-9]
        self.upward = upward

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(100 * float(1 - share if self.upward else share), 2)


def render_page(kind: str, contents: Contents, results: Any) -> str:
    """`results` are the comparisons of a `grid`, or the ranking of a `search`."""
    template = _templates().get_template(f"{kind}.html")
    return template.render(contents=contents, results=results)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "counted": counted,
        "name": title,
        "tick": _tick,
        "describe": describe,
        "shown": shown,
    }
    templates.globals |= {
        "colour": lambda index: _COLOURS[index % len(_COLOURS)],
        "dashes": lambda index: _DASHES[index // len(_COLOURS) % len(_DASHES)],
        "Axis": Axis,
        "seed_axis": _seed_axis,
        "curve_axes": _curve_axes,
        "key_axis": _key_axis,
        "keys_of": keys_of,
        "job_numbers": _job_numbers,
        "points": _points,
        "varies": _varies,
    }
    return templates


def _seed_axis(column: Column) -> Axis:
    seeds = [seed for found in column.estimates if found for seed in found.seeds]
    bounds = [bound for interval in column.intervals if interval for bound in interval]
    return Axis(seeds + bounds)


def _job_numbers(outcomes: list[Outcome]) -> dict[str, list[str]]:
    """The columns of the table of all jobs."""
    summaries = [outcome.summary for outcome in outcomes]
    finals = [summary.get("eval") or {} for summary in summaries]
    columns = {
        "return": [final.get("return_mean") for final in finals],
        "steps": [summary.get("steps") for summary in summaries],
        "training seconds": [summary.get("train_seconds") for summary in summaries],
        "episodes": [final.get("episodes") for final in finals],
    }
    return {name: _even(values) for name, values in columns.items()}


def _even(values: list[Any]) -> list[str]:
    number = even_format("", list(filter(is_number, values)), [], SCORE_DIGITS)
    return [number(value) if is_number(value) else "" for value in values]


def _curve_axes(curves: list[Curve | None]) -> tuple[Axis, Axis]:
    drawn = [curve for curve in curves if curve]
    values = np.concatenate([line for curve in drawn for line in curve.band or [curve.mean]])
    last = max(curve.steps[-1] for curve in drawn)
    return Axis([0, last], ticks=5, tight=True), Axis(values, upward=True, ticks=5)


def _key_axis(values: list[Any], searched: str) -> tuple[list[float], list[tuple[float, str]]]:
    """Where each trial's value of a key lies, and the ticks with their labels."""
    if not all(type(value) in (int, float) for value in values) or "(" not in searched:
        labels = list(dict.fromkeys(map(shown, values)))
        if all(type(value) in (int, float) for value in values):
            labels.sort(key=float)
        at = {label: 100 * (index + 0.5) / len(labels) for index, label in enumerate(labels)}
        return [at[shown(value)] for value in values], [(at[label], label) for label in labels]
    if "log" not in searched or min(values) <= 0 or max(values) < 10 * min(values):
        axis = Axis(values)
        return list(map(axis.at, values)), [(axis.at(tick), _tick(tick)) for tick in axis.ticks]
    powers = [math.log10(value) for value in values]
    axis = Axis([math.floor(min(powers)), math.ceil(max(powers))])
    ticks = [(axis.at(tick), _tick(10**tick)) for tick in axis.ticks if tick == int(tick)]
    return list(map(axis.at, powers)), ticks


def _varies(groups: list[Group], metric: str) -> bool:
    """False if a chart would be one flat line."""
    curves = [curve for group in groups if (curve := group.curve(metric))]
    return len({value for curve in curves for value in curve.mean}) > 1


def _points(x: Axis, y: Axis, steps: Array, values: Array) -> str:
    return " ".join(f"{x.at(s)},{y.at(v)}" for s, v in zip(steps, values, strict=True))


def _tick(value: float, name: str = "") -> str:
    if name.endswith("_rate") and 0 <= value <= 1 + 1e-9:
        return f"{100 * value:.6g}%"
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}"
