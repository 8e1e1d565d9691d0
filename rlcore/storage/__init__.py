"""What a run keeps on disk: its folder, its checkpoints, and migrations from older formats."""
