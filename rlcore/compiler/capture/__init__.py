"""Runs a function once in PyTorch, writes down its operations, and undoes what it did."""
