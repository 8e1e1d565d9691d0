"""Turns a PyTorch function into machine code for this CPU, or into a CUDA graph.

It knows no algorithm, network or env. `function.Compiled` is the way in. A function then passes
through `guards`, `capture`, `graph` and `cpu`, each of which imports only those before it.
docs/compiler.md follows one loss through them.
"""
