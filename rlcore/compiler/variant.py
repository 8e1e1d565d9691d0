"""A function as it was recorded for one kind of input, with all that has to hold for it."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from torch import Tensor

from rlcore.compiler.capture.dry_run import DryRun
from rlcore.compiler.capture.journal import Journal
from rlcore.compiler.guards.checker import Checker
from rlcore.compiler.invocation import REAL, Array, Results, Rows
from rlcore.compiler.notices import Precision

ANY_SIZE = range(1, 2**62)
# It binds a batch and terms that differ from earlier ones only in their numbers and their length,
# and returns that length. For any others it returns `UNLIKE`, and the program must be bound again.
Rebind = Callable[[object, object], int]
UNLIKE = -1


class Runnable(Protocol):
    """What a backend makes of a function: machine code with its memory, or a CUDA graph."""

    @property
    def code(self) -> object:
        """What had to be built for it. Programs that share it were compiled only once."""

    def bind(self, columns: Sequence[Array | Tensor], scalars: list[float]) -> None: ...

    def run(self, rows: Rows, threads: int) -> Sequence[Array | Tensor] | None: ...


P = TypeVar("P", bound=Runnable, covariant=True)


class Variant(Generic[P]):
    """It is known to hold for batches of these `sizes`, as long as `holds()` says so.

    `by_row` if each row's results depend on that row alone, however many there are. `mirrors` are
    copies that the program reads in a layout that suits it, each with its original.
    """

    def __init__(
        self,
        program: P,
        recording: DryRun[Journal],
        sizes: range,
        by_row: bool = False,
        mirrors: Sequence[tuple[Array, Array]] = (),
        precision: Precision = "float32",
    ) -> None:
        self.program = program
        self.sizes = sizes
        self.by_row = by_row
        self.mirrors = mirrors
        self.precision = precision  # of its products
        self.in_float32: Variant[P] | None = None  # for the audit, if its products are not
        self.rebind: Rebind | None = None  # where the program has one
        self.holds = Checker(recording.guards.expectations.values())
        self.reads_size_at = next((place for place, _ in recording.sizes_read), "")
        journal = recording.journal
        self.held = journal.held()
        self.written = journal.written()
        self.others = tuple(result for result in journal.results if not isinstance(result, Tensor))

    def refresh(self) -> None:
        for mirror, original in self.mirrors:
            mirror[...] = original

    def bind(self, batch: object, terms: object) -> None:
        self.refresh()
        scalars: list[Any] = [term for term in vars(terms).values() if isinstance(term, REAL)]
        self.program.bind([*vars(batch).values()], scalars)

    def run(self, rows: Rows, threads: int) -> Results | None:
        """None, with nothing changed, if a recorded branch or a bound does not hold."""
        arrays = self.program.run(rows, threads)
        return None if arrays is None else (*arrays, *self.others)
