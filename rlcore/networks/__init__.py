"""The PyTorch networks, and the normalisers around them."""
