"""The type and range of every config key. Values live in `configs/`.

Nothing here imports PyTorch or numba, so that a bad value is refused at once.
"""
