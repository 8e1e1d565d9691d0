"""`report.html`: one file, with its charts as inline SVG and no script."""

import math
from collections.abc import Iterable
from pathlib import Path

import jinja2
import numpy as np

from rlcore.config.output import pair_name
from rlcore.evaluation.table import number
from rlcore.interfaces import Array
from rlcore.sweeps.comparison import Comparison, title
from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.groups import Curve, Estimate, Group, figures
from rlcore.sweeps.plan import describe

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes extend them.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7f7f7f")
_DASHES = ("none", "7 4", "2 3", "9 3 2 3")


class Axis:
    """Maps values onto the pixels from `start` to `end`, and has round ticks.

    A `tight` axis ends at the highest value, and any other at the tick beyond it.
    """

    def __init__(
        self, values: Iterable[float], start: float, end: float, ticks: int = 4, tight: bool = False
    ) -> None:
        low, high = min(values := list(values)), max(values)
        if math.isclose(low, high, abs_tol=1e-12):
            low, high = (0.0, 1.0) if low == 0 else (low - abs(low) / 10, high + abs(high) / 10)
        unit = 10.0 ** math.floor(math.log10((high - low) / ticks))
        step = unit * next(size for size in (1, 2, 5, 10) if unit * size * ticks >= high - low)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        self.ticks = [index * step for index in range(first, last + 1)]
        self.low, self.high = self.ticks[0], high if tight else self.ticks[-1]
        self.ticks = [tick for tick in self.ticks if tick <= self.high + step * 1e-9]
        self.start, self.end = start, end

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(float(self.start + share * (self.end - self.start)), 1)


def render_page(command: str, comparisons: list[Comparison], outcomes: list[Outcome]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": number, "name": title, "tick": _tick, "describe": describe}
    return templates.get_template("report.html").render(
        command=command,
        pair=pair_name([outcome.job.config for outcome in outcomes]),
        swept=[key for key in outcomes[0].job.swept if key != "seed"],
        comparisons=comparisons,
        outcomes=outcomes,
        final_figures=figures,
        colour=lambda index: _COLOURS[index % len(_COLOURS)],
        dashes=lambda index: _DASHES[index // len(_COLOURS) % len(_DASHES)],
        seed_axis=_seed_axis,
        curve_axes=_curve_axes,
        points=_points,
        varies=_varies,
    )


def _seed_axis(estimates: list[Estimate | None], start: float, end: float) -> Axis:
    return Axis(np.concatenate([found.seeds for found in estimates if found]), start, end)


def _curve_axes(curves: list[Curve | None], width: int, height: int) -> tuple[Axis, Axis]:
    drawn = [curve for curve in curves if curve]
    values = np.concatenate([line for curve in drawn for line in curve.band or [curve.mean]])
    last = max(curve.steps[-1] for curve in drawn)
    return Axis([0, last], 52, width - 20, width // 60, tight=True), Axis(values, height - 26, 8)


def _varies(groups: list[Group], figure: str) -> bool:
    """False if a chart would be one flat line."""
    curves = [curve for group in groups if (curve := group.curve(figure))]
    return len({value for curve in curves for value in curve.mean}) > 1


def _points(x: Axis, y: Axis, steps: Array, values: Array) -> str:
    return " ".join(f"{x.at(s)},{y.at(v)}" for s, v in zip(steps, values, strict=True))


def _tick(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}"
