"""Turns a graph into machine code for this CPU, and runs it.

`backend` leads a function through every step. `schedule` cuts the graph into `tasks`, with the help
of `fusion` and `memory`. `kernels` writes the loops of each task, and `code` links them. A
`program` is that code with its memory, and may share its rows out among `threads`.
"""
