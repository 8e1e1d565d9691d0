"""One metric over several settings, as the terminal and the page both show it."""

from collections.abc import Sequence

from rlcore.sweeps.decimals import even_format
from rlcore.sweeps.groups import Group
from rlcore.sweeps.splits import split_of

SCORE_DIGITS, OTHER_DIGITS = 4, 3


class Column:
    """Its lists and texts go by the group's index. `beside` are more values to be shown alike."""

    def __init__(
        self, metric: str, groups: list[Group], is_score: bool, beside: Sequence[float] = ()
    ) -> None:
        self.metric = metric
        self.estimates = [group.estimate(metric) for group in groups]
        self.splits = [split_of(group, metric) if is_score else None for group in groups]
        # Student's interval is for seeds that scatter around one value.
        self.intervals = [
            found.interval if found and not split else None
            for found, split in zip(self.estimates, self.splits, strict=True)
        ]
        means = [found.mean for found in self.estimates if found]
        digits = SCORE_DIGITS if is_score else OTHER_DIGITS
        self.number = even_format(metric, [*means, *beside], filter(None, self.intervals), digits)

    def mean_text(self, index: int) -> str:
        found = self.estimates[index]
        return self.number(found.mean) if found else ""

    def interval_text(self, index: int) -> str:
        found, interval = self.estimates[index], self.intervals[index]
        if interval:
            return " to ".join(map(self.number, interval))
        if not found:
            return ""
        if self.splits[index]:
            return "seeds split"
        return "no interval" if len(found.seeds) == 1 else "seeds all alike"
