"""A function as it was recorded for one kind of input, with all that has to hold for it."""

from dataclasses import InitVar, dataclass, field
from typing import Any

from torch import Tensor

from rlcore.compiler.capture.rehearsal import Rehearsal
from rlcore.compiler.guards.checker import Checker
from rlcore.compiler.invocation import REAL, Array, Results

ANY_SIZE = range(1, 2**62)


@dataclass
class Variant:
    program: Any  # a `Program` on the CPU, or a `GraphProgram` on a GPU
    rehearsal: InitVar[Rehearsal[Any]]
    sizes: range  # of the batches for which it is known to hold
    by_row: bool = False  # each row's results depend on that row alone, however many there are
    # Copies that the program reads in a layout that suits it, each with its original.
    mirrors: list[tuple[Array, Array]] = field(default_factory=list)

    def __post_init__(self, rehearsal: Rehearsal[Any]) -> None:
        journal = rehearsal.journal
        self.holds = Checker(rehearsal.guards.expectations.values())
        self.reads_size_at = next((place for place, _ in rehearsal.sizes_read), "")
        self.held, self.written = journal.held(), journal.written()
        self.others = tuple(result for result in journal.results if not isinstance(result, Tensor))

    def refresh(self) -> None:
        for mirror, original in self.mirrors:
            mirror[...] = original

    def bind(self, batch: Any, terms: Any) -> None:
        self.refresh()
        scalars = [term for term in vars(terms).values() if isinstance(term, REAL)]
        self.program.bind([*vars(batch).values()], scalars)

    def run(self, rows: Any, threads: int) -> Results | None:
        """None, with nothing changed, if a recorded branch or a bound does not hold."""
        arrays = self.program.run(rows, threads)
        return None if arrays is None else (*arrays, *self.others)
