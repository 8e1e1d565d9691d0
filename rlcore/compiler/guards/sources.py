"""Whose code a frame runs, and which line of it a message should name."""

import enum
import functools
import os
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

import numpy as np
import torch
import typing_extensions


class Author(enum.IntEnum):
    COMPILER = enum.auto()
    RLCORE = enum.auto()
    LIBRARY = enum.auto()  # PyTorch or NumPy
    PYTHON = enum.auto()  # the standard library
    PACKAGE = enum.auto()  # any other that is installed
    USER = enum.auto()


_STARTS_THE_FUNCTION = "rlcore.compiler.capture.dry_run"
# The first that holds a file decides, and installed packages may lie within Python's folder.
_FOLDERS = (
    (Path(__file__).parents[1], Author.COMPILER),
    (Path(__file__).parents[2], Author.RLCORE),
    (Path(torch.__file__).parent, Author.LIBRARY),
    (Path(np.__file__).parent, Author.LIBRARY),
    (Path(typing_extensions.__file__), Author.PYTHON),  # it patches `typing`
    (Path(torch.__file__).parent.parent, Author.PACKAGE),
    (Path(sysconfig.get_path("purelib")), Author.PACKAGE),
    (Path(os.__file__).parent, Author.PYTHON),
)


def author_of(frame: FrameType) -> Author:
    if "_tuple_new" in frame.f_globals:  # the constructor that Python writes for a named tuple
        return Author.PYTHON
    return _author_of_file(frame.f_globals.get("__file__") or frame.f_code.co_filename)


@functools.cache
def _author_of_file(name: str) -> Author:
    if name.startswith("<frozen"):
        return Author.PYTHON
    authors = (author for folder, author in _FOLDERS if Path(name).is_relative_to(folder))
    return next(authors, Author.USER)


def place_of(frame: FrameType | None) -> str:
    """The file and line to blame for what `frame` does, within the function being recorded."""
    return best_place(_callers(frame))


def best_place(lines: Iterable[tuple[FrameType, int]]) -> str:
    """Of lines from the innermost outwards: the user's first, or a package's, or rlcore's."""
    innermost: dict[Author, tuple[FrameType, int]] = {}
    for line in lines:
        author = author_of(line[0])
        innermost.setdefault(author, line)
        if author is Author.USER:
            break
    for author in (Author.USER, Author.PACKAGE, Author.RLCORE):
        if author in innermost:
            frame, number = innermost[author]
            return f"{_short(frame.f_code.co_filename)}:{number}"
    return ""


def _callers(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
    while frame and frame.f_globals.get("__name__") != _STARTS_THE_FUNCTION:
        yield frame, frame.f_lineno
        frame = frame.f_back


@functools.cache
def _short(name: str) -> str:
    """With its folder, which tells files of one name apart, and without the rest of the path."""
    return Path(*Path(name).parts[-2:]).as_posix()
