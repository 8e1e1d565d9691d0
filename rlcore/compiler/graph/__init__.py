"""Reduces a trace to a graph of a few kinds of node, in which nothing changes in place.

`nodes` defines the kinds, and `primitives` builds views, reductions and products of them.
`operations` spells each of PyTorch's operations in those terms, and `lower` works through a trace
to give a `graph`. What only the data can decide is kept as `assumptions`, for the code to check.
"""
