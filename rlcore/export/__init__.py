"""Writes an agent as one file that acts without rlcore."""

from rlcore.export.files import export

__all__ = ["export"]
