"""What the compiler made of a function: each kernel, with its time and its line of Python."""

from dataclasses import dataclass
from typing import Literal

from rich import box
from rich.console import Console
from rich.table import Table

Phase = Literal["forward", "backward", "update"]
_WIDE_ENOUGH = 1000  # characters, so that no line is wrapped
_SHORTEST_TIMED = 1e-7  # seconds; below it, reading the clock outweighs the kernel


@dataclass(frozen=True)
class Kernel:
    number: int  # in the order in which they run
    seconds: float  # in one call of the function
    multiply_adds: int  # in its products, in one call
    phase: Phase
    work: str  # PyTorch's operations, and shapes in which B is the batch
    place: str  # the file and line


@dataclass(frozen=True)
class Profile:
    """One call of a function, on one thread. Print it for a table."""

    name: str
    rows: int
    kernels: list[Kernel]  # the slowest first

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels)

    def __str__(self) -> str:
        return self.table()

    def table(self, most: int | None = None) -> str:
        """With a line for each of the `most` slowest kernels, and one for all the others."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for heading in ("kernel", "µs", "share", "GFLOP/s"):
            table.add_column(heading, justify="right")
        for heading in ("phase", "line", "work"):
            table.add_column(heading)
        shown = self.kernels[:most]
        for kernel in shown:
            figures = self._figures(kernel.seconds, kernel.multiply_adds)
            table.add_row(str(kernel.number), *figures, kernel.phase, kernel.place, kernel.work)
        if others := self.kernels[len(shown) :]:
            seconds = sum(kernel.seconds for kernel in others)
            table.add_row("", *self._figures(seconds, 0), "", "", f"{len(others)} more kernels")

        console = Console(width=_WIDE_ENOUGH, markup=False, emoji=False, color_system=None)
        with console.capture() as text:
            console.print(table)
        return "\n".join([self._headline(), *map(str.rstrip, text.get().splitlines())])

    def _headline(self) -> str:
        rows = "1 row" if self.rows == 1 else f"{self.rows:,} rows"
        return (
            f"Kernels of {self.name}, for {rows}: "
            f"{len(self.kernels)} in {self.seconds * 1e6:,.1f} µs on one thread"
        )

    def _figures(self, seconds: float, multiply_adds: int) -> tuple[str, str, str]:
        if not seconds:
            return "0.00", "0.0%", ""
        has_a_speed = multiply_adds and seconds >= _SHORTEST_TIMED
        speed = f"{2 * multiply_adds / seconds / 1e9:.0f}" if has_a_speed else ""
        return f"{seconds * 1e6:,.2f}", f"{seconds / self.seconds:.1%}", speed
