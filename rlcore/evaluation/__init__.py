"""Scores an agent on fresh episodes."""
