"""A stored run may be a stranger's. This package keeps it data.

It imports no code that came with the run, and lets the run write only within its own folder.
"""
