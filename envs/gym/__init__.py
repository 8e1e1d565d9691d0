"""The Gymnasium adapter. Gymnasium's conventions stop here."""

from .env import GymEnv

__all__ = ["GymEnv"]
