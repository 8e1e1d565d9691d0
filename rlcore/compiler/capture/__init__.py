"""Runs a function in PyTorch, writes down its operations, and undoes what it did.

`dry_run` runs it under the guards, with a `journal` that can undo it. The `recorder` is the journal
that also lists the operations. `comparison` makes one `trace`, for any batch size, of two lists.
"""
