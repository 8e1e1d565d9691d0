"""The Gymnasium adapter. Gymnasium's conventions stop here."""

from .env import GymEnv, GymVectorEnv

__all__ = ["GymEnv", "GymVectorEnv"]
