"""What the page says of a key moment: which choice was right, and why the agent was surprised."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from rlcore.what_if import WhatIf

_PHRASES = {
    "none": "waiting",
    "bolt": "the bolt",
    "ultimate": "the ultimate",
    "flash": "the flash",
    "recall": "the recall",
    "stay": "standing still",
}
HALF = 0.5  # the share of a surprise that a cause must account for


class Cause(NamedTuple):
    name: str
    evidence: str


def phrase(choice: str) -> str:
    """A skill or a move, as it stands in a sentence."""
    return _PHRASES.get(choice, f"moving {choice.replace('_', '-')}")


def cause_of(surprise: float, actual_return: float, what_if: WhatIf) -> Cause:
    """The first of these that accounts for half of a surprise, each measured in its direction.

    - The choice: the gap between the one taken and its best rival.
    - A misjudgement: the gap between the futures' mean return and the agent's value.
    - Luck: the gap between this match's return and that mean.

    If the last two fall short even together, the agent's value moved and the return did not follow.
    """
    head, expected, average = what_if.head, what_if.agent_value, what_if.taken.q
    choice = _lead(what_if) / surprise
    misjudgement = (average - expected) / surprise
    luck = (actual_return - average) / surprise
    good = surprise > 0

    if choice >= HALF and not good:
        return Cause("bad choice", f"Another {head} would have made up for much of that.")
    # To avoid a blunder is no cause of a surprise, if it leaves the agent where it expected to be.
    if choice >= HALF and misjudgement >= HALF:
        return Cause("good choice", f"Any other {head} would have cost much of that.")

    evidence = (
        f"The choice of {head} is not the main cause. "
        f"The agent expected a return of {_figure(expected)}, "
        f"and futures with the same choice average {_figure(average)}"
    )
    returned = f"{evidence}. This match returned {_figure(actual_return)}"
    if max(misjudgement, luck, misjudgement + luck) < HALF:
        name = "false hope" if good else "false alarm"
        return Cause(name, f"{returned}, so little of the surprise lasted.")
    if misjudgement >= min(HALF, luck):
        state = "better" if good else "worse"
        return Cause("misjudged", f"{evidence}: it was already {state} off than it thought.")
    return Cause("good luck" if good else "bad luck", f"{returned}.")


def _lead(what_if: WhatIf) -> float:
    """How far the choice taken is ahead of its best rival. A gap that is not clear counts as 0."""
    rivals = (choice for choice in what_if if not choice.taken)
    gains = (rival.gain if rival.standing in ("better", "worse") else 0.0 for rival in rivals)
    return -max(gains, default=0.0)


def _figure(value: float) -> str:
    return f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")
