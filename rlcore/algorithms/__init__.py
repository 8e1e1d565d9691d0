"""The learning algorithms, one to a file."""
