"""Watches what a function reads of Python's state, to know when its recording no longer holds.

While the function is recorded, `watching` and `tensor_uses` show `guards` all that it is about to
read. The guards note each value as one of the `expectations`, or else end in a `refusal`. Before
each later call, `checker` says whether the expectations still hold.
"""
