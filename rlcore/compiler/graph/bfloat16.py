"""Rewrites a graph's matrix products and convolutions to multiply in bfloat16.

The processor takes two bfloat16s in the place of each float32, multiplies both by another such
pair, and adds the two products to a float32 sum. So each factor is rounded and packed into pairs
along an axis that is summed, which leaves half as many terms.
"""

import dataclasses
import functools
import math

from rlcore.compiler.graph.graph import Graph
from rlcore.compiler.graph.nodes import RENAMING, Node, Read, apply, as_node, reachable
from rlcore.compiler.graph.primitives import narrow
from rlcore.compiler.graph.products import sum_out

# Packing pays only for this many terms in a sum, and this many sums that use each factor.
# So the thin layers at either end of a network keep all their digits.
LEAST = 16


def in_bfloat16(graph: Graph) -> Graph:
    """The very same graph if none of its products would gain."""
    rewriter = _Rewriter()
    for node in reachable([graph.assumed, *(node for node, _ in graph.writes)]):
        rewriter.visit(node)
    if not rewriter.replaced:
        return graph
    writes = [(rewriter.current(node), place) for node, place in graph.writes]
    return graph._replace(writes=writes, assumed=rewriter.current(graph.assumed))


class _Rewriter:
    def __init__(self) -> None:
        self.replaced: dict[Node, Node] = {}
        # What several products read is packed once.
        self._pairs = functools.cache(self._pairs_along)
        self._row_pairs = functools.cache(self._pairs_of_rows)

    def current(self, node: Node) -> Node:
        return self.replaced.get(node, node)

    def visit(self, old: Node) -> None:
        """Nodes come after their arguments."""
        since = as_node(0).order
        args = tuple(map(self.current, old.args))
        new = old if args == old.args else _remade(old, args=args)
        if _gains_within_a_row(new):
            new = self._product_within_a_row(new)
        elif _gains_over_the_rows(new):
            new = _remade(new, args=tuple(map(self._row_pairs, new.args)))
        if new is not old:
            self.replaced[old] = new
            for node in reachable([new], since):
                node.call = old.call

    def _product_within_a_row(self, total: Node) -> Node:
        summed, (terms,) = total.detail.axes, total.args
        axis = max(summed, key=lambda axis: _share_in_pairs(terms.shape[axis]))
        half, odd = divmod(terms.shape[axis], 2)
        pairs = (self._pairs(narrow(x, axis, 0, 2 * half), axis, half) for x in terms.args)
        result = sum_out(apply("dot", *pairs), summed)
        if odd:
            first, second = (narrow(x, axis, 2 * half, 1) for x in terms.args)
            result = result + sum_out(first * second, summed)
        return result

    def _pairs_along(self, x: Node, axis: int, distance: int) -> Node:
        """Each entry, packed with the one that lies `distance` further on along `axis`.

        It packs what lies beneath views and windows, where no entry is repeated yet.
        """
        length = x.shape[axis] - distance
        beneath = _axis_beneath(x, axis)
        if beneath is None:
            return apply("pack", narrow(x, axis, 0, length), narrow(x, axis, distance, length))
        packed = self._pairs(x.args[0], beneath.axis, distance * beneath.step)
        if x.kind == "window" and packed.kind != "map":
            packed = apply("copy", packed)
        return _remade(x, args=(packed,), shape=(*x.shape[:axis], length, *x.shape[axis + 1 :]))

    def _pairs_of_rows(self, x: Node) -> Node:
        if x.kind in ("view", "row_major", *RENAMING):
            return _remade(x, args=(self._row_pairs(x.args[0]),))
        return Node("row_pairs", (x,), x.shape, x.axis)


def _gains_within_a_row(total: Node) -> bool:
    if total.kind != "reduce" or not total.varies or not total.args[0].of_matrices:
        return False
    terms, summed = total.args[0], total.detail.axes
    are_integers = all(factor.bounds for factor in terms.args)
    if are_integers or summed != total.detail.dropped:
        return False
    uses = [terms.size // factor.entries for factor in terms.args if factor.varies]
    return min(terms.size // total.size, *uses) >= LEAST


def _gains_over_the_rows(total: Node) -> bool:
    if total.kind != "batch_product":
        return False
    a, rows = total.args
    sides = math.prod(total.shape[:-1]), total.shape[-1]
    return a.varies and rows.args[0].varies and min(sides) >= LEAST


def _share_in_pairs(length: int) -> float:
    return (length - length % 2) / length


def _axis_beneath(x: Node, axis: int) -> Read | None:
    """Along which axis of its argument a view or a window moves with `axis`, and in what steps."""
    if x.kind == "window":
        return x.detail[axis]
    if x.kind != "view":
        return None
    moving = [Read(inner, read.step) for inner, read in enumerate(x.detail) if read.axis == axis]
    return moving[0] if len(moving) == 1 and moving[0].step > 0 else None


def _remade(node: Node, **changes: object) -> Node:
    return dataclasses.replace(node, order=as_node(0).order, **changes)  # type: ignore[arg-type]
