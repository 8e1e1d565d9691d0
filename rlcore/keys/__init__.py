"""The types and ranges that config keys are declared with, and their validation."""
