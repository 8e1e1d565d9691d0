"""A run's life: built from a config, kept in a folder, resumed and loaded."""
