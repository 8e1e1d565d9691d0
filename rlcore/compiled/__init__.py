"""A faster CPU version of the PyTorch learner for the built-in MLPs, on the same weights.

It defines nothing: `select` uses it only after `probe` has seen it agree with autograd.
"""
