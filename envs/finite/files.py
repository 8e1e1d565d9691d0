"""Reads the text files that define mazes and MDPs."""

from pathlib import Path

from rlcore.errors import RlcoreError

MAX_CHARACTERS = 1_000_000


def read_text(file: str) -> str:
    try:
        with Path(file).expanduser().open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise RlcoreError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RlcoreError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_CHARACTERS:
        raise RlcoreError(f"{file} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return text
