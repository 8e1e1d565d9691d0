"""Migrations for what a run remembers of its compiled functions."""
