"""What the two commands share: how they start and how they end."""

import argparse
import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

from rlcore.errors import RlcoreError
from rlcore.runs.imports import as_data, saved_runs_in

EXIT_CODES = {"finished": 0, "failed": 1, "interrupted": 130}  # 130 is the shell's for Ctrl-C


class Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("overrides", nargs="*")
        self.add_argument("-h", "--help", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise RlcoreError(f"{message}. Keys are typed as key=value: see --help.")


def exit_with(command: Callable[[list[str]], int]) -> NoReturn:
    """Run a command on the process's arguments. A fault in them is one line, with no traceback."""
    try:
        with as_data(*saved_runs_in(sys.argv[1:])):
            sys.exit(command(sys.argv[1:]))
    except RlcoreError as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: Out of memory. {error}".strip())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(EXIT_CODES["interrupted"])
    except BrokenPipeError:  # as with `--cfg job | head`
        sys.exit(EXIT_CODES["failed"])


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """Imports make many objects and little garbage, and searching it is a quarter of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def program(name: str) -> str:
    """The command `train` or `evaluate`, as this user types it."""
    return f"python {name}.py" if sys.argv[0].endswith(f"{name}.py") else f"rlcore-{name}"
