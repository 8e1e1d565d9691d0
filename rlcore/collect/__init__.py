"""Turns a policy and an env into experience, and keeps it."""
