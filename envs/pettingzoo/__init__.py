"""Any PettingZoo game. docs/games.md says what it needs of one."""

from .env import PettingZooGame

__all__ = ["PettingZooGame"]
