"""Gymnasium's four classic-control tasks with the same numbers, compiled and stepped in batches."""
