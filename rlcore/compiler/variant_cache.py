"""A function's variants: which of them fits a call, and what has changed if none does."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from rlcore.compiler.budget import FORMS_PER_SIZE
from rlcore.compiler.fallback import fallback_reason
from rlcore.compiler.invocation import REAL, Rows, count_rows
from rlcore.compiler.variant import UNLIKE, Runnable, Variant

MOST_VARIANTS = 64
MOST_FAMILIES = 32
_SETTINGS = (bool, np.bool_, str, type(None))


class Signature(NamedTuple):
    """All that a recording freezes of its inputs, apart from their exact number of rows."""

    family: tuple[Hashable, ...]  # the columns' forms, the settings among the terms, and the block
    integers: tuple[int, ...]  # among the terms; unlike the rest, these may never repeat


class VariantCache:
    """`block_for(rows)` is the rows that code takes at a time, or 0 if it takes them all."""

    def __init__(self, block_for: Callable[[int], int]) -> None:
        self._block_for = block_for
        # Each is kept with its batch size, if it has only one.
        self.kept: dict[tuple[Signature, int | None], Variant[Runnable]] = {}
        self._codes: dict[Hashable, list[object]] = {}  # those made so far for each family
        self._latest: Variant[Runnable] | None = None
        self._latest_count = 0  # the rows that it was found for

    def bound(self, batch: object, terms: object, rows: Rows) -> Variant[Runnable] | None:
        """The variant for these inputs, bound to them, if there is one that still holds."""
        variant = self._latest
        length = variant.rebind(batch, terms) if variant and variant.rebind else UNLIKE
        if variant and length != UNLIKE:
            count = length if rows is None else len(rows)
            if count == self._latest_count:
                if not variant.holds():
                    return None
                if variant.mirrors:
                    variant.refresh()
                return variant

        count = count_rows(batch, rows)
        signature = self.signature_of(batch, terms, count)
        variant = self._find(signature, count) if signature else None
        self._latest, self._latest_count = variant, count
        if not (variant and variant.holds()):
            return None
        variant.bind(batch, terms)
        return variant

    def signature_of(self, batch: object, terms: object, count: int) -> Signature | None:
        """None if a term is of a type that a recording cannot take."""
        family: list[Hashable] = [(name, x.shape[1:], x.dtype) for name, x in vars(batch).items()]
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
        block = self._block_for(count)
        family.append(("block", block) if block else ("rows", count))
        return Signature(tuple(family), tuple(integers))

    def why_again(self, signature: Signature, count: int) -> str | None:
        """What keeps changing, unless these inputs are of a new family or of a larger size."""
        if stale := self._find(signature, count):
            if changed := stale.holds.broken():
                what = f"`{changed.name}`, which keeps changing,"
                advice = "put it among the terms, or in a tensor that you change in place"
                return fallback_reason(what, changed.place, advice)
            return (
                "a branch, a bound or a tie in a tensor that keeps changing; "
                "use torch.where, or sort with stable=True"
            )
        if signature.family not in self._codes and len(self._codes) >= MOST_FAMILIES:
            return "terms or fields that keep changing in kind; pass floats, under the same names"
        if (signature, None) in self.kept or signature.family not in self._codes:
            return None
        for (other, _), variant in self.kept.items():
            if other == signature:
                what = "batches of ever other sizes, and code that holds for only one"
                advice = "read no size, and shift or regroup no rows"
                return fallback_reason(what, variant.reads_size_at, advice)
        return "a whole number among its terms that keeps changing; make it a float"

    def keep(self, variant: Variant[Runnable], signature: Signature, count: int) -> int:
        """Returns how many forms its code counts as: none if it is not new, or is the first."""
        codes = self._codes.setdefault(signature.family, [])
        replaced = self.kept.pop((signature, count), None)
        has_one_size = len(variant.sizes) == 1
        is_new = variant.program.code not in codes
        if not (is_new and codes):
            forms = 0
        elif has_one_size and not replaced:
            forms = FORMS_PER_SIZE
        else:
            forms = 1
        if is_new:
            codes.append(variant.program.code)
        self.kept[signature, count if has_one_size else None] = variant
        if len(self.kept) > MOST_VARIANTS:
            del self.kept[next(iter(self.kept))]
        self._latest = None
        return forms

    def clear(self) -> None:
        self.kept.clear()
        self._latest = None

    def _find(self, signature: Signature, count: int) -> Variant[Runnable] | None:
        variant = self.kept.get((signature, count)) or self.kept.get((signature, None))
        return variant if variant and count in variant.sizes else None
