"""Runs the jobs of a multirun, and reports what they show."""
