"""What a run shows of itself: charts, the progress bar and the log."""
