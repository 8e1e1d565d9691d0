"""Deep reinforcement learning in PyTorch."""
