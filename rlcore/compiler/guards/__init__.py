"""Watches what a function reads of Python's state, to know when its recording no longer holds."""
