"""Envs in which one table, a `FiniteMDP`, is both simulated and solved."""
