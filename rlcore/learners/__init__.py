"""Takes gradient steps. The algorithms say on what, and when."""
