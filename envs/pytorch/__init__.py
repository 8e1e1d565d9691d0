"""Envs and games whose rules are pure functions of tensors. docs/pytorch-envs.md is the guide."""

from .env import PyTorchEnv
from .game import PyTorchGame
from .rules import Random, TorchEnv, TorchGame

__all__ = ["PyTorchEnv", "PyTorchGame", "Random", "TorchEnv", "TorchGame"]
