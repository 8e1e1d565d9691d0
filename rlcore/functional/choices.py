"""The distribution of an action's discrete heads, whose masks may depend on one another.

Shapes: S is the heads' sizes added up, and M the width of a mask, which is more if it has tables.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from rlcore.functional.distributions import log_softmax, sample_categorical
from rlcore.functional.heads import ILLEGAL, best_legal, sum_chosen
from rlcore.interfaces import Array
from rlcore.layouts import ActionLayout

# Picks values [B, h] for the heads `which`, from their logits and legal values [B, s].
Pick = Callable[[Tensor, Tensor, slice], Tensor]


class Choices:
    """Each head is a softmax of its logits [B, S], over what its parent's value leaves legal.

    A head that a choice does not use has one legal value, its first. So it adds nothing to the
    log-probability, to the entropy or to their gradients.
    """

    def __init__(self, actions: ActionLayout, logits: Tensor, mask: Tensor) -> None:
        self.actions, self.heads = actions, actions.heads
        self.logits, self.mask = logits, mask
        # Without tables, these are the same whatever the action.
        self.log_probs = None if actions.parents else log_softmax(logits, mask, self.heads)

    def sample(self, uniform: Tensor) -> Tensor:
        """An action [B, H], at the quantiles `uniform` [B, H]."""
        if self.log_probs is not None:
            return sample_categorical(self.log_probs.exp(), uniform, self.heads)

        def pick(logits: Tensor, legal: Tensor, which: slice) -> Tensor:
            chances = log_softmax(logits, legal, self.heads[which]).exp()
            return sample_categorical(chances, uniform[:, which], self.heads[which])

        return _in_turn(self.actions, self.logits, self.mask, pick)

    def greedy(self) -> Tensor:
        """The likeliest value of each head, given that of its parent, [B, H]."""
        return best_action(self.actions, self.logits, self.mask)

    def log_prob(self, action: Tensor) -> Tensor:
        """[B], of action [B, H]."""
        log_probs = self.log_probs
        if log_probs is None:
            legal = legal_values(self.actions, self.mask, action)
            log_probs = log_softmax(self.logits, legal, self.heads)
        return sum_chosen(log_probs, action, self.heads)

    def entropy(self) -> Tensor:
        """[B], exactly: that of each row of a table counts as much as the row is likely."""
        if self.log_probs is not None:
            return -(self.log_probs.exp() * self.log_probs).sum(1)
        terms = [(chances * log_probs).flatten(1).sum(1) for chances, log_probs in self._rows()]
        return -torch.stack(terms, 1).sum(1)

    def probabilities(self) -> Tensor:
        """The chance of each value of each head, [B, S]."""
        if self.log_probs is not None:
            return self.log_probs.exp()
        return torch.cat([chances.sum(1) for chances, _ in self._rows()], 1)

    def _rows(self) -> list[tuple[Tensor, Tensor]]:
        """For each head, [B, rows, size]: P(row and value), and log P(value | row)."""
        logits = self.logits.split(list(self.heads), 1)
        rows: dict[int, tuple[Tensor, Tensor]] = {}
        for head in self.actions.order:
            legal = _table(self.actions, self.mask, head)
            log_probs = torch.where(legal, logits[head][:, None], ILLEGAL).log_softmax(2)
            chances, parent = log_probs.exp(), self.actions.parents[head]
            if parent is not None:
                chances = chances * rows[parent][0].sum(1)[:, :, None]
            rows[head] = chances, log_probs
        return [rows[head] for head in range(len(self.heads))]


def best_action(actions: ActionLayout, scores: Tensor, mask: Tensor) -> Tensor:
    """The legal action [B, H] that takes the best of scores [B, S] in each head, parents first."""

    def pick(own: Tensor, legal: Tensor, which: slice) -> Tensor:
        return best_legal(own, legal, actions.heads[which]).float()

    return _in_turn(actions, scores, mask, pick)


def best_action_rows(actions: ActionLayout, scores: Array, mask: Array) -> Array:
    """As `best_action`, for arrays."""
    if not actions.heads:
        return scores[:, :0]
    return best_action(actions, torch.tensor(scores), torch.tensor(mask)).numpy()


def random_action(actions: ActionLayout, mask: Tensor, uniform: Tensor) -> Tensor:
    """A legal action [B, H], each of whose values is as likely as any other legal one."""

    def pick(_: Tensor, legal: Tensor, which: slice) -> Tensor:
        return sample_categorical(legal.float(), uniform[:, which], actions.heads[which])

    return _in_turn(actions, mask[:, : sum(actions.heads)], mask, pick)


def legal_values(actions: ActionLayout, mask: Tensor, action: Tensor) -> Tensor:
    """What was legal in each head [B, S], given its parent's value in action [B, H]."""
    if not actions.parents:
        return mask
    chosen = dict(enumerate(action.split(1, 1)))
    return torch.cat([_legal(actions, mask, head, chosen) for head in range(len(actions.heads))], 1)


def only(actions: ActionLayout, mask: Array, head: int, values: Array | int) -> Array:
    """A copy of masks [B, M] in which `head` has no legal value but `values` [B]."""
    narrowed, columns, size = mask.copy(), actions.mask_columns(head), actions.heads[head]
    flags = torch.arange(columns.stop - columns.start) % size == torch.tensor(values).view(-1, 1)
    narrowed[:, columns] = flags.numpy()
    return narrowed


def _in_turn(actions: ActionLayout, logits: Tensor, mask: Tensor, pick: Pick) -> Tensor:
    if not actions.parents:
        return pick(logits, mask, slice(None))
    own = logits.split(list(actions.heads), 1)
    chosen: dict[int, Tensor] = {}
    for head in actions.order:
        chosen[head] = pick(own[head], _legal(actions, mask, head, chosen), slice(head, head + 1))
    return torch.cat([chosen[head] for head in range(len(own))], 1)


def _legal(actions: ActionLayout, mask: Tensor, head: int, chosen: dict[int, Tensor]) -> Tensor:
    """[B, size], given the values [B, 1] of the heads that have been `chosen`."""
    table, parent = _table(actions, mask, head), actions.parents[head]
    if parent is None:
        return table.squeeze(1)
    is_row = chosen[parent] == torch.arange(actions.heads[parent], device=mask.device)
    return (table & is_row[:, :, None]).any(1)


def _table(actions: ActionLayout, mask: Tensor, head: int) -> Tensor:
    """A head's legal values [B, rows, size], with the first standing in where a row has none."""
    size = actions.heads[head]
    table = mask[:, actions.mask_columns(head)].unflatten(1, (-1, size))
    if actions.parents[head] is None:
        return table
    is_first = torch.arange(size, device=mask.device) == 0
    return table | (is_first & ~table.any(2, keepdim=True))
