"""Migrations for two-player games."""

from rlcore.interfaces import State


def config_from_1(config: State) -> None:
    pass


def checkpoint_from_1(saved: State) -> None:
    pass
