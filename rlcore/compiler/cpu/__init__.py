"""Turns a graph into machine code for this CPU, and runs it."""
