"""Migrations for runs that were trained against a saved agent."""

from rlcore.interfaces import State


def opponent_weights(saved: State) -> State | None:
    """What stands in for a copy of the opponent, in a checkpoint of a run that has none.

    Format 1 kept the opponent's weights, but not the config that builds their network.
    """
    return saved.get("opponent_weights")
