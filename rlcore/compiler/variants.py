"""A function's variants: which of them fits a call, and what has changed if none does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlcore.compiler.budget import FORMS_PER_SIZE
from rlcore.compiler.guards.obstacles import described
from rlcore.compiler.invocation import REAL, count_rows
from rlcore.compiler.variant import Variant

MOST_VARIANTS, MOST_FAMILIES = 64, 32
_SETTINGS = (bool, np.bool_, str, type(None))


class Kind(NamedTuple):
    """All that a recording freezes of its inputs, apart from their exact number of rows."""

    family: tuple[Any, ...]  # the columns' forms, the settings among the terms, and the block
    integers: tuple[int, ...]  # among the terms; unlike the rest, these may never repeat


class Variants:
    """`block_for(rows)` is the rows that code takes at a time, or 0 if it takes them all."""

    def __init__(self, block_for: Callable[[int], int]) -> None:
        self._block_for = block_for
        self.kept: dict[tuple[Kind, int | None], Variant] = {}  # with the size, if it has only one
        self._codes: dict[Any, list[Any]] = {}  # those made so far for each family
        self._latest: Any = None, None  # the last call's inputs in outline, and their variant

    def ready(self, batch: Any, terms: Any, rows: Any) -> Variant | None:
        """The variant for these inputs, if there is one that still holds."""
        fields, coefficients = vars(batch), vars(terms)
        outline = [
            rows is None or len(rows),
            *fields,
            *coefficients,
            *[(column.shape, column.dtype) for column in fields.values()],
            *[float if isinstance(term, REAL) else term for term in coefficients.values()],
        ]
        latest, variant = self._latest
        if outline != latest:
            count = count_rows(batch, rows)
            kind = self.kind_of(batch, terms, count)
            variant = self._find(kind, count) if kind else None
            self._latest = outline if variant else None, variant
        return variant if variant and variant.holds() else None

    def kind_of(self, batch: Any, terms: Any, count: int) -> Kind | None:
        """None if a term is of a type that a recording cannot take."""
        family: list[Any] = [(name, x.shape[1:], x.dtype) for name, x in vars(batch).items()]
        integers = []
        for name, term in vars(terms).items():
            if isinstance(term, _SETTINGS):
                family.append((name, term))
            elif isinstance(term, REAL):
                family.append((name, float))
            elif isinstance(term, int | np.integer):
                family.append((name, int))
                integers.append(int(term))
            else:
                return None
        return Kind((*family, self._block_for(count) or -count), tuple(integers))

    def why_again(self, kind: Kind, count: int) -> str | None:
        """What keeps changing, unless these inputs are of a new family or of a larger size."""
        if stale := self._find(kind, count):
            if changed := stale.holds.broken():
                what = f"`{changed.name}`, which keeps changing,"
                advice = "put it among the terms, or in a tensor that you change in place"
                return described(what, changed.place, advice)
            return "a branch or a bound on a tensor that keeps changing; use torch.where"
        if kind.family not in self._codes and len(self._codes) >= MOST_FAMILIES:
            return "terms or fields that keep changing in kind; pass floats, under the same names"
        if (kind, None) in self.kept or kind.family not in self._codes:
            return None
        for (other, _), variant in self.kept.items():
            if other == kind:
                what = "batches of ever other sizes, and code that holds for only one"
                advice = "read no size, and shift or regroup no rows"
                return described(what, variant.reads_size_at, advice)
        return "a whole number among its terms that keeps changing; make it a float"

    def keep(self, variant: Variant, kind: Kind, count: int) -> int:
        """Returns how many forms its code counts as: none if it is not new, or is the first."""
        codes, forms = self._codes.setdefault(kind.family, []), 0
        replaced = self.kept.pop((kind, count), None)
        has_one_size = len(variant.sizes) == 1
        if variant.program.code not in codes:
            if codes:
                forms = FORMS_PER_SIZE if has_one_size and not replaced else 1
            codes.append(variant.program.code)
        self.kept[kind, count if has_one_size else None] = variant
        if len(self.kept) > MOST_VARIANTS:
            del self.kept[next(iter(self.kept))]
        self._latest = None, None
        return forms

    def clear(self) -> None:
        self.kept, self._latest = {}, (None, None)

    def _find(self, kind: Kind, count: int) -> Variant | None:
        variant = self.kept.get((kind, count)) or self.kept.get((kind, None))
        return variant if variant and count in variant.sizes else None
