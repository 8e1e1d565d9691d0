"""The `rlcore-train` and `rlcore-evaluate` commands. They import PyTorch only once they need it."""
