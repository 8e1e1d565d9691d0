"""Turns a PyTorch function into machine code for this CPU. docs/compiler.md explains how.

It knows no algorithm, network or env.
"""
