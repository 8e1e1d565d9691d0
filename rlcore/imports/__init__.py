"""Imports the classes that a config names, and never the code that came with a run."""
