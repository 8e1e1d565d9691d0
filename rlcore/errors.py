"""The error that users are meant to read."""


class RlcoreError(Exception):
    """A fault in what the user supplied. Commands print the message alone and exit non-zero."""
