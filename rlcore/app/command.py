"""What the two commands share: how they start and how they end."""

import argparse
import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from rlcore.errors import RlcoreError
from rlcore.runs.shell import harmless_printing

EXIT_CODES = {"finished": 0, "failed": 1, "interrupted": 130}  # 130 is the shell's for Ctrl-C
_HYDRAS_OWN = ("--resolve", "--hydra-help", "--version", "--shell-completion", "-sc")


@dataclass
class Arguments:
    overrides: list[str]
    help: bool
    multirun: bool
    config_name: str | None
    config_dir: list[str]
    cfg: str | None
    package: str | None
    info: str | None
    other_flags: list[str]  # which only Hydra knows

    @property
    def hydra_flags(self) -> list[str]:
        """Those that have Hydra show something, and stop."""
        values = {"--cfg": self.cfg, "--package": self.package, "--info": self.info}
        return [f"{flag}={value}" for flag, value in values.items() if value] + self.other_flags


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RlcoreError(f"{message}. Keys are typed as key=value: see --help.")


def parse_arguments(arguments: list[str]) -> Arguments:
    """Read the flags that rlcore acts on, which may stand anywhere among the overrides."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cn", "--config-name")
    parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", action="append", default=[])
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("-i", "--info", nargs="?", const="all")
    rest = [word for word in arguments if word not in ("-r", "--run")]  # which is the default
    flags, rest = parser.parse_known_args(rest)
    if "=" in (flags.info or ""):  # as in `--info env=maze`
        rest.append(flags.info)
        flags.info = "all"
    others = [word for word in rest if word.startswith("-")]
    for flag in others:
        if flag not in _HYDRAS_OWN:
            parser.error(f"There is no option {flag}")
    if (flags.package or "--resolve" in others) and not flags.cfg:
        raise RlcoreError("--resolve and --package go with --cfg job, hydra or all.")
    overrides = [word for word in rest if not word.startswith("-")]
    return Arguments(overrides, other_flags=others, **vars(flags))


def exit_with(command: Callable[[list[str]], int]) -> NoReturn:
    """Run a command on the process's arguments. A fault in them is one line, with no traceback."""
    try:
        with harmless_printing():
            sys.exit(command(sys.argv[1:]))
    except RlcoreError as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: Out of memory. {error}".strip())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(EXIT_CODES["interrupted"])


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
