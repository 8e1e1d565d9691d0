"""Agents: what training produces, and what `rlcore.load` returns."""
