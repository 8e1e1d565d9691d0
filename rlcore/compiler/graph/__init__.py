"""Reduces PyTorch's operations to a graph of a few kinds of node, in which nothing changes."""
