"""What-if values as figures with intervals, as a table and in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rlcore.errors import RlcoreError
from rlcore.what_if.verdict import Standing, verdict

Interval = tuple[float, float]


@dataclass(frozen=True)
class Choice:
    """One legal choice of a head. Intervals are at 95%."""

    name: str
    index: int
    taken: bool  # in the episode itself
    probability: float  # under the policy that the futures follow
    q: float
    q_interval: Interval
    advantage: float  # q minus the moment's value
    advantage_interval: Interval
    agent_q: float | None  # the agent's own Q-value, if it has them
    gain: float  # q minus that of the choice taken
    gain_interval: Interval  # those of all the choices hold together
    standing: Standing  # beside the choice taken


@dataclass(frozen=True)
class WhatIf:
    """The legal choices of one head at one step. Index it by name, as in `result["bolt"]`."""

    step: int
    head: str
    choices: tuple[Choice, ...]
    value: float  # V(s) from the futures: each choice's q, weighted by its probability
    value_interval: Interval
    agent_value: float  # the critic's V(s); of an agent with Q-values, the largest
    other_policy: bool  # true if that is a value of sampled actions, and the futures are greedy
    rollouts: int  # futures of each choice
    horizon: int  # the most steps that one was played for
    critic_weight: float  # how much of a figure is the agent's value where futures were cut, 0 to 1
    negligible: float  # a gain of this size or less counts as no difference

    def __getitem__(self, key: str | int) -> Choice:
        for choice in self.choices:
            if key in (choice.name, choice.index):
                return choice
        legal = ", ".join(choice.name for choice in self.choices)
        raise RlcoreError(f"{key!r} is no legal {self.head} at step {self.step}. Legal: {legal}.")

    def __iter__(self) -> Iterator[Choice]:
        return iter(self.choices)

    @property
    def taken(self) -> Choice:
        return next(choice for choice in self.choices if choice.taken)

    def verdict(self, phrase: Callable[[str], str] = repr) -> str:
        """How the choice taken compares with the others. `phrase` words a choice's name."""
        return verdict(self, phrase)

    def table(self) -> Table:
        has_q = self.choices[0].agent_q is not None
        titles = ("policy", "Q", "advantage", *["agent's Q"] * has_q)
        columns = (Column(title, justify="right") for title in titles)
        table = Table(Column(Text(self.head)), *columns, box=None, pad_edge=False)
        for choice in self.choices:
            table.add_row(
                Text(f"{choice.name} (taken)" if choice.taken else choice.name),
                f"{choice.probability:.0%}",
                _with_margin(choice.q, choice.q_interval),
                _with_margin(choice.advantage, choice.advantage_interval, "+"),
                *[f"{choice.agent_q:.3f}"] if has_q else [],
            )
        return table

    def __str__(self) -> str:
        console = Console(color_system=None, force_jupyter=False, width=200)
        with console.capture() as table:
            console.print(self.table())
        estimate = "own estimate, for sampled actions," if self.other_policy else "own estimate"
        return (
            f"Step {self.step}: {self.rollouts:,} futures of each choice, 95% intervals\n"
            f"{table.get()}"
            f"V = {_with_margin(self.value, self.value_interval)}; "
            f"the agent's {estimate} is {self.agent_value:.3f}\n"
            f"{self.verdict()}"
        )

    __repr__ = __str__


def _with_margin(mean: float, interval: Interval, sign: str = "") -> str:
    return f"{mean:{sign}.3f} ± {interval[1] - mean:.3f}"
